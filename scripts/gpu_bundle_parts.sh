# shellcheck shell=bash
# The parts of the GPU bundle, and the steps of each. The function plan_PART adds them.

: "${here:?}"
bin=$here/bin
tools=$here/scripts/gpu_bundle_tools.sh

# The riskiest come first. The limits are in seconds, and add up to 27 minutes.
all_parts=(products stress suites bench tools vulkan)
declare -A part_limits=([products]=190 [stress]=90 [suites]=300 [bench]=560 [tools]=240 [vulkan]=240)
declare -A part_titles=(
  [products]="TMA, wgmma, matmul and attention, then interop"
  [stress]="split-K beside a memory load, fp8 sums, a million faults"
  [suites]="conformance, the runtime, math, the tile layer and the library"
  [bench]="the benchmarks beside cuBLAS and other peers, timed on the device"
  [tools]="compute-sanitizer and ncu"
  [vulkan]="products, stress, suites and the simt benchmarks on vulkan"
)

describe_parts() {
  local part
  for part in "${all_parts[@]}"; do
    printf '  %-9s %3s s  %s\n' "$part" "${part_limits[$part]}" "${part_titles[$part]}"
  done
}

has_device() {
  local line
  line=$(grep -E "^$1(:0)? " <<<"${devices?}")
  [[ -n $line && $line != *" missing: "* ]] && { ${emulated:?} || [[ $line != *"not a GPU"* ]]; }
}

# on_each PART PLAN DEVICE...: calls the function PLAN for each of these that the machine has.
on_each() {
  local device is_found=false
  for device in "${@:3}"; do
    if has_device "$device"; then
      is_found=true
      "$2"
    fi
  done
  $is_found || add_step "$1" shared 5 "$tools" gpu cannot-run "it needs a GPU of these kinds: ${*:3}"
}

# step NAME MANNER SECONDS COMMAND...: on $device, whose name goes in front of the step's.
step() { add_step "$device.$1" "$2" "$3" env KILN_DEVICE="$device" "${@:4}"; }

# with_tools NAME MANNER SECONDS JOB [ARGUMENT...]: a step that is skipped if its tools are missing.
with_tools() { step "${@:1:3}" "$tools" "$(kind_of_machine)" "${@:4}"; }

kind_of_machine() { if ${emulated:?}; then echo emulator; else echo gpu; fi; }

# tests NAME PROGRAM FILTER [VARIABLE=VALUE...]: of a Catch2 program. It fails if none matches.
tests() { step "$1" shared "${step_limit:?}" "${@:4}" "$bin/$2" -# "$3"; }

# each_file NAME PROGRAM FILTER [VARIABLE=VALUE...]: a step for each source file, so that a crash,
# or a GPU context that a kernel has ruined, takes only that file's tests with it.
each_file() {
  local file files
  files=$(KILN_TEST_SAMPLE=1/1 timeout --kill-after=1 10 "$bin/$2" -# --list-tags "$3" 2>&1 |
    sed -n 's/.*\[#\([a-z0-9_]*\)\].*/\1/p')
  # With nothing listed, one step shows why.
  [[ -n $files ]] || tests "$@"
  for file in $files; do
    tests "$1.${file%_test}" "$2" "[#$file]$3" "${@:4}"
  done
}

# What runs alone has a limit of its own, so that a step that hangs leaves time for the next.
hardware_test() { step "$1" alone "${limit:-50}" "$bin/test_hardware" "[$1]"; }

products_steps() {
  local groups=false
  [[ $device != cuda || $devices != *sm_90a* ]] || groups=true
  tests tma.boxes test_conformance '[#boxes_test]~[.]'
  tests tma.copies test_conformance '[#copies_test]~[.]'
  tests tma.stores test_tiles '[#destinations_test][device]'
  tests wgmma.fragments test_conformance '[#fragments_test]~[.]'
  ! $groups || each_file wgmma.groups test_tiles '[groups]'
  tests products.designs test_hardware '[small]'
  each_file products test_products '[device]'
  each_file products.order test_products '[order]~[device]'
  tests interop.memory test_runtime '[#interop_test]~[cpu]~[.]'
  if [[ $device == cuda ]]; then
    tests interop.streams test_runtime '[cuda]'
    with_tools interop.dlpack shared "$step_limit" round-trip driver
    with_tools interop.pytorch alone "$step_limit" round-trip pytorch
  fi
}

stress_steps() {
  hardware_test split_k
  hardware_test fp8_sums
  hardware_test faults
}

suites_steps() {
  local strict=(KILN_RERECORD=1 KILN_VERIFY=1)
  each_file tiles test_tiles '[device]'
  each_file library test_library '[device]'
  each_file conformance.opt1 test_conformance '~[.]' KILN_OPT=1 "${strict[@]}"
  each_file runtime test_runtime '~[cpu]~[.]'
  step runtime.exit_with_work shared "$step_limit" "$bin/runtime_exit_with_work"
  # shellcheck disable=SC2016  # The step's own shell expands these.
  step routines shared "$step_limit" bash -c 'export KILN_TEST_MODULE=$(mktemp -d)/routines.kbin
    "$0" "[build]" && "$0_small" "[small]"; status=$?; rm -r "${KILN_TEST_MODULE%/*}"; exit $status' "$bin/test_routines"
  tests math test_math '[on_device]'
  tests simt_ports test_bench '~[.]'
  [[ $device == vulkan ]] ||
    each_file conformance.opt0 test_conformance '~[.]' KILN_OPT=0 "${strict[@]}"
}

# benchmark NAME SECONDS SUITE [OPTION...]
benchmark() { with_tools "bench.$1" alone "${limit:-$2}" bench "$device" "${@:3}"; }

bench_steps() {
  benchmark library 360 library
  benchmark simt 120 simt
  benchmark launch 40 latency
  benchmark sweep 180 library --cases matmul_sweep
}

tools_steps() {
  local name program=$bin/test_hardware
  for name in memcheck synccheck racecheck; do
    with_tools "sanitizer.$name" alone "${limit:-50}" sanitize "$name" "$program" '[small]'
  done
  for name in matmul split_k attention softmax layer_norm column_sums; do
    with_tools "ncu.$name" alone "${limit:-40}" profile "$program" "[profile_$name]"
  done
}

vulkan_steps() {
  suites_steps
  products_steps
  stress_steps
  $emulated || benchmark simt 120 simt
}

plan_products() { on_each products products_steps cuda hip; }
plan_stress() { on_each stress stress_steps cuda hip; }
plan_suites() { on_each suites suites_steps cuda hip; }
plan_bench() { on_each bench bench_steps cuda; }
plan_tools() { on_each tools tools_steps cuda; }
plan_vulkan() { on_each vulkan vulkan_steps vulkan; }
