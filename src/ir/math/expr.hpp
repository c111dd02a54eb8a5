#pragma once

// Arithmetic notation over a Builder, so that an expansion reads as its formula.
//
// Each operator adds its instruction at once. C++ leaves the order of a call's operands open, so
// let at most one of them add instructions, or the IR's order will depend on the host compiler.

#include <span>

#include "ir/builder.hpp"

namespace kiln::ir {

/// Which of these Features of the target a formula may rely on.
struct Promises {
  bool fused_fma = true;
  bool exact_division = true;
};

/// A float or an integer, or a line of them, with the builder that adds what is made from it.
class Expr {
 public:
  Expr(Builder& builder, Value value, Promises promises = {})
      : builder_(&builder), value_(value), promises_(promises) {}

  Builder& builder() const { return *builder_; }
  Value value() const { return value_; }
  Type type() const { return builder_->type(value_); }
  /// Every Expr that is computed from this one has the same promises.
  Promises promises() const { return promises_; }

  /// Another value, with the same builder and promises.
  Expr wrap(Value value) const { return {*builder_, value, promises_}; }
  /// The same value, from which another builder computes. An op uses its first operand's builder.
  Expr in(Builder& builder) const { return {builder, value_, promises_}; }

  /// A constant of this float's type.
  Expr real(f64 number) const { return wrap(builder_->real(type(), number)); }
  /// A constant of this integer's type. It wraps.
  Expr integer(Wide number) const { return wrap(builder_->integer(type(), number)); }

  /// The op on this value and then the others.
  template <class... Others>
  Expr apply(Op op, Others... others) const {
    return wrap(builder_->make(op, {value_, others.value()...}));
  }
  Expr cast(Scalar to) const { return wrap(builder_->cast(value_, to)); }
  /// A float's bits, as a signed integer.
  Expr bits() const { return bit_cast(integer_type(bit_width(type().scalar), true)); }
  /// The float that has these bits.
  Expr as_float() const {
    return bit_cast(bit_width(type().scalar) == 32 ? Scalar::f32 : Scalar::f64);
  }
  Expr bit_cast(Scalar to) const { return wrap(builder_->bit_cast(value_, to)); }

 private:
  Builder* builder_;
  Value value_;
  Promises promises_;
};

// clang-format off
inline Expr operator+(Expr a, Expr b) { return a.apply(Op::add, b); }
inline Expr operator-(Expr a, Expr b) { return a.apply(Op::sub, b); }
inline Expr operator*(Expr a, Expr b) { return a.apply(Op::mul, b); }
inline Expr operator/(Expr a, Expr b) { return a.apply(Op::div, b); }
inline Expr operator&(Expr a, Expr b) { return a.apply(Op::and_, b); }
inline Expr operator|(Expr a, Expr b) { return a.apply(Op::or_, b); }
inline Expr operator<(Expr a, Expr b) { return a.apply(Op::lt, b); }
inline Expr operator-(Expr a) { return a.apply(Op::neg); }
inline Expr operator<<(Expr a, int count) { return a.apply(Op::shl, a.integer(count)); }
inline Expr operator>>(Expr a, int count) { return a.apply(Op::shr, a.integer(count)); }
inline Expr equal(Expr a, Expr b) { return a.apply(Op::eq, b); }
inline Expr abs(Expr a) { return a.apply(Op::abs); }
inline Expr sqrt(Expr a) { return a.apply(Op::sqrt); }
inline Expr fma(Expr a, Expr b, Expr c) { return a.apply(Op::fma, b, c); }
inline Expr select(Expr condition, Expr a, Expr b) { return condition.apply(Op::select, a, b); }
// clang-format on

/// Unlike `max`, it keeps a NaN, and is one instruction on x86.
inline Expr at_least(Expr x, f64 limit) {
  return select(x < x.real(limit), x.real(limit), x);
}

/// Unlike `min`, it keeps a NaN, and is one instruction on x86.
inline Expr at_most(Expr x, f64 limit) {
  return select(x.real(limit) < x, x.real(limit), x);
}

/// By Horner's rule. The lowest power comes first.
inline Expr polynomial(Expr x, std::span<const f64> coefficients) {
  Expr sum = x.real(coefficients.back());
  for (size_t power = coefficients.size() - 1; power-- > 0;) {
    sum = fma(sum, x, x.real(coefficients[power]));
  }
  return sum;
}

}  // namespace kiln::ir
