// Measures each expansion against the C library's long double functions.

#include <cmath>
#include <limits>
#include <random>

#include "core/format.hpp"
#include "math/expansion.hpp"
#include "support/catch.hpp"

namespace {

using namespace kiln;
using detail::scalar_of;
using ir::Op;
using Exact = long double;

struct Subject {
  Op op;
  Exact (*reference)(Exact);
  /// In ulps, as docs/math.md promises.
  f64 bound;
  /// Where a formula changes its ways: thresholds, seams of the reduction, and zeros.
  std::vector<f64> landmarks;
};

template <class T>
std::vector<Subject> subjects() {
  using Limits = std::numeric_limits<T>;
  const f64 tiny = Limits::denorm_min();
  const f64 overflow = std::log(f64(Limits::max()));
  const f64 subnormal = std::log(f64(Limits::min()));
  const f64 underflow = std::log(tiny) - std::log(2.0);
  const f64 root2 = std::sqrt(2.0);
  const f64 seam = std::log(root2);
  return {
      {Op::rsqrt, [](Exact x) { return 1 / std::sqrt(x); }, 1.5, {1, 2, 4}},
      {Op::exp,
       [](Exact x) { return std::exp(x); },
       1,
       {seam, 3 * seam, overflow, subnormal, underflow}},
      {Op::log, [](Exact x) { return std::log(x); }, 1.5, {0.5, root2 / 2, 1, root2, 2}},
      {Op::erf, [](Exact x) { return std::erf(x); }, 2.5, {0.12, 0.265, 0.477, 1, 3.9, 4, 5.9, 6}},
  };
}

/// In units of the spacing of T at the exact result.
///
/// A NaN, an infinity or an exact zero must be matched exactly, and so must every sign.
template <class T>
f64 ulp_error(T found, Exact exact) {
  using Limits = std::numeric_limits<T>;
  if (std::isnan(exact) || std::isnan(found)) {
    return std::isnan(exact) == std::isnan(found) ? 0 : INFINITY;
  }
  if (std::signbit(found) != std::signbit(exact)) {
    return INFINITY;
  }
  if (exact == 0 || std::isinf(T(exact)) || std::isinf(found)) {
    return found == T(exact) ? 0 : INFINITY;
  }
  const int exponent = std::max(std::ilogb(exact) + 1, Limits::min_exponent);
  return f64(std::ldexp(std::abs(found - exact), Limits::digits - exponent));
}

template <class T>
class Survey {
 public:
  explicit Survey(const Subject& subject)
      : subject_(subject), expansion_(subject.op, scalar_of<T>()) {}

  /// Tries x and -x.
  void sample(T x) {
    for (const T input : {x, -x}) {
      const f64 error = ulp_error(T(expansion_(input)), subject_.reference(input));
      if (error > worst_) {
        worst_ = error;
        worst_input_ = input;
      }
    }
  }

  void sample_neighbours(T x) {
    T below = x;
    T above = x;
    for (int step = 0; step < 100; ++step) {
      sample(below);
      sample(above);
      below = std::nextafter(below, -std::numeric_limits<T>::infinity());
      above = std::nextafter(above, std::numeric_limits<T>::infinity());
    }
  }

  /// Each round takes any bits at all, a number of ordinary size, and one near each landmark.
  void sample_randomly(int rounds) {
    std::mt19937_64 random(1);  // NOLINT(bugprone-random-generator-seed)
    const auto fraction = [&] { return std::ldexp(f64(random()), -64); };
    for (int round = 0; round < rounds; ++round) {
      sample(T(float_value(scalar_of<T>(), random())));
      sample(T(std::exp2(20 * fraction() - 10)));
      for (const f64 landmark : subject_.landmarks) {
        sample(T(landmark * (0.75 + fraction() / 2)));
      }
    }
  }

  std::string summary() const {
    return format("{} {}: {} ops, {:.2f} ulp at {:a}", ir::info(subject_.op).name,
                  name_of(scalar_of<T>()), expansion_.length(), worst_, worst_input_);
  }

  void check() const {
    INFO(summary());
    CHECK(worst_ <= subject_.bound);
  }

 private:
  const Subject& subject_;
  test::Expansion expansion_;
  f64 worst_ = 0;
  T worst_input_ = 0;
};

}  // namespace

TEMPLATE_TEST_CASE("Math functions stay within their bounds on random inputs", "", f32, f64) {
  for (const Subject& subject : subjects<TestType>()) {
    Survey<TestType> survey(subject);
    survey.sample_randomly(4'000);
    survey.check();
  }
}

TEMPLATE_TEST_CASE("Math functions are right at special values and thresholds", "", f32, f64) {
  using Limits = std::numeric_limits<TestType>;
  for (const Subject& subject : subjects<TestType>()) {
    Survey<TestType> survey(subject);
    survey.sample(Limits::quiet_NaN());
    for (const TestType edge : {TestType(0), Limits::min(), Limits::infinity()}) {
      survey.sample_neighbours(edge);
    }
    for (const f64 landmark : subject.landmarks) {
      survey.sample_neighbours(TestType(landmark));
    }
    survey.check();
  }
}

TEMPLATE_TEST_CASE("Math functions are exact where the result is simple", "", f32, f64) {
  const auto apply = [](Op op, f64 x) { return test::Expansion(op, scalar_of<TestType>())(x); };
  CHECK(apply(Op::rsqrt, 4) == 0.5);
  CHECK(apply(Op::exp, 0) == 1);
  CHECK(apply(Op::exp, -1000) == 0);
  CHECK(apply(Op::log, 1) == 0);
  CHECK(apply(Op::erf, 10) == 1);
  CHECK(apply(Op::erf, -INFINITY) == -1);
}

// Prints the figures of docs/math.md.
TEMPLATE_TEST_CASE("Math functions stay within their bounds in a long survey", "[.survey]", f32,
                   f64) {
  for (const Subject& subject : subjects<TestType>()) {
    Survey<TestType> survey(subject);
    survey.sample_randomly(500'000);
    fmt::print("{}\n", survey.summary());
    survey.check();
  }
}
