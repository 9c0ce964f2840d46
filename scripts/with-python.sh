#!/bin/sh
# Usage: with-python.sh lint|test|cuda COMMAND...
# Runs the command with the pinned Python tools of that group, which live outside the checkout.
set -eu

requirements=$(dirname "$0")/requirements-$1.txt
venv=${ANYDNN_VENV:-${XDG_CACHE_HOME:-$HOME/.cache}/anydnn/venv}
installed=$venv/installed-$1.txt
shift

if ! cmp -s "$requirements" "$installed"; then
  printf 'Installing into %s: %s\n' "$venv" "$(xargs <"$requirements")"
  [ -x "$venv/bin/pip" ] || python3 -m venv "$venv"
  "$venv/bin/python" -m pip install --quiet --no-compile --requirement "$requirements"
  cp "$requirements" "$installed"
fi
PATH=$venv/bin:$PATH exec "$@"
