// The exact functions of <cmath>, against the host's. tests/math measures the inexact ones.

#include <algorithm>
#include <cmath>
#include <limits>

#include "conformance/support/harness.hpp"
#include "core/format.hpp"
#include "core/scalar.hpp"
#include "kiln/blocks.hpp"

namespace conformance {
namespace {

using Ints = std::numeric_limits<i32>;

/// An f64 holds each operand exactly.
struct Operands {
  f64 x;
  f64 y;
  i32 n;
};

std::vector<f64> values_of(Scalar type) {
  std::vector<f64> values = {-0.5, 1.5, 2.5, -3.5, 6, -7, 1000.5, 65504, 0x1p-14, 0x3p-24, -1e19};
  const Numbers edges = edge_values(is_narrow(type) ? Scalar::f32 : type);
  for (const u64 bits : edges.bits) {
    values.push_back(float_value(edges.type, bits));
  }
  for (f64& value : values) {
    // The host's `fmin` does not ignore a signalling NaN.
    value = std::isnan(value) ? NAN : float_value(type, float_bits(type, value));
  }
  return values;
}

/// Every pair of values, with each exponent for each x. Repeats fill the last cube.
std::vector<Operands> operands_of(Scalar type) {
  const std::vector<i32> exponents = {
      0,   1,    -1,   -10,   -24,  -25,  16,    128,   -127,  -149, -150,        -151,
      276, -277, 1024, -1023, 2097, -300, -1074, -1075, -2098, 300,  Ints::max(), Ints::min()};
  const std::vector<f64> values = values_of(type);
  std::vector<Operands> all;
  for (const f64 x : values) {
    for (const f64 y : values) {
      all.push_back({x, y, exponents[all.size() % exponents.size()]});
    }
  }
  all.resize((all.size() + 63) / 64 * 64, {1, 1, 1});
  return all;
}

f64 next_on_host(Scalar type, f64 x, f64 y) {
  if (type == Scalar::f32) {
    return std::nextafter(f32(x), f32(y));
  }
  const f64 nudged = std::nextafter(x, y);
  if (type == Scalar::f64 || x == y || std::isnan(nudged)) {
    return nudged;
  }
  // An f16: the next multiple of its spacing on that side of x.
  const f64 inside = std::clamp(nudged, -65535.0, 65535.0);
  const f64 spacing = std::ldexp(1.0, std::max(std::ilogb(inside), -14) - 10);
  return (x < y ? std::ceil(inside / spacing) : std::floor(inside / spacing)) * spacing;
}

constexpr std::array real_names = {
    "fabs",   "fmin", "fmax",      "fdim",  "nearbyint",       "logb",         "ldexp",
    "scalbn", "fmod", "remainder", "frexp", "modf's fraction", "modf's whole", "nextafter"};
constexpr std::array integer_names = {"lround", "lrint", "ilogb", "frexp's exponent", "signbit"};

std::array<f64, real_names.size()> reals_on_host(Scalar type, const Operands& operands) {
  const auto [x, y, n] = operands;
  int exponent = 0;
  f64 whole = 0;
  const f64 fraction = std::modf(x, &whole);
  // C leaves the order of the two zeros open.
  const f64 lesser = x == y ? (std::signbit(x) ? x : y) : std::fmin(x, y);
  const f64 greater = x == y ? (std::signbit(x) ? y : x) : std::fmax(x, y);
  return {std::fabs(x),
          lesser,
          greater,
          std::fdim(x, y),
          std::nearbyint(x),
          std::logb(x),
          std::ldexp(x, n),
          std::scalbn(x, -3),
          std::fmod(x, y),
          std::remainder(x, y),
          std::frexp(x, &exponent),
          fraction,
          whole,
          next_on_host(type, x, y)};
}

/// Where C leaves a result open, it is the one that docs/math.md gives.
std::array<i64, integer_names.size()> integers_on_host(f64 x) {
  const bool fits = std::abs(x) < 0x1p63;
  const auto saturated = i64(expected_cast(Scalar::f64, Scalar::i64, to_bits(x)));
  int exponent = 0;
  const bool is_finite = std::isfinite(std::frexp(x, &exponent));
  return {fits ? std::llround(x) : saturated, fits ? std::llrint(x) : saturated,
          x == 0 || std::isnan(x) ? Ints::min() : std::ilogb(x), is_finite ? exponent : 0,
          std::signbit(x) ? 1 : 0};
}

/// Each function has a row of results, in the order of the names.
const auto exact_functions =
    kernel("exact_functions", [](In<Element> xs, In<Element> ys, In<Lines<i32>> ns,
                                 Out<Element> reals, Out<Lines<i64>> integers) {
      const auto i = absolute_pos();
      const Val<Element> x = xs[i];
      const Val<Element> y = ys[i];
      const Val<Lines<i32>> n = ns[i];
      const auto [significand, exponent] = frexp(x);
      const auto [fraction, whole] = modf(x);
      const std::vector<Val<Element>> real_results = {
          fabs(x),     fmin(x, y),  fmax(x, y),    fdim(x, y),     nearbyint(x),
          logb(x),     ldexp(x, n), scalbn(x, -3), fmod(x, y),     remainder(x, y),
          significand, fraction,    whole,         nextafter(x, y)};
      for (Index row = 0; const auto& result : real_results) {
        reals[i + row++ * xs.size()] = result;
      }
      const std::vector<Val<Lines<i64>>> integer_results = {
          lround(x), lrint(x), cast<i64>(ilogb(x)), cast<i64>(exponent), cast<i64>(signbit(x))};
      for (Index row = 0; const auto& result : integer_results) {
        integers[i + row++ * xs.size()] = result;
      }
    });

TEST_CASE("the exact functions of <cmath> give what the host's give") {
  const auto shape = GENERATE(ElementType{Scalar::f32}, ElementType{Scalar::f64},
                              ElementType{Scalar::f16}, ElementType{Scalar::f32, 4});
  const Scalar type = shape.scalar;
  const std::vector<Operands> operands = operands_of(type);
  const Index count = std::ssize(operands);
  Numbers x{type};
  Numbers y{type};
  std::vector<i32> n;
  std::vector<u64> wanted_reals(real_names.size() * count);
  std::vector<u64> wanted_integers(integer_names.size() * count);
  for (Index i = 0; i < count; ++i) {
    x.bits.push_back(float_bits(type, operands[i].x));
    y.bits.push_back(float_bits(type, operands[i].y));
    n.push_back(operands[i].n);
    for (Index row = 0; const f64 result : reals_on_host(type, operands[i])) {
      wanted_reals[i + row++ * count] = float_bits(type, result);
    }
    for (Index row = 0; const i64 result : integers_on_host(operands[i].x)) {
      wanted_integers[i + row++ * count] = u64(result);
    }
  }

  const u8 width = shape.width;
  const auto reals = sentinels(shape, std::ssize(wanted_reals) / width);
  const auto integers = sentinels({Scalar::i64, width}, std::ssize(wanted_integers) / width);
  launch(exact_functions, Grid{count / 64, 64 / width}, upload(x).lines(width),
         upload(y).lines(width), upload(n).lines(width), reals, integers);

  const auto call = [&](const auto& names, Index i) {
    const Operands& at = operands[i % count];
    return format("{} of {:a}, {:a}, {}", names.at(i / count), at.x, at.y, at.n);
  };
  const auto are_both_nan = [&](Index i, u64 got) {
    return std::isnan(float_value(type, got)) && std::isnan(float_value(type, wanted_reals[i]));
  };
  expect_bits(
      reals, wanted_reals, [&](Index i) { return call(real_names, i); }, Here::current(),
      are_both_nan);
  expect_bits(integers, wanted_integers, [&](Index i) { return call(integer_names, i); });
}

TEST_CASE("the exact functions of <cmath> apply to each element of a block") {
  constexpr Index count = 48;
  const auto on_block = kernel("on_block", [](In<f32> in, Out<f32> out) {
    const auto i = Block<i32>::iota({Index{count}}, 0);
    const auto x = in.load(i);
    const std::vector<Block<f32>> results = {fmod(x, 0.7F),   remainder(x, 3), ldexp(x, i - 20),
                                             nextafter(x, 0), fdim(x, 1),      cast<f32>(ilogb(x))};
    for (i32 row = 0; const Block<f32>& result : results) {
      out.store(i + row++ * i32{count}, result);
    }
  });
  std::vector<f32> inputs(count);
  for (int i = 0; i < count; ++i) {
    inputs[i] = std::ldexp(f32(2 * i - 47), 2 * i - 30);
  }
  const auto out = sentinels<f32>(6 * count);
  launch(on_block, Grid::blocks(1, 1), upload(inputs), out);
  expect_each(out, [&](Index at) {
    const int i = int(at % count);
    const f32 x = inputs[i];
    return std::array<f32, 6>{std::fmod(x, 0.7F),    std::remainder(x, 3.0F),
                              std::ldexp(x, i - 20), std::nextafter(x, 0.0F),
                              std::fdim(x, 1.0F),    f32(std::ilogb(x))}
        .at(at / count);
  });
}

TEST_CASE("remainder is exact where so many uses make it a call") {
  static constexpr Index uses = 24;
  const auto by_many = kernel("by_many", [](In<f32> in, Out<f32> out) {
    const Val<f32> x = in[absolute_pos()];
    for (Index use = 0; use < uses; ++use) {
      out[absolute_pos() * uses + use] = remainder(x, f32(use) + 0.3F);
    }
  });
  // Neighbouring units differ in whether the quotient is long.
  std::vector<f32> inputs(32);
  for (int i = 0; i < 32; ++i) {
    inputs[i] = std::ldexp(f32(i) - 15.1F, i % 3 == 0 ? 4 * i : i / 2);
  }
  const auto out = sentinels<f32>(32 * uses);
  launch(by_many, Grid{1, 32}, upload(inputs), out);
  expect_each(out, [&](Index i) { return std::remainder(inputs[i / uses], f32(i % uses) + 0.3F); });
}

}  // namespace
}  // namespace conformance
