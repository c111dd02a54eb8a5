cmake_minimum_required(VERSION 3.25)
project(kiln VERSION 0.1.0 LANGUAGES C CXX)

option(KILN_BUILD_TESTS "Build the tests, examples and benchmarks" ${PROJECT_IS_TOP_LEVEL})
option(KILN_WERROR "Treat compiler warnings as errors" OFF)

include(cmake/compiler.cmake)

if(KILN_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
