foreach(name saxpy cube_sums escape)
  add_executable(example_${name} ${name}.cpp)
  target_link_libraries(example_${name} PRIVATE kiln::kiln)
endforeach()

add_library(example_axpy MODULE dlpack/axpy.cpp)
target_link_libraries(example_axpy PRIVATE kiln::kiln)
set_target_properties(example_axpy PROPERTIES PREFIX "")

# The rest are left out where what they need is missing, and their tests then say so.
find_library(KILN_PCRE2 pcre2-8)
find_path(KILN_PCRE2_INCLUDE_DIR pcre2.h)
if(KILN_PCRE2 AND KILN_PCRE2_INCLUDE_DIR)
  add_library(example_common STATIC common/batch.cpp common/byte_pairs.cpp common/files.cpp
              common/generate.cpp common/options.cpp common/tokenizer.cpp)
  target_include_directories(example_common PUBLIC . ${PROJECT_SOURCE_DIR}/include)
  target_include_directories(example_common SYSTEM PRIVATE ${KILN_PCRE2_INCLUDE_DIR})
  target_link_libraries(example_common PRIVATE ${KILN_PCRE2})
  # The models' time is spent in kernels, so their own code is built for a short compile.
  target_compile_options(example_common PUBLIC -O1)

  add_executable(example_gpt2 gpt2/files.cpp gpt2/main.cpp gpt2/model.cpp)
  target_link_libraries(example_gpt2 PRIVATE example_common kiln::kiln nlohmann_json::nlohmann_json)
  add_library(llama_code OBJECT llama/config.cpp llama/gguf.cpp llama/main.cpp llama/model.cpp
              llama/sentence_pieces.cpp llama/vocabulary.cpp llama/weights.cpp)
  target_link_libraries(llama_code PUBLIC example_common)
  # The same program twice: with the compiler, and with the small runtime alone.
  add_executable(example_llama)
  add_executable(example_llama_small)
  target_link_libraries(example_llama PRIVATE llama_code kiln::kiln)
  target_link_libraries(example_llama_small PRIVATE llama_code kiln::runtime)
  add_dependencies(benchmarks example_gpt2 example_llama)
endif()

find_package(PNG QUIET)
if(PNG_FOUND)
  add_executable(example_path_tracer path_tracer/main.cpp path_tracer/scene.cpp)
  target_link_libraries(example_path_tracer PRIVATE kiln::kiln PNG::PNG CLI11::CLI11)
  # Contraction on the host would move the spheres by a bit from one build to the next.
  target_compile_options(example_path_tracer PRIVATE -O0 -ffp-contract=off)
endif()

set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI QUIET COMPONENTS CXX)
if(MPI_FOUND)
  add_executable(example_mpi mpi/sharded.cpp)
  target_link_libraries(example_mpi PRIVATE kiln::kiln MPI::MPI_CXX)
endif()
