# These read the instructions that a GPU would run. None of them runs a kernel.
kiln_test_program(machine_code)
target_link_libraries(test_machine_code PRIVATE kiln_commands)
target_include_directories(test_machine_code PRIVATE ${PROJECT_SOURCE_DIR}/bench)
kiln_suite(machine_code amd [amd])

find_program(KILN_PTXAS ptxas PATHS /usr/local/cuda/bin)
find_program(KILN_NVDISASM nvdisasm PATHS /usr/local/cuda/bin
                                          ${PROJECT_SOURCE_DIR}/.deps/nvdisasm/bin)
if(KILN_PTXAS AND KILN_NVDISASM)
  kiln_suite(machine_code nvidia [nvidia] KILN_TEST_PTXAS=${KILN_PTXAS}
             KILN_TEST_NVDISASM=${KILN_NVDISASM})
else()
  kiln_skipped_test(machine_code.nvidia "ptxas or nvdisasm is not installed")
endif()
