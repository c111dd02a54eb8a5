#pragma once

// Stable sorts of the rows of a matrix. Every matrix here has contiguous rows, and is not empty.

#include <optional>

#include "kiln/frontend/kernel.hpp"
#include "kiln/runtime/tensor.hpp"

namespace kiln::kernels {

struct SortedRows {
  /// It does not overlap the input.
  AnyTensor keys;
  /// If it is set, it gets where in its row each key was, as i32.
  std::optional<AnyTensor> positions;
};

void sort_rows(const detail::Queue& queue, const AnyTensor& x, const SortedRows& output,
               bool descending);

/// A new matrix of i32 with the positions that sort each row.
AnyTensor sorting_positions(const detail::Queue& queue, const AnyTensor& x, bool descending);

/// The first `count` columns of that, found without sorting all.
AnyTensor first_positions(const detail::Queue& queue, const AnyTensor& x, Index count,
                          bool descending);

/// A new matrix with the elements at `positions` in the same row of `x`.
AnyTensor taken_from_rows(const detail::Queue& queue, const AnyTensor& x,
                          const AnyTensor& positions);

}  // namespace kiln::kernels
