#include "math/survey.hpp"

#include <cmath>
#include <limits>
#include <numbers>

#include "core/format.hpp"
#include "math/expansion.hpp"

namespace test {
namespace {

using ir::Op;
using std::numbers::pi;
using std::numbers::sqrt2;

template <class T>
std::vector<Subject> subjects_of() {
  using Limits = std::numeric_limits<T>;
  const f64 overflow = std::log(f64(Limits::max()));
  const f64 subnormal = std::log(f64(Limits::min()));
  const f64 underflow = std::log(f64(Limits::denorm_min())) - std::log(2.0);
  const f64 seam = std::log(sqrt2);
  const f64 whole = 1 / f64(Limits::epsilon());
  const f64 huge = Limits::digits == 24 ? 0x1p17 : 0x1p40;
  const f64 huge_if_split = Limits::digits == 24 ? 0x1p12 : 0x1p26;
  const f64 top = Limits::max_exponent;
  const std::vector<f64> mantissas = {0.5, sqrt2 / 2, 1, sqrt2, 2};
  const std::vector<f64> angles = {0.25,       pi / 6, pi / 4, pi / 2,
                                   3 * pi / 4, pi,     huge,   huge_if_split};
  const std::vector<f64> hyperbolic = {0.25 / whole, seam, 3 * seam, 9, 43, overflow + 2 * seam};
  const auto by_type = [](f64 for_f32, f64 for_f64) {
    return Limits::digits == 24 ? for_f32 : for_f64;
  };
  const f64 ln10 = std::numbers::ln10;
  // Its seams, its zeros, two poles, and where it overflows.
  const std::vector<f64> log_gammas = {0.5,
                                       1,
                                       2,
                                       3,
                                       whole,
                                       -2.4570247382208006,
                                       -2.7476826467274126,
                                       -3.14358088834998,
                                       -3.955294284858598,
                                       -1,
                                       -7,
                                       by_type(4.085e36, 2.56e305)};
  // It overflows at both ends, underflows between the poles, and then underflows next to them.
  const std::vector<f64> gammas = {1 / f64(Limits::max()),
                                   0.5,
                                   1,
                                   2,
                                   2.5,
                                   3,
                                   -1,
                                   -3,
                                   -8,
                                   by_type(35.04, 171.62),
                                   by_type(-38.5, -177.5),
                                   by_type(-41, -184)};
  const f64 extreme = by_type(0x1p81, 0x1p919);
  const std::vector<f64> dividends = {1, 3, 1 / extreme, extreme, Limits::min(), Limits::max() / 2};
  constexpr Scalar type = detail::scalar_of<T>();
  return {
      {Op::round, type, 0, 0, {0.5, 1.5, 2.5, whole / 2, whole}},
      {Op::copysign, type, 0, 0, {1}},
      {Op::rsqrt, type, 1.5, 2, {1, 2, 4}},
      {Op::hypot, type, 1.5, 4, {1, 2, Limits::min(), Limits::max() / 2}},
      {Op::exp, type, 1, 3, {seam, 3 * seam, overflow, subnormal, underflow}},
      {Op::exp2, type, 1, 3, {0.5, 1.5, top, top + Limits::digits - 2}},
      {Op::expm1, type, 1.5, 3, {0.25 / whole, seam, 3 * seam, 18, 38, overflow}},
      {Op::log, type, 1.5, 3, mantissas},
      {Op::log2, type, 2, 3, mantissas},
      {Op::log10, type, 2, 3, mantissas},
      {Op::log1p, type, 1.5, 2, {0.5 / whole, 1 - sqrt2 / 2, sqrt2 - 1, 1, 2 * whole}},
      {Op::pow, type, 1, 16, mantissas},
      {Op::sin, type, 2, 4, angles},
      {Op::cos, type, 2, 4, angles},
      {Op::tan, type, 3, 5, angles},
      {Op::asin, type, 2.5, 4, {0.5, 0.85, 1}},
      {Op::acos, type, 1.5, 4, {0.5, 0.85, 1}},
      {Op::atan, type, 2, 5, {0.5, 1, 1.5}},
      {Op::atan2, type, 2, 6, {1, 0x1p64, Limits::min(), Limits::max() / 2}},
      {Op::sinh, type, 2, 4, hyperbolic},
      {Op::cosh, type, 1.5, 4, hyperbolic},
      {Op::tanh, type, 2, 5, {0.55, 0.625, 10, 20}},
      {Op::asinh, type, 2.5, 4, {0.25, 0.35, 0.52, 1, 16 * whole}},
      {Op::acosh, type, 2, 4, {1, 1.03, 1.12, 2, 16 * whole}},
      {Op::atanh, type, 2.5, 5, {0.12, 0.17, 0.245, 0.5, 1}},
      {Op::erf, type, 2.5, 16, {0.12, 0.265, 0.477, 1, 3.9, 4, 5.9, 6}},
      {Op::erfc, type, 4, 16, {0.25, 0.5, 1.5, 3, 6, by_type(9.19, 26.54), by_type(10.05, 27.23)}},
      {Op::cbrt, type, 1, 2, {sqrt2 / 4, sqrt2 / 2, 1, sqrt2, 2 * sqrt2, 8}},
      {Op::exp10,
       type,
       1,
       3,
       {seam / ln10, 1, overflow / ln10, subnormal / ln10, underflow / ln10}},
      {Op::lgamma, type, 3, 16, log_gammas},
      {Op::tgamma, type, 3, 16, gammas},
      {Op::logb, type, 0, 0, {1, 2, Limits::min()}},
      {Op::ldexp, type, 0, 0, {1, 1.5, Limits::min(), Limits::max() / 2}},
      {Op::fmod, type, 0, 0, dividends},
      {Op::remainder, type, 0, 0, dividends},
      {Op::nextafter, type, 0, 0, {1, 2, Limits::min()}},
  };
}

template <class T>
std::vector<f64> special_values_of() {
  using Limits = std::numeric_limits<T>;
  const T whole = 1 / Limits::epsilon();
  const T after_one = 1 + Limits::epsilon();
  std::vector<f64> values;
  for (const T size : {T(0), Limits::denorm_min(), Limits::min(), T(0.5), 1 / after_one, T(1),
                       after_one, T(2), T(2.5), T(3), whole - T(0.5), whole + 1, 2 * whole - 1,
                       2 * whole + 2, Limits::max(), Limits::infinity(), Limits::quiet_NaN()}) {
    values.insert(values.end(), {size, -size});
  }
  return values;
}

int digits(Scalar type) {
  return type == Scalar::f32 ? 24 : 53;
}

int max_exponent(Scalar type) {
  return type == Scalar::f32 ? 128 : 1024;
}

f64 least_normal(Scalar type) {
  return std::ldexp(1.0, 2 - max_exponent(type));
}

f64 rounded(Scalar type, f64 x) {
  return type == Scalar::f32 ? f32(x) : x;
}

f64 next_after(Scalar type, f64 x, f32 toward) {
  return type == Scalar::f32 ? std::nextafter(f32(x), toward) : std::nextafter(x, f64(toward));
}

struct Sampler {
  void add(f64 x, f64 y = 0) {
    x = rounded(subject.type, x);
    y = rounded(subject.type, y);
    samples.push_back({x, y, true_value(subject.op, subject.type, x, y)});
  }

