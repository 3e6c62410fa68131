#!/bin/sh
# wheel.sh UV: installs nvprims in fresh environments outside the checkout, and runs it there.
set -eu

uv=$(realpath "$1")
root=$(pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cp docs/examples/resnet18.py docs/examples/network.mlir "$scratch"
cd "$scratch"

try() {
  echo "== $*"
  rm -rf env
  "$uv" venv --quiet env
  "$uv" pip install --quiet --python env/bin/python timm "$@"
  # Nothing may come from the checkout or from the system's LLVM.
  if ldd env/lib/*/site-packages/nvprims/lib/libnvprims.so |
    grep -E "$root|not found|(LLVM|MLIR|dnnl|xml2|icu).* => /(usr|lib)"; then
    exit 1
  fi
  (
    export PATH="$scratch/env/bin" NVPRIMS_CACHE_DIR=
    python -c 'import torch; print("PyTorch", torch.__version__)'
    python resnet18.py
    nvprims-opt --nvtensor-fold-batch-norm network.mlir | nvprims-run --check
  )
}

try "$root"/dist/*.whl 'torch==2.11.*'
try "$root"/dist/*.whl torch
try "git+file://$root"
