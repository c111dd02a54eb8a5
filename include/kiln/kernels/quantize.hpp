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

/// The quantised formats of GGUF files that Kiln reads.
enum class GgufFormat : u8 { q4_0, q5_0, q8_0, q4_k, q6_k, mxfp4 };

/// A row of such a matrix is made of blocks, each with so many values in so many bytes.
struct GgufBlock {
  /// The values that one block holds.
  Index values;
  /// The bytes that it takes.
  Index bytes;
};

/// The size of a format's blocks.
GgufBlock block_of(GgufFormat format);

/// A matrix as a GGUF file has it. `bytes` holds u8, in the shape (rows, bytes of a row), and its
/// rows are contiguous. The values are decoded in f32, and then rounded to `type`, if that is f16
/// or bf16.
Operand gguf_operand(const AnyTensor& bytes, GgufFormat format, Scalar type = Scalar::f32,
                     detail::Where where = detail::Where::current());

/// Takes the rows of a matrix that `indices` names, decoded and cast to the output's float type.
/// The output has the shape of `indices`, and then the columns.
///
/// A negative index counts from the end. One that is out of range gives zeros, and is a fault.
void gather_rows(const detail::Queue& queue, const Operand& table, const AnyTensor& indices,
                 const AnyTensor& output);

}  // namespace kiln::kernels
