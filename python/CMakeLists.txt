# The Python package. pip names its interpreter; any other build takes the one that ./dev test makes.
set(test_python ${PROJECT_SOURCE_DIR}/.deps/test/bin/python)
if(NOT Python_EXECUTABLE AND EXISTS ${test_python})
  set(Python_EXECUTABLE ${test_python})
endif()
find_package(Python 3.11 QUIET COMPONENTS Interpreter Development.Module)
if(Python_FOUND)
  execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir ERROR_QUIET
                  OUTPUT_VARIABLE nanobind_folder OUTPUT_STRIP_TRAILING_WHITESPACE)
endif()
if(SKBUILD)
  kiln_require(nanobind_folder "Python's headers, and nanobind" python3-dev Python_EXECUTABLE)
elseif(NOT nanobind_folder)
  return()
endif()
# Not a cached path: each run of pip has its own copy.
set(nanobind_DIR ${nanobind_folder})
find_package(nanobind CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS binding/*.cpp)
nanobind_add_module(kiln_python NB_SUPPRESS_WARNINGS NOMINSIZE NOSTRIP ${sources})
target_compile_options(nanobind-static PRIVATE -w)
# Without it, each change of a reference count checks that the GIL is held.
target_compile_definitions(nanobind-static PUBLIC NDEBUG)
# Its dozen files spend most of their time on the same headers.
set_target_properties(nanobind-static PROPERTIES EXPORT_COMPILE_COMMANDS OFF UNITY_BUILD ON
                      UNITY_BUILD_BATCH_SIZE 0)
target_include_directories(kiln_python PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(kiln_python PRIVATE kiln_commands kiln)
target_link_options(kiln_python PRIVATE LINKER:--exclude-libs,ALL)
# A RUNPATH would hide the interpreter's RPATH. The module would then load the system's libstdc++
# into a conda environment, whose PyTorch needs its own newer one.
target_link_options(kiln_python PRIVATE LINKER:--disable-new-dtags)

# The build's own package, for PYTHONPATH=build/python.
set(package ${CMAKE_CURRENT_BINARY_DIR}/kiln)
set_target_properties(kiln_python PROPERTIES OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package}
                      INSTALL_RPATH "$ORIGIN/lib;$ORIGIN/lib/kiln")
file(MAKE_DIRECTORY ${package})
file(GLOB files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/kiln kiln/*.py* kiln/py.typed)
foreach(file IN LISTS files)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/kiln/${file} ${package}/${file} SYMBOLIC)
endforeach()
set_property(TARGET kiln_python PROPERTY KILN_INTERPRETER ${Python_EXECUTABLE})

# The wheel is the installed tree, with the package in its root. A wheel holds a copy for each
# symbolic link, so it keeps each library under its soname, and `-lkiln` finds a linker script.
if(KILN_INSTALL)
  install(TARGETS kiln_python LIBRARY DESTINATION . COMPONENT python EXCLUDE_FROM_ALL)
  foreach(library kiln kiln_small_runtime)
    set(script ${CMAKE_CURRENT_BINARY_DIR}/${library}.ld)
    file(GENERATE OUTPUT ${script} CONTENT "INPUT($<TARGET_SONAME_FILE_NAME:${library}>)\n")
    install(CODE "set(link \"\${CMAKE_INSTALL_PREFIX}/lib/lib$<TARGET_FILE_BASE_NAME:${library}>.so\")
                  file(REMOVE \"\${link}\")
                  file(COPY_FILE \"${script}\" \"\${link}\")"
            COMPONENT python EXCLUDE_FROM_ALL)
  endforeach()
endif()
