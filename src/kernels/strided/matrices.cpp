#include "kernels/strided/matrices.hpp"

#include <numeric>

#include "kernels/checks.hpp"
#include "kernels/strided/axes.hpp"
#include "kiln/frontend/general_plan.hpp"
#include "kiln/kernels/elementwise.hpp"

namespace kiln::kernels {
namespace {

AnyTensor with_axis_last(const AnyTensor& tensor, int axis) {
  return moved_axis(tensor, axis, int(tensor.shape().size()) - 1);
}

}  // namespace

std::vector<Index> shape_of(const AnyTensor& tensor) {
  return {tensor.shape().begin(), tensor.shape().end()};
}

AnyTensor moved_axis(const AnyTensor& tensor, int from, int to) {
  std::vector<int> order(tensor.shape().size());
  std::iota(order.begin(), order.end(), 0);
  order.erase(order.begin() + from);
  order.insert(order.begin() + to, from);
  return tensor.permute(order);
}

bool can_merge(const AnyTensor& tensor, size_t first, size_t count) {
  const Dimensions all = axes_of({tensor});
  return merged({all.begin() + Index(first), all.begin() + Index(first + count)}).size() == 1;
}

AnyTensor dense_copy(const detail::Queue& queue, const AnyTensor& tensor) {
  AnyTensor dense = scratch(queue.stream, type_of(tensor), shape_of(tensor));
  copy(queue, tensor, dense);
  return dense;
}

std::optional<AnyTensor> view_of_rows(const AnyTensor& tensor, int axis) {
  const AnyTensor moved = with_axis_last(tensor, axis);
  Dimensions axes = axes_of({moved});
  const Dimension row = take(axes, int(axes.size()) - 1);
  axes = merged(axes);
  if (axes.size() > 1 || (row.strides[0] != 1 && row.extent > 1)) {
    return std::nullopt;
  }
  axes.push_back({row.extent, {1}});
  return viewed(moved, axes, 0);
}

AnyTensor rows_along(const detail::Queue& queue, const AnyTensor& tensor, int axis) {
  detail::also_build(queue, [&] { dense_copy(queue, tensor); });
  const std::optional<AnyTensor> view = view_of_rows(tensor, axis);
  return view ? *view
              : *view_of_rows(dense_copy(queue, with_axis_last(tensor, axis)),
                              int(tensor.shape().size()) - 1);
}

void store_rows(const detail::Queue& queue, const AnyTensor& rows, const AnyTensor& tensor,
                int axis) {
  const AnyTensor moved = with_axis_last(tensor, axis);
  convert(queue, rows.reshape(shape_of(moved)), moved);
}

}  // namespace kiln::kernels
