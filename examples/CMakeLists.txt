foreach(name saxpy cube_sums escape)
  add_executable(example_${name} ${name}.cpp)
  target_link_libraries(example_${name} PRIVATE kiln::kiln)
endforeach()
