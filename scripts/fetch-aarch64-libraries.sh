#!/bin/sh
# Unpacks Debian's arm64 builds of our dependencies below the given folder, for cross-compiling.
# apt works on lists of its own, so this needs no rights and leaves the system as it is.
set -eu

[ ! -d "$1" ] || exit 0
packages="libhwy-dev libhwy1 libfmt-dev libfmt9 libgtest-dev zlib1g-dev"
echo "Downloading for arm64: $packages"

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p "$work/lists/partial" "$(dirname "$1")"
apt_for_arm64() {
  apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o APT::Sandbox::User="$(id -un)" \
    -o Dir::State::Lists="$work/lists" -o Dir::State::status=/dev/null -o Dir::Cache="$work" "$@"
}
apt_for_arm64 update
(cd "$work" && apt_for_arm64 download $packages)

for package in "$work"/*.deb; do dpkg-deb --extract "$package" "$work/root"; done
rm "$work"/root/usr/lib/*/libz.so  # an absolute link, which would leave the folder; libz.a serves
mv "$work/root" "$1"
