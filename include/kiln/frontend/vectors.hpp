#pragma once

// Vectors of 2, 3 and 4 numbers, and square matrices of them.
//
// Each is a plain struct without padding, and may stand wherever a KILN_STRUCT may. An operation
// gives a Val if an operand is on the device, and otherwise computes on the host, in the same
// order.

#include <cmath>

#include "kiln/frontend/debugging.hpp"
#include "kiln/frontend/math.hpp"
#include "kiln/frontend/struct_templates.hpp"

namespace kiln {

/// Two numbers. Arithmetic works part by part, and a number stands for each part.
template <class T>
struct Vec2 {
  friend bool operator==(const Vec2&, const Vec2&) = default;
  /// Its parts.
  T x, y;
};
/// Three numbers.
template <class T>
struct Vec3 {
  friend bool operator==(const Vec3&, const Vec3&) = default;
  /// Its parts.
  T x, y, z;
};
/// Four numbers.
template <class T>
struct Vec4 {
  friend bool operator==(const Vec4&, const Vec4&) = default;
  /// Its parts.
  T x, y, z, w;
};
/// For Kiln's own templates.
/// @{
KILN_STRUCT_TEMPLATE(Vec2, x, y)
KILN_STRUCT_TEMPLATE(Vec3, x, y, z)
KILN_STRUCT_TEMPLATE(Vec4, x, y, z, w)
/// @}

/// A matrix of two rows. `*` is the product of matrices.
template <class T>
struct Mat2 {
  friend bool operator==(const Mat2&, const Mat2&) = default;
  /// Its rows.
  Vec2<T> x, y;
};
/// A matrix of three rows.
template <class T>
struct Mat3 {
  friend bool operator==(const Mat3&, const Mat3&) = default;
  /// Its rows.
  Vec3<T> x, y, z;
};
/// A matrix of four rows.
template <class T>
struct Mat4 {
  friend bool operator==(const Mat4&, const Mat4&) = default;
  /// Its rows.
  Vec4<T> x, y, z, w;
};
/// For Kiln's own templates.
/// @{
KILN_STRUCT_TEMPLATE(Mat2, x, y)
KILN_STRUCT_TEMPLATE(Mat3, x, y, z)
KILN_STRUCT_TEMPLATE(Mat4, x, y, z, w)
/// @}

namespace detail {

template <class U>
concept VectorValue = Instance<U, Vec2> || Instance<U, Vec3> || Instance<U, Vec4>;
template <class U>
concept MatrixValue = Instance<U, Mat2> || Instance<U, Mat3> || Instance<U, Mat4>;

/// Two vectors of one length, or a vector and a number.
template <class A, class B>
concept VectorOperands =
    (VectorValue<A> && (SameShape<B, A> || PlainOperand<B>)) || (PlainOperand<A> && VectorValue<B>);

template <class M>
using RowOf = FieldType<StructOf<M>, 0>;

}  // namespace detail

#define KILN_DEFINE(symbol)                                                                   \
  template <class A, class B>                                                                 \
    requires detail::VectorOperands<A, B>                                                     \
  auto operator symbol(const A& a, const B& b) {                                              \
    return detail::zip_fields([](const auto& p, const auto& q) { return p symbol q; }, a, b); \
  }
/// Part by part, on two vectors of one length, or on a vector and a number.
/// @{
KILN_DEFINE(+)
KILN_DEFINE(-)
KILN_DEFINE(*)
KILN_DEFINE(/)
/// @}
#undef KILN_DEFINE

/// Negates each part of a vector or a matrix.
template <class A>
  requires(detail::VectorValue<A> || detail::MatrixValue<A>)
auto operator-(const A& a) {
  return detail::zip_fields([](const auto& part) { return -part; }, a);
}

// Functions of each part, on the device. Each has a second form, which is a better match than the
// function of numbers.
#define KILN_ON_ONE(name)                                                              \
  template <detail::VectorValue V>                                                     \
  auto name(const V& v, detail::Where where = detail::Where::current()) {              \
    return detail::zip_fields([&](const auto& p) { return kiln::name(p, where); },     \
                              Val<detail::StructOf<V>>(v, where));                     \
  }                                                                                    \
  template <class T>                                                                   \
    requires detail::VectorValue<T>                                                    \
  auto name(const Val<T>& v, detail::Where where = detail::Where::current()) {         \
    return detail::zip_fields([&](const auto& p) { return kiln::name(p, where); }, v); \
  }
/// The function of that name on each part, on the device.
/// @{
KILN_ON_ONE(abs)
KILN_ON_ONE(floor)
KILN_ON_ONE(ceil)
KILN_ON_ONE(round)
KILN_ON_ONE(sqrt)
KILN_ON_ONE(exp)
KILN_ON_ONE(log)
/// @}
#undef KILN_ON_ONE

#define KILN_ON_TWO(name, condition)                                                  \
  template <class A, class B>                                                         \
    requires(condition)                                                               \
  auto name(const A& a, const B& b, detail::Where where = detail::Where::current()) { \
    return detail::zip_fields(                                                        \
        [&](const auto& p, const auto& q) { return kiln::name(p, q, where); }, a, b); \
  }
#define KILN_VECTORS detail::VectorOperands<A, B>
#define KILN_VECTOR_AND_VAL detail::VectorOperands<A, B>&& detail::AnyOnDevice<A, B>
/// The same for two vectors of one length, or for a vector and a number.
/// @{
KILN_ON_TWO(min, KILN_VECTORS)
KILN_ON_TWO(min, KILN_VECTOR_AND_VAL)
KILN_ON_TWO(max, KILN_VECTORS)
KILN_ON_TWO(max, KILN_VECTOR_AND_VAL)
KILN_ON_TWO(pow, KILN_VECTORS)
KILN_ON_TWO(pow, KILN_VECTOR_AND_VAL)
/// @}
#undef KILN_ON_TWO
#undef KILN_VECTORS
#undef KILN_VECTOR_AND_VAL

/// The part that a device integer names: 0 is `x`. Any other index is a fault, and gives `x`.
template <detail::VectorValue V>
auto part(const V& vector, detail::IndexOperand index) {
  using Whole = detail::StructOf<V>;
  const Val<Whole> parts(vector, index.where);
  const Val<Index> wanted(index.handle);
  constexpr auto count = Index(detail::field_offsets<Whole>.size());
  assert_({(wanted >= 0) & (wanted < count), index.where}, "the vector has no such part");
  Var<detail::FieldType<Whole, 0>> found = parts.x;
  [&]<std::size_t... I>(std::index_sequence<I...>) {
    ((found = select(wanted == Index(I), detail::field_of<I>(parts), found)), ...);
  }(detail::EachField<Whole>());
  return Val<detail::FieldType<Whole, 0>>(found);
}

/// The sum of the parts' products, from `x` on.
template <detail::VectorValue A, detail::SameShape<A> B>
auto dot(const A& a, const B& b) {
  return [&]<std::size_t... I>(std::index_sequence<I...>) {
    return (... + (detail::field_of<I>(a) * detail::field_of<I>(b)));
  }(detail::EachField<detail::StructOf<A>>());
}

/// The cross product.
template <detail::Instance<Vec3> A, detail::SameShape<A> B>
auto cross(const A& a, const B& b) {
  return detail::make_struct<A>(a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z,
                                a.x * b.y - a.y * b.x);
}

/// `sqrt(dot(v, v))`.
template <detail::VectorValue V>
auto length(const V& v) {
  using std::sqrt;
  return sqrt(dot(v, v));
}

/// `v / length(v)`.
template <detail::VectorValue V>
auto normalize(const V& v) {
  return v / length(v);
}

#define KILN_DEFINE(symbol)                                                                   \
  template <detail::MatrixValue A, detail::SameShape<A> B>                                    \
  auto operator symbol(const A& a, const B& b) {                                              \
    return detail::zip_fields([](const auto& p, const auto& q) { return p symbol q; }, a, b); \
  }
/// Element by element, on two matrices of one size.
/// @{
KILN_DEFINE(+)
KILN_DEFINE(-)
/// @}
#undef KILN_DEFINE

/// The matrix whose rows are the columns of `m`.
template <detail::MatrixValue M>
auto transposed(const M& m) {
  return [&]<std::size_t... I>(std::index_sequence<I...>) {
    const auto column = [&]<std::size_t J>(std::integral_constant<std::size_t, J>) {
      return detail::make_struct<detail::RowOf<M>>(detail::field_of<J>(detail::field_of<I>(m))...);
    };
    return detail::make_struct<M>(column(std::integral_constant<std::size_t, I>())...);
  }(detail::EachField<detail::StructOf<M>>());
}

/// A matrix times a column: the `dot` of each row with it.
template <detail::MatrixValue M, detail::SameShape<detail::RowOf<M>> V>
auto operator*(const M& m, const V& v) {
  return [&]<std::size_t... I>(std::index_sequence<I...>) {
    return detail::make_struct<detail::RowOf<M>>(dot(detail::field_of<I>(m), v)...);
  }(detail::EachField<detail::StructOf<M>>());
}

/// The product of two matrices.
template <detail::MatrixValue A, detail::SameShape<A> B>
auto operator*(const A& a, const B& b) {
  const auto columns = transposed(b);
  return detail::zip_fields([&](const auto& row) { return columns * row; }, a);
}

/// A matrix times a number.
template <class A, class B>
  requires(detail::MatrixValue<A> && detail::PlainOperand<B>) ||
          (detail::PlainOperand<A> && detail::MatrixValue<B>)
auto operator*(const A& a, const B& b) {
  return detail::zip_fields([](const auto& p, const auto& q) { return p * q; }, a, b);
}

}  // namespace kiln
