#pragma once

// Conversions between matrices of floats and the packed operands that `matmul` takes.

#include "kiln/frontend/kernel.hpp"
#include "kiln/kernels/operand.hpp"

namespace kiln::kernels {

/// The options of `quantize`.
struct QuantizeOptions {
  /// Reads the scales, and does not compute them.
  bool keeps_scales = false;
};

/// Fills the words and the scales of `output`, which has the shape of `x`. It computes in f32.
///
/// A block's scale is its greatest magnitude over the greatest packed value, such as 7 for four
/// signed bits. A value is `x / scale`, rounded to nearest even and clamped. A block that holds a
/// NaN or an infinity dequantises to NaNs.
void quantize(const detail::Queue& queue, const AnyTensor& x, const Operand& output,
              const QuantizeOptions& options = {});

/// Quantises into new dense, row-major tensors: words of i32, and scales of f32.
Operand quantized(const detail::Queue& queue, const AnyTensor& x, const Packing& packing);

/// Each packed value times its scale, in f32, or each value of a decoded operand, cast to the
/// output's type.
void dequantize(const detail::Queue& queue, const Operand& packed, const AnyTensor& output);

}  // namespace kiln::kernels
