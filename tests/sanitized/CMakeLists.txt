# The passes and backends under AddressSanitizer and UBSan. src/ir and src/backends are compiled
# again, and the tests of tests/ir and the fuzzer are linked again, with compile_test.cpp.

set(checks -fsanitize=address,undefined -fno-sanitize=vptr -fno-sanitize-recover=all)
get_target_property(ir_sources kiln_ir SOURCES)
get_target_property(backend_sources kiln_backends SOURCES)
get_target_property(backend_libraries kiln_backends LINK_LIBRARIES)
set(sources ${ir_sources} ${backend_sources})
list(FILTER sources INCLUDE REGEX "\\.cpp$")
list(TRANSFORM sources PREPEND ${PROJECT_SOURCE_DIR}/src/)

add_library(compiler_sanitized OBJECT ${sources})
target_link_libraries(compiler_sanitized PRIVATE ${backend_libraries})
target_compile_options(compiler_sanitized PRIVATE ${checks} -O0 -g1 -D_GLIBCXX_ASSERTIONS)
kiln_precompile(compiler_sanitized <fmt/format.h> "${PROJECT_SOURCE_DIR}/src/ir/rewrite.hpp")
# The lint checks each source once.
set_target_properties(compiler_sanitized PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

kiln_whole_library(kiln_sanitized ${PROJECT_SOURCE_DIR}/src/every_name.map compiler_sanitized)
target_link_options(kiln_sanitized PUBLIC ${checks} PRIVATE LINKER:-z,undefs)
set_target_properties(kiln_sanitized PROPERTIES LIBRARY_OUTPUT_DIRECTORY
                                                ${PROJECT_BINARY_DIR}/sanitized)

kiln_test_program(sanitized kiln_sanitized)
target_sources(test_sanitized PRIVATE $<TARGET_OBJECTS:test_ir>)
target_link_libraries(test_sanitized PRIVATE fuzz_generator kiln_commands kiln_sanitized)
add_executable(fuzz_sanitized $<TARGET_OBJECTS:kiln_fuzz>)
target_link_libraries(fuzz_sanitized PRIVATE fuzz_generator kiln_sanitized kiln_private)

add_test(NAME sanitized.passes_and_backends CONFIGURATIONS sanitizers COMMAND test_sanitized)
add_test(NAME sanitized.fuzz CONFIGURATIONS sanitizers
         COMMAND fuzz_sanitized --first 5000 --count 20 cpu)
# LLVM's own code is not instrumented, so it would not undo what its inline allocator poisons.
set_tests_properties(sanitized.passes_and_backends sanitized.fuzz PROPERTIES COST 40 ENVIRONMENT
                     "ASAN_OPTIONS=allow_user_poisoning=0;KILN_CACHE_SIZE=0")
add_dependencies(sanitized_programs test_sanitized fuzz_sanitized)
