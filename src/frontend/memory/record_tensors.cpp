// Records the extents, strides and addressing of tensors.

#include <fmt/ranges.h>

#include <ranges>

#include "core/format.hpp"
#include "frontend/memory/either.hpp"
#include "kiln/frontend/tensor.hpp"

namespace kiln::detail::record {
namespace {

const Recorder::TensorAxis& axis_of(Recorder& recorder, Handle tensor, int axis) {
  const Recorder::TensorLayout& layout = recorder.tensor(tensor);
  const size_t from_start = axis < 0 ? layout.axes.size() + axis : axis;
  if (from_start >= layout.axes.size()) {
    recorder.fail(format("{} has no axis {}.", layout.subject(), axis));
  }
  return layout.axes[from_start];
}

/// What `pick` gives for a tensor, or for the one that `select` has chosen.
template <class Pick>
ir::Value of_tensor(Recorder& recorder, Handle tensor, const Pick& pick) {
  const auto sides = recorder.entry(tensor).either;
  return sides ? either_value(recorder, *sides,
                              [&](Handle side) { return of_tensor(recorder, side, pick); })
               : pick(tensor);
}

}  // namespace

Handle new_tensor(bool shared, TypePattern type, std::initializer_list<Index> sides, Where where) {
  KILN_TRANSCRIBE(new_tensor, shared, type, sides, where)
  Recorder& recorder = Recorder::at(where);
  const ir::Builder builder = recorder.builder();
  Recorder::TensorLayout layout{builder.index(0)};
  Wide length = 1;
  for (const Index side : sides | std::views::reverse) {
    layout.axes.insert(layout.axes.begin(), {builder.index(side), builder.index(length)});
    length *= side;
    if (side < 0 || length > ir::max_array_length) {
      recorder.fail(format("an array cannot have the sides ({}).", fmt::join(sides, ", ")));
    }
  }
  const Handle array = new_array(shared, type, Index(length), where);
  recorder.entry(array).layout = std::make_shared<Recorder::TensorLayout>(std::move(layout));
  return array;
}

int rank(Handle tensor, Where where) {
  KILN_TRANSCRIBE(rank, tensor, where)
  Recorder& recorder = Recorder::at(where);
  const auto sides = recorder.entry(tensor).either;
  if (!sides) {
    return int(recorder.tensor(tensor).axes.size());
  }
  const int first = rank(sides->references[0], where);
  if (const int second = rank(sides->references[1], where); first != second) {
    recorder.fail(format("select has chosen between tensors of rank {} and {}.", first, second));
  }
  return first;
}

Handle extent(Handle tensor, int axis, Where where) {
  KILN_TRANSCRIBE(extent, tensor, axis, where)
  Recorder& recorder = Recorder::at(where);
  return recorder.remember(
      of_tensor(recorder, tensor, [&](Handle one) { return axis_of(recorder, one, axis).extent; }));
}

Handle stride(Handle tensor, int axis, Where where) {
  KILN_TRANSCRIBE(stride, tensor, axis, where)
  Recorder& recorder = Recorder::at(where);
  return recorder.remember(
      of_tensor(recorder, tensor, [&](Handle one) { return axis_of(recorder, one, axis).stride; }));
}

Handle tensor_offset(Handle tensor, Where where) {
  KILN_TRANSCRIBE(tensor_offset, tensor, where)
  Recorder& recorder = Recorder::at(where);
  return recorder.remember(
      of_tensor(recorder, tensor, [&](Handle one) { return recorder.tensor(one).offset; }));
}

Place place_in_tensor(Handle tensor, std::span<const IndexOperand> indices) {
  KILN_TRANSCRIBE(place_in_tensor, tensor, indices)
  const Where where = indices.empty() ? Where() : indices.front().where;
  Recorder& recorder = Recorder::at(where);
  if (const auto sides = recorder.entry(tensor).either) {
    return either_place(recorder, *sides, [&](size_t side) {
      return place_in_tensor(sides->references.at(side), indices);
    });
  }
  const Recorder::TensorLayout& layout = recorder.tensor(tensor);
  if (indices.size() != layout.axes.size()) {
    recorder.fail(format("{} is given {} indices.", layout.subject(), indices.size()));
  }
  ir::Builder builder = recorder.builder();
  builder.folds = true;
  Recorder::Entry address{layout.offset};
  for (size_t axis = 0; axis < indices.size(); ++axis) {
    const ir::Value index = recorder.value(indices[axis].handle);
    const ir::Value step = builder.make(ir::Op::mul, {index, layout.axes[axis].stride});
    address.value = builder.make(ir::Op::add, {address.value, step});
    address.coordinates.push_back({index, layout.axes[axis].extent});
  }
  return {tensor, recorder.remember(std::move(address)), where};
}

}  // namespace kiln::detail::record
