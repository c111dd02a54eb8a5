kiln_test_program(frontend)
add_test(NAME frontend.rules COMMAND test_frontend)
