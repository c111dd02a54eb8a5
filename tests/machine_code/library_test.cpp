// What ptxas makes of the library's kernels, at the default options.

#include <algorithm>
#include <kiln/kernels.hpp>

#include "machine_code/listing.hpp"
#include "runtime/jit/compile.hpp"
#include "runtime/jit/stand_in.hpp"
#include "sources/builtins.hpp"
#include "support/catch.hpp"

namespace machine_code {
namespace {

using test::says;

/// The first kernel that a built-in launches for operands of these shapes.
ir::Function planned(const char* name, const cli::Words& shapes, const char* type,
                     const Target& target) {
  return std::move(plan_routine(*cli::find_routine(name), {.types = {type}}, shapes, target).at(0));
}

/// The number that stands before a word in ptxas's report.
u64 reported(const std::string& report, const std::string& word) {
  const size_t end = report.find(word);
  return end == std::string::npos ? 0 : std::stoul(report.substr(report.rfind(' ', end - 1)));
}

/// The most loads that a loop starts before it uses one, in the first pass over a row. That pass
/// reads the GPU's memory, and ends with shuffles. Later ones find the row in a cache.
int loads_in_flight(const Listing& code) {
  const auto holding = [](const std::string& pattern) {
    return [=](const std::string& line) { return matches(line, pattern); };
  };
  const auto pass_end = std::ranges::find_if(code.lines, holding("SHFL"));
  int most = 0;
  for (auto label = code.lines.begin(); label != pass_end; ++label) {
    if (!label->ends_with(':')) {
      continue;
    }
    const std::string name = label->substr(0, label->size() - 1);
    const auto end = std::find_if(label, pass_end, holding("(" + name + ")"));
    const auto use = std::find_if(label, end, holding("FADD|FSETP|FMNMX"));
    most = std::max(most, end == pass_end ? 0 : int(std::count_if(label, use, holding("LDG"))));
  }
  return most;
}

TEST_CASE("the default split-K matmul fences its counter", "[nvidia]") {
  const Target target = Target::named(GENERATE("sm_80", "sm_90a"));
  const Binary binary =
      jit::compile(planned("matmul", {"1x4096", "4096x1024"}, "f16", target), target);
  CHECK_THAT(binary.code, says("atom.acq_rel.gpu.global.add.u32") && !says("atom.global"));
}

TEST_CASE("two cubes of the sm_80 matmul fit a multiprocessor of an A100", "[nvidia]") {
  constexpr u64 shared_bytes = u64{164} * 1024;
  constexpr u64 reserved_for_cube = 1024;
  constexpr u64 registers = 65536;
  const Target target = Target::named("sm_80");
  for (const char* type : {"f16", "bf16", "f32"}) {
    const Binary binary =
        jit::compile(planned("matmul", {"4096x4096", "4096x4096"}, type, target), target);
    const std::string report = assemble(binary.code, target).output;
    CAPTURE(type, binary.shared_bytes, report);
    const u64 shared = binary.shared_bytes + reported(report, " bytes smem");
    CHECK(shared > 0);
    CHECK(2 * (shared + reserved_for_cube) <= shared_bytes);
    CHECK(2 * (reported(report, " registers") + 7) / 8 * 8 * binary.cube_dim <= registers);
  }
}

TEST_CASE("fp8 and f32 products spill nothing, whichever way B lies", "[nvidia]") {
  const Target target = Target::named(GENERATE("sm_89", "sm_90a"));
  const Scalar type = GENERATE(Scalar::e4m3, Scalar::f32);
  jit::StandIn& stand_in = jit::StandIn::open(target);
  const Device device = stand_in.device();
  const kernels::Operand square = device.empty({type}, {4096, 4096});
  for (const kernels::Operand& right : {square, square.transposed()}) {
    kernels::matmul(device, square, right, device.empty<bf16>({4096, 4096}));
    const Binary binary = jit::compile(std::move(stand_in.take_kernels().at(0)), target);
    CAPTURE(target.name, to_string(ElementType{type}), right.facts().column_major);
    CHECK_THAT(assemble(binary.code, target).output, says(" 0 bytes spill stores"));
  }
}

TEST_CASE("attention at head size 128 is pipelined on matrix units, and spills nothing",
          "[nvidia]") {
  const Target target = Target::named(GENERATE("sm_80", "sm_90a"));
  const cli::KernelChoice choice = {.types = {"bf16"}, .builtin_flags = {{"causal", "end"}}};
  const cli::Words shapes(3, "12x4096x128");
  const Binary binary = jit::compile(
      std::move(plan_routine(*cli::find_routine("attention"), choice, shapes, target).at(0)),
      target);
  CAPTURE(target.name);
  CHECK_THAT(assemble(binary.code, target).output, says(" 0 bytes spill stores"));
  if (target.name == "sm_80") {
    CHECK_THAT(binary.code, says("cp.async.cg") && says("mma.sync") && says("cvt.rn.bf16x2.f32"));
  } else {
    CHECK_THAT(binary.code, says("cp.async.bulk.tensor") && says("wgmma") && !says("mma.sync"));
  }
}

TEST_CASE("a sum down the columns of 4096 x 4096 has a cube for every multiprocessor", "[nvidia]") {
  const Target target = Target::named("sm_90a");
  const std::vector<ir::Function> kernels = plan_routine(
      *cli::find_routine("sum"), {.builtin_flags = {{"axis", "0"}}}, {"4096x4096"}, target);
  REQUIRE(kernels.size() == 1);
  // Each unit along x takes a line of at most four columns.
  CHECK(4096 / (4 * kernels[0].cube[0]) >= target.multiprocessors);
  CHECK(kernels[0].cube_dim() == 256);
}

TEST_CASE("the row kernels keep four loads in flight as they read a row", "[nvidia]") {
  const Target target = Target::named(GENERATE("sm_80", "sm_90a"));
  for (const char* name : {"sum", "softmax", "layer_norm"}) {
    std::vector<ir::Function> kernels;
    kernels.push_back(planned(name, {"4096x4096"}, "f32", target));
    const Listing code = listings_of(std::move(kernels), target).at(0);
    CAPTURE(target.name, name, code.text());
    CHECK(loads_in_flight(code) >= 4);
  }
}

}  // namespace
}  // namespace machine_code
