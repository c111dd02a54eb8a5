#pragma once

// The names of the number types, and those that C++ has itself.

#include <cstdint>

namespace kiln {

/// A number type, named at run time.
enum class Scalar : std::uint8_t {
  // clang-format off
  boolean, i8, i16, i32, i64, u8, u16, u32, u64, f32, f64,
  f16, bf16, tf32, flex32, e4m3, e5m2, e2m3, e3m2, e2m1, ue8m0, e2m1x2,
  // clang-format on
};

/// The integers, signed and unsigned, and IEEE 754's two floats, named for their bits.
/// @{
using i8 = std::int8_t;
using i16 = std::int16_t;
using i32 = std::int32_t;
using i64 = std::int64_t;
using u8 = std::uint8_t;
using u16 = std::uint16_t;
using u32 = std::uint32_t;
using u64 = std::uint64_t;
using f32 = float;
using f64 = double;
/// @}

/// The type of positions, counts and sizes.
using Index = i64;

}  // namespace kiln
