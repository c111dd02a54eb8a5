#include "runtime/jit/compile.hpp"

#include <regex>

#include "core/diagnostics/log.hpp"
#include "jit/assembly.hpp"
#include "support/catch.hpp"
#include "support/float_mode.hpp"

using namespace kiln;
using test::assembly_of;
using test::says;

namespace {

const auto twice = kernel("twice", [](In<f32> x, Out<f32> y) {
  auto i = absolute_pos();
  if_(i < y.size(), [&] { y[i] = x[i] * x[i] + 1; });
});

}  // namespace

TEST_CASE("a plane is one SIMD register, and consecutive addresses are one access") {
  const auto [target, multiply] =
      GENERATE(table<const char*, const char*>({{"cpu-avx512", "vmulps\t%zmm"},
                                                {"cpu-avx2", "vmulps\t%ymm"},
                                                {"cpu-sse", "\tmulps\t%xmm"}}));
  const std::string code = assembly_of(twice, target);
  CHECK_THAT(code, says(multiply));
  CHECK_THAT(code, !says("mulss") && !says("gather") && !says("scatter"));
}

TEST_CASE("an index that may wrap in 32 bits still has a vector access") {
  const auto copy = kernel("copy",
                           [](In<u32> start, In<f32> x, Out<f32> y) {
                             y[absolute_pos()] = x[start[0] + cast<u32>(unit_pos())];
                           },
                           {.checked = false});
  CHECK(
      std::regex_search(assembly_of(copy, "cpu-avx512"), std::regex(R"(vmovups\t[^\n]*\), %zmm)")));
}

TEST_CASE("only atomics on buffers are locked on the CPU") {
  const auto in_shared = kernel("in_shared", [](In<i32> x, Out<i32> y) {
    auto bins = shared<i32>(4);
    y[absolute_pos()] = atomic_add(bins, x[absolute_pos()] & 3, 1);
  });
  const auto in_buffer =
      kernel("in_buffer", [](In<i32> x, InOut<i32> y) { atomic_add(y, x[absolute_pos()], 1); });
  CHECK_THAT(assembly_of(in_shared, "cpu-avx2"), !says("\tlock"));
  CHECK_THAT(assembly_of(in_buffer, "cpu-avx2"), says("\tlock"));
}

TEST_CASE("PTX forbids fusing, asks for the lowest version, and moves a line at once") {
  const std::string code = assembly_of(twice, "sm_80");
  CHECK_THAT(code, says("mul.rn.f32") && says("add.rn.f32") && !says("fma."));
  CHECK_THAT(code, says(".version 7.0\n.target sm_80"));
  const auto copy = kernel(
      "copy", [](In<Line<f32, 4>> x, Out<Line<f32, 4>> y) { y[unit_pos()] = x[unit_pos()]; });
  CHECK(std::regex_search(assembly_of(copy, "sm_80"),
                          std::regex(R"(ld\.global\.nc\.(v4\..32|v2\..64))")));
}

TEST_CASE("a host that flushes subnormals changes no result") {
  const auto halve = kernel("halve", [](InOut<f32> y) {
    y[0] *= 0.5f;
    y[1] = Val<f32>(0x1p-126f) * 0.5f;
  });
  const auto device = Device::open("cpu");
  const auto y = device.upload(std::vector<f32>{0x1p-126f, 7});
  const unsigned mode = test::float_mode();
  test::set_float_mode(mode | test::flushing);
  halve.launch(device, Grid{1, 1}, y);
  const std::vector<u32> bits = y.as<u32>().read();
  CHECK((test::float_mode() & test::flushing) == test::flushing);
  test::set_float_mode(mode);
  CHECK(bits == std::vector<u32>{0x400000, 0x400000});
}

TEST_CASE("the log says why a kernel needs another variant") {
  const auto fill = kernel("fill", [](Out<i32> y, Const<i32> value) { y[0] = *value; });
  const auto device = Device::open("cpu");
  const auto y = device.empty<i32>(8);
  std::string log;
  const LogTap tap([&](LogLevel, std::string_view line) { log += line; });
  fill.launch(device, Grid{1, 1}, y, 1);
  CHECK_THAT(log, !says("needs variant"));
  fill.launch(device, Grid{1, 1}, y, 2);
  CHECK_THAT(log, says("needs variant 2, which differs from the last in the value of argument 2"));
  fill.launch(device, Grid{1, 1}, y.slice(1, 4), 2);
  CHECK_THAT(log, says("variant 3, which differs from the last in the alignment of argument 1"));
}

TEST_CASE("a long math function that is used many times is compiled once") {
  const auto powers = [](int count) {
    return kernel("powers", [=](InOut<f32> x) {
      Var<f32> value = x[unit_pos()];
      for (int i = 0; i < count; ++i) {
        value = pow(value, value + 1);
      }
      x[unit_pos()] = value;
    });
  };
  for (const char* target : {"cpu-avx2", "sm_80", "gfx942"}) {
    const std::string many = test::stage_of(powers(60), Target::named(target), jit::Stage::llvm);
    CHECK(test::count_of("@math_pow_f32", many) == 61);
    CHECK_THAT(test::stage_of(powers(2), Target::named(target), jit::Stage::llvm), !says("@math_"));
  }
}

TEST_CASE("a long kernel is cut into functions, and is right") {
  constexpr i32 steps = 1500;
  const auto total = kernel("total", [](In<i32> x, Out<i32> y) {
    Var<i32> sum = 0;
    for (i32 step = 0; step < steps; ++step) {
      sum += x[unit_pos() + step] ^ step;
    }
    y[unit_pos()] = sum;
  });
  CHECK(test::count_of("define internal void @kiln_total.piece",
                       test::stage_of(total, Target::named("cpu-sse"), jit::Stage::llvm)) > 3);
  const Device device = Device::open("cpu");
  const auto y = device.empty<i32>(3);
  total.launch(device, Grid{1, 3}, device.upload(std::vector<i32>(steps + 2, 0)), y);
  CHECK(y.read() == std::vector<i32>(3, steps * (steps - 1) / 2));
}
