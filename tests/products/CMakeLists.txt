kiln_test_program(products)
target_sources(test_products PRIVATE ../library/support.cpp)

# Each device has seeds of its own.
kiln_suite(products host [host] KILN_DEVICE=cpu)
kiln_suite(products cpu [device],[order],[large],[vectors] KILN_DEVICE=cpu KILN_TEST_SAMPLE=1/2)
kiln_suite(products check-sm_80 [device] KILN_DEVICE=check KILN_TEST_FIRST_SEED=100)
kiln_suite(products check-cpu [random],[vectors] KILN_DEVICE=check KILN_CHECK_TARGET=cpu-avx2
              KILN_TEST_FIRST_SEED=200)
kiln_suite(products emulated-sm_80 [device],[order],[banks] ${emulated} KILN_EMULATOR_ARCH=sm_80
              KILN_TEST_FIRST_SEED=300)
kiln_suite(products emulated-sm_90a [device],[order] ${emulated} KILN_EMULATOR_ARCH=sm_90
              KILN_TEST_FIRST_SEED=400)
kiln_suite(products vulkan [device] KILN_VULKAN_VALIDATE=1 MESA_SHADER_CACHE_DISABLE=true
              LP_NATIVE_VECTOR_WIDTH=256 KILN_TEST_FIRST_SEED=500 KILN_TEST_SAMPLE=1/8
              LAUNCHER ${KILN_ON_LAVAPIPE})
kiln_suite(products vulkan-memory [little_memory] LP_NATIVE_VECTOR_WIDTH=256
           LAUNCHER ${KILN_ON_LAVAPIPE})
kiln_suite(products check-vulkan [little_memory] KILN_DEVICE=check KILN_CHECK_OPTIMIZED=1
           KILN_CHECK_TARGET=vulkan1.3-plane8)
kiln_suite(products 1-worker [workers] KILN_DEVICE=cpu KILN_CPU_THREADS=1)
kiln_suite(products avx2-5-workers [workers],[vectors] KILN_DEVICE=cpu KILN_CPU_ISA=avx2 KILN_CPU_THREADS=5)
kiln_suite(products sse [vectors] KILN_DEVICE=cpu KILN_CPU_ISA=sse)
