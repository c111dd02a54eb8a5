# Reads KILN_BACKENDS into KILN_BACKENDS_OFF, KILN_SPIRV and KILN_LLVM_TARGETS.

set(all_backends cpu ptx amdgpu spirv)
set(llvm_targets X86 NVPTX AMDGPU)
set(KILN_BACKENDS "${all_backends}" CACHE STRING "The backends to build, of: ${all_backends}")

string(REPLACE "," ";" backends_on "${KILN_BACKENDS}")
list(JOIN all_backends ", " choices)
foreach(backend IN LISTS backends_on)
  if(NOT backend IN_LIST all_backends)
    message(FATAL_ERROR "KILN_BACKENDS has '${backend}', which is none of ${choices}.")
  endif()
endforeach()

set(KILN_BACKENDS_OFF "")
set(KILN_LLVM_TARGETS "")
set(KILN_SPIRV OFF)
foreach(backend llvm_target IN ZIP_LISTS all_backends llvm_targets)
  if(NOT backend IN_LIST backends_on)
    list(APPEND KILN_BACKENDS_OFF ${backend})
  elseif(backend STREQUAL "spirv")
    set(KILN_SPIRV ON)
  else()
    list(APPEND KILN_LLVM_TARGETS ${llvm_target})
  endif()
endforeach()

# Any machine compiles for either kind of CPU.
if("cpu" IN_LIST backends_on)
  list(APPEND KILN_LLVM_TARGETS AArch64)
endif()

if(KILN_BACKENDS_OFF AND KILN_BUILD_TESTS)
  message(FATAL_ERROR "Kiln's tests need every backend. Add -DKILN_BUILD_TESTS=OFF.")
endif()
