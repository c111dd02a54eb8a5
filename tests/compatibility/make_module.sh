#!/usr/bin/env bash
# make_module.sh BUILD_FOLDER FILE: builds kernels.cpp into the module that the tests launch.
# A release with a new format version keeps one such file here, for ever.
set -euo pipefail
kiln=$1/bin/kiln
kernels=$1/lib/libcompatibility_kernels.so
file=$2

build() { "${launcher[@]}" "$kiln" build "$kernels" "${where[@]}" --add -o "$file" --kernel "$@"; }

build_all() {
  build saxpy
  build mirror --cube 64 --type i32,f32 --const 10 --no-fallback
  build add --cube 32
  build swap_halves --cube 2 --no-fallback
  build number_cubes --cube 4
  build number_cubes --cube 4 --buffer-grid --no-fallback
  build tell --cube 8 --no-fallback
  build fetch_box --cube 32 --no-fallback
}

rm -f "$file"
launcher=()
where=(--target "cpu-sse,sm_75")
build_all
"$kiln" build softmax 2x8 --target cpu-sse --no-fallback --add -o "$file"
where=(--target sm_90a)
build fetch_box --cube 32 --no-fallback
where=(--target "cpu-avx2,gfx942")
build saxpy --no-fallback

launcher=("$(dirname "$0")/../../scripts/on_lavapipe.sh" env LP_NATIVE_VECTOR_WIDTH=256)
where=(--device vulkan)
if "${launcher[@]}" true; then
  build_all
fi
