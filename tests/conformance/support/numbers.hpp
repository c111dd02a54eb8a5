#pragma once

// Numbers whose type is known only at run time, so that one test serves every type.
// Each travels as its bytes, zero-extended to a u64.

#include <array>
#include <cstring>
#include <string>
#include <vector>

#include "kiln/core/types.hpp"

namespace conformance {

using namespace kiln;

struct Numbers {
  Index size() const { return Index(bits.size()); }

  Scalar type = Scalar::boolean;
  std::vector<u64> bits;
};

inline constexpr std::array integer_types = {Scalar::i8, Scalar::i16, Scalar::i32, Scalar::i64,
                                             Scalar::u8, Scalar::u16, Scalar::u32, Scalar::u64};
inline constexpr std::array float_types = {Scalar::f32, Scalar::f64};
inline constexpr std::array number_types = {Scalar::i8,  Scalar::i16, Scalar::i32, Scalar::i64,
                                            Scalar::u8,  Scalar::u16, Scalar::u32, Scalar::u64,
                                            Scalar::f32, Scalar::f64};
inline constexpr std::array all_types = {Scalar::boolean, Scalar::i8,  Scalar::i16, Scalar::i32,
                                         Scalar::i64,     Scalar::u8,  Scalar::u16, Scalar::u32,
                                         Scalar::u64,     Scalar::f32, Scalar::f64};

inline bool is_floating(Scalar type) {
  return type == Scalar::f32 || type == Scalar::f64;
}

inline bool is_signed_integer(Scalar type) {
  return type >= Scalar::i8 && type <= Scalar::i64;
}

inline int bits_in(Scalar type) {
  return 8 * int(size_of({type}));
}

template <class T>
u64 to_bits(T value) {
  u64 bits = 0;
  std::memcpy(&bits, &value, sizeof value);
  return bits;
}

template <class T>
T from_bits(u64 bits) {
  T value{};
  std::memcpy(&value, &bits, sizeof value);
  return value;
}

/// Calls `visit` with a zero of the C++ type for an integer type.
template <class Visit>
auto with_integer_type(Scalar type, const Visit& visit) {
  const bool has_sign = is_signed_integer(type);
  switch (bits_in(type)) {
    case 8:
      return has_sign ? visit(i8{}) : visit(u8{});
    case 16:
      return has_sign ? visit(i16{}) : visit(u16{});
    case 32:
      return has_sign ? visit(i32{}) : visit(u32{});
    default:
      return has_sign ? visit(i64{}) : visit(u64{});
  }
}

/// The same for any type.
template <class Visit>
auto with_type(Scalar type, const Visit& visit) {
  if (is_floating(type)) {
    return type == Scalar::f32 ? visit(f32{}) : visit(f64{});
  }
  return type == Scalar::boolean ? visit(bool{}) : with_integer_type(type, visit);
}

/// Whether the bits are the same, or both are NaNs: no device promises a payload.
bool same_number(Scalar type, u64 a, u64 b);

std::string show(Scalar type, u64 bits);

/// The values at which operations go wrong: limits, signs, shift counts, NaNs and subnormals.
Numbers edge_values(Scalar type);

/// Fewer of them: the constants that a compiler has special rules for.
Numbers special_constants(Scalar type);

/// Seeded values. Floats are finite and of mixed magnitudes, so that the order of a sum shows.
Numbers random_values(Scalar type, Index count, u64 seed);

}  // namespace conformance
