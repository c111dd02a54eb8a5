kiln_test_program(arrays)
target_sources(test_arrays PRIVATE ../library/support.cpp ../products/support.cpp)

# Each device has seeds of its own.
kiln_suite(arrays cpu [host],[device],[large] KILN_DEVICE=cpu)
kiln_suite(arrays check [device] KILN_DEVICE=check KILN_TEST_FIRST_SEED=100)
kiln_suite(arrays emulated-sm_80 [device],[large] ${emulated} KILN_TEST_FIRST_SEED=200)
kiln_suite(arrays vulkan [device] KILN_VULKAN_VALIDATE=1 MESA_SHADER_CACHE_DISABLE=true
           LP_NATIVE_VECTOR_WIDTH=256 KILN_TEST_FIRST_SEED=300 LAUNCHER ${KILN_ON_LAVAPIPE})
