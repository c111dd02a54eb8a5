#pragma once

// What a plan learns from a real tensor, so that a kernel can be recorded for it.

#include <memory>
#include <optional>
#include <string>

#include "kiln/runtime/tensor.hpp"

namespace kiln::detail {
struct Decoder;
}  // namespace kiln::detail

namespace kiln::kernels {

/// How a matrix's values lie in the elements of its tensor.
///
/// A packed tensor holds integers of up to 32 bits, its *words*. A word holds several values, from
/// its low bits up, which are signed if it is. Each stands for itself times a scale.
struct Packing {
  friend bool operator==(const Packing&, const Packing&) = default;

  /// 2, 4 or 8; or 0 if the elements are the values.
  int bits = 0;
  /// Whether a word's values go down a column, and not along a row.
  bool column_major = false;
  /// The rows of the block of values that shares a scale. 0 stands for all.
  Index block_rows = 0;
  /// Its columns. 0 stands for all.
  Index block_columns = 0;
};

/// The properties of an operand that a kernel is specialised for. Unlike a change of extents or
/// strides, a change in one of these makes another kernel.
struct OperandFacts {
  friend bool operator==(const OperandFacts&, const OperandFacts&) = default;

  /// A text that is equal for equal facts, for a kernel's key.
  std::string key() const;

  /// The type of the tensor's elements: for a packed operand, of its words.
  Scalar type = Scalar::f32;
  /// Whether the matrix is column-major. The kernel then gets it transposed, so that its last axis
  /// is always the fast one. A *run* is one row of that tensor: a row of the matrix, or a column if
  /// it is column-major.
  bool column_major = false;
  /// Whether the elements of a run are adjacent.
  bool is_contiguous = false;
  /// The alignment of every run, in elements, up to 16 bytes.
  int piece = 1;
  /// The widest line that divides both `piece` and a run's length.
  int line_width = 1;
  /// How the values lie in the elements.
  Packing packing;
  /// The type of a packed operand's scales.
  Scalar scale_type = Scalar::f32;
  /// Whether a function of blocks gives its values, of `type`. The tile layer takes no such
  /// operand.
  bool is_decoded = false;
};

/// A matrix in the last two axes of a tensor, whose other axes are a batch. It lives on the host.
class Operand {
  using Where = std::source_location;

 public:
  /// Throws UsageError unless the tensor holds numbers, on two axes or more.
  Operand(const AnyTensor& matrix, Where where = Where::current());
  /// A quantised operand. `scales` has a float for each block, and the same batch. With one block,
  /// it may have just one element.
  Operand(const AnyTensor& words, const Packing& packing, const AnyTensor& scales,
          Where where = Where::current());

  /// The same matrices, repeated to fill a batch of that shape.
  Operand broadcast(std::span<const Index> batch, Where where = Where::current()) const;

  /// With rows and columns swapped. Nothing is copied.
  Operand transposed() const;

  /// The tensor as it was given: the matrices, or their words.
  AnyTensor tensor() const;
  /// The logical shape: for a packed operand it counts values, not words.
  const std::vector<Index>& shape() const { return shape_; }
  /// What to put in a kernel's key, and to record it for.
  const OperandFacts& facts() const { return facts_; }
  /// What to pass to the kernel: the tensor, with its last two axes swapped if it is column-major.
  const AnyTensor& argument() const { return argument_; }
  /// What to pass for the scales. Nothing unless it is packed.
  const std::optional<AnyTensor>& scales() const { return scales_; }

  /// For Kiln's own use. The `argument` of a decoded operand is its decoder's first tensor.
  Operand(std::shared_ptr<const detail::Decoder> decoder, Where where);
  /// For Kiln's own use.
  const std::shared_ptr<const detail::Decoder>& decoder() const { return decoder_; }

 private:
  std::vector<Index> shape_;
  OperandFacts facts_;
  AnyTensor argument_;
  std::optional<AnyTensor> scales_;
  std::shared_ptr<const detail::Decoder> decoder_;
};

}  // namespace kiln::kernels
