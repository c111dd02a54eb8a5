#pragma once

// On the host: a tensor as a matrix, with a row for each position on all axes but one.

#include <functional>
#include <optional>

#include "kiln/frontend/kernel.hpp"
#include "kiln/runtime/tensor.hpp"

namespace kiln::kernels {

std::vector<Index> shape_of(const AnyTensor& tensor);

/// The view in which the axis `from` stands at `to`, and the others keep their order.
AnyTensor moved_axis(const AnyTensor& tensor, int from, int to);

/// Whether `count` axes from `first` on can be viewed as one.
bool can_merge(const AnyTensor& tensor, size_t first, size_t count);

/// A copy whose elements are dense, with the last axis fastest.
AnyTensor dense_copy(const detail::Queue& queue, const AnyTensor& tensor);

/// A matrix whose rows run along `axis`, and are contiguous. It is a view, or else a copy. The
/// tensor is not empty.
AnyTensor rows_along(const detail::Queue& queue, const AnyTensor& tensor, int axis);

/// The same as a view, if there is one.
std::optional<AnyTensor> view_of_rows(const AnyTensor& tensor, int axis);

/// Converts such a matrix into the tensor that it stands for.
void store_rows(const detail::Queue& queue, const AnyTensor& rows, const AnyTensor& tensor,
                int axis);

}  // namespace kiln::kernels
