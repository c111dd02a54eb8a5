# What releases wrote, and their examples. None of it is ever changed: a later Kiln must take it.
kiln_module_tests(kept_1 ${CMAKE_CURRENT_SOURCE_DIR}/version_1.kbin)
kiln_module_tests(kept_2 ${CMAKE_CURRENT_SOURCE_DIR}/version_2.kbin)
kiln_module_tests(kept_3 ${CMAKE_CURRENT_SOURCE_DIR}/version_3.kbin)
kiln_module_tests(kept_4 ${CMAKE_CURRENT_SOURCE_DIR}/version_4.kbin)

foreach(version 1 2)
  add_test(NAME compatibility.kir_${version}
           COMMAND kiln_cli run ${CMAKE_CURRENT_SOURCE_DIR}/version_${version}.kir --device cpu
                   --grid 2 1,2,3,4,5,6,7,8,9,10,11 2)
  set_tests_properties(compatibility.kir_${version} PROPERTIES PASS_REGULAR_EXPRESSION "\n40 26\n")
endforeach()

add_test(NAME compatibility.kir_3
         COMMAND kiln_cli run ${CMAKE_CURRENT_SOURCE_DIR}/version_3.kir --device cpu --grid 2
                 1,2,3,4,5,6,7,8,9,10,11 2)
set_tests_properties(compatibility.kir_3 PROPERTIES PASS_REGULAR_EXPRESSION "\n189 603\n")

add_test(NAME compatibility.kir_4
         COMMAND kiln_cli run ${CMAKE_CURRENT_SOURCE_DIR}/version_4.kir --device cpu --grid 2 3,4 2)
set_tests_properties(compatibility.kir_4 PROPERTIES PASS_REGULAR_EXPRESSION "\n30 8\n")

add_test(NAME compatibility.tuning_1
         COMMAND sh -ec "rm -rf store; \"$0\" tuning import \"$1\"; \"$0\" tuning export | cmp - \"$1\""
                 $<TARGET_FILE:kiln_cli> ${CMAKE_CURRENT_SOURCE_DIR}/version_1.tuning)
set_tests_properties(compatibility.tuning_1 PROPERTIES ENVIRONMENT
                     KILN_TUNE_DIR=${CMAKE_CURRENT_BINARY_DIR}/store)

add_compile_options(-O0)
foreach(name saxpy cube_sums escape)
  add_executable(release_0_1_${name} release_0.1/${name}.cpp)
  target_link_libraries(release_0_1_${name} PRIVATE kiln::kiln)
  add_test(NAME compatibility.${name}_0.1 COMMAND release_0_1_${name})
endforeach()

add_executable(release_0_1_from_c release_0.1/saxpy.c)
target_link_libraries(release_0_1_from_c PRIVATE kiln::runtime)
add_test(NAME compatibility.from_c_0.1
         COMMAND release_0_1_from_c ${CMAKE_CURRENT_SOURCE_DIR}/version_1.kbin)
set_tests_properties(compatibility.from_c_0.1 PROPERTIES PASS_REGULAR_EXPRESSION "12 24 36"
                     ENVIRONMENT KILN_DEVICE=cpu)

# The part of GPT-2 that calls Kiln. It is only compiled.
add_library(release_0_1_gpt2 OBJECT release_0.1/gpt2/model.cpp)
target_link_libraries(release_0_1_gpt2 PRIVATE kiln::kiln)
