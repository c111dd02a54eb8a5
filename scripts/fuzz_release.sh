#!/usr/bin/env bash
# fuzz_release.sh BUILD JOBS: the release check's fuzzing, in slices of seeds, JOBS at a time.
#
# It takes hours, so BUILD/fuzz has a log of the slices, and a second call runs only those that
# have not passed. The log is named by a hash of the programs, so changed code starts afresh.
set -euo pipefail
scripts=$(cd "$(dirname "$0")" && pwd)
cd "$1"
jobs=$2

# slices SEEDS SEEDS_PER_SLICE COMMAND...
slices() {
  local first
  for ((first = 0; first < $1; first += $2)); do
    echo "${*:3} --first $first --count $2"
  done
}

# Without KILN_CPU_ISA, cpu uses the widest set that the processor has. That may repeat AVX2.
runs() {
  local isa target turn=0
  # The shell that runs a slice expands the variable.
  # shellcheck disable=SC2016
  local on_lavapipe='"$ON_LAVAPIPE" bin/kiln_fuzz vulkan'
  slices 5000 200 bin/kiln_fuzz cpu cuda --blocks
  slices 20000 2000 bin/kiln_fuzz cpu cuda --patterns --compile cpu-avx512
  slices 20000 2000 bin/kiln_fuzz cpu cuda --all-ops
  slices 20000 2000 "$on_lavapipe"
  slices 20000 2000 "$on_lavapipe" --patterns
  for isa in avx2 sse; do
    slices 20000 2000 KILN_CPU_ISA=$isa bin/kiln_fuzz cpu
    slices 20000 2000 KILN_CPU_ISA=$isa bin/kiln_fuzz cpu --patterns
  done
  slices 5000 100 "$on_lavapipe" --blocks
  # AMD's code is only compiled. Each target has other seeds.
  for target in gfx908 gfx90a gfx942 gfx950 gfx{1030,1100,1201}{,-plane64}; do
    turn=$((turn + 1))
    echo "bin/kiln_fuzz --compile $target --first $((turn * 1000)) --count 1000"
    echo "bin/kiln_fuzz --compile $target --blocks --first $((turn * 100)) --count 100"
  done
  slices 5000 5000 bin/kiln_fuzz cpu cuda --small
  slices 5000 5000 "$on_lavapipe" --small
  for isa in avx2 sse; do
    slices 5000 5000 KILN_CPU_ISA=$isa bin/kiln_fuzz cpu --small
  done
}

hash=$(runs | cat - bin/kiln_fuzz internal/libkiln.so emulator/libcuda.so.1 | sha256sum)
log=fuzz/${hash:0:16}.log
mkdir -p fuzz
echo "The log of the slices is $PWD/$log."
export LD_LIBRARY_PATH=$PWD/emulator ON_LAVAPIPE=$scripts/on_lavapipe.sh
export MESA_SHADER_CACHE_DISABLE=true
runs | parallel --plain --verbose --jobs "$jobs" --joblog "$log" --resume-failed || {
  echo "Some slices failed. In $PWD/$log, their Exitval or Signal is not 0." >&2
  exit 1
}
