// Measures each exact expansion against MPFR.

#include <cmath>
#include <limits>
#include <numbers>

#include "core/format.hpp"
#include "math/expansion.hpp"
#include "math/survey.hpp"
#include "support/catch.hpp"

namespace {

using namespace kiln;
using detail::scalar_of;
using ir::Op;
using std::numbers::pi;
using test::Model;
using test::Samples;
using test::Subject;

test::Survey measure(const Subject& subject, const Samples& samples, test::Expansion& expansion,
                     test::Quirks quirks) {
  test::Survey survey(subject, quirks.flushes);
  for (const test::Sample& sample : samples) {
    survey.add(sample, expansion(sample.x, sample.y));
  }
  return survey;
}

/// Holds the worst error to what the model's target promises, and describes it.
std::string check(const Subject& subject, const Samples& samples, const Model& model = {}) {
  test::Expansion expansion(subject.op, subject.type, ir::MathMode::exact, model);
  const test::Survey survey = measure(subject, samples, expansion, model.quirks);
  std::string summary =
      format("{}; {} instructions; {}", survey.summary(), expansion.length(), model.name);
  INFO(summary);
  CHECK(survey.worst() <= subject.promise_of(model.target));
  return summary;
}

Subject subject_for(Op op, Scalar type) {
  const std::vector<Subject> subjects = test::subjects(type);
  return *std::ranges::find(subjects, op, &Subject::op);
}

Samples survey_samples(const Subject& subject, int rounds) {
  Samples samples = test::random_samples(subject, rounds);
  std::ranges::copy(test::right_angle_samples(subject), std::back_inserter(samples));
  return samples;
}

}  // namespace

TEST_CASE("Every math function is measured, and its bound is within OpenCL's limit") {
  std::vector<Op> measured;
  for (const Subject& subject : test::subjects(Scalar::f32)) {
    measured.push_back(subject.op);
    CHECK(subject.bound <= subject.limit);
  }
  CHECK(measured == test::math_functions());
}

