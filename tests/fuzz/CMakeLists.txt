find_package(CLI11 REQUIRED)
add_library(fuzz_generator STATIC compare.cpp expressions.cpp features.cpp statements.cpp)
target_include_directories(fuzz_generator PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(fuzz_generator PUBLIC kiln_private)
target_compile_options(fuzz_generator PUBLIC -O0)
add_executable(kiln_fuzz main.cpp patterns.cpp compare_patterns.cpp compile_only.cpp small_kernels.cpp
                         crashes.cpp blocks/compare.cpp blocks/programs.cpp)
target_link_libraries(kiln_fuzz PRIVATE fuzz_generator kiln_internal CLI11::CLI11)
# These fill and compare whole buffers, for every kernel.
set_source_files_properties(compare_patterns.cpp small_kernels.cpp blocks/compare.cpp
                            PROPERTIES COMPILE_OPTIONS -O1)

add_test(NAME fuzz.cpu_and_cuda COMMAND kiln_fuzz --count 200 cpu cuda)
set_tests_properties(fuzz.cpu_and_cuda PROPERTIES ENVIRONMENT
                                                  LD_LIBRARY_PATH=$<TARGET_FILE_DIR:cuda_emulator>)
add_test(NAME fuzz.patterns COMMAND kiln_fuzz --patterns --count 60 --compile cpu-avx512 cpu cuda)
set_tests_properties(fuzz.patterns PROPERTIES ENVIRONMENT LD_LIBRARY_PATH=$<TARGET_FILE_DIR:cuda_emulator>)
add_test(NAME fuzz.small COMMAND kiln_fuzz --small --count 150 cpu cuda)
set_tests_properties(fuzz.small PROPERTIES ENVIRONMENT LD_LIBRARY_PATH=$<TARGET_FILE_DIR:cuda_emulator>)
add_test(NAME fuzz.blocks COMMAND kiln_fuzz --blocks --count 16 cpu cuda)
set_tests_properties(fuzz.blocks PROPERTIES ENVIRONMENT LD_LIBRARY_PATH=$<TARGET_FILE_DIR:cuda_emulator>)
add_test(NAME fuzz.blocks_lowered COMMAND kiln_fuzz --blocks --first 16 --count 60)
set_tests_properties(fuzz.blocks_lowered PROPERTIES ENVIRONMENT KILN_CHECK_TARGET=sm_90a)
add_test(NAME fuzz.amd COMMAND kiln_fuzz --count 30 --compile gfx942,gfx1030-plane64)
add_test(NAME fuzz.amd_blocks COMMAND kiln_fuzz --blocks --count 6 --compile gfx942,gfx1030-plane64)
add_test(NAME fuzz.every_op COMMAND kiln_fuzz --first 400 --count 2000 --all-ops)
add_test(NAME fuzz.vulkan COMMAND ${KILN_ON_LAVAPIPE} $<TARGET_FILE:kiln_fuzz> --count 100 vulkan)
# It stores to short local arrays, on which lavapipe's LLVM can abort if the host has AVX-512.
add_test(NAME fuzz.vulkan_local_stores
         COMMAND ${KILN_ON_LAVAPIPE} $<TARGET_FILE:kiln_fuzz> --first 18127 --count 1 vulkan)
set_tests_properties(fuzz.vulkan fuzz.vulkan_local_stores PROPERTIES SKIP_RETURN_CODE 77)
add_test(NAME fuzz.shrinks COMMAND kiln_fuzz --count 100 --plant-fault)
set_tests_properties(fuzz.shrinks PROPERTIES PASS_REGULAR_EXPRESSION
                     "differs on the optimised IR. Shrunk from [1-9][0-9][0-9]+ to [1-3]?[0-9] instructions")
add_test(NAME fuzz.shrinks_crash COMMAND kiln_fuzz cpu --first 2 --shrink-crash --plant-fault)
set_tests_properties(fuzz.shrinks_crash PROPERTIES PASS_REGULAR_EXPRESSION
                     "gets signal 6 on cpu. Shrunk from [1-9][0-9][0-9]+ to [1-3]?[0-9] instructions")
add_test(NAME fuzz.release COMMAND python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/test_release.py)
set_tests_properties(fuzz.release PROPERTIES SKIP_RETURN_CODE 77)

add_subdirectory(readers)
