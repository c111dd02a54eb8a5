# What the GPU bundle carries. scripts/gpu_bundle.py adds the libraries that these need, and
# scripts/gpu_bundle_parts.sh has the steps.
set(programs kiln_cli cuda_emulator test_conformance test_runtime runtime_exit_with_work test_math
             test_tiles test_library test_products test_hardware test_bench simt_kiln simt_cuda
             simt_glsl library_kiln example_axpy test_routines test_routines_small)
add_custom_target(gpu_bundle_programs ALL)
add_dependencies(gpu_bundle_programs ${programs})
list(TRANSFORM programs REPLACE ".+" "$<TARGET_FILE:\\0>\n")
string(JOIN "" paths ${programs})
file(GENERATE OUTPUT ${PROJECT_BINARY_DIR}/gpu_bundle_programs.txt CONTENT "${paths}")

add_test(NAME bundle.emulated
         COMMAND ${KILN_PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/test_bundle.py)
set_tests_properties(
  bundle.emulated PROPERTIES TIMEOUT 300 ENVIRONMENT
  "PYTHONPATH=${PROJECT_SOURCE_DIR}/scripts;BUILD_FOLDER=${PROJECT_BINARY_DIR}")
