// Runs each math function on the device that KILN_DEVICE names, or else the CPU, against MPFR.

#include <cstdlib>
#include <map>

#include "core/format.hpp"
#include "core/scalar.hpp"
#include "kiln/kiln.hpp"
#include "math/survey.hpp"
#include "support/catch.hpp"

namespace {

using namespace kiln;
using ir::Op;
using Real = Any<0>;

Val<Real> apply(Op op, const Val<Real>& x, const Val<Real>& y) {
  // clang-format off
  static const std::map<Op, Val<Real> (*)(const Val<Real>&, const Val<Real>&)> functions = {
#define ON_ONE(name) {Op::name, [](const Val<Real>& a, const Val<Real>&) { return name(a); }}
#define ON_TWO(name) {Op::name, [](const Val<Real>& a, const Val<Real>& b) { return name(a, b); }}
      ON_ONE(round), ON_TWO(copysign), ON_ONE(rsqrt), ON_TWO(hypot), ON_ONE(exp),   ON_ONE(exp2),
      ON_ONE(expm1), ON_ONE(log),      ON_ONE(log2),  ON_ONE(log10), ON_ONE(log1p), ON_TWO(pow),
      ON_ONE(sin),   ON_ONE(cos),      ON_ONE(tan),   ON_ONE(asin),  ON_ONE(acos),  ON_ONE(atan),
      ON_TWO(atan2), ON_ONE(sinh),     ON_ONE(cosh),  ON_ONE(tanh),  ON_ONE(asinh), ON_ONE(acosh),
      ON_ONE(atanh), ON_ONE(erf),      ON_ONE(erfc),  ON_ONE(cbrt),  ON_ONE(exp10), ON_ONE(lgamma),
      ON_ONE(tgamma), ON_ONE(logb),    ON_TWO(fmod),  ON_TWO(remainder), ON_TWO(nextafter),
      {Op::ldexp, [](const Val<Real>& a, const Val<Real>& b) { return ldexp(a, cast<i32>(b)); }},
#undef ON_ONE
#undef ON_TWO
  };
  // clang-format on
  return functions.at(op)(x, y);
}

/// Each function has its own row of operands and of results, with a unit for each column.
const auto every_function = kernel("every_function", [](In<Real> x, In<Real> y, Out<Real> out) {
  const std::vector<test::Subject> subjects = test::subjects(Scalar::f32);
  const auto columns = out.size() / std::ssize(subjects);
  for (Index row = 0; const test::Subject& subject : subjects) {
    const auto i = absolute_pos() + row++ * columns;
    out[i] = apply(subject.op, x[i], y[i]);
  }
});

constexpr Index columns = 2048;

bool is_special(test::Exact value) {
  return value == 0 || !std::isfinite(value);
}

/// The edges, some angles next to multiples of pi/2, and random numbers to fill the row.
test::Samples row_for(const test::Subject& subject) {
  test::Samples row = test::edge_samples(subject, 4);
  const test::Samples angles = test::right_angle_samples(subject);
  for (size_t i = 0; i < angles.size(); i += 1 + i / 64) {
    row.push_back(angles[i]);
  }
  REQUIRE(std::ssize(row) < columns * 3 / 4);
  std::ranges::copy(test::random_samples(subject, columns / 4), std::back_inserter(row));
  row.resize(columns);
  return row;
}

template <class T>
std::vector<f64> results_of(const Device& device, const test::Samples& samples) {
  std::vector<T> x;
  std::vector<T> y;
  for (const test::Sample& sample : samples) {
    x.push_back(T(sample.x));
    y.push_back(T(sample.y));
  }
  const auto out = device.empty<T>(std::ssize(samples));
  every_function.launch(device, Grid{columns / 64, 64}, device.upload(x), device.upload(y), out);
  const std::vector<T> results = out.read();
  return {results.begin(), results.end()};
}

}  // namespace

TEST_CASE("On a device, math functions keep what its target promises", "[on_device]") {
  const char* name = std::getenv("KILN_DEVICE");
  const Device device = Device::open(name != nullptr ? name : "cpu");
  const Target& target = device.target();
  const Scalar type = GENERATE(Scalar::f32, Scalar::f64);
  const bool is_single = type == Scalar::f32;
  if (!is_single && !target.has(Feature::float64)) {
    fmt::print("SKIPPED: math functions on f64: the device lacks float64\n");
    return;
  }
  const bool flushes = !target.has(is_single ? Feature::f32_subnormals : Feature::f64_subnormals);
  if (flushes) {
    fmt::print("SKIPPED: math functions on {} subnormals: the device may flush them\n",
               name_of(type));
  }
  const bool keeps_special_values = target.has(Feature::special_values);
  if (!keeps_special_values) {
    fmt::print("SKIPPED: math functions on zeros, infinities and NaN: the device may lose them\n");
  }

  const std::vector<test::Subject> subjects = test::subjects(type);
  test::Samples samples;
  for (const test::Subject& subject : subjects) {
    std::ranges::copy(row_for(subject), std::back_inserter(samples));
  }
  const std::vector<f64> results =
      is_single ? results_of<f32>(device, samples) : results_of<f64>(device, samples);

  for (Index first = 0; const test::Subject& subject : subjects) {
    test::Survey survey(subject, flushes);
    for (Index i = first; i < first + columns; ++i) {
      const test::Sample& sample = samples[i];
      const bool is_ordinary = !is_special(sample.x) && std::isfinite(sample.y) &&
                               !is_special(float_value(type, float_bits(type, f64(sample.exact))));
      if (keeps_special_values || is_ordinary) {
        survey.add(sample, results[i]);
      }
    }
    first += columns;
    INFO(survey.summary());
    CHECK(survey.worst() <= subject.promise_of(target));
  }
}
