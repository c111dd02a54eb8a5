// Measures the formulas of fast math against MPFR, each on its domain.

#include <cmath>
#include <numbers>

#include "core/format.hpp"
#include "ir/text/text.hpp"
#include "math/expansion.hpp"
#include "math/reference.hpp"
#include "support/catch.hpp"

namespace {

using namespace kiln;
using ir::MathMode;
using ir::Op;
using test::Exact;
using test::Random;

struct Input {
  f64 x;
  f64 y = 0;
};

Input any_positive(Random& random) {
  return {random.bits() % 2 == 0 ? random.size(-126, 127.9)
                                 : 1 + random.sign() * random.size(-24, -1)};
}

/// Up to 2^`largest` in size.
template <int largest>
Input up_to(Random& random) {
  const f64 sign = random.sign();
  return {sign * random.size(random.bits() % 4 == 0 ? -100 : -5, largest)};
}

template <int limit>
Input within(Random& random) {
  return random.bits() % 2 == 0 ? up_to<2>(random) : Input{random.between(-limit, limit)};
}

Input two_sizes(Random& random) {
  const f64 x = random.size(-56, 56);
  const f64 y = x * random.size(-4, 4);
  return {x, y * random.sign()};
}

Input base_and_exponent(Random& random) {
  const f64 x = f32(any_positive(random).x);
  const f64 reaching = std::clamp(within<125>(random).x / std::log2(x), -1e4, 1e4);
  const f64 y = random.bits() % 2 == 0 ? reaching : random.between(-0.95, 0.95);
  // A negative base needs a whole exponent.
  return random.bits() % 4 == 0 ? Input{-x, std::trunc(y)} : Input{x, y};
}

// The units in which errors are counted.

Exact ulps(Input /*input*/, Exact exact) {
  return test::ulp(Scalar::f32, exact);
}

Exact absolute(Input /*input*/, Exact exact) {
  return test::ulp(Scalar::f32, std::max<Exact>(std::abs(exact), 1));
}

Exact growing(Input input, Exact exact) {
  return ulps(input, exact) * (1 + std::abs(std::log2(std::abs(exact))));
}

Exact growing_with_y(Input input, Exact exact) {
  return growing(input, exact) + ulps(input, exact) * std::abs(input.y);
}

Exact of_angle(Input /*input*/, Exact tangent) {
  return 0x1p-23 * (1 + tangent * tangent);
}

struct Subject {
  MathMode mode;
  Op op;
  Input (*domain)(Random&);
  Exact (*unit)(Input, Exact);
  /// As docs/math.md promises.
  f64 bound;
};

constexpr MathMode cpu = MathMode::fast;
constexpr MathMode gpu = MathMode::fast_on_gpu;

// clang-format off
constexpr Subject subjects[] = {
    {cpu, Op::exp,   within<87>,        ulps,           6},
    {cpu, Op::exp2,  within<126>,       ulps,           4},
    {cpu, Op::log,   any_positive,      ulps,           5},
    {cpu, Op::log2,  any_positive,      ulps,           5},
    {cpu, Op::log10, any_positive,      ulps,           6},
    {cpu, Op::pow,   base_and_exponent, growing,        4},
    {cpu, Op::sin,   up_to<13>,         absolute,       1.5},
    {cpu, Op::cos,   up_to<13>,         absolute,       1.5},
    {cpu, Op::tan,   up_to<13>,         of_angle,       1.5},
    {cpu, Op::tanh,  up_to<8>,          ulps,           12},
    {cpu, Op::hypot, two_sizes,         ulps,           1.5},
    {gpu, Op::div,   two_sizes,         ulps,           5},
    {gpu, Op::sqrt,  any_positive,      ulps,           5},
    {gpu, Op::rsqrt, any_positive,      ulps,           5},
    {gpu, Op::exp,   within<87>,        growing,        5},
    {gpu, Op::exp2,  within<126>,       ulps,           5},
    {gpu, Op::log,   any_positive,      absolute,       6},
    {gpu, Op::log2,  any_positive,      absolute,       5},
    {gpu, Op::log10, any_positive,      absolute,       6},
    {gpu, Op::pow,   base_and_exponent, growing_with_y, 5},
    {gpu, Op::sin,   up_to<13>,         absolute,       3},
    {gpu, Op::cos,   up_to<13>,         absolute,       3},
    {gpu, Op::tan,   up_to<13>,         of_angle,       5},
    {gpu, Op::tanh,  up_to<8>,          ulps,           24},
    {gpu, Op::hypot, two_sizes,         ulps,           5},
};
// clang-format on

struct Worst {
  /// In the subject's units.
  f64 error;
  std::string summary;
};

Worst measure(const Subject& subject, int count, const test::Model& model) {
  test::Expansion expansion(subject.op, Scalar::f32, subject.mode, model);
  Random random;
  f64 worst = 0;
  Input worst_input{0};
  for (int round = 0; round < count; ++round) {
    const Input wide = subject.domain(random);
    const Input input{f32(wide.x), f32(wide.y)};
    const Exact exact = test::true_value(subject.op, Scalar::f32, input.x, input.y);
    const f64 found = expansion(input.x, input.y);
    const f64 error = f64(std::abs(found - exact) / subject.unit(input, exact));
    if (std::isnan(error) || error > worst) {
      worst = error;
      worst_input = input;
    }
  }
  const std::string summary =
      format("{} {}: {} instructions, {:.2f} units at {:a}, {:a}; {}",
             subject.mode == cpu ? "fast" : "fast_on_gpu", ir::info(subject.op).name,
             expansion.length(), worst, worst_input.x, worst_input.y, model.name);
  return {worst, summary};
}

/// Holds the worst error to the bound, and describes it.
std::string survey(const Subject& subject, int count, const test::Model& model) {
  const Worst worst = measure(subject, count, model);
  INFO(worst.summary);
  CHECK(worst.error <= subject.bound);
  return worst.summary;
}

/// A device that fuses each `fma`, and two that lack `fused_fma`.
std::vector<test::Model> models() {
  const Target vulkan = Target::named("vulkan1.3");
  return {{},
          {"split", vulkan, {.splits = test::Splits::all}},
          {"mixed", vulkan, {.splits = test::Splits::some}}};
}

std::string expanded(Op op, Scalar type, MathMode mode) {
  ir::Function kernel = test::kernel_applying(op, type);
  ir::expand_math(kernel, {}, mode);
  return ir::print(kernel);
}

}  // namespace