  /// A second operand is mostly one with which neither the first is lost nor the result overflows.
  void add_with_partner(f64 x) {
    x = rounded(subject.type, x);
    const u64 kind = random.bits() % 4;
    if (!takes_two(subject.op)) {
      add(x);
    } else if (kind == 0) {
      add(x, float_value(subject.type, random.bits()));
    } else if (subject.op == Op::pow) {
      const f64 reach = 1.2 * max_exponent(subject.type);
      const f64 y = random.between(-reach, reach) / std::log2(std::abs(x));
      add(kind == 1 ? x : std::abs(x), kind == 1 ? std::round(y) : y);
    } else if (subject.op == Op::ldexp) {
      // The result is among the subnormals, or anywhere.
      const f64 top = max_exponent(subject.type);
      const f64 highest = kind == 1 ? 4 - top : top + 2;
      add(x, std::round(random.between(-top - digits(subject.type), highest) - std::logb(x)));
    } else if (subject.op == Op::fmod || subject.op == Op::remainder) {
      add_with_divisor(x, kind);
    } else {
      const f64 ratio = kind == 1 ? random.size(-30, 30) : random.size(-2, 2);
      add(x, random.sign() * ratio * x);
    }
  }

  /// The quotient is short or long. It is arbitrary (1), nearly a multiple of 1/2 (2), or exactly
  /// one.
  void add_with_divisor(f64 x, u64 kind) {
    const int bits = digits(subject.type);
    const f64 ratio = random.size(-2, kind == 1 ? 2 * bits : bits - 4);
    const f64 halves = std::ceil(2 * ratio) / 2;
    const f64 y = random.sign() * x / (kind == 1 ? ratio : halves);
    if (kind < 3 || !std::isnormal(y)) {
      add(x, y);
      return;
    }
    // So few bits that the product is exact.
    const int dropped = std::ilogb(y) - (bits - 3 - std::ilogb(halves));
    const f64 divisor = std::ldexp(std::trunc(std::ldexp(y, -dropped)), dropped);
    add(divisor * halves, divisor);
  }

