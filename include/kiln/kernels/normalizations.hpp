#pragma once

// Kernels that scale each row of floats by its own statistics, in f32, or in f64 if either side has
// that. The output has the shape of `x`, and may be `x` itself. No row depends on another.

#include <optional>

#include "kiln/frontend/kernel.hpp"
#include "kiln/runtime/tensor.hpp"

namespace kiln::kernels {

/// `exp(x - max) / sum` along an axis. A row that is all -inf gives zeros, and one with a NaN or
/// +inf gives NaNs.
void softmax(const detail::Queue& queue, const AnyTensor& x, int axis, const AnyTensor& output);
/// The logarithm of `softmax`.
void log_softmax(const detail::Queue& queue, const AnyTensor& x, int axis, const AnyTensor& output);

/// The options of `layer_norm` and `rms_norm`.
struct NormOptions {
  /// The result is multiplied by it. It holds floats, and is broadcast to the result's shape.
  std::optional<AnyTensor> weight;
  /// It is then added, and is broadcast likewise.
  std::optional<AnyTensor> bias;
  /// Added to the variance, under the square root.
  f64 epsilon = 1e-5;
};

/// `(x - mean) / sqrt(variance + epsilon)` along the last axis. The variance is the mean of the
/// squared differences, so it does not cancel against a large mean.
void layer_norm(const detail::Queue& queue, const AnyTensor& x, const AnyTensor& output,
                const NormOptions& options = {});
/// `x / sqrt(mean(x * x) + epsilon)` along the last axis.
void rms_norm(const detail::Queue& queue, const AnyTensor& x, const AnyTensor& output,
              const NormOptions& options = {});

}  // namespace kiln::kernels
