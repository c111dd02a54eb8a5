cmake_minimum_required(VERSION 3.25)
project(kiln VERSION 0.1.0 LANGUAGES C CXX
        DESCRIPTION "A just-in-time kernel compiler for C++20, for GPUs and CPUs")

option(KILN_BUILD_TESTS "Build the tests, examples and benchmarks" ${PROJECT_IS_TOP_LEVEL})
option(KILN_INSTALL "Add the rules that install and pack Kiln" ${PROJECT_IS_TOP_LEVEL})
option(KILN_RUNTIME_ROUTINES "Put the library's routines into the small runtime" ON)
option(KILN_WERROR "Treat compiler warnings as errors" OFF)

if(NOT CMAKE_SYSTEM_NAME STREQUAL Linux OR NOT CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|aarch64)$")
  message(FATAL_ERROR "Kiln builds for Linux on x86-64 and AArch64 only.")
endif()

include(cmake/compiler.cmake)
include(cmake/backends.cmake)
include(cmake/dependencies.cmake)

add_subdirectory(src)
add_subdirectory(tools)

if(KILN_INSTALL)
  include(cmake/install.cmake)
endif()

if(SKBUILD OR (KILN_BUILD_TESTS AND NOT CMAKE_CROSSCOMPILING))
  add_subdirectory(python)
endif()

if(KILN_BUILD_TESTS)
  enable_testing()
  add_subdirectory(bench)
  add_subdirectory(examples)
  add_subdirectory(tests)
endif()