TEST_CASE("Math functions stay within their bounds on random inputs") {
  for (const Subject& subject : test::subjects(GENERATE(Scalar::f32, Scalar::f64))) {
    check(subject, test::random_samples(subject, 2'000));
  }
}

TEST_CASE("Math functions are right at special values and thresholds") {
  for (const Subject& subject : test::subjects(GENERATE(Scalar::f32, Scalar::f64))) {
    check(subject, test::edge_samples(subject, 20));
  }
}

TEST_CASE("Angles of every size are reduced well next to multiples of pi/2") {
  for (const Subject& subject : test::subjects(GENERATE(Scalar::f32, Scalar::f64))) {
    if (const Samples samples = test::right_angle_samples(subject); !samples.empty()) {
      check(subject, samples);
    }
  }
}

TEST_CASE("Math functions keep to OpenCL's limits where fma is split or division is rough") {
  for (const Subject& subject : test::subjects(GENERATE(Scalar::f32, Scalar::f64))) {
    Samples samples = test::random_samples(subject, 500);
    std::ranges::copy(test::edge_samples(subject, 4), std::back_inserter(samples));
    std::ranges::copy_if(test::right_angle_samples(subject), std::back_inserter(samples),
                         [](const test::Sample& sample) { return sample.x < 0x1p64; });
    for (const Model& model : test::loose_models()) {
      check(subject, samples, model);
    }
  }
}

TEST_CASE("The forms for exact targets miss OpenCL's limits on a device that is not exact") {
  const Scalar type = GENERATE(Scalar::f32, Scalar::f64);
  const auto missing = [&](test::Quirks quirks, const std::vector<Op>& ops) {
    std::vector<Op> found;
    for (const Subject& subject : test::subjects(type)) {
      if (std::ranges::count(ops, subject.op) != 0) {
        test::Expansion expansion(subject.op, type, ir::MathMode::exact, {.quirks = quirks});
        const Samples samples = test::random_samples(subject, 300);
        if (measure(subject, samples, expansion, quirks).worst() > subject.limit) {
          found.push_back(subject.op);
        }
      }
    }
    return found;
  };
  const std::vector<Op> need_fusion = {Op::exp, Op::expm1, Op::pow,  Op::sin,  Op::cos,
                                       Op::tan, Op::sinh,  Op::cosh, Op::acosh};
  CHECK(missing({.splits = test::Splits::all}, need_fusion) == need_fusion);
  CHECK(missing({.splits = test::Splits::some}, need_fusion) == need_fusion);
  const std::vector<Op> need_roots = {Op::rsqrt, Op::hypot, Op::asin, Op::acos};
  CHECK(missing({.divides_roughly = true}, need_roots) == need_roots);
}

TEMPLATE_TEST_CASE("No result depends on the sign or the payload of a NaN", "", f32, f64) {
  constexpr Scalar type = scalar_of<TestType>();
  test::Random random;
  const auto disguised = [&](f64 value) {
    const u64 payload = std::isnan(value) ? random.bits() & all_ones(type) : 0;
    return float_bits(type, value) | payload;
  };
  const std::vector<f64> values = test::special_values(type);
  const Target target = Target::named(GENERATE("sm_80", "vulkan1.3"));
  for (const Op op : test::math_functions()) {
    test::Expansion plain(op, type, ir::MathMode::exact, {.target = target});
    test::Expansion scrambling(op, type, ir::MathMode::exact,
                               {.target = target, .quirks = {.scrambles_nans = true}});
    std::vector<std::string> differing;
    for (const f64 x : values) {
      for (const f64 y : values) {
        const u64 x_bits = disguised(x);
        const u64 y_bits = op == Op::copysign ? float_bits(type, y) : disguised(y);
        const f64 found = float_value(type, scrambling.on_bits(x_bits, y_bits));
        if (test::ulp_error(type, found, plain(x, y)) != 0) {
          differing.push_back(format("{:#x}, {:#x}", x_bits, y_bits));
        }
      }
    }
    CAPTURE(ir::info(op).name, differing);
    CHECK(differing.empty());
  }
}

TEMPLATE_TEST_CASE("Math functions are exact where the result is simple", "", f32, f64) {
  using Limits = std::numeric_limits<TestType>;
  const Model model = GENERATE(Model(), test::loose_models().front());
  CAPTURE(model.name);
  const auto function = [&](Op op) {
    return test::Expansion(op, scalar_of<TestType>(), ir::MathMode::exact, model);
  };
  CHECK(function(Op::rsqrt)(4) == 0.5);
  CHECK(function(Op::hypot)(3, -4) == 5);
  CHECK(function(Op::exp)(0) == 1);
  CHECK(function(Op::exp)(-1000) == 0);
  CHECK(function(Op::expm1)(-INFINITY) == -1);
  CHECK(function(Op::cos)(0) == 1);
  CHECK(function(Op::cosh)(0) == 1);
  CHECK(function(Op::tanh)(-INFINITY) == -1);
  CHECK(function(Op::erf)(10) == 1);
  CHECK(function(Op::erf)(-INFINITY) == -1);
  CHECK(function(Op::erfc)(0) == 1);
  CHECK(function(Op::erfc)(INFINITY) == 0);
  CHECK(function(Op::erfc)(-INFINITY) == 2);
  CHECK(function(Op::asin)(1) == TestType(pi / 2));
  CHECK(function(Op::acos)(-1) == TestType(pi));
  CHECK(function(Op::atan)(INFINITY) == TestType(pi / 2));
  CHECK(function(Op::atan2)(0, -0.0) == TestType(pi));
  CHECK(function(Op::atan2)(INFINITY, INFINITY) == TestType(pi / 4));
  CHECK(function(Op::atan2)(INFINITY, -INFINITY) == TestType(3 * pi / 4));

  test::Expansion exp2 = function(Op::exp2);
  test::Expansion log2 = function(Op::log2);
  for (int n = Limits::min_exponent - Limits::digits; n < Limits::max_exponent; ++n) {
    CHECK(exp2(n) == std::ldexp(1.0, n));
    CHECK(log2(std::ldexp(1.0, n)) == n);
  }
  test::Expansion log10 = function(Op::log10);
  test::Expansion exp10 = function(Op::exp10);
  test::Expansion tgamma = function(Op::tgamma);
  f64 factorial = 1;
  for (int n = 1; n <= (Limits::digits == 24 ? 14 : 23); ++n) {
    CHECK(tgamma(n) == factorial);
    factorial *= n;
  }
  test::Expansion cbrt = function(Op::cbrt);
  for (int n = -255; n <= 255; ++n) {
    CHECK(cbrt(n * n * n) == n);
  }
  f64 power_of_ten = 1;
  for (int n = 0; n <= 10; ++n) {
    CHECK(log10(power_of_ten) == n);
    CHECK(exp10(n) == power_of_ten);
    power_of_ten *= 10;
  }
  test::Expansion pow = function(Op::pow);
  for (int base = -100; base <= 100; ++base) {
    f64 power = 1;
    for (int n = 0; n < 30 && std::abs(power) < 0x1p24; ++n) {
      CHECK(pow(base, n) == power);
      power *= base;
    }
    CHECK(pow(base * base, 0.5) == std::abs(base));
  }
}

// This prints the figures of docs/math.md. `-c NAME` picks one function.
TEST_CASE("Math functions keep their bounds and OpenCL's limits in a long survey", "[.survey]") {
  for (const Op op : test::math_functions()) {
    DYNAMIC_SECTION(ir::info(op).name) {
      for (const Scalar type : {Scalar::f32, Scalar::f64}) {
        const Subject subject = subject_for(op, type);
        fmt::print("{}\n", check(subject, survey_samples(subject, 75'000)));
        const Samples fewer = survey_samples(subject, 20'000);
        for (const Model& model : test::loose_models()) {
          fmt::print("{}\n", check(subject, fewer, model));
        }
      }
    }
  }
}
