#include "ir/folding/evaluate.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <functional>

namespace kiln::ir {
namespace {
namespace evaluate {

/// f16 and bf16 are computed in f64, which has so many more bits that its rounding cannot show.
template <class Function>
u64 on_floats(const Lanes& x, Function function) {
  if (x.type == Scalar::f32 || x.type == Scalar::flex32) {
    const auto value = [](u64 bits) { return std::bit_cast<f32>(u32(bits)); };
    return std::bit_cast<u32>(function(value(x.a), value(x.b), value(x.c)));
  }
  const auto value = [&](u64 bits) { return float_value(x.type, bits); };
  if (x.type == Scalar::tf32) {
    return float_bits(x.type, function(f32(value(x.a)), f32(value(x.b)), f32(value(x.c))));
  }
  return float_bits(x.type, function(value(x.a), value(x.b), value(x.c)));
}

/// A sum that is rounded to odd, so that rounding it to a narrower type has no double-rounding
/// error.
f64 sticky_sum(f64 a, f64 b) {
  const f64 sum = a + b;
  const f64 rest = std::abs(a) > std::abs(b) ? b - (sum - a) : a - (sum - b);
  const bool is_settled = rest == 0 || !std::isfinite(sum) || std::bit_cast<u64>(sum) % 2 != 0;
  return is_settled ? sum : std::nextafter(sum, rest * HUGE_VAL);
}

template <class Function>
u64 wrapping(const Lanes& x, Function function) {
  if (is_float(x.type)) {
    return on_floats(x, [&](auto a, auto b, auto) { return function(a, b); });
  }
  return function(x.a, x.b) & all_ones(x.type);
}

template <class Relation>
bool holds(const Lanes& x, Relation relation) {
  if (is_float(x.type)) {
    return relation(float_value(x.type, x.a), float_value(x.type, x.b));
  }
  return relation(integer_value(x.type, x.a), integer_value(x.type, x.b));
}

Wide first(const Lanes& x) {
  return integer_value(x.type, x.a);
}

Wide second(const Lanes& x) {
  return integer_value(x.type, x.b);
}

u64 sign_bit(Scalar s) {
  return u64{1} << (bit_width(s) - 1);
}

bool is_nan(Scalar s, u64 bits) {
  return is_float(s) && std::isnan(float_value(s, bits));
}

u64 saturate(Scalar s, Wide value) {
  return integer_bits(s, std::clamp(value, lowest(s), highest(s)));
}

u64 extreme(const Lanes& x, bool want_least) {
  if (is_nan(x.type, x.a) || is_nan(x.type, x.b)) {
    return is_nan(x.type, x.a) ? x.b : x.a;
  }
  if (holds(x, std::equal_to())) {
    // Equal values differ at most in the sign of a zero.
    return want_least ? x.a | x.b : x.a & x.b;
  }
  return holds(x, std::less()) == want_least ? x.a : x.b;
}

/// Integers wrap. Floats are IEEE 754, rounded to nearest even. tf32 rounds the result in f32.
u64 add(const Lanes& x) {
  return wrapping(x, std::plus());
}

u64 sub(const Lanes& x) {
  return wrapping(x, std::minus());
}

u64 mul(const Lanes& x) {
  return wrapping(x, std::multiplies());
}

/// Truncates. `x / 0` is 0 and `MIN / -1` is MIN.
u64 div(const Lanes& x) {
  if (is_float(x.type)) {
    return on_floats(x, [](auto a, auto b, auto) { return a / b; });
  }
  return x.b == 0 ? 0 : integer_bits(x.type, first(x) / second(x));
}

/// The result has the sign of the dividend. `x % 0` is x.
u64 rem(const Lanes& x) {
  return x.b == 0 ? x.a : integer_bits(x.type, first(x) % second(x));
}

u64 neg(const Lanes& x) {
  return is_float(x.type) ? x.a ^ sign_bit(x.type) : integer_bits(x.type, -first(x));
}

/// `abs(MIN)` is MIN.
u64 abs(const Lanes& x) {
  if (is_float(x.type)) {
    return x.a & ~sign_bit(x.type);
  }
  return first(x) < 0 ? neg(x) : x.a;
}

/// A NaN operand is ignored, and -0 is below +0.
u64 min(const Lanes& x) {
  return extreme(x, true);
}

u64 max(const Lanes& x) {
  return extreme(x, false);
}

u64 add_sat(const Lanes& x) {
  return saturate(x.type, first(x) + second(x));
}

u64 sub_sat(const Lanes& x) {
  return saturate(x.type, first(x) - second(x));
}

/// The upper half of the whole product.
u64 mul_hi(const Lanes& x) {
  const auto product = static_cast<unsigned __int128>(first(x)) * second(x);
  return u64(product >> bit_width(x.type)) & all_ones(x.type);
}

/// The sum of the products of the four bytes of two words, plus a third. Bytes have the type's
/// sign.
u64 dp4a(const Lanes& x) {
  const Scalar byte = integer_type(8, is_signed(x.type));
  Wide sum = x.c;
  for (unsigned shift = 0; shift < 32; shift += 8) {
    sum += integer_value(byte, x.a >> shift & 0xff) * integer_value(byte, x.b >> shift & 0xff);
  }
  return integer_bits(x.type, sum);
}

u64 and_(const Lanes& x) {
  return x.a & x.b;
}

u64 or_(const Lanes& x) {
  return x.a | x.b;
}

u64 xor_(const Lanes& x) {
  return x.a ^ x.b;
}

u64 not_(const Lanes& x) {
  return x.a ^ all_ones(x.type);
}

/// The count is taken modulo the width.
u64 shl(const Lanes& x) {
  return (x.a << (x.b % bit_width(x.type))) & all_ones(x.type);
}

/// Arithmetic for signed types.
u64 shr(const Lanes& x) {
  return integer_bits(x.type, first(x) >> (x.b % bit_width(x.type)));
}

u64 popcount(const Lanes& x) {
  return std::popcount(x.a);
}

/// Both counts of zeros give the type's width for 0.
u64 countl_zero(const Lanes& x) {
  return bit_width(x.type) - std::bit_width(x.a);
}

u64 countr_zero(const Lanes& x) {
  return std::countr_zero(x.a | ~all_ones(x.type));
}

u64 bit_reverse(const Lanes& x) {
  u64 reversed = 0;
  for (unsigned bit = 0; bit < bit_width(x.type); ++bit) {
    reversed = reversed * 2 + (x.a >> bit & 1);
  }
  return reversed;
}

u64 floor(const Lanes& x) {
  return on_floats(x, [](auto a, auto, auto) { return std::floor(a); });
}

u64 ceil(const Lanes& x) {
  return on_floats(x, [](auto a, auto, auto) { return std::ceil(a); });
}

u64 trunc(const Lanes& x) {
  return on_floats(x, [](auto a, auto, auto) { return std::trunc(a); });
}

/// Rounds to nearest even.
u64 rint(const Lanes& x) {
  return on_floats(x, [](auto a, auto, auto) { return std::rint(a); });
}

u64 sqrt(const Lanes& x) {
  return on_floats(x, [](auto a, auto, auto) { return std::sqrt(a); });
}

/// Rounds once.
u64 fma(const Lanes& x) {
  if (bit_width(x.type) == 16) {
    return on_floats(x, [](auto a, auto b, auto c) { return decltype(a)(sticky_sum(a * b, c)); });
  }
  return on_floats(x, [](auto a, auto b, auto c) { return std::fma(a, b, c); });
}

/// With a NaN operand only `ne` is true.
u64 eq(const Lanes& x) {
  return holds(x, std::equal_to());
}

u64 ne(const Lanes& x) {
  return holds(x, std::not_equal_to());
}

u64 lt(const Lanes& x) {
  return holds(x, std::less());
}

u64 le(const Lanes& x) {
  return holds(x, std::less_equal());
}

u64 select(const Lanes& x) {
  return x.a != 0 ? x.b : x.c;
}

/// To an integer: integers wrap; floats truncate and saturate, and NaN gives 0.
/// To a float: one rounding. To bool: whether the value is not zero.
u64 cast(const Lanes& x) {
  if (x.result == x.type) {
    return x.a;
  }
  if (x.result == Scalar::boolean) {
    return is_float(x.type) ? float_value(x.type, x.a) != 0 : x.a != 0;
  }
  if (!is_float(x.type)) {
    return is_float(x.result) ? float_bits_of_integer(x.result, first(x))
                              : integer_bits(x.result, first(x));
  }
  const f64 value = float_value(x.type, x.a);
  if (is_float(x.result)) {
    return float_bits(x.result, value);
  }
  return std::isnan(value) ? 0 : saturate(x.result, Wide(std::clamp(value, -0x1p65, 0x1p65)));
}

u64 bit_cast(const Lanes& x) {
  return x.a;
}

}  // namespace evaluate
}  // namespace

Meaning meaning_of(Op op) {
#define KILN_MEANING(id, ...) meanings.at(size_t(Op::id)) = evaluate::id;
  static constexpr auto table = [] {
    std::array<Meaning, 256> meanings{};
    KILN_LANEWISE_OPS(KILN_MEANING)
    meanings.at(size_t(Op::splat)) = meanings.at(size_t(Op::extract)) = evaluate::bit_cast;
    return meanings;
  }();
  return table.at(size_t(op));
}

}  // namespace kiln::ir
