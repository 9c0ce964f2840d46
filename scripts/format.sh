#!/bin/sh
# Formats all C++ and Python. With --check, it changes nothing and fails if it would have.
set -eu
cd "$(dirname "$0")/.."

if [ "${1:-}" = --check ]; then mode=--dry-run; else mode=-i; fi
find bench cli compat examples include src tests \( -name '*.h' -o -name '*.cc' -o -name '*.cuh' -o -name '*.cu' \) \
  -exec clang-format-16 --Werror "$mode" {} +
ruff format "$@"
