#include "kernels/strided/axes.hpp"

#include <algorithm>

#include "kernels/checks.hpp"
#include "kernels/sizes.hpp"
#include "kiln/frontend/general_plan.hpp"

namespace kiln::kernels {

Dimensions axes_of(const std::vector<AnyTensor>& tensors) {
  Dimensions axes(tensors.front().shape().size());
  for (size_t axis = 0; axis < axes.size(); ++axis) {
    axes[axis].extent = tensors.front().shape()[axis];
    for (size_t i = 0; i < tensors.size(); ++i) {
      axes[axis].strides.at(i) = tensors[i].strides()[axis];
    }
  }
  return axes;
}

Dimension take(Dimensions& axes, int position) {
  const Dimension taken = axes.at(position);
  axes.erase(axes.begin() + position);
  return taken;
}

Dimensions merged(const Dimensions& axes) {
  Dimension dense{std::min<Index>(count_of(axes), 1)};
  dense.strides.fill(1);
  Dimensions result;
  for (const Dimension& inner : axes) {
    if (inner.extent == 1 || dense.extent == 0) {
      continue;
    }
    const auto follows = [&](Index outer, Index own) { return outer == own * inner.extent; };
    if (!result.empty() && std::ranges::equal(result.back().strides, inner.strides, follows)) {
      result.back() = {result.back().extent * inner.extent, inner.strides};
    } else {
      result.push_back(inner);
    }
  }
  return result.empty() ? Dimensions{dense} : result;
}

Dimensions with_rank_kept(Dimensions axes, size_t rank) {
  if (detail::plans_for_any_size() && axes.size() < rank) {
    axes.insert(axes.begin(), rank - axes.size(), Dimension());
  }
  return axes;
}

Dimensions merged_for(Dimensions axes, size_t tensor) {
  // A stride of 0 says nothing of the order in memory. The subtraction wraps, and sorts it first.
  std::ranges::stable_sort(axes, std::greater(), [&](const Dimension& axis) {
    return u64(std::abs(axis.strides.at(tensor))) - 1;
  });
  return with_rank_kept(merged(axes), axes.size());
}

Index count_of(const Dimensions& axes) {
  return std::transform_reduce(axes.begin(), axes.end(), Index{1}, std::multiplies(),
                               [](const Dimension& axis) { return axis.extent; });
}

AnyTensor viewed(const AnyTensor& tensor, const Dimensions& axes, size_t position) {
  std::vector<Index> shape;
  std::vector<Index> strides;
  for (const Dimension& axis : axes) {
    shape.push_back(axis.extent);
    // Only a last axis of one element may count as the dense one.
    strides.push_back(axis.extent == 1 && &axis != &axes.back() ? 0 : axis.strides.at(position));
  }
  return {tensor.storage(), shape, strides, tensor.offset()};
}

int line_width_of(const AnyTensor& tensor, const Target& target) {
  if (tensor.strides().back() != 1 || type_of(tensor) == Scalar::boolean ||
      detail::plans_for_any_size()) {
    return 1;
  }
  Index width = std::max<Index>(1, tensor.alignment() / bytes_of(type_of(tensor)));
  for (size_t axis = 0; axis + 1 < tensor.shape().size(); ++axis) {
    width = tensor.shape()[axis] > 1 ? std::gcd(width, tensor.strides()[axis]) : width;
  }
  return int(usable_width(std::gcd(width, tensor.shape().back()), target));
}

AnyTensor scratch(const Stream& stream, Scalar type, const std::vector<Index>& shape) {
  const Index size = std::reduce(shape.begin(), shape.end(), Index{1}, std::multiplies());
  return {stream.empty({type}, size), shape};
}

}  // namespace kiln::kernels
