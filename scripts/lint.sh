#!/bin/sh
# Checks format, lint and types. An argument narrows clang-tidy to the paths that match it.
set -eu
cd "$(dirname "$0")/.."

scripts/format.sh --check
ruff check
mypy

# Highway's baseline target stands for them all, since they share one source.
grep -v '/_deps/' build/release/compile_commands.json | sed -n 's/^ *"file": "\(.*\)",\{0,1\}$/\1/p' |
  sort -u | grep -e "${1:-.}" |
  xargs -d '\n' -n 1 -P "$(nproc)" clang-tidy-16 -p build/release --quiet \
    --extra-arg=-DHWY_COMPILE_ONLY_STATIC --extra-arg=-fno-caret-diagnostics
