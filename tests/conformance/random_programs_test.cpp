// Random control flow, against the host. A program that fails is cut down, and its IR is shown.

#include "conformance/random/program.hpp"
#include "conformance/support/harness.hpp"
#include "frontend/kernel_state.hpp"
#include "ir/text/text.hpp"

namespace conformance::random {
namespace {

/// What went wrong and in which kernel, or nothing.
std::string failure_of(const Program& program) {
  std::vector<u32> cube_of_unit(program.units());
  for (Index i = 0; i < program.units(); ++i) {
    cube_of_unit[i] = u32(i / program.cube_dim());
  }
  const auto cells = counting<u32>(own_size * program.units(), 1000);
  const auto totals = counting<u32>(own_size, 1);
  Results wanted{cells.read(), totals.read()};
  run_on_host(program, plane_width(), wanted);

  const auto kernel = kernel_of(program);
  std::string problem;
  try {
    launch(kernel, Grid{program.cubes, program.cube}, upload(program.table), upload(cube_of_unit),
           program.scalar, sentinels<u32>(program.units()), cells, totals);
    if (cells.read() == wanted.cells && totals.read() == wanted.totals) {
      return {};
    }
    problem = "The results differ from the host's.";
  } catch (const Error& error) {
    problem = error.what();
  }
  const ir::Function function = kernel.state().record(kernel.state().specializations().at(0));
  return problem + "\n" + ir::print(function, ir::SourceLines::omit);
}

TEST_CASE("random branches, loops, jumps and barriers give what the host gives", "[random]") {
  for (const u64 seed : seeds(100)) {
    CAPTURE(seed);
    Program program = generate(seed);
    const bool agrees = failure_of(program).empty();
    if (!agrees) {
      shrink(program, [](const Program& smaller) { return !failure_of(smaller).empty(); });
      UNSCOPED_INFO(failure_of(program));
    }
    REQUIRE(agrees);
  }
}

}  // namespace
}  // namespace conformance::random
