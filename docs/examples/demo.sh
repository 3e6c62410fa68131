#!/bin/bash
# Takes network.mlir through the compiler. `make demo` runs this with the tools on PATH.
set -euo pipefail

network=$(dirname "$0")/network.mlir
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

heading() { printf '\n== %s\n' "$*"; }

# One op on a line, without the numbers of values, which every rewrite shifts.
outline() { sed -E 's/%[a-z_0-9:#]+/%/g; s/^ *(%[^=]* = )?//; s/ : [^)]*$//' "$1"; }

heading "The program: docs/examples/network.mlir"
nvprims-opt "$network" -o "$scratch/before.mlir"
outline "$scratch/before.mlir" | grep -E '^nv(prims|tensor)' | sed 's/^/  /'

for pass in fold-batch-norm fuse-transpose lower-dropout; do
  heading "nvprims-opt --nvtensor-$pass"
  nvprims-opt "--nvtensor-$pass" "$scratch/before.mlir" -o "$scratch/after.mlir"
  if diff --unchanged-line-format= --old-line-format='- %L' --new-line-format='+ %L' \
    <(outline "$scratch/before.mlir") <(outline "$scratch/after.mlir"); then
    echo "error: the rewrite changed nothing" >&2
    exit 1
  fi
  mv "$scratch/after.mlir" "$scratch/before.mlir"
done

heading "nvprims-run --check --benchmark"
nvprims-run "$network" --check --benchmark

heading 'nvprims-opt --nvprims-cuda-pipeline="chip=sm_90"'
if nvprims-opt "$network" --nvprims-cuda-pipeline="chip=sm_90 report" \
  --mlir-print-op-on-diagnostic=false -o /dev/null 2>"$scratch/log"; then
  sed -n 's/.*remark: //p' "$scratch/log"
elif grep -q 'CUDA toolkit' "$scratch/log"; then
  echo "Skipped, since no CUDA toolkit was found. Set CUDA_HOME to get a cubin."
else
  cat "$scratch/log" >&2
  exit 1
fi
