#!/usr/bin/env bash
# Builds Kiln for AArch64 on an x86-64 Debian, and runs its programs under qemu.
#
#   for_arm.sh runtime FOLDER     builds the small runtime and tests/arm/launch.cpp there
#   for_arm.sh all FOLDER         builds both libraries, the command, conformance and the fuzzer
#   for_arm.sh run PROGRAM ...
#
# `./dev` installs the cross compiler, qemu and Debian's arm64 libraries.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
libraries=$root/.deps/arm64

if [[ ! -d $libraries/usr ]] || ! command -v aarch64-linux-gnu-g++-12 qemu-aarch64 >/dev/null; then
  echo "SKIPPED: the tests on cpu-neon: they need qemu and Debian's cross compiler"
  exit 77
fi

configure() {
  cmake -S "$root" -B "$1" -G Ninja --toolchain "$root/cmake/aarch64.cmake" --log-level=ERROR \
    -DKILN_ARM_ROOT="$libraries" -DKILN_INSTALL=OFF -DKILN_WERROR=ON \
    -DCMAKE_{EXE,SHARED}_LINKER_FLAGS="-B/usr/lib/llvm-22/bin -fuse-ld=lld" "${@:2}"
}

case $1 in
  runtime)
    # Without optimisation, the GPUs' drivers and the routines, since CI waits for it.
    configure "$2" -DKILN_BUILD_TESTS=OFF -DKILN_BACKENDS= -DCMAKE_CXX_FLAGS_RELEASE=-O0 \
      -DKILN_RUNTIME_ROUTINES=OFF
    cmake --build "$2" --target kiln_small_runtime
    aarch64-linux-gnu-g++-12 -std=c++20 -I"$root/include" "$root/tests/arm/launch.cpp" -o "$2/launch" \
      -L"$2/lib" -lkiln_runtime "-Wl,-rpath,$2/lib,-rpath-link,$libraries/usr/lib/aarch64-linux-gnu"
    ;;
  all)
    configure "$2" -DCMAKE_CXX_FLAGS_RELEASE=-O1
    cmake --build "$2" --target kiln kiln_small_runtime kiln_cli test_conformance kiln_fuzz
    ;;
  run)
    exec qemu-aarch64 -L /usr/aarch64-linux-gnu \
      -E LD_LIBRARY_PATH="$libraries/usr/lib/aarch64-linux-gnu:$libraries/lib/aarch64-linux-gnu" "${@:2}"
    ;;
  *)
    echo "for_arm.sh: '$1' is none of runtime, all and run." >&2
    exit 2
    ;;
esac
