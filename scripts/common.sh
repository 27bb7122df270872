# shellcheck shell=bash
# Shared by the scripts of this folder.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
jobs=${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}

# configure FOLDER [CMAKE ARGUMENT...]: with Ninja if the folder is new, and quiet unless it fails.
configure() {
  local folder=$1 generator=() log
  shift
  if [[ ! -f $folder/CMakeCache.txt ]] && command -v ninja >/dev/null; then generator=(-G Ninja); fi
  log=$(cmake -S "$root" -B "$folder" "${generator[@]}" "$@" 2>&1) || {
    echo "$log" >&2
    return 1
  }
}

# build FOLDER [CMAKE ARGUMENT...]: standard output is left for the program that is then run.
build() { cmake --build "$@" --parallel "$jobs" >&2; }
