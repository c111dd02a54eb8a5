# The programs that bench/run.py calls. Only the target `benchmarks` builds them.
find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(Threads REQUIRED)
find_package(OpenCL QUIET)
find_path(KILN_OPENCL_HPP CL/opencl.hpp)

add_custom_target(benchmarks)

function(kiln_benchmark name source)
  add_executable(${name} EXCLUDE_FROM_ALL ${source})
  target_link_libraries(${name} PRIVATE fmt::fmt ${ARGN})
  add_dependencies(benchmarks ${name})
endfunction()

kiln_benchmark(bench_bandwidth bandwidth.cpp Threads::Threads)
target_compile_options(bench_bandwidth PRIVATE -O3 -march=native)

add_library(simt_cases STATIC simt/cases.cpp)
target_include_directories(simt_cases PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(simt_cases PRIVATE fmt::fmt)

add_library(simt_kiln_side STATIC simt/kiln_side.cpp)
target_link_libraries(simt_kiln_side PUBLIC kiln_internal simt_cases)

add_library(simt_runner STATIC EXCLUDE_FROM_ALL simt/runner.cpp simt/latency.cpp)
target_link_libraries(simt_runner PUBLIC simt_cases PRIVATE CLI11::CLI11 fmt::fmt)

add_library(bench_device_timing STATIC device_timing.cpp)
target_include_directories(bench_device_timing PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(bench_device_timing PUBLIC kiln_internal)
set_target_properties(bench_device_timing PROPERTIES POSITION_INDEPENDENT_CODE ON)

# These run no kernel body in what is timed, so they are built for a short compile.
target_compile_options(bench_device_timing PRIVATE -O0)
target_compile_options(simt_runner PRIVATE -O0)

kiln_benchmark(simt_kiln simt/kiln_main.cpp simt_runner simt_kiln_side kiln_private)
kiln_benchmark(simt_cuda simt/cuda_main.cpp simt_runner simt_kiln_side bench_device_timing
               kiln_private)
kiln_benchmark(simt_glsl simt/glsl_main.cpp simt_runner kiln_internal kiln_private kiln_volk)

add_library(untuned_cases STATIC untuned/cases.cpp untuned/inputs.cpp untuned/side.cpp
            untuned/given/cases.cpp untuned/first/cases.cpp untuned/second/cases.cpp)
target_include_directories(untuned_cases PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(untuned_cases PRIVATE fmt::fmt)
target_compile_options(untuned_cases PRIVATE -O1)

add_library(untuned_kiln_side STATIC untuned/kiln_side.cpp)
target_link_libraries(untuned_kiln_side PUBLIC kiln_internal untuned_cases)

add_library(untuned_runner STATIC EXCLUDE_FROM_ALL untuned/runner.cpp)
target_link_libraries(untuned_runner PUBLIC untuned_cases PRIVATE CLI11::CLI11 fmt::fmt)

# A launch of these kernels takes milliseconds, so the host's code is built for a short compile.
target_compile_options(untuned_kiln_side PRIVATE -O0)
target_compile_options(untuned_runner PRIVATE -O0)

kiln_benchmark(untuned_kiln untuned/kiln_main.cpp untuned_runner untuned_kiln_side kiln_private)

function(kiln_benchmark_module name source)
  add_library(${name} MODULE EXCLUDE_FROM_ALL ${source})
  target_link_libraries(${name} PRIVATE kiln_internal)
  target_compile_options(${name} PRIVATE -O1)
  set_target_properties(${name} PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY
                                           ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
  add_dependencies(benchmarks ${name})
endfunction()

kiln_benchmark_module(library_kiln library/kiln_side.cpp)
target_sources(library_kiln PRIVATE blocks/side.cpp)
target_link_libraries(library_kiln PRIVATE bench_device_timing)
kiln_benchmark_module(long_kernel long_kernel.cpp)
kiln_benchmark_module(block_programs blocks/programs.cpp)
target_include_directories(block_programs PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
add_dependencies(benchmarks kiln_cli)

if(OpenCL_FOUND AND KILN_OPENCL_HPP)
  add_library(bench_opencl STATIC EXCLUDE_FROM_ALL opencl.cpp)
  target_link_libraries(bench_opencl PUBLIC OpenCL::OpenCL PRIVATE fmt::fmt)
  target_compile_definitions(bench_opencl PUBLIC CL_HPP_TARGET_OPENCL_VERSION=120
                                                 CL_HPP_MINIMUM_OPENCL_VERSION=120)

  kiln_benchmark(simt_opencl simt/opencl_main.cpp simt_runner bench_opencl)
  target_compile_definitions(simt_opencl
                             PRIVATE SIMT_SOURCE="${CMAKE_CURRENT_SOURCE_DIR}/simt/simt.cl")

  kiln_benchmark(untuned_opencl untuned/opencl_main.cpp untuned_runner bench_opencl)
  target_compile_definitions(untuned_opencl
                             PRIVATE UNTUNED_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}/untuned")
else()
  message(STATUS "Skipping the OpenCL benchmark peers: install opencl-headers and "
                 "ocl-icd-opencl-dev.")
endif()
