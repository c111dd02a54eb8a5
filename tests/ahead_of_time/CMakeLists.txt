# This program has only the small runtime. It launches the module that KILN_TEST_MODULE names.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(test_ahead_of_time ${sources})
target_precompile_headers(test_ahead_of_time REUSE_FROM kiln_test_headers)
target_link_libraries(test_ahead_of_time PRIVATE kiln_small_internal kiln_private kiln_test_main)

add_library(compatibility_kernels MODULE ../compatibility/kernels.cpp)
target_link_libraries(compatibility_kernels PRIVATE kiln)
target_compile_options(compatibility_kernels PRIVATE -O0)

# kiln_module_tests(NAME FILE [FIXTURE]): that module on each device, as ahead_of_time.NAME_*.
function(kiln_module_tests name file)
  set(module KILN_TEST_MODULE=${file})
  kiln_suite(ahead_of_time ${name}_cpu "[launch],[cpu]" ${module} KILN_DEVICE=cpu)
  foreach(architecture sm_80 sm_90)
    kiln_suite(ahead_of_time ${name}_${architecture} [launch] ${module} ${emulated}
               KILN_EMULATOR_ARCH=${architecture})
  endforeach()
  kiln_suite(ahead_of_time ${name}_vulkan [launch] ${module} KILN_VULKAN_VALIDATE=1
             LP_NATIVE_VECTOR_WIDTH=256 LAUNCHER ${KILN_ON_LAVAPIPE})
  kiln_suite(ahead_of_time ${name}_hip [hip] ${module}
             LD_LIBRARY_PATH=$<TARGET_FILE_DIR:hip_stand_in>)
  foreach(device cpu sm_80 sm_90 vulkan hip)
    set_tests_properties(ahead_of_time.${name}_${device} PROPERTIES COST 1
                         FIXTURES_REQUIRED "${ARGN}")
  endforeach()
endfunction()

set(fresh ${CMAKE_CURRENT_BINARY_DIR}/fresh.kbin)
add_test(NAME ahead_of_time.build
         COMMAND ${PROJECT_SOURCE_DIR}/tests/compatibility/make_module.sh ${PROJECT_BINARY_DIR}
                 ${fresh})
set_tests_properties(ahead_of_time.build PROPERTIES FIXTURES_SETUP fresh_module)
kiln_module_tests(fresh ${fresh} fresh_module)

add_library(ahead_of_time_blocks MODULE inputs/blocks.cpp)
target_link_libraries(ahead_of_time_blocks PRIVATE kiln)
target_compile_options(ahead_of_time_blocks PRIVATE -O0)

# kiln_blocks_test(NAME COMMAND...): under that command, builds the kernels of blocks for the
# device, and launches them.
function(kiln_blocks_test name)
  set(script [["$0" build "$1" --device "$KILN_DEVICE" -o "$KILN_TEST_MODULE" && "$2" '[blocks]']])
  add_test(NAME ahead_of_time.blocks_${name}
           COMMAND ${ARGN} sh -c "${script}" $<TARGET_FILE:kiln_cli>
                   $<TARGET_FILE:ahead_of_time_blocks> $<TARGET_FILE:test_ahead_of_time>)
  set_tests_properties(
    ahead_of_time.blocks_${name} PROPERTIES SKIP_RETURN_CODE 77
    ENVIRONMENT KILN_TEST_MODULE=${CMAKE_CURRENT_BINARY_DIR}/blocks_${name}.kbin)
endfunction()

kiln_blocks_test(cpu env KILN_DEVICE=cpu)
kiln_blocks_test(sm_80 env ${emulated} KILN_EMULATOR_ARCH=sm_80)
kiln_blocks_test(sm_90 env ${emulated} KILN_EMULATOR_ARCH=sm_90)
kiln_blocks_test(vulkan ${KILN_ON_LAVAPIPE} env LP_NATIVE_VECTOR_WIDTH=256)

add_library(routine_tests OBJECT routines/cases.cpp routines/routines_test.cpp)
target_link_libraries(routine_tests PUBLIC kiln_private kiln_test_main)
target_compile_definitions(routine_tests PRIVATE KEPT="${PROJECT_SOURCE_DIR}/tests/compatibility")
add_executable(test_routines)
add_executable(test_routines_small)
target_link_libraries(test_routines PRIVATE routine_tests kiln_internal)
target_link_libraries(test_routines_small PRIVATE routine_tests kiln_small_internal)

# kiln_routines_test(NAME COMMAND...): under that command, builds the library's routines for the
# device, and calls them with the small runtime.
function(kiln_routines_test name)
  add_test(NAME ahead_of_time.routines_${name}
           COMMAND ${ARGN} sh -c [["$0" '[build]' && "$0" '[both]' && "$1" '[small],[misses]']]
                   $<TARGET_FILE:test_routines> $<TARGET_FILE:test_routines_small>)
  set_tests_properties(
    ahead_of_time.routines_${name} PROPERTIES SKIP_RETURN_CODE 77 COST 40
    ENVIRONMENT KILN_TEST_MODULE=${CMAKE_CURRENT_BINARY_DIR}/routines_${name}.kbin)
endfunction()

kiln_routines_test(cpu env KILN_DEVICE=cpu)
kiln_routines_test(reproducible env KILN_DEVICE=cpu KILN_REPRODUCIBLE=1)
kiln_routines_test(sm_90 env ${emulated} KILN_EMULATOR_ARCH=sm_90)
kiln_routines_test(vulkan ${KILN_ON_LAVAPIPE} env LP_NATIVE_VECTOR_WIDTH=256)

add_executable(ahead_of_time_with_compiler programs/with_compiler.cpp)
add_executable(ahead_of_time_runtime_first programs/with_compiler.cpp)
target_link_libraries(ahead_of_time_with_compiler PRIVATE kiln::kiln kiln::runtime)
target_link_libraries(ahead_of_time_runtime_first PRIVATE kiln::runtime kiln::kiln)
foreach(name with_compiler runtime_first)
  target_compile_options(ahead_of_time_${name} PRIVATE -O0)
  add_test(NAME ahead_of_time.${name} COMMAND ahead_of_time_${name} ${fresh})
  set_tests_properties(ahead_of_time.${name} PROPERTIES FIXTURES_REQUIRED fresh_module)
endforeach()
set_tests_properties(ahead_of_time.with_compiler PROPERTIES PASS_REGULAR_EXPRESSION
                     "^15 30\n[^\n]*is machine code, which the device 'check' cannot interpret")
set_tests_properties(ahead_of_time.runtime_first PROPERTIES PASS_REGULAR_EXPRESSION
                     "cannot compile.*link kiln::kiln ahead of kiln::runtime")
