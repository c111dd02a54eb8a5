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

auto holding(const std::string& pattern) {
  return [=](const std::string& line) { return matches(line, pattern); };
}

/// The most loads that are started with no float arithmetic between them.
int loads_in_flight(const Listing& code) {
  int most = 0;
  for (auto first = code.lines.begin(); first != code.lines.end(); ++first) {
    const auto use = std::find_if(first, code.lines.end(), holding("FADD|FSETP|FMNMX|BRA"));
    most = std::max(most, int(std::count_if(first, use, holding("LDG"))));
  }
  return most;
}

Listing first_listing(const char* name, const cli::Words& shapes, const char* type,
                      const Target& target) {
  std::vector<ir::Function> kernels;
  kernels.push_back(planned(name, shapes, type, target));
  return listings_of(std::move(kernels), target).at(0);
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

TEST_CASE("decoding, and a sum down columns, have a cube for every multiprocessor", "[nvidia]") {
  const Target target = Target::named("sm_90a");
  jit::StandIn& stand_in = jit::StandIn::open(target);
  const Device on = stand_in.device();
  const auto cubes = [&] {
    on.wait();
    return stand_in.take_cube_counts().at(0);
  };
  const Tensor<bf16> square = on.empty<bf16>({4096, 4096});
  const Tensor<bf16> row = on.empty<bf16>({1, 4096});
  kernels::sum(on, on.empty<f32>({4096, 4096}), 0, on.empty<f32>({1, 4096}));
  CHECK(cubes() >= target.multiprocessors);
  kernels::matmul(on, on.empty<bf16>({1, 4096}), square, row);
  CHECK(cubes() >= target.multiprocessors);
  kernels::matmul(on, on.empty<f32>({1, 4096}), square.permute({1, 0}), row);
  CHECK(cubes() >= target.multiprocessors);
  const auto weights = kernels::gguf_operand(on.empty<u8>({4096, 2304}), kernels::GgufFormat::q4_0);
  kernels::matmul(on, on.empty<f32>({1, 4096}), weights.transposed(), row);
  CHECK(cubes() >= target.multiprocessors);
  const Tensor<bf16> cache = on.empty<bf16>({12, 4096, 64});
  kernels::attention(on, on.empty<bf16>({12, 1, 64}), cache, cache, on.empty<bf16>({12, 1, 64}));
  CHECK(cubes() >= target.multiprocessors);
}

TEST_CASE("the row kernels keep four loads in flight as they read a row", "[nvidia]") {
  const Target target = Target::named(GENERATE("sm_80", "sm_90a"));
  for (const char* name : {"sum", "scan", "softmax", "layer_norm"}) {
    const Listing code = first_listing(name, {"4096x4096"}, "f32", target);
    CAPTURE(target.name, name, code.text());
    CHECK(loads_in_flight(code) >= 4);
    CHECK(code.has("LDG.E.128") == (std::string_view(name) != "scan"));
  }
}

TEST_CASE("a row that fits in registers is read once", "[nvidia]") {
  for (const char* name : {"softmax", "layer_norm"}) {
    const Listing code = first_listing(name, {"4096x4096"}, "f32", Target::named("sm_80"));
    CAPTURE(name, code.text());
    // Each of 128 units has eight lines of the row.
    CHECK(std::ranges::count_if(code.lines, holding("LDG")) == 8);
    CHECK(std::ranges::count_if(code.lines, holding("LDG.E.128")) == 8);
    CHECK_FALSE(code.has("STL"));
  }
}

TEST_CASE("a scan of rows stays in registers", "[nvidia]") {
  const Listing code = first_listing("scan", {"4096x4096"}, "f32", Target::named("sm_80"));
  CAPTURE(code.text());
  CHECK(code.has("SHFL"));
  CHECK_FALSE(code.has("STS|LDS"));
}

TEST_CASE("4-bit weights are unpacked with no conversion of an integer, and rounded in pairs",
          "[nvidia]") {
  const Target target = Target::named("sm_80");
  jit::StandIn& stand_in = jit::StandIn::open(target);
  const Device on = stand_in.device();
  const kernels::Operand weights =
      kernels::quantized(on, on.empty<f32>({4096, 4096}),
                         {.bits = 4, .column_major = true, .block_rows = 32, .block_columns = 1});
  stand_in.take_kernels();
  kernels::matmul(on, on.empty<bf16>({16, 4096}), weights, on.empty<bf16>({16, 4096}));
  const Binary binary = jit::compile(std::move(stand_in.take_kernels().at(0)), target);
  CHECK_THAT(binary.code, says("mma.sync") && says("cvt.rn.bf16x2.f32") &&
                              !says("cvt.rn.f32.s32") && !says("cvt.rn.f32.u32"));
}

}  // namespace
}  // namespace machine_code
