# The runtime's tests under AddressSanitizer and ThreadSanitizer, with no suppressions.
#
# Only core/, the runtime, the launch path and the tests are compiled again. The compiler's objects
# and LLVM are linked as they are. ThreadSanitizer is part of every test run, and AddressSanitizer
# of the release check.

set(src ${PROJECT_SOURCE_DIR}/src)
file(GLOB_RECURSE instrumented CONFIGURE_DEPENDS ${src}/core/*.cpp ${src}/runtime/*.cpp)
list(FILTER instrumented EXCLUDE REGEX /src/runtime/jit/)
list(APPEND instrumented ${src}/frontend/kernel_state.cpp)

# The linker takes from an archive only what the instrumented objects do not define.
add_library(runtime_uninstrumented STATIC ${PROJECT_BINARY_DIR}/generated/llvm_stubs.cpp)
get_target_property(kiln_parts kiln LINK_LIBRARIES)
target_link_libraries(runtime_uninstrumented PRIVATE ${kiln_parts})

foreach(sanitizer address thread)
  set(objects runtime_${sanitizer}_objects)
  add_library(${objects} OBJECT ${instrumented})
  target_link_libraries(${objects} PUBLIC kiln_private kiln_volk kiln_core_libraries
                                          runtime_uninstrumented)
  target_compile_options(${objects} PUBLIC -fsanitize=${sanitizer} -O0 -g1)
  kiln_precompile(${objects} <fmt/format.h>)
  target_link_options(${objects} PUBLIC -fsanitize=${sanitizer} LINKER:--gc-sections,--as-needed)

  set(tests test_runtime_${sanitizer})
  set(exit runtime_exit_with_work_${sanitizer})
  add_executable(${tests} ${test_sources})
  add_executable(${exit} programs/exit_with_work.cpp)
  target_link_libraries(${tests} PRIVATE ${objects} kiln_test_main)
  target_link_libraries(${exit} PRIVATE ${objects})
  # Most of a test file's time goes to Catch2's header.
  set_target_properties(${tests} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  # The lint checks each source once.
  set_target_properties(${objects} ${tests} ${exit} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

  set(when "")
  if(sanitizer STREQUAL address)
    set_target_properties(${objects} ${tests} ${exit} PROPERTIES EXCLUDE_FROM_ALL ON)
    add_dependencies(sanitized_programs ${tests} ${exit})
    set(when CONFIGURATIONS sanitizers)
  endif()
  # ThreadSanitizer kills a forked child that starts a thread.
  set(left_out ~[.]$<$<STREQUAL:${sanitizer},thread>:~[fork]>)
  runtime_test(${sanitizer}_sanitizer_cpu cpu ${tests} ${left_out} ${when})
  runtime_test(${sanitizer}_sanitizer_emulator emulator ${tests} "~[cpu]~[.],[emulator],[cuda]"
               ${when})
  runtime_test(${sanitizer}_sanitizer_exit cpu ${exit} ${when})
endforeach()
