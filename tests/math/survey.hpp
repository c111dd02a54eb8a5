#pragma once

// What each math function promises, the inputs that try it, and the worst error on those.

#include <string>
#include <vector>

#include "kiln/core/target.hpp"
#include "math/reference.hpp"

namespace test {

struct Subject {
  ir::Op op;
  /// f32 or f64.
  Scalar type;
  /// In ulps, as docs/math.md promises where `fma` is fused and division is exact.
  f64 bound;
  /// In ulps, for OpenCL's full profile. That has none for `lgamma`, which takes `tgamma`'s.
  f64 limit;
  /// Where a formula changes its ways: thresholds, seams of the reduction, and zeros.
  std::vector<f64> landmarks;

  /// The error that the target promises, in ulps.
  f64 promise_of(const Target& target) const;
};

/// Each math function, in the order of the ops.
std::vector<Subject> subjects(Scalar type);

/// Operands of the subject's type, and the true result. An f64 holds an f32 exactly.
struct Sample {
  f64 x;
  f64 y;
  Exact exact;
};

using Samples = std::vector<Sample>;

/// Zeros, subnormals, limits, and the integers and fractions that `pow` tells apart.
std::vector<f64> special_values(Scalar type);

/// The special values, in every pair, and the nearest floats to each landmark and end of the range.
Samples edge_samples(const Subject& subject, int neighbours);

/// Each round takes any bits at all, a number of ordinary size, and two near landmarks.
Samples random_samples(const Subject& subject, int rounds);

/// For `sin`, `cos` and `tan`: the floats nearest to multiples of pi/2, at each exponent.
Samples right_angle_samples(const Subject& subject);

/// The worst error among the results that it is shown.
///
/// `lgamma` of a negative number is measured in ulps of the result or of 1, whichever is larger.
class Survey {
 public:
  /// With `flushes`, a sample whose operands or result may be flushed to zero does not count.
  Survey(const Subject& subject, bool flushes) : subject_(&subject), flushes_(flushes) {}

  void add(const Sample& sample, f64 found);

  /// In ulps. It is infinite if no sample counted.
  f64 worst() const { return count_ > 0 ? worst_ : INFINITY; }
  std::string summary() const;

 private:
  const Subject* subject_;
  bool flushes_;
  size_t count_ = 0;
  f64 worst_ = 0;
  Sample worst_sample_{};
};

}  // namespace test
