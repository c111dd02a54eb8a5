set(python ${PROJECT_SOURCE_DIR}/.deps/test/bin/python)

# example_test(NAME TARGET NEEDS SCRIPT [ARGUMENT...] [LAUNCHER COMMAND...]): a script that is given
# the example's file. NEEDS says what is missing where the example was not built.
function(example_test name target needs script)
  cmake_parse_arguments(PARSE_ARGV 4 test "" "" LAUNCHER)
  if(NOT TARGET ${target})
    kiln_skipped_test(examples.${name} "the example needs ${needs}. Run ./dev test")
  elseif(NOT EXISTS ${python})
    kiln_skipped_test(examples.${name} "numpy 2 is not installed. Run ./dev test")
  else()
    add_test(NAME examples.${name}
             COMMAND ${test_LAUNCHER} ${python} -B ${CMAKE_CURRENT_SOURCE_DIR}/${script}
                     $<TARGET_FILE:${target}> ${test_UNPARSED_ARGUMENTS})
    set_tests_properties(
      examples.${name} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 600
      ENVIRONMENT "KILN_DEVICE=cpu;PYTHONPATH=${PROJECT_SOURCE_DIR}/examples/dlpack")
  endif()
endfunction()

example_test(dlpack example_axpy "" test_dlpack.py numpy)

set(gpt2 example_gpt2 "PCRE2" test_gpt2.py)
example_test(gpt2.cpu ${gpt2})
example_test(gpt2.check ${gpt2} ModelTest.test_logits LAUNCHER env KILN_DEVICE=check)
example_test(gpt2.check-cpu ${gpt2} ModelTest.test_logits
             LAUNCHER env KILN_DEVICE=check KILN_CHECK_TARGET=cpu-avx2)
example_test(gpt2.emulated-sm_80 ${gpt2} ModelTest LAUNCHER env ${emulated})
example_test(gpt2.vulkan ${gpt2} ModelTest.test_logits LAUNCHER ${KILN_ON_LAVAPIPE})

example_test(llama.files example_llama "PCRE2" test_llama_files.py)
set(llama example_llama "PCRE2" test_llama.py)
example_test(llama.cpu ${llama} ModelTest)
example_test(llama.cpu-tiny ${llama} TinyTest)
example_test(llama.small-runtime ${llama} SmallRuntimeTest)
example_test(llama.check ${llama} TinyTest LAUNCHER env KILN_DEVICE=check)
example_test(llama.check-cpu ${llama} TinyTest
             LAUNCHER env KILN_DEVICE=check KILN_CHECK_TARGET=cpu-avx2)
example_test(llama.emulated-sm_80 ${llama} TinyTest LAUNCHER env ${emulated})
example_test(llama.vulkan ${llama} TinyTest LAUNCHER ${KILN_ON_LAVAPIPE})

example_test(path_tracer example_path_tracer libpng test_path_tracer.py
             $<TARGET_FILE_DIR:cuda_emulator>)

find_program(MPIEXEC_EXECUTABLE mpiexec)
example_test(mpi example_mpi MPI test_mpi.py ${MPIEXEC_EXECUTABLE})
