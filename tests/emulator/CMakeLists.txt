find_package(Threads REQUIRED)

file(GLOB_RECURSE emulator_sources CONFIGURE_DEPENDS core/*.cpp driver/*.cpp ptx/*.cpp)
add_library(cuda_emulator SHARED ${emulator_sources})
target_include_directories(cuda_emulator PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(cuda_emulator PRIVATE Threads::Threads)
# Whole test suites run on it, so it is optimised in every build type.
target_compile_options(cuda_emulator PRIVATE -O2 -frounding-math)
# It may own a thread, so it is never unloaded.
target_link_options(cuda_emulator PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map LINKER:-z,nodelete
  LINKER:-Bsymbolic-functions)
set_target_properties(cuda_emulator PROPERTIES
  OUTPUT_NAME cuda
  SUFFIX .so.1
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/emulator
  CXX_VISIBILITY_PRESET hidden
  LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)

file(GLOB emulator_test_sources CONFIGURE_DEPENDS tests/*.cpp)
add_executable(emulator_test ${emulator_test_sources})
target_link_libraries(emulator_test PRIVATE cuda_emulator kiln_test_main Threads::Threads)
# An RPATH, unlike a RUNPATH, wins over a real driver on LD_LIBRARY_PATH.
target_link_options(emulator_test PRIVATE LINKER:--disable-new-dtags)

add_test(NAME emulator COMMAND emulator_test)
set_tests_properties(emulator PROPERTIES ENVIRONMENT KILN_EMULATOR_ARCH=sm_80)
add_test(NAME emulator_sm_100 COMMAND emulator_test [sm_100])
set_tests_properties(emulator_sm_100 PROPERTIES ENVIRONMENT
  "KILN_EMULATOR_ARCH=sm_100;KILN_EMULATOR_DEVICES=2;KILN_EMULATOR_MEMORY=1000000")

find_program(KILN_NVCC nvcc PATHS /usr/local/cuda/bin)
foreach(arch sm_80 sm_90a)
  set(name emulator_cub_${arch})
  if(KILN_NVCC)
    set(ptx ${CMAKE_CURRENT_BINARY_DIR}/cub_${arch}.ptx)
    set(source ${CMAKE_CURRENT_SOURCE_DIR}/tests/cub_kernels.cu)
    add_custom_command(OUTPUT ${ptx} DEPENDS ${source}
      COMMAND ${KILN_NVCC} -std=c++17 -ptx -lineinfo -arch=${arch} ${source} -o ${ptx} VERBATIM)
    add_custom_target(${name}_ptx ALL DEPENDS ${ptx})
    add_test(NAME ${name} COMMAND emulator_test [cub])
    set_tests_properties(${name} PROPERTIES ENVIRONMENT "KILN_EMULATOR_ARCH=${arch};CUB_PTX=${ptx}")
  else()
    add_test(NAME ${name}
      COMMAND sh -c "echo 'SKIPPED: emulator calibration on CUB for ${arch}: no nvcc' && exit 77")
    set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77)
  endif()
endforeach()
