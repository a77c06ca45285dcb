#!/usr/bin/env bash
# Fuzzes each file reader with libFuzzer, under sanitizers and a cap on memory. Only the readers and
# src/platform/file.cpp are built anew. What is found, and the growing corpus, stay in BUILD/fuzz.
# Usage, from the project's root: tools/fuzz/file_readers.sh BUILD SECONDS_FOR_EACH
set -euo pipefail
build=$1 seconds=$2
folder=$build/fuzz library=$build/release/src
compile=(ccache clang++-19 -std=c++20 -O1 -g1 -fsanitize=fuzzer,address,undefined
  -fno-sanitize-recover=all -Iinclude -Isrc -I"$library/generated")

mkdir -p "$folder/objects"
for source in tools/fuzz/file_readers.cpp src/platform/file.cpp src/io/{contents,formats,load_and_save,metadata,npy}.cpp \
  src/io/{archives,gguf}/*.cpp; do
  echo "-c $source -o $folder/objects/$(basename "$source").o"
done | xargs -L 1 -P "$(nproc)" "${compile[@]}"
"${compile[@]}" "$folder"/objects/*.o -L"$library" -Wl,-rpath,"$library" -lfrit -lfmt -lzip -o "$folder/file_readers"

rm -rf "$folder/shards"
PYTHONPATH=$build/release/python "$build/venv/bin/python" tools/fuzz/seeds.py "$folder"
cd "$folder/shards"
status=0
printf '%s\n' npy npz gguf safetensors index | FRIT_MEMORY_LIMIT=$((256 << 20)) xargs -P "$(nproc)" -I{} sh -c \
  "../file_readers ../{} -max_total_time=$seconds -max_len=4096 -timeout=10 -rss_limit_mb=1024 \
     -malloc_limit_mb=256 -artifact_prefix=../{}- >../{}.log 2>&1" || status=1
tail -n $((status == 0 ? 1 : 30)) ../*.log
exit $status
