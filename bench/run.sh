#!/bin/sh
# Installs the peers that are missing and compares anydnn with them. See docs/benchmarks.md, or pass --help.
set -eu
python3 -c 'import sys; sys.exit(sys.version_info < (3, 10) and "bench: Python 3.10 or later is needed")'
PYTHONPATH=$(cd "$(dirname "$0")" && pwd) exec python3 -m compare "$@"
