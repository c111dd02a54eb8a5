// Each element that is kept moves back by the number of those before it that are dropped.

#include <algorithm>

#include "kernels/checks.hpp"
#include "kernels/elementwise/walk.hpp"
#include "kiln/frontend/general_plan.hpp"
#include "kiln/kernels/elementwise.hpp"
#include "kiln/kernels/reductions.hpp"
#include "kiln/kernels/scatter.hpp"

namespace kiln::kernels {
namespace {

struct CompactConfig {
  friend bool operator==(const CompactConfig&, const CompactConfig&) = default;
  size_t hash_of_config() const { return size_t(layout.elements()); }

  TeamLayout layout;
};

/// All the tensors have one shape. `step` is the output's stride on the axis.
void move_kept(const CompactConfig& config, const Strided& x, const Strided& keep,
               const Strided& dropped, const Strided& output, const Val<Index>& step) {
  walk(config.layout, output, [&](const Val<Index>& row, const Val<Index>& position) {
    const auto address = [&](const Strided& tensor) {
      return tensor.start(row, 1) + position * tensor.stride(-1);
    };
    output.store(address(output) - dropped.load_index(address(dropped)) * step,
                 x.load(address(x), 1), keep.load_index(address(keep)) != 0);
  });
}

}  // namespace

void compact(const detail::Queue& queue, const AnyTensor& x, int axis, const AnyTensor& keep,
             const AnyTensor& output, const AnyTensor& count) {
  const Call call("compact", queue, output);
  call.require(std::ranges::equal(x.shape(), output.shape()) && type_of(x) == type_of(output), x,
               "one type and shape");
  call.reads(x);
  call.reads(keep);
  axis = call.axis_of(x, axis);
  const Index length = x.shape()[axis];
  call.require(
      type_of(keep) == Scalar::boolean && std::ranges::equal(keep.shape(), std::array{length}),
      keep, "one axis of bools, with one for each position of the input's axis");
  call.writes(count);
  const Call counting("compact", queue, count);
  counting.require(count.size() == 1, "one element for the count");
  counting.reads(x);
  counting.reads(keep);
  call.require_positions(count, length, x);
  if (length == 0) {
    map(queue, {0}, count, [](Val<i32> none) { return none; });
    return;
  }

  const AnyTensor dropped =
      scratch(queue.stream, length < Index{1} << 31 ? Scalar::i32 : Scalar::i64, {length});
  map(queue, {keep}, dropped, [](Val<bool> is_kept) { return !is_kept; });
  scan(queue, dropped, 0, dropped);
  map(queue, {length, dropped.slice(0, length - 1, 1)}, count.reshape({1}),
      [](Val<i64> all, Val<i64> left_out) { return all - left_out; });
  if (x.size() == 0) {
    return;
  }
  Dimensions all = axes_of({output, x});
  all[axis].strides[2] = keep.strides()[0];
  all[axis].strides[3] = 1;
  const auto& move = library_kernel(
      "compact", [](Const<CompactConfig> own, TensorIn<Working> from, TensorIn<bool> is_kept,
                    TensorIn<Any<>> before, TensorOut<Working> to,
                    Val<Index> step) { move_kept(*own, from, is_kept, before, to, step); });
  detail::with_general_plan(queue, [&] {
    const Dimensions axes = merged_for(all, 1);
    const CompactConfig config = {walking_layout(axes, 1, queue.device.target())};
    move.launch(queue, walking_grid(config.layout, axes, queue.device.target()), config,
                viewed(x, axes, 1), viewed(keep, axes, 2), viewed(dropped, axes, 3),
                viewed(output, axes, 0), output.strides()[axis]);
  });
}

}  // namespace kiln::kernels
