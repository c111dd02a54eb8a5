#pragma once

// A reduction's launches. A long segment is cut into chunks, whose results form the segment that
// the next pass reduces.

#include "kernels/reductions/operators.hpp"

namespace kiln::kernels {

/// Reduces the last axis, and `divides` by its length. The output's last axis has one element.
void reduce_segments(const detail::Queue& queue, AnyTensor x, const AnyTensor& output,
                     const TypedOperator& op, bool divides);

/// A new tensor with the result of each chunk of the last axis.
AnyTensor reduce_chunks(const detail::Queue& queue, const AnyTensor& segments,
                        const TypedOperator& op);

/// Stores the reduction of each chunk of the last axis, computed as the last result of its scan.
/// That keeps the order of the operands. No segment may be empty.
void combine_in_order(const detail::Queue& queue, const AnyTensor& segments,
                      const AnyTensor& results, const TypedOperator& op);

}  // namespace kiln::kernels
