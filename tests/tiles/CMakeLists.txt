kiln_test_program(tiles)
target_include_directories(test_tiles PRIVATE ${PROJECT_BINARY_DIR}/tests/manual)

# Each device samples the sweep of the strategies with a seed of its own.
kiln_suite(tiles plans [host] KILN_DEVICE=cpu)
kiln_suite(tiles cpu [device] KILN_DEVICE=cpu KILN_TEST_FIRST_SEED=1)
kiln_suite(tiles check-sm_80 [device],[waits] KILN_DEVICE=check KILN_TEST_FIRST_SEED=2)
kiln_suite(tiles check-sm_90a [device],[groups],[group-waits] KILN_DEVICE=check
           KILN_CHECK_TARGET=sm_90a KILN_TEST_FIRST_SEED=3)
kiln_suite(tiles emulated-sm_80 [device] ${emulated} KILN_EMULATOR_ARCH=sm_80 KILN_TEST_FIRST_SEED=4)
kiln_suite(tiles emulated-sm_90a [device],[groups] ${emulated} KILN_EMULATOR_ARCH=sm_90
           KILN_TEST_FIRST_SEED=5)
kiln_suite(tiles vulkan [device] KILN_VULKAN_VALIDATE=1 MESA_SHADER_CACHE_DISABLE=true
           LP_NATIVE_VECTOR_WIDTH=256 KILN_TEST_FIRST_SEED=6 KILN_TEST_SAMPLE=1/2
           LAUNCHER ${KILN_ON_LAVAPIPE})

foreach(workers 1 3 8)
  kiln_suite(tiles orders.cpu-${workers}-workers [order] KILN_DEVICE=cpu KILN_CPU_THREADS=${workers})
endforeach()
foreach(seed 2 3 4)
  kiln_suite(tiles orders.emulated-seed-${seed} [order] ${emulated} KILN_EMULATOR_SEED=${seed})
endforeach()

set(command KILN_TEST_COMMAND=$<TARGET_FILE:kiln_cli>)
kiln_suite(tiles builtin [builtin] ${command})
find_program(KILN_PTXAS ptxas PATHS /usr/local/cuda/bin)
find_program(KILN_NVDISASM nvdisasm PATHS /usr/local/cuda/bin
                                          ${PROJECT_SOURCE_DIR}/.deps/nvdisasm/bin)
if(KILN_PTXAS)
  kiln_suite(tiles ptxas [ptxas] ${command} KILN_TEST_PTXAS=${KILN_PTXAS})
else()
  kiln_skipped_test(tiles.ptxas "ptxas is not installed")
endif()
if(KILN_PTXAS AND KILN_NVDISASM)
  kiln_suite(tiles sass [sass] ${command} KILN_TEST_PTXAS=${KILN_PTXAS}
             KILN_TEST_NVDISASM=${KILN_NVDISASM})
else()
  kiln_skipped_test(tiles.sass "ptxas or nvdisasm is not installed")
endif()
