kiln_test_program(conformance)

# kiln_conformance(NAME SHARE [SETTING...] [LAUNCHER COMMAND]): the suite, as conformance.NAME.
# Each device runs all of it at the default settings. Their variations run a share, K/N, which
# tests/support/main.cpp describes, and all of it in the release check.
function(kiln_conformance name share)
  kiln_suite(conformance ${name} "" KILN_RERECORD=1 KILN_TEST_SAMPLE=${share} ${ARGN})
  if(share STREQUAL 1/1)
    set_tests_properties(conformance.${name} PROPERTIES COST 100)
  endif()
endfunction()

function(conformance_on_cpu isa opt share)
  kiln_conformance(cpu-${isa}.opt${opt} ${share} KILN_OPT=${opt} KILN_DEVICE=cpu KILN_CPU_ISA=${isa}
                   ${ARGN})
endfunction()
kiln_conformance(cpu.opt1 1/1 KILN_DEVICE=cpu)
conformance_on_cpu(avx2 1 1/3)
conformance_on_cpu(sse 1 1/10 KILN_DEBUG_LINES=1)
conformance_on_cpu(avx512 0 2/10)
conformance_on_cpu(avx2 0 3/10)
conformance_on_cpu(sse 0 4/10)

kiln_conformance(emulated-sm_80.opt1 1/1 ${emulated} KILN_EMULATOR_ARCH=sm_80)
kiln_conformance(emulated-sm_80.opt0 5/10 KILN_OPT=0 ${emulated} KILN_EMULATOR_ARCH=sm_80
                 KILN_DEBUG_LINES=1)
kiln_conformance(emulated-sm_90a.opt1 1/2 ${emulated} KILN_EMULATOR_ARCH=sm_90)
kiln_suite(conformance emulated-sm_89.fp8 [fp8] ${emulated} KILN_EMULATOR_ARCH=sm_89)

kiln_conformance(check 1/1 KILN_DEVICE=check)
kiln_conformance(check-optimized 1/4 KILN_DEVICE=check KILN_CHECK_OPTIMIZED=1
                 KILN_CHECK_TARGET=gfx942)

function(conformance_on_lavapipe plane_dim opt share)
  math(EXPR bits "32 * ${plane_dim}")
  kiln_conformance(vulkan-plane${plane_dim}.opt${opt} ${share} KILN_OPT=${opt}
                   KILN_VULKAN_VALIDATE=1 LP_NATIVE_VECTOR_WIDTH=${bits} KILN_PLANE_DIM=${plane_dim}
                   MESA_SHADER_CACHE_DISABLE=true ${ARGN} LAUNCHER ${KILN_ON_LAVAPIPE})
endfunction()
conformance_on_lavapipe(8 1 1/1)
conformance_on_lavapipe(4 1 1/10 KILN_DEBUG_LINES=1)
conformance_on_lavapipe(8 0 2/10)
conformance_on_lavapipe(16 1 3/10)

# These run on the CPU once more, and compile each kernel that they launch for other targets too.
kiln_conformance(compiled-amd 1/32 KILN_DEVICE=cpu LD_LIBRARY_PATH=$<TARGET_FILE_DIR:hip_stand_in>
                 KILN_TEST_TARGETS=gfx90a,gfx942,gfx950,gfx1030,gfx1030-plane64,gfx1100,gfx1100-plane64,gfx1201)
find_program(KILN_PTXAS ptxas PATHS /usr/local/cuda/bin)
if(KILN_PTXAS)
  kiln_conformance(ptxas 2/16 KILN_DEVICE=cpu KILN_TEST_PTXAS=${KILN_PTXAS}
                   KILN_TEST_TARGETS=sm_75,sm_80,sm_90a,sm_120)
else()
  kiln_skipped_test(conformance.ptxas "ptxas is not installed")
endif()
