#!/bin/sh
# Usage: with-cuda.sh COMMAND...
# Runs the command with NVIDIA's pinned compiler on the PATH. It and cuBLAS come from PyPI, and live outside the
# checkout, apart from the Python tools, whose PyTorch pins other versions of the same packages.
set -eu

export ANYDNN_VENV="${ANYDNN_CUDA_VENV:-${XDG_CACHE_HOME:-$HOME/.cache}/anydnn/cuda}"
"$(dirname "$0")/with-python.sh" cuda true
toolkit=$("$ANYDNN_VENV/bin/python" -c 'import sysconfig; print(sysconfig.get_path("purelib"))')/nvidia/cu13
unset ANYDNN_VENV

[ -e "$toolkit/lib64" ] || ln -s lib "$toolkit/lib64"  # where nvcc looks
PATH=$toolkit/bin:$PATH exec "$@"
