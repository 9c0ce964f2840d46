#!/bin/sh
# Builds, tests and times the CUDA back end, with no network. See docs/gpu-check.md, or pass --help.
set -eu
python3 -c 'import sys; sys.exit(sys.version_info < (3, 10) and "gpu-check: Python 3.10 or later is needed")'
PYTHONPATH=$(cd "$(dirname "$0")/../bench" && pwd)${PYTHONPATH:+:$PYTHONPATH} exec python3 -m gpu_check "$@"
