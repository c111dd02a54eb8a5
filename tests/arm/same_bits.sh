#!/usr/bin/env bash
# same_bits.sh BUILD_FOLDER: cpu-neon under qemu gives the bits and the fault that x86-64 gives here,
# and each refuses the other's module.
set -euo pipefail
build=$1
for_arm=$(dirname "$0")/../../scripts/for_arm.sh
work=$build/arm-runtime

"$for_arm" runtime "$work"
for target in cpu cpu-neon; do
  "$build/bin/kiln" build "$build/lib/libarm_kernels.so" --target $target --cube 30 --no-fallback \
    -o "$work/$target.kbin"
done
on_arm() { "$for_arm" run "$work/launch" "$@"; }

set -x
"$build/bin/arm_launch" "$work/cpu.kbin" >"$work/wanted.txt"
on_arm "$work/cpu-neon.kbin" >"$work/got.txt"
[[ $(grep -c '^[a-z]* [0-9]*$' "$work/got.txt") == 1200 ]]
grep "kernel 'beyond' read element 300 of argument 1, which has 300 (cube 9, unit 29)" "$work/got.txt"
diff "$work/wanted.txt" "$work/got.txt"
on_arm "$work/cpu.kbin" | grep 'cpu-avx2: it is for another architecture'
"$build/bin/arm_launch" "$work/cpu-neon.kbin" | grep 'cpu-neon: it is for another architecture'
