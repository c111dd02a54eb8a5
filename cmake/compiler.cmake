# Settings that every target of the project shares.

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)

find_program(KILN_CCACHE ccache)
if(KILN_CCACHE AND PROJECT_IS_TOP_LEVEL AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  # With a base folder, two checkouts share their cached objects. Precompiled headers need the rest.
  set(CMAKE_CXX_COMPILER_LAUNCHER
      ${CMAKE_COMMAND} -E env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR}
      CCACHE_SLOPPINESS=pch_defines,time_macros ${KILN_CCACHE})
endif()

# The constant folder and the tests' references define results, so the host may fuse nothing.
add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers -ffp-contract=off)
# A parent project that names no build type would else get a compiler that is many times slower.
add_compile_options($<$<CONFIG:>:-O2>)
# A switch without a default is how the compiler finds an op that an emitter lacks.
add_compile_options(-Werror=switch)
if(KILN_WERROR)
  add_compile_options(-Werror)
endif()

# kiln_precompile(TARGET [HEADER...]): the standard library takes half of a typical file's time. The
# lint compiles without this, so an include that a whole folder lacks still fails there.
function(kiln_precompile target)
  target_precompile_headers(
    ${target} PRIVATE <algorithm> <atomic> <chrono> <cmath> <deque> <filesystem> <functional> <list>
    <map> <memory> <mutex> <numeric> <optional> <ranges> <set> <span> <string> <unordered_map>
    <variant> <vector> ${ARGN})
endfunction()
