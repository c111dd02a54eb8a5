#pragma once

// On the host: coalesces the axes of tensors that have one shape, so that kernels index few axes.

#include <vector>

#include "kiln/core/target.hpp"
#include "kiln/runtime/stream.hpp"
#include "kiln/runtime/tensor.hpp"

namespace kiln::kernels {

struct Dimension {
  Index extent = 1;
  /// The axis's stride in each tensor.
  std::array<Index, 7> strides{};
};

using Dimensions = std::vector<Dimension>;

Dimensions axes_of(const std::vector<AnyTensor>& tensors);

/// Removes the axis at `position`, and returns it.
Dimension take(Dimensions& axes, int position);

/// Drops axes of one element, and joins neighbours that every tensor walks as one. At least one
/// is left. The elements keep their order.
Dimensions merged(const Dimensions& axes);
/// A general plan's kernel has one rank, so there this puts axes of one element in front.
Dimensions with_rank_kept(Dimensions axes, size_t rank);
/// Like `merged` and `with_rank_kept`, but first sorts the axes by the strides of one tensor, which
/// reorders the elements.
Dimensions merged_for(Dimensions axes, size_t tensor);

Index count_of(const Dimensions& axes);

/// A view of the tensor with these axes. `position` says which of their strides are its own.
AnyTensor viewed(const AnyTensor& tensor, const Dimensions& axes, size_t position);

/// The widest line of at most 16 bytes in which a unit can and should take the last axis.
int line_width_of(const AnyTensor& tensor, const Target& target);

/// A new dense tensor.
AnyTensor scratch(const Stream& stream, Scalar type, const std::vector<Index>& shape);

}  // namespace kiln::kernels
