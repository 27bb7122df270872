#!/usr/bin/env bash
# Checks the promises to the first release's users, with that release built from git's history.
# Usage: test.sh BUILD_FOLDER
set -euo pipefail
release=d7de17b
source=$(cd "$(dirname "$0")/../.." && pwd)
today=$1/lib
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
export TINYRT_DEVICE=cpu
# shellcheck source=tests/checks.sh
source "$source/tests/checks.sh"

if ! git -C "$source" cat-file -e "$release" 2>/dev/null; then
  echo "skipped: this copy of the source has no commit $release"
  exit 77
fi
mkdir old plugins
git -C "$source" archive "$release" | tar -C old -x
quietly cmake -S old -B old/build -G Ninja -DCMAKE_BUILD_TYPE=Debug -DCMAKE_CXX_FLAGS_DEBUG= \
  -DTINYRT_{BUILD_TESTS,BUILD_COMMAND,CUDA,INSTALL,MPI}=OFF
quietly cmake --build old/build --target tinyrt --parallel "$(nproc)"

cxx=("${CXX:-c++}" -std=c++20)
against_old=(-Iold/include -Lold/build/lib -ltinyrt)
against_today=(-I"$source/include" -L"$today" -ltinyrt_data -ltinyrt)
on_old=(env LD_LIBRARY_PATH=old/build/lib TINYRT_PLUGIN_PATH=plugins)
on_today=(env LD_LIBRARY_PATH="$today" TINYRT_PLUGIN_PATH=plugins)

# Source: its examples compile against today's headers, and work.
for example in matmul inference predict train fine_tune; do
  "${cxx[@]}" "old/examples/$example.cc" -o "$example" "${against_today[@]}"
done
"${CC:-cc}" -shared -fPIC old/examples/plugin.c -I"$source/include" -o rebuilt_plugin.so
says '\[\[22, 28\], \[49, 64\]\]' "${on_today[@]}" ./matmul
says 'epoch 3: .* accuracy 9[5-9]' "${on_today[@]}" ./train digits.onnx
says 'after: 9[0-9]' "${on_today[@]}" ./fine_tune digits.onnx parity.onnx
says '^class 1,' "${on_today[@]}" ./inference digits.onnx

# Binaries: a C program and a plugin that were built for it run on today's library.
"${CC:-cc}" old/examples/c_api.c -o from_c "${against_old[@]}"
"${CC:-cc}" -shared -fPIC old/examples/plugin.c -Iold/include -o plugins/libtinyrt_example.so
says '^class 1$' "${on_today[@]}" ./from_c digits.onnx
says 'Relu\): /device:EXAMPLE:0' "${on_today[@]}" TINYRT_DEVICE=example TINYRT_LOG_DEVICE_PLACEMENT=1 \
  ./from_c digits.onnx

# A plugin is offered the same nodes, with the same attributes, as then.
"${CC:-cc}" -shared -fPIC "$source/tests/release/strict_plugin.c" -Iold/include -o plugins/libtinyrt_strict.so
"${cxx[@]}" "$source/tests/release/train.cc" -o old_trainer "${against_old[@]}"
"${cxx[@]}" "$source/tests/release/train.cc" -o new_trainer "${against_today[@]}"
"${on_old[@]}" TINYRT_DEVICE=strict ./old_trainer start old.safetensors >offered_then
"${on_today[@]}" TINYRT_DEVICE=strict ./new_trainer start new.safetensors >offered_today
grep -q '^accepted Flatten' offered_then
diff offered_then offered_today

# Its checkpoint resumes, and ends where that release itself does.
"${on_old[@]}" ./old_trainer resume old.safetensors >resumed_then
"${on_today[@]}" ./new_trainer resume old.safetensors >resumed_today
grep '^step 8,' resumed_then
diff resumed_then resumed_today

# A C++ binary of that release would misread today's structs, so it must not load.
if "${on_today[@]}" ./old_trainer resume old.safetensors 2>refusal; then exit 1; fi
grep -E 'undefined symbol: _Z.*tinyrt' refusal
