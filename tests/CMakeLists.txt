find_package(Catch2 QUIET)
kiln_require(Catch2_FOUND "Catch2, for its tests" catch2 Catch2_DIR)
set_property(DIRECTORY PROPERTY TEST_INCLUDE_FILES
                               ${CMAKE_CURRENT_SOURCE_DIR}/support/environment.cmake)

# Tests spend their time in the library, so their own code is built for a short compile.
add_library(kiln_test_main STATIC support/main.cpp)
target_include_directories(kiln_test_main PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(kiln_test_main PUBLIC Catch2::Catch2)
target_compile_options(kiln_test_main PUBLIC -O0)

# This only holds the precompiled header of the test programs.
file(CONFIGURE OUTPUT empty.cpp CONTENT "int main() {}\n")
add_executable(kiln_test_headers ${CMAKE_CURRENT_BINARY_DIR}/empty.cpp)
target_link_libraries(kiln_test_headers PRIVATE Catch2::Catch2)
target_compile_options(kiln_test_headers PRIVATE -O0)
kiln_precompile(kiln_test_headers <catch2/catch.hpp>)

# kiln_test_program(NAME [LIBRARY]): build/bin/test_NAME, from every source under tests/NAME.
function(kiln_test_program name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/tests/${name}/*.cpp)
  add_executable(test_${name} ${sources})
  list(APPEND ARGN kiln_internal)
  list(GET ARGN 0 library)
  target_link_libraries(test_${name} PRIVATE ${library} kiln_private kiln_test_main)
  target_precompile_headers(test_${name} REUSE_FROM kiln_test_headers)
endfunction()

# Stands in for a test that this machine cannot run.
function(kiln_skipped_test name reason)
  add_test(NAME ${name} COMMAND sh -c "echo 'SKIPPED: ${name}: ${reason}' && exit 77")
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77)
endfunction()

find_program(KILN_PYTHON python3)
kiln_require(KILN_PYTHON "Python, for its tests" python3 KILN_PYTHON)
set(KILN_ON_LAVAPIPE ${PROJECT_SOURCE_DIR}/scripts/on_lavapipe.sh)
set(KILN_LAYER_COMPLAINT "the validation layer says|Validation (Error|Warning)")

set(emulated KILN_DEVICE=cuda LD_LIBRARY_PATH=$<TARGET_FILE_DIR:cuda_emulator>)

# kiln_suite(SUITE NAME TESTS [SETTING...] [LAUNCHER COMMAND]): those tests of test_SUITE, as
# SUITE.NAME. It is skipped where its device is missing.
function(kiln_suite suite name tests)
  cmake_parse_arguments(PARSE_ARGV 3 run "" LAUNCHER "")
  add_test(NAME ${suite}.${name} COMMAND ${run_LAUNCHER} $<TARGET_FILE:test_${suite}> ${tests})
  set_tests_properties(
    ${suite}.${name} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 1200 COST 40
    FAIL_REGULAR_EXPRESSION "${KILN_LAYER_COMPLAINT}"
    ENVIRONMENT "KILN_VERIFY=1;${run_UNPARSED_ARGUMENTS}")
endfunction()

# What `./dev release-check sanitizers` builds. Its tests run only under `ctest -C sanitizers`.
add_custom_target(sanitized_programs)

add_subdirectory(ahead_of_time)
add_subdirectory(arm)
add_subdirectory(arrays)
add_subdirectory(blocks)
add_subdirectory(bundle)
add_subdirectory(check)
add_subdirectory(cli)
add_subdirectory(compatibility)
add_subdirectory(compile_errors)
add_subdirectory(conformance)
add_subdirectory(core)
add_subdirectory(emulator)
add_subdirectory(examples)
add_subdirectory(exports)
add_subdirectory(frontend)
add_subdirectory(fuzz)
add_subdirectory(hardware)
add_subdirectory(harness)
add_subdirectory(hip)

kiln_test_program(ir)
target_compile_definitions(test_ir PRIVATE KIR_FILES="${CMAKE_CURRENT_SOURCE_DIR}/ir/files"
                                           KILN_SOURCES="${PROJECT_SOURCE_DIR}/src")
add_test(NAME ir.all COMMAND test_ir)

add_subdirectory(jit)
add_subdirectory(library)
add_subdirectory(machine_code)
add_subdirectory(manual)
add_subdirectory(numbers)
add_subdirectory(onnx)
add_subdirectory(packages)

find_library(KILN_MPFR mpfr)
kiln_require(KILN_MPFR "MPFR, for its tests" libmpfr-dev KILN_MPFR)
kiln_test_program(math)
target_link_libraries(test_math PRIVATE ${KILN_MPFR})
add_test(NAME math.functions COMMAND test_math)

kiln_test_program(bench)
target_link_libraries(test_bench PRIVATE simt_kiln_side untuned_kiln_side)
add_test(NAME bench.simt COMMAND test_bench)
add_test(NAME bench.untuned COMMAND test_bench [untuned])
add_test(NAME bench.driver
         COMMAND ${CMAKE_COMMAND} -E env PYTHONPATH=${PROJECT_SOURCE_DIR}/bench
                 ${KILN_PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/bench/test_run.py)
add_subdirectory(products)
add_subdirectory(python)
add_subdirectory(runtime)
add_subdirectory(sanitized EXCLUDE_FROM_ALL)
add_subdirectory(tiles)
add_subdirectory(tuning)
add_subdirectory(vulkan)
