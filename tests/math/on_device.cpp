#include <cmath>
#include <kiln/kiln.hpp>
#include <limits>
#include <random>

#include "math/expansion.hpp"
#include "support/catch.hpp"

using namespace kiln;
using ir::Op;

TEMPLATE_TEST_CASE("A device gives the bits of each expansion, with contraction or without",
                   "[on_device]", f32, f64) {
  using T = TestType;
  using Limits = std::numeric_limits<T>;
  constexpr Scalar type = detail::scalar_of<T>();
  std::vector<T> inputs = {0, Limits::denorm_min(), Limits::infinity(), Limits::quiet_NaN()};
  std::mt19937_64 random(1);  // NOLINT(bugprone-random-generator-seed)
  for (int round = 0; round < 500; ++round) {
    inputs.push_back(T(float_value(type, random())));
    inputs.push_back(T(std::exp2(std::ldexp(f64(random()), -60) - 6)));
  }
  const auto count = std::ssize(inputs);
  for (Index i = 0; i < count; ++i) {
    inputs.push_back(-inputs[i]);
  }

  const auto body = [](In<T> x, Out<T> y) {
    auto i = absolute_pos();
    if_(i < x.size(), [&] {
      y[4 * i] = rsqrt(x[i]);
      y[4 * i + 1] = exp(x[i]);
      y[4 * i + 2] = log(x[i]);
      y[4 * i + 3] = erf(x[i]);
    });
  };
  const Device device = Device::open();
  const auto output = device.empty<T>(4 * std::ssize(inputs));
  kernel("functions", body, {.contract = GENERATE(false, true)})
      .launch(device, Grid::covering(inputs.size()), device.upload(inputs), output);
  const std::vector<T> results = output.read();

  // On Vulkan this also takes a fused fma and an exact division, which lavapipe has unpromised.
  const bool keeps_subnormals =
      device.target().has(type == Scalar::f32 ? Feature::f32_subnormals : Feature::f64_subnormals);
  const auto is_subnormal = [](T value) { return std::fpclassify(value) == FP_SUBNORMAL; };
  size_t column = 0;
  for (const Op op : {Op::rsqrt, Op::exp, Op::log, Op::erf}) {
    test::Expansion expansion(op, type);
    std::vector<T> differing;
    for (size_t i = 0; i < inputs.size(); ++i) {
      const f64 found = results[4 * i + column];
      const f64 wanted = expansion(inputs[i]);
      if (!keeps_subnormals && (is_subnormal(inputs[i]) || is_subnormal(T(wanted)))) {
        continue;
      }
      if (std::isnan(wanted) ? !std::isnan(found)
                             : float_bits(type, found) != float_bits(type, wanted)) {
        differing.push_back(inputs[i]);
      }
    }
    CAPTURE(ir::info(op).name, differing);
    CHECK(differing.empty());
    ++column;
  }
}
