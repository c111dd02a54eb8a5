file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/main.cpp$")
add_library(kiln_commands STATIC ${sources})
target_include_directories(kiln_commands PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(kiln_commands PUBLIC kiln_private)
# These only check arguments or wait for clang.
set_source_files_properties(arguments/covering.cpp lint/clang_query.cpp lint/host_variables.cpp
                            lint/lint.cpp PROPERTIES COMPILE_OPTIONS -O0)

# The command carries the matchers of `kiln lint`, so it needs no file beside it.
foreach(query bare_return element_reference host_variables)
  file(READ lint/${query}.query ${query})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS lint/${query}.query)
endforeach()
configure_file(lint/lint_queries.hpp.in generated/lint_queries.hpp @ONLY)
set_property(SOURCE lint/lint.cpp PROPERTY INCLUDE_DIRECTORIES ${CMAKE_CURRENT_BINARY_DIR}/generated)

add_executable(kiln_cli main.cpp)
set_target_properties(kiln_cli PROPERTIES OUTPUT_NAME kiln)
add_executable(kiln::cli ALIAS kiln_cli)
target_link_libraries(kiln_cli PRIVATE kiln_commands kiln CLI11::CLI11)
# Optimising CLI11 takes long and gains nothing.
set_source_files_properties(main.cpp PROPERTIES COMPILE_OPTIONS -O0
                            COMPILE_DEFINITIONS KILN_VERSION="${PROJECT_VERSION}")

# The command finds include/ beside its own bin/.
if(NOT PROJECT_BINARY_DIR STREQUAL PROJECT_SOURCE_DIR)
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/include ${PROJECT_BINARY_DIR}/include SYMBOLIC)
endif()
