#!/bin/sh
# Usage: gpu-pack.sh [ARCHITECTURE]
# Packs what gpu-check.sh needs on a machine with no network. The architecture is that machine's, in Debian's
# spelling. See docs/gpu-check.md.
set -eu
cd "$(dirname "$0")/.."

pack=build/gpu-pack.tar.gz
most_mib=50

if ! command -v apt-get >/dev/null; then
  echo "gpu-pack: the pack is made of Debian's packages, and this system has no apt." >&2
  exit 1
fi

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
scripts/fetch-libraries.sh "${1:-amd64}" "$work/root" dataset-fashion-mnist
tar -czf "$work/pack" -C "$work/root" usr

bytes=$(wc -c <"$work/pack")
if [ "$bytes" -ge $((most_mib << 20)) ]; then
  echo "gpu-pack: the pack has $bytes bytes, but must stay under $most_mib MiB." >&2
  exit 1
fi
mkdir -p build
mv "$work/pack" "$pack"
echo "Wrote $pack: $bytes bytes"
