kiln_test_program(check)
add_test(NAME check.findings COMMAND test_check)
