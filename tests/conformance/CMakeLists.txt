kiln_test_program(conformance)

# Runs the whole suite as conformance.NAME.opt0 and .opt1, with the settings that follow the name,
# such as KILN_DEVICE=cuda. It is skipped where the device is missing.
function(kiln_conformance name)
  foreach(opt 0 1)
    add_test(NAME conformance.${name}.opt${opt} COMMAND test_conformance)
    set_tests_properties(
      conformance.${name}.opt${opt} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 900 ENVIRONMENT
                                               "KILN_OPT=${opt};KILN_RERECORD=1;KILN_VERIFY=1;${ARGN}")
  endforeach()
endfunction()

foreach(isa avx512 avx2 sse)
  kiln_conformance(cpu-${isa} KILN_DEVICE=cpu KILN_CPU_ISA=${isa})
endforeach()

foreach(architecture sm_80 sm_90a)
  string(REGEX REPLACE "a$" "" chip ${architecture})
  kiln_conformance(emulated-${architecture} KILN_DEVICE=cuda KILN_EMULATOR_ARCH=${chip}
                   LD_LIBRARY_PATH=$<TARGET_FILE_DIR:cuda_emulator>)
endforeach()

# The suite runs on the CPU once more, and each kernel that it launches is assembled for NVIDIA too.
find_program(KILN_PTXAS ptxas PATHS /usr/local/cuda/bin)
if(KILN_PTXAS)
  add_test(NAME conformance.ptxas COMMAND test_conformance)
  set_tests_properties(conformance.ptxas PROPERTIES TIMEOUT 1800 ENVIRONMENT
                                                    "KILN_DEVICE=cpu;KILN_VERIFY=1;KILN_TEST_PTXAS=${KILN_PTXAS}")
else()
  kiln_skipped_test(conformance.ptxas "ptxas is not installed")
endif()
