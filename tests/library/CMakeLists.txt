kiln_test_program(library)

# Each device has seeds of its own.
kiln_suite(library errors [host] KILN_DEVICE=cpu)
kiln_suite(library cpu [device],[vectors] KILN_DEVICE=cpu)
kiln_suite(library check-sm_80 [device] KILN_DEVICE=check KILN_TEST_FIRST_SEED=100)
kiln_suite(library check-gfx942 [device] KILN_DEVICE=check KILN_CHECK_TARGET=gfx942 KILN_TEST_FIRST_SEED=200)
kiln_suite(library emulated-sm_80 [device] ${emulated} KILN_TEST_FIRST_SEED=300)
kiln_suite(library vulkan [device] KILN_VULKAN_VALIDATE=1 MESA_SHADER_CACHE_DISABLE=true
             LP_NATIVE_VECTOR_WIDTH=256 KILN_TEST_FIRST_SEED=400 KILN_TEST_SAMPLE=1/2
             LAUNCHER ${KILN_ON_LAVAPIPE})
kiln_suite(library orders.avx2-1-worker [order],[vectors] KILN_DEVICE=cpu KILN_CPU_ISA=avx2 KILN_CPU_THREADS=1)
kiln_suite(library orders.sse-5-workers [order],[vectors] KILN_DEVICE=cpu KILN_CPU_ISA=sse KILN_CPU_THREADS=5)
kiln_suite(library check-cpu [sweeps] KILN_DEVICE=check KILN_CHECK_TARGET=cpu-avx2)
