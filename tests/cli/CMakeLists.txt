# These tests run the real `kiln` command. Most load this module, to spare a compilation each.
add_library(test_cli_kernels MODULE inputs/kernels.cpp)
target_link_libraries(test_cli_kernels PRIVATE kiln)
target_compile_options(test_cli_kernels PRIVATE -O0)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(test_cli ${sources})
target_precompile_headers(test_cli REUSE_FROM kiln_test_headers)
target_link_libraries(test_cli PRIVATE kiln_commands kiln_internal kiln_private kiln_test_main)
add_dependencies(test_cli kiln_cli test_cli_kernels)

set(environment KILN_TEST_ROOT=${PROJECT_SOURCE_DIR} KILN_TEST_COMMAND=$<TARGET_FILE:kiln_cli>
                KILN_TEST_KERNELS=$<TARGET_FILE:test_cli_kernels>)
foreach(area bench blocks build builtins cache commands dump flags limits lint run source)
  add_test(NAME cli.${area} COMMAND test_cli [${area}])
  set_tests_properties(cli.${area} PROPERTIES ENVIRONMENT "${environment}")
endforeach()

add_executable(test_builtin_targets programs/builtin_targets.cpp)
target_link_libraries(test_builtin_targets PRIVATE kiln_commands kiln_internal kiln_test_main)
foreach(backend cpu ptx amdgpu spirv)
  add_test(NAME cli.builtins_compile_${backend} COMMAND test_builtin_targets [${backend}])
endforeach()
find_program(KILN_PTXAS ptxas PATHS /usr/local/cuda/bin)
if(KILN_PTXAS)
  add_test(NAME cli.builtins_spill_nothing COMMAND test_builtin_targets [ptxas])
  set_tests_properties(cli.builtins_spill_nothing PROPERTIES ENVIRONMENT
                                                             KILN_TEST_PTXAS=${KILN_PTXAS})
else()
  kiln_skipped_test(cli.builtins_spill_nothing "ptxas is not installed")
endif()

# The first python3 on PATH need not be the one that has NumPy.
function(kiln_has_numpy result python)
  execute_process(COMMAND ${python} -c "import numpy" RESULT_VARIABLE status ERROR_QUIET)
  if(NOT status EQUAL 0)
    set(${result} FALSE PARENT_SCOPE)
  endif()
endfunction()
find_program(KILN_PYTHON_WITH_NUMPY python3 VALIDATOR kiln_has_numpy)
set(python python3)
if(KILN_PYTHON_WITH_NUMPY)
  set(python ${KILN_PYTHON_WITH_NUMPY})
endif()

add_test(NAME cli.npy COMMAND ${python} ${CMAKE_CURRENT_SOURCE_DIR}/test_npy.py)
set_tests_properties(cli.npy PROPERTIES ENVIRONMENT "${environment}" SKIP_RETURN_CODE 77)
add_test(NAME dev.lint COMMAND ${python} -B ${CMAKE_CURRENT_SOURCE_DIR}/test_lint.py)
add_test(NAME dev.commands COMMAND ${python} ${CMAKE_CURRENT_SOURCE_DIR}/test_dev.py)
