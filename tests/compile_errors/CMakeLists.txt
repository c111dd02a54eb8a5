kiln_test_program(compile_errors)
target_compile_definitions(test_compile_errors
                           PRIVATE KILN_INCLUDE_FOLDER="${PROJECT_SOURCE_DIR}/include")

foreach(compiler g++ clang++-22)
  string(MAKE_C_IDENTIFIER KILN_TEST_${compiler} found)
  find_program(${found} ${compiler})
  if(${found})
    add_test(NAME compile_errors.${compiler} COMMAND test_compile_errors)
    set_tests_properties(compile_errors.${compiler} PROPERTIES ENVIRONMENT KILN_TEST_CXX=${${found}})
  else()
    kiln_skipped_test(compile_errors.${compiler} "${compiler} is not installed")
  endif()
endforeach()
