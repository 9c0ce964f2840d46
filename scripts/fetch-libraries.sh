#!/bin/sh
# Usage: fetch-libraries.sh ARCHITECTURE FOLDER [PACKAGE...]
# Unpacks Debian's builds of our dependencies, and any other packages named, for a machine other than this one.
# apt works on lists of its own, so this needs no rights and leaves the system as it is.
set -eu

architecture=$1 folder=$2
shift 2
[ ! -d "$folder" ] || exit 0
packages="libhwy-dev libfmt-dev libcli11-dev nlohmann-json3-dev libgtest-dev zlib1g-dev${*:+ $*}"
echo "Downloading for $architecture: $packages"

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p "$work/lists/partial" "$(dirname "$folder")"
private() {
  "$@" -qq -o APT::Architecture="$architecture" -o APT::Architectures="$architecture" \
    -o APT::Sandbox::User="$(id -un)" -o Dir::State::Lists="$work/lists" -o Dir::State::status=/dev/null \
    -o Dir::Cache="$work"
}
private apt-get update
# The shared libraries' packages are named after their versions.
shared=$(private apt-cache depends libhwy-dev libfmt-dev | sed -nE 's/^ *Depends: (lib(hwy|fmt)[0-9])/\1/p')
(cd "$work" && private apt-get download $packages $shared)

for package in "$work"/*.deb; do dpkg-deb --extract "$package" "$work/root"; done
rm "$work"/root/usr/lib/*/libz.so  # a link that would leave the folder; libz.a serves
mv "$work/root" "$folder"
