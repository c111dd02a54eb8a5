find_program(KILN_PYTHON python3 REQUIRED)
add_test(NAME lint.checks COMMAND ${KILN_PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/test_lint.py)