TEST_CASE("Fast formulas stay within their bounds on their domains") {
  const test::Model model = models().at(GENERATE(0, 1, 2));
  for (const Subject& subject : subjects) {
    survey(subject, 4'000, model);
  }
}

TEST_CASE("The fast sine for targets with fused_fma misses its bound where fma is split") {
  for (const Subject& subject : subjects) {
    if (subject.op == Op::sin) {
      CHECK(measure(subject, 300, {.quirks = {.splits = test::Splits::all}}).error > subject.bound);
    }
  }
}

TEST_CASE("Fast formulas are sensible at the ends that kernels reach") {
  const MathMode mode = GENERATE(cpu, gpu);
  const auto apply = [&](Op op, f64 x, f64 y = 0) {
    return test::Expansion(op, Scalar::f32, mode)(x, y);
  };
  for (const f64 far : {200.0, 1000.0, 1e38, f64(INFINITY)}) {
    CAPTURE(mode, far);
    for (const Op op : {Op::exp, Op::exp2}) {
      CHECK(apply(op, -far) == 0);
      CHECK(apply(op, far) == INFINITY);
    }
    CHECK(apply(Op::tanh, far / 2) == 1);
    CHECK(apply(Op::tanh, -far / 2) == -1);
    CHECK(apply(Op::pow, 0.5, far) == 0);
    CHECK(apply(Op::pow, 2, far) == INFINITY);
  }
  for (const Op op : {Op::log, Op::log2, Op::log10}) {
    CHECK(apply(op, 0) == -INFINITY);
  }
  CHECK(apply(Op::pow, 0, 2) == 0);
  CHECK(apply(Op::pow, 0, -2) == INFINITY);
  CHECK(apply(Op::pow, 0, 0) == 1);
  CHECK(apply(Op::tanh, 0) == 0);
  CHECK(apply(Op::hypot, 0, 0) == 0);
  CHECK(apply(Op::sqrt, 0) == 0);
  CHECK(apply(Op::div, 1, INFINITY) == 0);
}

TEST_CASE("Fast formulas in plain arithmetic are exact at 0 and 1") {
  const auto apply = [](Op op, f64 x, f64 y = 0) {
    return test::Expansion(op, Scalar::f32, cpu)(x, y);
  };
  CHECK(apply(Op::exp, 0) == 1);
  CHECK(apply(Op::exp2, 0) == 1);
  CHECK(apply(Op::log, 1) == 0);
  CHECK(apply(Op::pow, 1, 1000) == 1);
  CHECK(apply(Op::sin, 0) == 0);
  CHECK(apply(Op::cos, 0) == 1);
}

TEST_CASE("Fast math changes just the f32 ops that have a fast formula") {
  const MathMode mode = GENERATE(cpu, gpu);
  std::vector<Op> ops = test::math_functions();
  ops.insert(ops.end(), {Op::div, Op::sqrt});
  for (const Op op : ops) {
    CAPTURE(mode, ir::info(op).name);
    const bool is_listed = std::ranges::any_of(
        subjects, [&](const Subject& subject) { return subject.mode == mode && subject.op == op; });
    const std::string text = expanded(op, Scalar::f32, mode);
    CHECK((text != expanded(op, Scalar::f32, MathMode::exact)) == is_listed);
    CHECK((text.find("approximate") != std::string::npos) == (is_listed && mode == gpu));
    CHECK(expanded(op, Scalar::f64, mode) == expanded(op, Scalar::f64, MathMode::exact));
    if (is_listed && ir::is_math_function(op)) {
      CHECK(test::Expansion(op, Scalar::f32, mode).length() <
            test::Expansion(op, Scalar::f32).length());
    }
  }
  CHECK(expanded(Op::div, Scalar::i32, mode) == expanded(Op::div, Scalar::i32, MathMode::exact));
}

// Prints the figures of docs/math.md.
TEST_CASE("Fast formulas stay within their bounds in a long survey", "[.survey]") {
  const test::Model model = models().at(GENERATE(0, 1, 2));
  for (const Subject& subject : subjects) {
    fmt::print("{}\n", survey(subject, 200'000, model));
  }
}
