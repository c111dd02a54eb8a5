#pragma once

// Helpers for sizes and number types.

#include <bit>
#include <numeric>

#include "kiln/core/target.hpp"

namespace kiln::kernels {

/// The widest load, store or async copy of one unit.
inline constexpr Index max_access_bytes = 16;

/// `count` is a host number or a device value.
template <class Count>
auto divide_up(const Count& count, Index divisor) {
  return (count + (divisor - 1)) / divisor;
}

inline Index round_up(Index count, Index multiple) {
  return divide_up(count, multiple) * multiple;
}

inline bool is_power_of_two(Index number) {
  return number > 0 && std::has_single_bit(u64(number));
}

inline Index bytes_of(Scalar type) {
  return Index(size_of({type}));
}

inline bool is_signed_integer(Scalar type) {
  return type >= Scalar::i8 && type <= Scalar::i64;
}

inline bool is_whole_number(Scalar type) {
  return type >= Scalar::i8 && type <= Scalar::u64;
}

inline ElementType line_of(Scalar type, Index width) {
  return {type, u8(width)};
}

}  // namespace kiln::kernels
