#!/bin/sh
# Usage: without_each_barrier.sh TEST_PROGRAM...
# From the folder of the CUDA sources: the program must pass, and must fail with any one barrier taken out.
set -eu

"$@"
barriers=$(grep -rn '^ *__syncthreads();' . | cut -d: -f1,2 | cut -c2-)
[ -n "$barriers" ]
for barrier in $barriers; do
  if ANYDNN_TEST_SKIP_BARRIER=$barrier "$@" >/dev/null 2>&1; then
    echo "No test needs the barrier at $barrier"
    exit 1
  fi
  echo "A test fails without the barrier at $barrier"
done
