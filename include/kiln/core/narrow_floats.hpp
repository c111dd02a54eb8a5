#pragma once

// Floats with fewer bits than f32, as the host holds them. docs/numbers.md has their formats.

#include <bit>
#include <cstddef>
#include <limits>
#include <type_traits>

#include "kiln/core/scalar.hpp"

namespace kiln {
namespace detail {

/// A sign bit, an exponent and a fraction. A *code* is the last two, read as one integer.
struct FloatFormat {
  constexpr int bias() const { return (1 << (exponent_bits - 1)) - 1; }
  constexpr u32 sign() const { return 1U << (exponent_bits + fraction_bits); }

  int exponent_bits;
  int fraction_bits;
  /// The code of the largest finite number. Those above it are infinity, if it has one, and NaN.
  u32 largest;
  bool has_infinity;
  /// Whether what is too large becomes the largest finite number.
  bool saturates;
  /// What a NaN becomes.
  u32 nan;
  /// Unused bits below the fraction.
  int padding = 0;
};

/// The format of a float type. It does not describe ue8m0, which has no sign and no zero, or
/// e2m1x2.
constexpr FloatFormat format_of(Scalar type) {
  // clang-format off
  switch (type) {
    case Scalar::f16:  return {5, 10, 0x7bff,  true,  false, 0x7e00};
    case Scalar::bf16: return {8, 7,  0x7f7f,  true,  false, 0x7fc0};
    case Scalar::tf32: return {8, 10, 0x3fbff, true,  false, 0x3fe00, 13};
    case Scalar::e4m3: return {4, 3,  0x7e,    false, true,  0x7f};
    case Scalar::e5m2: return {5, 2,  0x7b,    true,  true,  0x7e};
    case Scalar::e2m3: return {2, 3,  0x1f,    false, true,  0x20};
    case Scalar::e3m2: return {3, 2,  0x1f,    false, true,  0x20};
    case Scalar::e2m1: return {2, 1,  0x7,     false, true,  0x8};
    default:           return {8, 23, 0x7f7fffff, true, false, 0x7fc00000};
  }
  // clang-format on
}

constexpr f64 power_of_two(int exponent) {
  return std::bit_cast<f64>(u64(exponent + 1023) << 52);
}

/// Encodes a value in a narrow type. It rounds once, to nearest even.
constexpr u32 narrow_bits(Scalar type, f64 value) {
  constexpr u64 one = u64{1} << 52;
  const u64 magnitude = std::bit_cast<u64>(value) << 1 >> 1;
  if (type == Scalar::ue8m0) {
    const int nearest = int((magnitude + one / 2) >> 52) - 1023 + 127;
    return !(value > 0) ? 255 : nearest < 0 ? 0 : nearest > 254 ? 254 : nearest;
  }
  const FloatFormat format = format_of(type);
  if (magnitude > 0x7ff * one) {
    return format.nan << format.padding;
  }
  const int biased = int(magnitude >> 52) - 1023 + format.bias();
  const int dropped = 52 - format.fraction_bits + (biased < 1 ? 1 - biased : 0);
  u64 code = 0;
  if (dropped < 54) {
    const u64 digits = magnitude % one + one;
    const u64 kept = (digits + (u64{1} << (dropped - 1)) - 1 + (digits >> dropped & 1)) >> dropped;
    code = kept + (biased < 1 ? 0 : u64(biased - 1) << format.fraction_bits);
  }
  code = code <= format.largest ? code : format.largest + (format.saturates ? 0 : 1);
  const u32 sign = magnitude != std::bit_cast<u64>(value) ? format.sign() : 0;
  return (sign | u32(code)) << format.padding;
}

/// Decodes a value of a narrow type. Bits that the type does not use are ignored.
constexpr f64 narrow_value(Scalar type, u32 bits) {
  using Limits = std::numeric_limits<f64>;
  if (type == Scalar::ue8m0) {
    return bits == 255 ? Limits::quiet_NaN() : power_of_two(int(bits) - 127);
  }
  const FloatFormat format = format_of(type);
  const u32 code = (bits >> format.padding) % format.sign();
  const u32 one = 1U << format.fraction_bits;
  const int exponent = code < one ? 1 : int(code / one);
  f64 magnitude = (code < one ? code : code % one + one) *
                  power_of_two(exponent - format.bias() - format.fraction_bits);
  if (code > format.largest) {
    const bool is_infinite = format.has_infinity && code == format.largest + 1;
    magnitude = is_infinite ? Limits::infinity() : Limits::quiet_NaN();
  }
  return (bits >> format.padding & format.sign()) != 0 ? -magnitude : magnitude;
}

/// An f64 that rounds to any narrower float as the integer itself does.
constexpr f64 sticky_value(bool negative, u64 magnitude) {
  constexpr u64 low = 0x7ff;
  if (magnitude >> 53 != 0 && (magnitude & low) != 0) {
    magnitude = (magnitude & ~low) | (low + 1);
  }
  return negative ? -f64(magnitude) : f64(magnitude);
}

/// It converts from any number with one rounding, and to f32 exactly. The host computes in f32.
template <Scalar Type, class Bits>
class NarrowFloat {
 public:
  static constexpr Scalar scalar = Type;

