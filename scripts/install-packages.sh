#!/bin/sh
# Installs those of the named Debian packages that are missing.
set -eu

give_up() {
  printf 'anydnn needs these packages: %s\n' "$1" >&2
  printf '%s Install them or their equivalents, then run make again with SETUP=no.\n' "$2" >&2
  exit 1
}

command -v apt-get >/dev/null || give_up "$*" "This system has no apt to look for them."

missing=
for package in "$@"; do
  case $(dpkg-query --show --showformat='${db:Status-Abbrev}' "$package" 2>/dev/null) in
    *?i\ *) ;;
    *) missing="${missing:+$missing }$package" ;;
  esac
done
[ -n "$missing" ] || exit 0

echo "Installing missing packages: $missing"
as_root=
if [ "$(id -u)" != 0 ]; then
  as_root=sudo
  sudo true || give_up "$missing" "Installing them takes root's rights, and sudo did not give them."
fi

# A stale list may still serve, so only the installation decides.
$as_root apt-get update -qq || true
$as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends $missing >/dev/null ||
  give_up "$missing" "apt could not install them."
