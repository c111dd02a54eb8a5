#pragma once

#include <algorithm>

#include "ir/op.hpp"

namespace kiln::ir {

/// The integers from `low` to `high`, both included. A bool is 0 or 1.
struct Interval {
  static Interval of_type(Scalar type) { return {lowest(type), highest(type)}; }

  bool within(Interval other) const { return low >= other.low && high <= other.high; }
  bool fits(Scalar type) const { return within(of_type(type)); }
  bool is_point() const { return low == high; }
  Interval joined(Interval other) const {
    return {std::min(low, other.low), std::max(high, other.high)};
  }
  friend bool operator==(Interval, Interval) = default;

  Wide low = 0;
  Wide high = 0;
};

/// What an op on integers or bools of type `type` can give, before it wraps or saturates.
/// For an op with no rule here, that is all of the type.
Interval unwrapped_result(Op op, Scalar type, Interval a, Interval b);

}  // namespace kiln::ir