  NarrowFloat() = default;

  template <class T>
    requires(std::is_arithmetic_v<T> && sizeof(T) <= 8)
  constexpr NarrowFloat(T value) : bits_(Bits(narrow_bits(Type, exactly(value)))) {}

  template <Scalar Other, class OtherBits>
  explicit constexpr NarrowFloat(NarrowFloat<Other, OtherBits> value) : NarrowFloat(f32(value)) {}

  /// From and to its encoding.
  static constexpr NarrowFloat from_bits(Bits bits) { return std::bit_cast<NarrowFloat>(bits); }
  constexpr Bits bits() const { return bits_; }
  constexpr operator f32() const { return f32(narrow_value(Type, bits_)); }

 private:
  template <class T>
  static constexpr f64 exactly(T value) {
    if constexpr (std::is_integral_v<T> && sizeof(T) == 8) {
      const bool negative = std::is_signed_v<T> && i64(value) < 0;
      return sticky_value(negative, negative ? 0 - u64(value) : u64(value));
    } else {
      return f64(value);
    }
  }

  Bits bits_;
};

}  // namespace detail

/// IEEE 754's half precision.
using f16 = detail::NarrowFloat<Scalar::f16, u16>;
/// The range of f32, with 8 significant bits.
using bf16 = detail::NarrowFloat<Scalar::bf16, u16>;
/// An f32 with 11 significant bits, as matrix units take it.
using tf32 = detail::NarrowFloat<Scalar::tf32, u32>;
/// An f32 that a device may compute as f16.
using flex32 = detail::NarrowFloat<Scalar::flex32, u32>;

/// The Open Compute Project's formats, named for their exponent and fraction bits. Each takes a
/// byte. A kernel stores and converts them, and computes in a wider type.
/// @{
using e4m3 = detail::NarrowFloat<Scalar::e4m3, u8>;
using e5m2 = detail::NarrowFloat<Scalar::e5m2, u8>;
using e2m3 = detail::NarrowFloat<Scalar::e2m3, u8>;
using e3m2 = detail::NarrowFloat<Scalar::e3m2, u8>;
using e2m1 = detail::NarrowFloat<Scalar::e2m1, u8>;
/// @}
/// A power of two, for the scale of a block.
using ue8m0 = detail::NarrowFloat<Scalar::ue8m0, u8>;

/// Two e2m1 in a byte, the first in the low bits. A kernel uses `pack` and `unpack`.
class e2m1x2 {  // NOLINT(readability-identifier-naming): a number type.
 public:
  /// The name of this type at run time.
  static constexpr Scalar scalar = Scalar::e2m1x2;

  e2m1x2() = default;
  /// Packs two numbers.
  constexpr e2m1x2(e2m1 first, e2m1 second) : bits_(u8(first.bits() % 16 + second.bits() * 16)) {}

  /// The pair that has this encoding.
  static constexpr e2m1x2 from_bits(u8 bits) { return std::bit_cast<e2m1x2>(bits); }
  /// Its encoding.
  constexpr u8 bits() const { return bits_; }
  /// The first number, or with 1 the second.
  constexpr e2m1 operator[](std::size_t i) const { return e2m1::from_bits(bits_ >> (4 * i) & 15); }
  friend bool operator==(e2m1x2, e2m1x2) = default;

 private:
  u8 bits_;
};

}  // namespace kiln
