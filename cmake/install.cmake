# The installed tree, which names no absolute path and so can be moved, and its packages.

include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(lib ${CMAKE_INSTALL_LIBDIR})
if(IS_ABSOLUTE ${lib})
  message(FATAL_ERROR "CMAKE_INSTALL_LIBDIR must be relative to the prefix, not ${lib}.")
endif()
set(generated ${PROJECT_BINARY_DIR}/generated)

# The tarball has private copies of libraries in lib/kiln/.
set_target_properties(kiln kiln_small_runtime PROPERTIES INSTALL_RPATH "$ORIGIN/kiln")
set_target_properties(kiln_cli PROPERTIES EXPORT_NAME cli
                      INSTALL_RPATH "$ORIGIN/../${lib};$ORIGIN/../${lib}/kiln")
install(TARGETS kiln kiln_small_runtime kiln_cli EXPORT kiln
        RUNTIME DESTINATION bin LIBRARY DESTINATION ${lib} INCLUDES DESTINATION include)
install(DIRECTORY include/kiln DESTINATION include)

install(EXPORT kiln NAMESPACE kiln:: FILE kilnConfig.cmake DESTINATION ${lib}/cmake/kiln)
write_basic_package_version_file(${generated}/kilnConfigVersion.cmake
                                 COMPATIBILITY SameMajorVersion)
install(FILES ${generated}/kilnConfigVersion.cmake DESTINATION ${lib}/cmake/kiln)

function(kiln_pkg_config name library description flags)
  file(RELATIVE_PATH to_prefix /${lib}/pkgconfig /)
  string(REGEX REPLACE "/$" "" to_prefix ${to_prefix})
  configure_file(cmake/kiln.pc.in ${generated}/${name}.pc @ONLY)
  install(FILES ${generated}/${name}.pc DESTINATION ${lib}/pkgconfig)
endfunction()
kiln_pkg_config(kiln kiln "${PROJECT_DESCRIPTION}" "-std=c++20 ")
kiln_pkg_config(kiln-runtime kiln_runtime "Launches kernels that Kiln compiled ahead of time" "")

file(GLOB own_licences LICEN[CS]E*)
install(FILES README.md ${own_licences} DESTINATION share/doc/kiln)
install(DIRECTORY docs DESTINATION share/doc/kiln)

# The notices of what is linked in, as Debian has them, with the licences to which they refer.
set(KILN_NOTICES_DIR /usr/share/doc CACHE PATH "Holds PACKAGE/copyright for each linked package")
set(KILN_MISSING_NOTICES "")
foreach(package IN LISTS KILN_LINKED_PACKAGES)
  file(REAL_PATH ${KILN_NOTICES_DIR}/${package}/copyright notice)
  if(NOT EXISTS ${notice})
    list(APPEND KILN_MISSING_NOTICES ${package})
    continue()
  endif()
  install(FILES ${notice} DESTINATION share/doc/kiln/notices RENAME ${package}.txt)
  file(READ ${notice} text)
  string(REGEX MATCHALL "/usr/share/common-licenses/[-.A-Za-z0-9]*[A-Za-z0-9]" licences "${text}")
  list(REMOVE_DUPLICATES licences)
  foreach(licence IN LISTS licences)
    file(REAL_PATH ${licence} licence)
    install(FILES ${licence} DESTINATION share/doc/kiln/notices OPTIONAL)
  endforeach()
endforeach()

# The tarball carries fmt and spdlog: their sonames change with each release, so another
# distribution will not have ours.
foreach(dependency fmt::fmt spdlog::spdlog)
  get_target_property(type ${dependency} TYPE)
  if(type STREQUAL SHARED_LIBRARY)
    install(IMPORTED_RUNTIME_ARTIFACTS ${dependency} LIBRARY DESTINATION ${lib}/kiln
            COMPONENT carried EXCLUDE_FROM_ALL)
  endif()
endforeach()

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR DEB TGZ)
  set(CPACK_VERBATIM_VARIABLES ON)
  set(CPACK_STRIP_FILES ON)
  set(CPACK_PACKAGE_FILE_NAME kiln-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
  set(CPACK_PACKAGE_CONTACT "The Kiln project" CACHE STRING "The maintainer of the .deb")
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SECTION devel)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
  set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "g++ | c++-compiler, libvulkan1")
  set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
      "The library, the small runtime for kernels that were compiled ahead of time,\n"
      "their headers, and the kiln command.")
  string(JOIN "" CPACK_DEBIAN_PACKAGE_DESCRIPTION ${CPACK_DEBIAN_PACKAGE_DESCRIPTION})
  set(CPACK_KILN_BUILD_DIR ${PROJECT_BINARY_DIR})
  set(CPACK_KILN_MISSING_NOTICES ${KILN_MISSING_NOTICES})
  set(CPACK_PROJECT_CONFIG_FILE ${CMAKE_CURRENT_LIST_DIR}/packing.cmake)
  include(CPack)
endif()
