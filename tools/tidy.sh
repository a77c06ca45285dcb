#!/usr/bin/env bash
# Runs clang-tidy on one file, unless that passed before with the same rules, content and headers.
# Usage, from the project's root: tools/tidy.sh BUILD_FOLDER FILE
set -euo pipefail
build=$1 file=$2

inputs=$(g++ -std=c++20 -x c++ -w -MM -MG -Iinclude -Isrc -Ipython/src -Itests -Itools "$file")
digest=$({
  clang-tidy-19 --version
  for input in .clang-tidy $inputs; do if [[ -f $input ]]; then sha256sum "$input"; fi; done
} | sha256sum)
stamp=$build/tidy/${digest%% *}

[[ -e $stamp ]] && exit
# A header borrows the flags of some source file, which may be one of nanobind's.
clang-tidy-19 --quiet -p "$build" --extra-arg=-std=c++20 --extra-arg=-I"$PWD/include" "$file"
mkdir -p "$build/tidy"
touch "$stamp"
