// What the compiler in a GPU's driver gets wrong, unless a backend spells it with care.

#include <limits>

#include "conformance/support/harness.hpp"

namespace conformance {
namespace {

TEMPLATE_TEST_CASE("the magnitude of the least integer is negative", "", i8, i16, i32, i64) {
  using T = TestType;
  const auto signs = kernel("signs", [](In<T> x, Out<i32> out) {
    const Val<T> value = x[unit_pos()];
    const Val<T> chosen = select(value < 0, cast<T>(-value), value);
    out[unit_pos()] = select(cast<T>(abs(value)) < 0, 0, 4);
    out[unit_pos() + 4] = select(chosen < 0, 0, 4);
  });
  constexpr T least = std::numeric_limits<T>::min();
  const auto out = sentinels<i32>(8);
  launch(signs, Grid{1, 4}, upload<T>({least, least + 1, 0, 7}), out);
  expect(out, {0, 4, 4, 4, 0, 4, 4, 4});
}

template <class T>
std::vector<T> wide_products(const T& x) {
  constexpr i64 top = i64{1} << 31;
  return {x * (top - 1),     x * top,       x * (top + 1), x * (top + top / 2),
          x * (2 * top - 1), x * (2 * top), x * (-top),    x * (-top - 1),
          x << 30,           x << 31,       x << 32,       x * (-2 * top)};
}

TEST_CASE("a widened integer is multiplied by constants around 2^31 in 64 bits") {
  const auto multiply = kernel("multiply", [](In<i32> x, Out<i64> out) {
    const Val<i32> loaded = x[absolute_pos()];
    const std::array<Val<i64>, 3> factors = {cast<i64>(loaded), cast<i64>(cast<u32>(loaded) >> 1U),
                                             absolute_pos()};
    for (Index row = 0; const Val<i64>& factor : factors) {
      for (const Val<i64>& product : wide_products(factor)) {
        out[row++ * 6 + absolute_pos()] = product;
      }
    }
  });
  const auto count = std::ssize(wide_products<i64>(0));
  const auto out = sentinels<i64>(3 * count * 6);
  launch(multiply, Grid{2, 3}, counting<i32>(6, -2), out);
  expect_each(out, [&](Index i) {
    const std::array<i64, 3> factors = {i % 6 - 2, u32(i % 6 - 2) >> 1U, i % 6};
    return wide_products(factors[i / 6 / count])[i / 6 % count];
  });
}

TEST_CASE("wide quotients whose dividends differ by a constant stay apart") {
  const auto divide =
      kernel("divide", [](Val<i64> first, Const<i64> divisor, Const<bool> as_index, Out<i64> out) {
        for (Index step = 0; step < 3; ++step) {
          const Val<i64> row = ((first + cube_pos()) * 3 + step) * 16 + unit_pos() / 4;
          const Val<i64> quotient = (row * (4 * *divisor) + unit_pos() % 4 * *divisor) / *divisor;
          const Val<i64> place = (cube_pos() * 3 + step) * 64 + unit_pos();
          out[*as_index ? quotient : place] = *as_index ? place : quotient;
        }
      });
  for (const i64 divisor : {4, 3}) {
    for (const bool as_index : {false, true}) {
      CAPTURE(divisor, as_index);
      const auto out = sentinels<i64>(Index{2} * 3 * 64);
      launch(divide, Grid{2, 64}, 0, divisor, as_index, out);
      expect_each(out, [](Index i) { return i; });
    }
  }
}

template <class Narrow, class Wide>
void check_rounding_survives() {
  const auto round = kernel("round", [](In<Wide> x, In<Narrow> y, Out<Wide> out) {
    const Val<Wide> wide = x[unit_pos()];
    const Val<Narrow> narrow = y[unit_pos()];
    out[unit_pos()] = cast<Wide>(cast<Narrow>(wide));
    out[unit_pos() + 2] = cast<Wide>(cast<Narrow>(wide * 3));
    out[unit_pos() + 4] = cast<Wide>(cast<Narrow>(narrow * narrow));
    out[unit_pos() + 6] = cast<Wide>(cast<Narrow>(cast<Narrow>(wide) - narrow));
  });
  const std::vector<Wide> x = {Wide(1) / 3, Wide(-1000) / 7};
  const std::vector<Narrow> y = {Narrow(x[0]), Narrow(x[1])};
  const auto out = sentinels<Wide>(8);
  launch(round, Grid{1, 2}, upload(x), upload(y), out);
  expect_each(out, [&](Index i) {
    const auto narrow = Wide(y[i % 2]);
    return Wide(Narrow(std::array{narrow, x[i % 2] * 3, narrow * narrow, Wide(0)}[i / 2]));
  });
}

TEST_CASE("a float that is narrowed and widened again has been rounded") {
  check_rounding_survives<f16, f32>();
  check_rounding_survives<f32, f64>();
}

}  // namespace
}  // namespace conformance
