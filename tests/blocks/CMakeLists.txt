kiln_test_program(blocks)
target_sources(test_blocks PRIVATE ../library/support.cpp ../products/support.cpp
                                   ../frontend/support.cpp)
target_include_directories(test_blocks PRIVATE ${PROJECT_SOURCE_DIR}/bench)

kiln_suite(blocks host [host] KILN_DEVICE=cpu)
kiln_suite(blocks cpu [device],[bits],[large] KILN_DEVICE=cpu)
kiln_suite(blocks avx2 [bits] KILN_DEVICE=cpu KILN_CPU_ISA=avx2)
kiln_suite(blocks sse [bits] KILN_DEVICE=cpu KILN_CPU_ISA=sse)
kiln_suite(blocks check [device],[races] KILN_DEVICE=check)
kiln_suite(blocks check-lowered [device] KILN_DEVICE=check KILN_CHECK_OPTIMIZED=1
           KILN_CHECK_TARGET=sm_90a)
kiln_suite(blocks check-little-memory [little_memory] KILN_DEVICE=check KILN_CHECK_OPTIMIZED=1
           KILN_CHECK_TARGET=vulkan1.3-plane8)
kiln_suite(blocks emulated-sm_80 [device],[bits],[banks],[large] ${emulated} KILN_EMULATOR_ARCH=sm_80)
kiln_suite(blocks emulated-sm_90a [device],[bits],[banks] ${emulated} KILN_EMULATOR_ARCH=sm_90)
# lavapipe takes over a minute to compile the long ones.
kiln_suite(blocks vulkan [device]~[long] KILN_VULKAN_VALIDATE=1 MESA_SHADER_CACHE_DISABLE=true
           LP_NATIVE_VECTOR_WIDTH=256 KILN_TEST_SAMPLE=1/2 LAUNCHER ${KILN_ON_LAVAPIPE})
