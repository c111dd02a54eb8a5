#pragma once

// The operator of a reduction or a scan, as a kernel takes it.

#include "kernels/checks.hpp"
#include "kernels/strided/strided.hpp"
#include "kiln/kernels/reductions.hpp"

namespace kiln::kernels {

/// An Operator with its working type, as part of a kernel's configuration.
struct TypedOperator {
  friend bool operator==(const TypedOperator&, const TypedOperator&) = default;

  /// `type` is the working type. The identities of `min` and `max` are the extremes of `limits`.
  static TypedOperator of(const Operator& combine, Scalar type, Scalar limits);
  /// Checks the types of a reduction or a scan, and chooses the working one.
  static TypedOperator of(const Call& call, const Operator& combine, const AnyTensor& x,
                          const AnyTensor& output);

  /// These record.
  Number identity() const;
  Number operator()(const Number& first, const Number& second) const;
  /// For `min` and `max`: whether a later number replaces an earlier one. Nothing replaces a NaN.
  Val<bool> replaces(const Number& later, const Number& earlier) const;

  Operator::Kind kind = Operator::sum;
  Scalar type = Scalar::f32;
  /// The identity, encoded in `type`.
  u64 identity_bits = 0;
  LambdaRef record;
  /// Whether it is an argmin or an argmax, which also tracks the position of the extreme.
  bool tracks_position = false;
};

}  // namespace kiln::kernels
