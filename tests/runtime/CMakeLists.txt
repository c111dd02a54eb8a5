file(GLOB test_sources CONFIGURE_DEPENDS *.cpp)
add_executable(test_runtime ${test_sources})
target_precompile_headers(test_runtime REUSE_FROM kiln_test_headers)
target_link_libraries(test_runtime PRIVATE kiln_internal kiln_private kiln_test_main)

function(runtime_program name)
  add_executable(runtime_${name} programs/${name}.cpp)
  target_link_libraries(runtime_${name} PRIVATE ${ARGN})
endfunction()

runtime_program(exit_with_work kiln)
runtime_program(guest kiln)
add_library(runtime_plugin MODULE programs/plugin.cpp)
target_link_libraries(runtime_plugin PRIVATE kiln)
# The loader never unloads a library that exports one of GCC's unique symbols.
target_compile_options(runtime_plugin PRIVATE -O0 $<$<CXX_COMPILER_ID:GNU>:-fno-gnu-unique>)
target_compile_options(runtime_guest PRIVATE -O0)
runtime_program(footprint kiln kiln_test_main)
runtime_program(cuda_declarations kiln_private)

find_program(KILN_NVCC nvcc PATHS /usr/local/cuda/bin)
cmake_path(GET KILN_NVCC PARENT_PATH toolkit_bin)
find_path(KILN_CUDA_INCLUDE_DIR cuda.h HINTS ${toolkit_bin}/../include
          ${toolkit_bin}/../targets/x86_64-linux/include)
if(KILN_CUDA_INCLUDE_DIR)
  target_include_directories(runtime_cuda_declarations SYSTEM PRIVATE ${KILN_CUDA_INCLUDE_DIR})
endif()

# runtime_test(NAME cpu|emulator PROGRAM [ARGUMENT...] [ENVIRONMENT VARIABLE=VALUE...])
function(runtime_test name device)
  cmake_parse_arguments(PARSE_ARGV 2 test "" "" ENVIRONMENT)
  if(device STREQUAL emulator)
    list(APPEND test_ENVIRONMENT KILN_DEVICE=cuda KILN_EMULATOR_DEVICES=4
         LD_LIBRARY_PATH=$<TARGET_FILE_DIR:cuda_emulator>)
  else()
    list(APPEND test_ENVIRONMENT KILN_DEVICE=cpu)
  endif()
  add_test(NAME runtime.${name} COMMAND ${test_UNPARSED_ARGUMENTS})
  set_tests_properties(runtime.${name} PROPERTIES ENVIRONMENT "${test_ENVIRONMENT}" TIMEOUT 300
                                                  SKIP_RETURN_CODE 77)
endfunction()

runtime_test(cpu cpu test_runtime)
runtime_test(emulator emulator test_runtime "~[cpu]~[.],[emulator],[cuda]")
foreach(architecture sm_75 sm_87 sm_90 sm_100 sm_120)
  runtime_test(emulator_${architecture} emulator test_runtime [target]
               ENVIRONMENT KILN_EMULATOR_ARCH=${architecture})
endforeach()
runtime_test(split_k emulator test_runtime [split])
runtime_test(emulator_without_pools emulator test_runtime [pools],[target]
             ENVIRONMENT KILN_EMULATOR_POOLS=0)
# Blackwell needs bit 85 of a tensor map cleared up to CUDA 13.1, and left alone after that.
foreach(pair sm_90:12000 sm_100:13010 sm_100:13020)
  string(REPLACE : ";" parts ${pair})
  list(POP_FRONT parts architecture driver)
  runtime_test(tensor_maps_${architecture}_${driver} emulator test_runtime [maps]
               ENVIRONMENT KILN_EMULATOR_ARCH=${architecture} KILN_EMULATOR_DRIVER=${driver})
endforeach()
runtime_test(driver_that_fails emulator ${CMAKE_COMMAND} -E env --unset=KILN_DEVICE
             $<TARGET_FILE:example_saxpy> ENVIRONMENT KILN_EMULATOR_ARCH=no_such_gpu)
set_tests_properties(runtime.driver_that_fails PROPERTIES
                     PASS_REGULAR_EXPRESSION "passing over 'cuda': cuInit gave")
runtime_test(footprint_cpu cpu runtime_footprint ENVIRONMENT KILN_RERECORD=0)
runtime_test(footprint_emulator emulator runtime_footprint ENVIRONMENT KILN_RERECORD=0)
runtime_test(exit_with_work_cpu cpu runtime_exit_with_work)
runtime_test(exit_with_work_emulator emulator runtime_exit_with_work)
set(guest_test ${KILN_PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/test_guest.py)
set(guests GUEST=$<TARGET_FILE:runtime_guest> PLUGIN=$<TARGET_FILE:runtime_plugin>)
runtime_test(guest_cpu cpu ${guest_test} ENVIRONMENT ${guests})
runtime_test(guest_check cpu ${CMAKE_COMMAND} -E env KILN_DEVICE=check ${guest_test}
             ENVIRONMENT ${guests})
runtime_test(guest_emulator emulator ${guest_test} ENVIRONMENT ${guests})
runtime_test(guest_vulkan cpu ${KILN_ON_LAVAPIPE} ${guest_test} ENVIRONMENT ${guests})
runtime_test(trace emulator ${KILN_PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/test_trace.py
             ENVIRONMENT EXAMPLE=$<TARGET_FILE:example_saxpy>)
runtime_test(source_lines emulator ${KILN_PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/test_source_lines.py
             ENVIRONMENT EXAMPLE=$<TARGET_FILE:example_saxpy> KILN=$<TARGET_FILE:kiln_cli>)
runtime_test(cuda_declarations cpu runtime_cuda_declarations)
runtime_test(emulator_is_listed emulator kiln_cli devices)
set_tests_properties(runtime.emulator_is_listed PROPERTIES
                     PASS_REGULAR_EXPRESSION "cuda:0 [^\n]*an emulator for tests, not a GPU")

include(sanitizers.cmake)
