#pragma once

// Sums of floats as sums of integers, which are the same in any order. The floats have the working
// type. All the terms of a sum are scaled by one power of two, which the largest of them chooses.

#include "kernels/strided/strided.hpp"

namespace kiln::kernels {

class FixedPoint {
 public:
  /// How many i64 a sum takes.
  static Index limbs_for(Scalar type) { return type == Scalar::f64 ? 2 : 1; }
  /// The bits of each limb of a term, such that `count` terms cannot overflow.
  static i32 bits_for(Index count);
  /// A number from 1 up that grows with the exponent. The greatest of a sum's terms is its *top*.
  static Val<i32> top_of(const Number& term);

  FixedPoint(const Val<i32>& top, const Val<i32>& bits);

  /// What to add to each limb.
  std::vector<Val<i64>> limbs_of(const Number& term) const;
  /// `first` plus the sum that these limbs hold.
  Number added_to(const Number& first, const std::vector<Val<i64>>& limbs) const;

 private:
  Val<i32> bits_;
  /// If not, the first limb counts the infinities of each sign. A NaN is one of both.
  Val<bool> is_finite_;
  /// The terms are multiplied by 2 to this power.
  Val<i32> shift_;
};

}  // namespace kiln::kernels
