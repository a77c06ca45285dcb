#!/usr/bin/env bash
# Records the bits of the conformance cases and of two trainings on this x86-64 machine, and then
# replays them under QEMU: on aarch64 with NEON, and on an x86-64 without AVX, each on both tiers.
# Usage, from the project's root: tools/other_processors.sh BUILD_FOLDER [--whole]
set -euo pipefail
build=$1 folder=$1/aarch64 root=$1/aarch64/root
python=$build/venv/bin/python

# Debian's aarch64 packages, unpacked into a folder. The system's own stay as they are.
fetch_root() {
  local package apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64
    -o APT::Sandbox::User="$(id -un)" -o Debug::NoLocking=1 -o Dir::State="$folder/apt"
    -o Dir::State::status="$folder/apt/status" -o Dir::Cache::archives="$folder/apt/archives"
    -o Dir::Cache::pkgcache= -o Dir::Cache::srcpkgcache=)
  mkdir -p "$folder"/apt/{lists,archives}/partial "$root"
  touch "$folder/apt/status"
  "${apt[@]}" update
  "${apt[@]}" install --download-only --no-install-recommends \
    python3 libpython3-dev llvm-19-dev libfmt-dev libzip-dev
  for package in "$folder"/apt/archives/*.deb; do dpkg-deb -x "$package" "$root"; done
  "$python" -m pip install --quiet --disable-pip-version-check --only-binary :all: \
    --platform manylinux_2_28_aarch64 --platform manylinux2014_aarch64 \
    --target "$root/usr/lib/python3/dist-packages" numpy scipy ml_dtypes pytest -r requirements-build.txt
  printf '#!/bin/sh\nexec qemu-aarch64 -cpu neoverse-n1 -L "%s" "%s" "$@"\n' "$root" "$root/usr/bin/python3" \
    >"$folder/python"
  chmod +x "$folder/python"
}

build_for_aarch64() {
  local libraries=$root/usr/lib/aarch64-linux-gnu
  cmake -B "$folder/release" -G Ninja --log-level=ERROR -DCMAKE_CXX_COMPILER_LAUNCHER=ccache \
    -DCMAKE_C_COMPILER=aarch64-linux-gnu-gcc -DCMAKE_CXX_COMPILER=aarch64-linux-gnu-g++ \
    -DCMAKE_PREFIX_PATH="$root/usr" -DCMAKE_CXX_FLAGS="-idirafter $root/usr/include -Wno-psabi" \
    -DFRIT_LLVM_INCLUDE="$root/usr/lib/llvm-19/include" -DFRIT_LLVM_LIBRARY="$libraries/libLLVM-19.so" \
    -DFRIT_WERROR=ON -DFRIT_PYTHON=ON -DPython_EXECUTABLE="$folder/python"
  cmake --build "$folder/release" --target frit_python_classes frit_llvm
}

# Takes a name, a build of frit, and the command that runs Python.
replay() {
  local tier jobs=() job status=0
  for tier in off always; do
    FRIT_JIT=$tier PYTHONPATH=$2/python:tests/python "${@:3}" -m conformance.recording replay \
      "$folder/recording" "$1, FRIT_JIT=$tier" &
    jobs+=($!)
  done
  PYTHONPATH=$2/python:tests/python "${@:3}" -m conformance.training | diff - "$folder/training" &&
    echo "$1: training ends in the same checkpoints" || status=1
  for job in "${jobs[@]}"; do wait "$job" || status=1; done
  return $status
}

[[ -x $folder/python ]] || fetch_root
build_for_aarch64
export FRIT_CACHE_DIR=$folder/kernel-cache
PYTHONPATH=$build/release/python:tests/python "$python" -m conformance.training >"$folder/training"
FRIT_JIT=off PYTHONPATH=$build/release/python:tests/python "$python" -m conformance.recording record \
  "$folder/recording" "${@:2}"
replay aarch64 "$folder/release" "$folder/python"
replay "x86-64 without AVX" "$build/release" qemu-x86_64 -cpu Nehalem "$python"
