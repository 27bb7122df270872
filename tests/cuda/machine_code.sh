#!/usr/bin/env bash
# Compiles the kernels for Turing, Ampere and Hopper, and checks the result: no kernel spills its
# registers, and those that move the most memory load it 128 bits at a time.
# Usage: machine_code.sh NVCC HOST_COMPILER NVDISASM
set -euo pipefail
nvcc=$1 host=$2 nvdisasm=$3
root=$(cd "$(dirname "$0")/../.." && pwd)
if [[ ! -x $nvdisasm ]]; then
  echo "skipped: there is no nvdisasm; scripts/test installs it"
  exit 77
fi
cubin=$(mktemp)
trap 'rm -f "$cubin"' EXIT

failed=0
fail() { echo "$arch: $1" && failed=1; }
for arch in sm_75 sm_86 sm_90; do
  report=$("$nvcc" -cubin -arch="$arch" -std=c++17 -O3 -ccbin "$host" -I"$root" -Xptxas=-v \
    "$root/backends/cuda/kernels/kernels.cu" -o "$cubin" 2>&1)
  kernels=$(grep -c 'Compiling entry function' <<<"$report")
  clean=$(grep -A2 'Compiling entry function' <<<"$report" |
    grep -c ' 0 bytes spill stores, 0 bytes spill loads' || true)
  ((clean == kernels)) || fail "$((kernels - clean)) kernel(s) spill:"$'\n'"$report"

  wide=$("$nvdisasm" --print-code "$cubin" |
    awk '/^\.text\./ { name = substr($1, 7, length($1) - 7) } /LDG\.E[.A-Z]*\.128/ { print name }')
  for kernel in Map Epilogue EpilogueGrad Moments NormSums NormGrad Sgd Adam FindOverflow; do
    grep -qx "$kernel" <<<"$wide" || fail "$kernel has no 128-bit load"
  done
  echo "$arch: $clean of $kernels kernels do not spill"
done
exit "$failed"
