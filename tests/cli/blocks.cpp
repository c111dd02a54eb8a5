// Kernels in blocks, through the command.

#include "sandbox.hpp"

namespace test {

TEST_CASE_METHOD(Sandbox, "a kernel of blocks is dumped in blocks, with its layouts, and runs",
                 "[blocks]") {
  REQUIRE(shell("c++ -shared -fPIC \"$1\" $(kiln flags) -o blocks.so",
                {project_file("tests/cli/inputs/blocks.cpp")})
              .status == 0);
  const auto gram = [&](const std::string& stage) {
    return output({"dump", "blocks.so", "--kernel", "gram", "--type", "f16", "--rank", "1=3",
                   "--target", "sm_80", "--emit", stage});
  };
  const std::string recorded = gram("ir");
  CHECK_THAT(recorded,
             says("kir 3\n") && says(") blocks small") && says("f16[64][32] = load_block aligned"));
  CHECK_THAT(
      gram("passes"),
      says("// in 4096 bytes of shared memory, row by row, with a swizzle of 64 bytes") &&
          says("// in registers, 32 in each unit; bits of the unit: column 2, column 4, row 1"));
  write("gram.kir", recorded);
  CHECK(output({"dump", "gram.kir", "--emit", "ir"}) == recorded);
  CHECK(output({"dump", "gram.kir", "--emit", "ptx"}) == gram("ptx"));

  const Words doubled = {"run", "blocks.so", "--kernel", "doubled", "--device", "check", "1,2,3"};
  CHECK_THAT(refusal(doubled), says("a kernel of blocks needs --grid"));
  Words with_cube = doubled;
  with_cube.insert(with_cube.end(), {"--cube", "32"});
  CHECK_THAT(refusal(with_cube), says("kernel 'doubled' works on blocks"));
  Words with_grid = doubled;
  with_grid.insert(with_grid.end(), {"--grid", "2"});
  CHECK_THAT(output(with_grid), says("from 0\nfrom 2\n") && says("\n2 4 6\n"));
}

}  // namespace test