  void add_neighbours(f64 x, int steps) {
    f64 below = x;
    f64 above = x;
    for (int step = 0; step < steps; ++step) {
      for (const f64 near : {below, above, -below, -above}) {
        add_with_partner(near);
      }
      below = next_after(subject.type, below, -INFINITY);
      above = next_after(subject.type, above, INFINITY);
    }
  }

  const Subject& subject;
  Random random{};
  Samples samples{};
};

}  // namespace

f64 Subject::promise_of(const Target& target) const {
  return target.has(Feature::fused_fma) && target.has(Feature::exact_division) ? bound : limit;
}

std::vector<Subject> subjects(Scalar type) {
  return type == Scalar::f32 ? subjects_of<f32>() : subjects_of<f64>();
}

std::vector<f64> special_values(Scalar type) {
  return type == Scalar::f32 ? special_values_of<f32>() : special_values_of<f64>();
}

Samples edge_samples(const Subject& subject, int neighbours) {
  Sampler sampler{subject};
  const std::vector<f64> values = special_values(subject.type);
  for (const f64 x : values) {
    for (const f64 y : takes_two(subject.op) ? values : std::vector<f64>{0}) {
      sampler.add(x, y);
    }
  }
  for (const f64 end : {0.0, least_normal(subject.type), f64(INFINITY)}) {
    sampler.add_neighbours(end, neighbours);
  }
  for (const f64 landmark : subject.landmarks) {
    sampler.add_neighbours(landmark, neighbours);
  }
  return std::move(sampler.samples);
}

Samples random_samples(const Subject& subject, int rounds) {
  Sampler sampler{subject};
  Random& random = sampler.random;
  for (int round = 0; round < rounds; ++round) {
    sampler.add_with_partner(float_value(subject.type, random.bits()));
    const f64 sign = random.sign();
    sampler.add_with_partner(sign * random.size(-12, 20));
    const f64 landmark = subject.landmarks[round % subject.landmarks.size()];
    const f64 near = landmark * random.between(0.75, 1.25);
    sampler.add_with_partner(random.sign() * near);
    sampler.add_with_partner(landmark * (1 + sign * random.size(-digits(subject.type), 0)));
  }
  return std::move(sampler.samples);
}

Samples right_angle_samples(const Subject& subject) {
  if (subject.op != Op::sin && subject.op != Op::cos && subject.op != Op::tan) {
    return {};
  }
  Sampler sampler{subject};
  const int bits = digits(subject.type);
  for (int exponent = -bits; exponent + bits <= max_exponent(subject.type); ++exponent) {
    for (const f64 angle : nearest_to_right_angles(exponent, bits)) {
      sampler.add(angle);
    }
  }
  return std::move(sampler.samples);
}

void Survey::add(const Sample& sample, f64 found) {
  if (flushes_) {
    const f64 least = least_normal(subject_->type);
    const auto is_subnormal = [&](Exact value) { return value != 0 && std::abs(value) < least; };
    // Just above the subnormals, a result that is a few ulps short may be flushed too.
    if (is_subnormal(sample.x) || is_subnormal(sample.y) || is_subnormal(sample.exact / 1.001L)) {
      return;
    }
  }
  // The terms of a reflected `lgamma` cancel at its zeros.
  const bool is_absolute = subject_->op == Op::lgamma && sample.x < 0 &&
                           std::abs(sample.exact) < 1 && !std::isnan(found);
  const f64 error = is_absolute ? f64(std::abs(found - sample.exact) / ulp(subject_->type, 1))
                                : ulp_error(subject_->type, found, sample.exact);
  ++count_;
  if (error > worst_) {
    worst_ = error;
    worst_sample_ = sample;
  }
}

std::string Survey::summary() const {
  return format("{} {}: {} inputs, {:.2f} ulp at {:a}, {:a}", ir::info(subject_->op).name,
                name_of(subject_->type), count_, worst_, worst_sample_.x, worst_sample_.y);
}

}  // namespace test
