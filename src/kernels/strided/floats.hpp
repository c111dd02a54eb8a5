#pragma once

// For kernels whose working type is f32 or f64: its range, and sums of any length.

#include <limits>

#include "kernels/strided/strided.hpp"

namespace kiln::kernels {

inline constexpr f64 infinity = std::numeric_limits<f64>::infinity();

/// Picks the constant that is meant for the working type.
inline f64 by_precision(f64 for_f32, f64 for_f64) {
  return element_type<Working>().scalar == Scalar::f64 ? for_f64 : for_f32;
}

inline f64 largest_finite() {
  return by_precision(std::numeric_limits<f32>::max(), std::numeric_limits<f64>::max());
}

/// Undoes the scaling that kept a mean's sum from overflowing. A mean of finite numbers is finite,
/// even where its rounding has taken it past the largest.
inline Number unscaled_mean(const Number& scaled, f64 factor) {
  return select(isfinite(scaled), clamp(scaled * factor, -largest_finite(), largest_finite()),
                scaled);
}

/// Kahan's summation, whose error does not grow with the number of terms. T may be a Block.
template <class T = Working>
struct CompensatedSum {
  void add(const auto& term) {
    const auto corrected = term - excess;
    const auto next = total + corrected;
    // With an infinite total the excess would be a NaN, which would spread to the total.
    excess = select(isfinite(next), next - total - corrected, 0);
    total = next;
  }

  Var<T> total = 0;
  /// By how much rounding has made the total too large.
  Var<T> excess = 0;
};

}  // namespace kiln::kernels
