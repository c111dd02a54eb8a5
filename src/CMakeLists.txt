set(spirv_libraries "")
set(vulkan_libraries "")
if(KILN_SPIRV)
  # volk opens the Vulkan loader at run time. It is packaged as one source file.
  add_library(kiln_volk STATIC ${KILN_VOLK_DIR}/volk.c)
  target_include_directories(kiln_volk SYSTEM PUBLIC ${KILN_VOLK_DIR} ${KILN_VULKAN_INCLUDE_DIR})
  target_compile_options(kiln_volk PRIVATE -w -fvisibility=hidden)
  set_target_properties(kiln_volk PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  set(spirv_libraries SPIRV-Headers::SPIRV-Headers SPIRV-Tools-static)
  set(vulkan_libraries kiln_volk)
endif()

# What code inside the project needs to include private headers.
add_library(kiln_private INTERFACE)
target_include_directories(kiln_private INTERFACE ${CMAKE_CURRENT_SOURCE_DIR}
                                                  ${PROJECT_SOURCE_DIR}/include)
target_include_directories(kiln_private SYSTEM INTERFACE ${KILN_DLPACK_INCLUDE_DIR})
target_link_libraries(kiln_private INTERFACE fmt::fmt Threads::Threads ${CMAKE_DL_LIBS})

# A backend that is switched off takes its GPU's driver with it. Two files stand in for them.
set(left_out frontend/without_compiler)
set(ptx_driver runtime/drivers/cuda)
set(amdgpu_driver runtime/drivers/hip)
set(spirv_driver runtime/drivers/vulkan)
foreach(backend IN LISTS KILN_BACKENDS_OFF)
  list(APPEND left_out backends/${backend} ${${backend}_driver})
  string(TOUPPER KILN_WITHOUT_${backend} definition)
  set_property(SOURCE backends/switched_off.cpp runtime/drivers/switched_off.cpp
               APPEND PROPERTY COMPILE_DEFINITIONS ${definition})
endforeach()
if(NOT KILN_LLVM_TARGETS)
  list(APPEND left_out backends/llvm)
endif()

# One object library for each floor, or layer, from every source under its folder.
function(kiln_floor name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} ${name}/*.cpp)
  foreach(folder IN LISTS left_out)
    list(FILTER sources EXCLUDE REGEX ^${folder}/)
  endforeach()
  add_library(kiln_${name} OBJECT ${sources})
  target_link_libraries(kiln_${name} PRIVATE kiln_private ${ARGN})
  target_compile_options(kiln_${name} PRIVATE -fno-semantic-interposition
                                              -fvisibility-inlines-hidden)
endfunction()

kiln_floor(core kiln_core_libraries)
kiln_floor(ir)
kiln_floor(backends kiln_llvm ${spirv_libraries})
kiln_floor(runtime ${vulkan_libraries})
kiln_floor(frontend)
kiln_floor(kernels)
# The small runtime takes only those parts of ir/ that the recorder calls.
add_library(kiln_ir_parts STATIC EXCLUDE_FROM_ALL $<TARGET_OBJECTS:kiln_ir>)
add_library(kiln_without_compiler OBJECT frontend/without_compiler/stand_ins.cpp)
target_link_libraries(kiln_without_compiler PRIVATE kiln_private)
kiln_precompile(kiln_ir <fmt/format.h>)
foreach(floor runtime frontend kernels)
  target_precompile_headers(kiln_${floor} REUSE_FROM kiln_ir)
endforeach()
kiln_precompile(kiln_backends <fmt/format.h>)

# kiln_shared(TARGET FILE EXPORTS SOURCE...): libFILE.so, which exports what the file EXPORTS names.
function(kiln_shared target file exports)
  add_library(${target} SHARED ${ARGN})
  target_include_directories(${target} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
  target_compile_features(${target} PUBLIC cxx_std_20)
  # The headers' templates call into kiln::detail, which a minor version may change.
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${file} VERSION ${PROJECT_VERSION}
                        SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
                        LINK_DEPENDS ${exports})
  # The disk cache knows the compiler by its build ID. Only Kiln's own names are exported, so that
  # it can share a process with another LLVM.
  target_link_options(${target} PRIVATE LINKER:--build-id LINKER:--version-script=${exports}
                      LINKER:--gc-sections,--as-needed,--exclude-libs,ALL,-Bsymbolic-functions,-z,defs)
  # Its threads and exit handlers outlive a plugin that loaded it. runtime/process/linker_wraps.cpp
  # has the reason for each wrap.
  target_link_options(${target} PRIVATE LINKER:-z,nodelete LINKER:--wrap=sigaction,--wrap=sigaltstack
                      LINKER:--wrap=__cxa_atexit,--wrap=__cxa_thread_atexit)
endfunction()

# kiln_whole_library(TARGET EXPORTS FLOOR...): libkiln.so, with these objects for ir/ and backends/.
function(kiln_whole_library target exports)
  kiln_shared(${target} kiln ${exports} ${KILN_LLVM_STUBS})
  target_link_libraries(${target} PRIVATE ${ARGN} kiln_core kiln_runtime kiln_frontend kiln_kernels
                                          kiln_llvm kiln_private)
endfunction()

# The small runtime is the same objects, less those that need the compiler.
function(kiln_small_library target exports)
  kiln_shared(${target} kiln_runtime ${exports}
              "$<FILTER:$<TARGET_OBJECTS:kiln_runtime>,EXCLUDE,\\.dir/(\\./)?runtime/(jit|drivers/check)/>")
  target_link_libraries(${target} PRIVATE kiln_core kiln_private $<TARGET_NAME_IF_EXISTS:kiln_volk>)
  if(KILN_RUNTIME_ROUTINES)
    target_sources(${target} PRIVATE
                   "$<FILTER:$<TARGET_OBJECTS:kiln_frontend>,EXCLUDE,\\.dir/(\\./)?frontend/building/>")
    target_link_libraries(${target} PRIVATE kiln_kernels kiln_without_compiler kiln_ir_parts)
  endif()
endfunction()

kiln_whole_library(kiln ${CMAKE_CURRENT_SOURCE_DIR}/exports.map kiln_ir kiln_backends)
kiln_small_library(kiln_small_runtime ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_target_properties(kiln_small_runtime PROPERTIES EXPORT_NAME runtime)
# The names of its private functions would be a fifth of it.
target_link_options(kiln_small_runtime PRIVATE $<$<CONFIG:Release>:LINKER:--strip-all>)
add_library(kiln::kiln ALIAS kiln)
add_library(kiln::runtime ALIAS kiln_small_runtime)

# For tests and benchmarks: the same libraries under the same file names, with every name exported.
kiln_whole_library(kiln_internal ${CMAKE_CURRENT_SOURCE_DIR}/every_name.map kiln_ir kiln_backends)
kiln_small_library(kiln_small_internal ${CMAKE_CURRENT_SOURCE_DIR}/every_name.map)
set_target_properties(kiln_internal kiln_small_internal PROPERTIES EXCLUDE_FROM_ALL ON
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/internal)
