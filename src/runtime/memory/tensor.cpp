#include "kiln/runtime/tensor.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <numeric>
#include <utility>

#include "core/binary.hpp"
#include "core/format.hpp"
#include "core/scalar.hpp"
#include "kiln/runtime/stream.hpp"
#include "runtime/memory/memory.hpp"

namespace kiln {
namespace {

using Where = std::source_location;

template <class List>
std::string listed(const List& numbers) {
  return format("({})", fmt::join(numbers, ", "));
}

/// Refuses a shape that is negative, or so large that its strides could overflow.
Index checked_size(const std::vector<Index>& shape, const Where& where) {
  Wide product = 1;
  for (const Index extent : shape) {
    product *= extent == 0 ? 1 : extent;
    if (extent < 0 || product > max_buffer_bytes) {
      fail_at(location_of(where), format("a tensor cannot have the shape {}.", listed(shape)));
    }
  }
  if (shape.size() > max_rank) {
    fail_at(location_of(where),
            format("a tensor has at most {} axes, not {}.", max_rank, shape.size()));
  }
  return std::ranges::count(shape, 0) == 0 ? Index(product) : 0;
}

std::vector<Index> dense_strides(const std::vector<Index>& shape, Index available,
                                 const Where& where) {
  if (checked_size(shape, where) != available) {
    fail_at(location_of(where), format("a buffer of {} elements is no dense tensor of shape {}.",
                                       available, listed(shape)));
  }
  std::vector<Index> strides(shape.size());
  std::exclusive_scan(shape.rbegin(), shape.rend(), strides.rbegin(), Index{1}, std::multiplies());
  return strides;
}

std::vector<Index> copied(std::span<const Index> numbers) {
  return {numbers.begin(), numbers.end()};
}

/// With what is left of `size` in place of one -1.
std::vector<Index> completed(std::vector<Index> shape, Index size, const Where& where) {
  if (std::ranges::count(shape, -1) == 1) {
    Index& open = *std::ranges::find(shape, -1);
    open = 1;
    const Index others = checked_size(shape, where);
    open = others == 0 ? 0 : size / others;
  }
  return shape;
}

/// The strides that walk a tensor's elements in their order in another shape, if there are any.
std::optional<std::vector<Index>> strides_for(const AnyTensor& tensor,
                                              const std::vector<Index>& shape) {
  std::vector<Index> strides(shape.size());
  size_t axis = tensor.shape().size();
  // Of the old axes that have been merged and not yet given out: their elements, and their stride.
  Index count = 1;
  Index stride = 1;
  for (size_t i = shape.size(); i-- > 0;) {
    while (count % shape[i] != 0) {
      const Index extent = tensor.shape()[--axis];
      if (count == 1) {
        stride = tensor.strides()[axis];
      } else if (extent > 1 && tensor.strides()[axis] != count * stride) {
        return {};
      }
      count *= extent;
    }
    strides[i] = stride;
    stride *= shape[i];
    count /= shape[i];
  }
  return strides;
}

}  // namespace

AnyTensor Stream::empty(ElementType type, const std::vector<Index>& shape,
                        std::source_location where) const {
  return {empty(type, checked_size(shape, where), where), shape, where};
}

AnyTensor::AnyTensor(const AnyBuffer& buffer, const std::vector<Index>& shape, Where where)
    : AnyTensor(buffer, shape, dense_strides(shape, buffer.size(), where), 0, where) {}

AnyTensor::AnyTensor(const AnyBuffer& buffer, const std::vector<Index>& shape,
                     const std::vector<Index>& strides, Index offset, Where where)
    : rank_(shape.size()) {
  const bool is_empty = checked_size(shape, where) == 0;
  if (strides.size() != rank_) {
    fail_at(location_of(where), format("the shape {} does not go with the strides {}.",
                                       listed(shape), listed(strides)));
  }
  std::ranges::copy(shape, shape_.begin());
  std::ranges::copy(strides, strides_.begin());
  if (is_empty) {
    storage_ = buffer.slice(0, 0);
    return;
  }
  Wide low = offset;
  Wide high = offset;
  for (size_t axis = 0; axis < rank_; ++axis) {
    (strides[axis] < 0 ? low : high) += Wide(strides[axis]) * (shape[axis] - 1);
  }
  if (low < 0 || high >= buffer.size()) {
    fail_at(location_of(where),
            format("a tensor of shape {} with strides {} at offset {} reaches element {} of a "
                   "buffer that has {}.",
                   listed(shape), listed(strides), offset, low < 0 ? low : high, buffer.size()));
  }
  storage_ = buffer.slice(Index(low), Index(high - low + 1));
  offset_ = offset - Index(low);
}

Index AnyTensor::size() const {
  return std::accumulate(shape().begin(), shape().end(), Index{1}, std::multiplies());
}

u32 AnyTensor::alignment() const {
  const detail::BufferRange range = detail::BufferAccess::range(storage_);
  const u64 start = range.memory == nullptr ? 0 : range.address();
  return u32{1} << std::countr_zero((start + offset_ * size_of(storage_.element_type())) | 16);
}

AnyTensor AnyTensor::slice(int axis, Index first, Index count, Index step, Where where) const {
  const int given = std::exchange(axis, axis < 0 ? axis + int(rank_) : axis);
  const Index extent = size_t(axis) < rank_ ? shape_.at(axis) : -1;
  const Wide last = first + Wide(step) * (Wide(count) - 1);
  const bool fits = count == 0
                        ? first >= 0 && first <= extent
                        : count > 0 && first >= 0 && first < extent && last >= 0 && last < extent;
  if (!fits || step == 0) {
    fail_at(location_of(where),
            format("a tensor of shape {} has no slice of {} from {} in steps of {} on axis {}.",
                   listed(shape()), count, first, step, given));
  }
  std::vector<Index> new_shape = copied(shape());
  std::vector<Index> new_strides = copied(strides());
  new_shape[axis] = count;
  const bool has_elements = count > 0 && size() > 0;
  new_strides[axis] *= has_elements && count > 1 ? step : 1;
  return {storage_, new_shape, new_strides, has_elements ? offset_ + first * strides_.at(axis) : 0,
          where};
}

AnyTensor AnyTensor::permute(const std::vector<int>& axes, Where where) const {
  std::vector<int> in_order(rank_);
  std::iota(in_order.begin(), in_order.end(), 0);
  const auto from_start = [&](int axis) { return axis < 0 ? axis + int(rank_) : axis; };
  if (!std::ranges::is_permutation(axes, in_order, {}, from_start)) {
    fail_at(location_of(where), format("{} does not name each axis of a tensor of shape {} once.",
                                       listed(axes), listed(shape())));
  }
  AnyTensor result = *this;
  for (size_t i = 0; i < rank_; ++i) {
    result.shape_.at(i) = shape_.at(from_start(axes[i]));
    result.strides_.at(i) = strides_.at(from_start(axes[i]));
  }
  return result;
}

AnyTensor AnyTensor::broadcast(const std::vector<Index>& shape, Where where) const {
  std::vector<Index> new_strides(shape.size(), 0);
  for (size_t axis = 0; axis < rank_; ++axis) {
    const size_t there = shape.size() - rank_ + axis;
    if (shape.size() < rank_ || (shape_.at(axis) != shape[there] && shape_.at(axis) != 1)) {
      fail_at(location_of(where), format("a tensor of shape {} does not broadcast to {}.",
                                         listed(this->shape()), listed(shape)));
    }
    new_strides[there] = shape_.at(axis) == shape[there] ? strides_.at(axis) : 0;
  }
  return {storage_, shape, new_strides, offset_, where};
}

AnyTensor AnyTensor::reshape(const std::vector<Index>& shape, Where where) const {
  const std::vector<Index> whole = completed(shape, size(), where);
  if (checked_size(whole, where) != size()) {
    fail_at(location_of(where), format("a tensor of shape {} cannot be reshaped to {}.",
                                       listed(this->shape()), listed(shape)));
  }
  if (size() == 0) {
    return {storage_, whole, where};
  }
  const auto new_strides = strides_for(*this, whole);
  if (!new_strides) {
    fail_at(location_of(where),
            format("a tensor of shape {} with strides {} has no view of shape {}. Copy it first.",
                   listed(this->shape()), listed(strides()), listed(shape)));
  }
  return {storage_, whole, *new_strides, offset_, where};
}

void AnyTensor::read_bytes(std::span<std::byte> destination, Where where) const {
  const size_t each = size_of(storage_.element_type());
  if (destination.size() != size() * each) {
    fail_at(location_of(where), format("the tensor has {} bytes, and the host's side has {}.",
                                       size() * each, destination.size()));
  }
  std::vector<std::byte> stored(storage_.size() * each);
  storage_.read_bytes(stored, where);
  std::array<Index, max_rank> position{};
  Index index = offset_;
  for (size_t done = 0; done < destination.size(); done += each) {
    std::copy_n(&stored[index * each], each, &destination[done]);
    for (size_t axis = rank_; axis-- > 0;) {
      if (++position[axis] < shape_[axis]) {
        index += strides_[axis];
        break;
      }
      index -= strides_[axis] * (shape_[axis] - 1);
      position[axis] = 0;
    }
  }
}

}  // namespace kiln
