#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <string>
#include <type_traits>

namespace kiln {

/// A number type, named at run time.
enum class Scalar : std::uint8_t { boolean, i8, i16, i32, i64, u8, u16, u32, u64, f32, f64 };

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

/// The type of positions, counts and sizes.
using Index = i64;

/// A short vector that one unit handles at once. Its width is 2, 4, 8 or 16.
template <class T, int Width>
struct Line {
  /// Absent where the width is chosen at launch (see `Lines`).
  T lanes[Width > 0 ? Width : 1];

  constexpr T& operator[](std::size_t i) { return lanes[i]; }
  constexpr const T& operator[](std::size_t i) const { return lanes[i]; }
  friend bool operator==(const Line&, const Line&) = default;
};

/// A number type or a line of one, named at run time.
struct ElementType {
  Scalar scalar = Scalar::boolean;
  u8 width = 1;

  friend bool operator==(ElementType, ElementType) = default;
};

/// The size in memory. A bool takes one byte.
std::size_t size_of(ElementType element);

/// The name in the IR and in messages, such as `f32` or `u8x4`.
std::string to_string(ElementType element);

namespace detail {

template <class T>
concept Number = std::is_arithmetic_v<T> && sizeof(T) <= 8;

template <Number T>
constexpr Scalar scalar_of() {
  constexpr int size_rank = (sizeof(T) > 1) + (sizeof(T) > 2) + (sizeof(T) > 4);
  if constexpr (std::same_as<T, bool>) {
    return Scalar::boolean;
  } else if constexpr (std::floating_point<T>) {
    return sizeof(T) == 4 ? Scalar::f32 : Scalar::f64;
  } else {
    return Scalar(int(std::is_signed_v<T> ? Scalar::i8 : Scalar::u8) + size_rank);
  }
}

template <class T>
struct Shape {
  using Lane = T;
  static constexpr int width = 1;
  template <class U>
  using With = U;
};

template <class T, int Width>
struct Shape<Line<T, Width>> {
  static_assert(Width < 0 || Width == 2 || Width == 4 || Width == 8 || Width == 16,
                "kiln: a line has 2, 4, 8 or 16 lanes");
  using Lane = T;
  static constexpr int width = Width;
  template <class U>
  using With = Line<U, Width>;
};

/// What one lane of T holds: T itself unless it is a line.
template <class T>
using LaneOf = typename Shape<T>::Lane;

/// U in the shape of T.
template <class U, class T>
using Like = typename Shape<T>::template With<U>;

/// A type that the host can hold as the device does.
template <class T>
concept Storable = Number<LaneOf<T>> && (Shape<T>::width > 0);

template <Storable T>
inline constexpr ElementType element_of{scalar_of<LaneOf<T>>(), Shape<T>::width};

}  // namespace detail
}  // namespace kiln
