#pragma once

#include <concepts>
#include <cstddef>
#include <string>
#include <type_traits>

#include "kiln/core/narrow_floats.hpp"

namespace kiln {

/// A set of units, from the narrowest to the widest. A group is several planes that work as one.
enum class Scope : u8 { unit, plane, group, cube, cluster, device };

/// What an atomic or a fence orders, as in C++.
enum class Order : u8 { relaxed, acquire, release, acq_rel };

/// A short vector that one unit handles at once. Its width is 2, 4, 8 or 16.
template <class T, int Width>
struct Line {
  /// A placeholder of one lane where the width is chosen at launch (see `Lines`).
  T lanes[Width > 0 ? Width : 1];

  /// A lane, on the host.
  constexpr T& operator[](std::size_t i) { return lanes[i]; }
  constexpr const T& operator[](std::size_t i) const { return lanes[i]; }
  friend bool operator==(const Line&, const Line&) = default;
};

/// A number type, a line of one, or a struct, named at run time.
struct ElementType {
  /// The type of the number, or of each lane.
  Scalar scalar = Scalar::boolean;
  /// The lanes of a line; else 1.
  u8 width = 1;
  /// The size of a struct, whose `scalar` is an unsigned integer that divides it; else 0.
  u32 struct_bytes = 0;
  /// A hash of a struct's fields: their names, types and offsets. 0 where they are not known.
  u32 struct_fields = 0;

  friend bool operator==(ElementType, ElementType) = default;
};

/// The size in memory. A bool takes one byte.
std::size_t size_of(ElementType element);

/// The name in the IR and in messages, such as `f32` or `u8x4`.
std::string to_string(ElementType element);

namespace detail {

template <class T>
struct Is {
  using Type = T;
};

template <class T>
inline constexpr bool is_narrow_float = std::same_as<T, e2m1x2>;
template <Scalar Type, class Bits>
inline constexpr bool is_narrow_float<NarrowFloat<Type, Bits>> = true;

template <class T>
concept Float = std::floating_point<T> || is_narrow_float<T>;

template <class T>
concept Number = (std::integral<T> || Float<T>) && sizeof(T) <= 8;

/// A struct whose fields KILN_STRUCT has declared.
template <class T>
concept Struct = requires { kiln_field_offsets(Is<T>()); };

template <Number T>
constexpr Scalar scalar_of() {
  constexpr int size_rank = (sizeof(T) > 1) + (sizeof(T) > 2) + (sizeof(T) > 4);
  if constexpr (std::same_as<T, bool>) {
    return Scalar::boolean;
  } else if constexpr (is_narrow_float<T>) {
    return T::scalar;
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

/// U if T is a number, and a line of U with T's width if T is a line.
template <class U, class T>
using Like = typename Shape<T>::template With<U>;

/// A type that the host can hold as the device does.
template <class T>
concept Storable = (Number<LaneOf<T>> && (Shape<T>::width > 0)) || Struct<T>;

template <Storable T>
inline constexpr ElementType element_of = [] {
  if constexpr (Struct<T>) {
    const Scalar word = alignof(T) == 1 ? Scalar::u8 : alignof(T) == 2 ? Scalar::u16 : Scalar::u32;
    return ElementType{word, 1, sizeof(T), kiln_field_hash(Is<T>())};
  } else {
    return ElementType{scalar_of<LaneOf<T>>(), Shape<T>::width};
  }
}();

}  // namespace detail
}  // namespace kiln
