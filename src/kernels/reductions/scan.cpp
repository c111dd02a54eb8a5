// A chunk is scanned in steps of 32. A step's results are combined with the carry, which is the
// last result before it.

#include <algorithm>

#include "kernels/reductions/passes.hpp"
#include "kernels/reductions/segments.hpp"
#include "kernels/strided/matrices.hpp"
#include "kiln/frontend/general_plan.hpp"

namespace kiln::kernels {
namespace {

constexpr Index scan_step = 32;

struct ScanConfig {
  friend bool operator==(const ScanConfig&, const ScanConfig&) = default;
  size_t hash_of_config() const { return size_t(op.kind) + 8 * tiling.step; }

  TypedOperator op;
  bool exclusive = false;
  bool has_carries = false;
  /// Whether it stores only the last result of each chunk, at the chunk's number.
  bool reduces = false;
  SegmentTiling tiling = {};
};

void store_last(const SegmentTile& tile, const Strided& output, const WorkingBlock& results,
                const Val<Index>& last) {
  const auto store = [&](const Val<Index>& segment, const Val<i32>& position, const Number& value) {
    output.store(tile.start(output, segment) + tile.chunk() * output.stride(-1), {value},
                 (segment < tile.count()) & (position == last));
  };
  elementwise(store, tile.segments(), tile.positions(), results);
}

void scan_chunk(const ScanConfig& config, const Strided& x, const Strided& carries,
                const Strided& output) {
  const SegmentTile tile(config.tiling, x);
  const int axis = tile.axis();
  const Index last = config.tiling.step - 1;
  Var<WorkingBlock> carry =
      config.has_carries ? tile.load(carries, tile.chunk(), 1) : tile.full(config.op.identity(), 1);
  tile.walk(tile.stretch(), tile.read(x), [&](const Step& step, const WorkingBlock& values) {
    const WorkingBlock scanned = values.scan(axis, config.op);
    const WorkingBlock results = elementwise(config.op, carry, scanned);
    if (config.reduces) {
      const Val<Index> end = tile.stretch().end - 1 - step.first;
      if_(end <= last, [&] { store_last(tile, output, results, end); });
    } else {
      tile.store(output, step.first,
                 config.exclusive ? join(carry, results.slice(axis, 0, last), axis) : results);
    }
    carry = elementwise(config.op, carry, scanned.slice(axis, last, 1));
  });
}

void launch_scan(const detail::Queue& queue, ScanConfig config, const AnyTensor& x,
                 const AnyTensor& carries, const AnyTensor& output) {
  const auto& scan = library_kernel(
      "scan",
      [](Const<ScanConfig> own, TensorIn<Any<0>> from, TensorIn<Any<1>> before,
         TensorOut<Any<2>> to) {
        const Choice<Working> working({own->op.type});
        scan_chunk(*own, from, before, to);
      },
      bool(config.op.record));
  // One plane takes a block, so that its scan needs no shared memory.
  config.tiling = SegmentTiling::of(x, config.op.type, queue.device.target(),
                                    {.step = scan_step, .in_unit = scan_step});
  scan.launch(queue, config.tiling.grid(x), config, x, carries, output);
}

void scan_segments(const detail::Queue& queue, const AnyTensor& x, const AnyTensor& output,
                   const TypedOperator& op, bool exclusive) {
  const ScanConfig config = {op, exclusive, chunks_of(x) > 1};
  AnyTensor carries = x;
  if (config.has_carries) {
    carries = reduce_chunks(queue, x, op);
    scan_segments(queue, carries, carries, op, true);
  }
  launch_scan(queue, config, x, carries, output);
}

}  // namespace

void combine_in_order(const detail::Queue& queue, const AnyTensor& segments,
                      const AnyTensor& results, const TypedOperator& op) {
  launch_scan(queue, {.op = op, .reduces = true}, segments, segments, results);
}

void scan(const detail::Queue& queue, const AnyTensor& x, int axis, const AnyTensor& output,
          const ScanOptions& options) {
  const Call call("scan", queue, output);
  call.require(std::ranges::equal(x.shape(), output.shape()), x, "one shape");
  call.reads(x, true);
  axis = call.axis_of(x, axis);
  const TypedOperator op = TypedOperator::of(call, options.combine, x, output);
  if (x.size() == 0) {
    return;
  }
  const Index length = x.shape()[axis];
  const auto in_scan_order = [&](const AnyTensor& tensor) {
    return options.reverse ? tensor.slice(axis, length - 1, length, -1) : tensor;
  };
  Dimensions axes = axes_of({in_scan_order(x), in_scan_order(output)});
  const Dimension segment = take(axes, axis);
  detail::with_general_plan(queue, [&] {
    Dimensions all = merged_for(axes, 0);
    all.push_back(segment);
    const AnyTensor from = viewed(in_scan_order(x), all, 0);
    const AnyTensor to = viewed(in_scan_order(output), all, 1);
    scan_segments(queue, from, to, op, options.exclusive);
    for (const AnyTensor& other : segments_to_build(queue, from)) {
      scan_segments(queue, other, scratch(queue.stream, type_of(to), shape_of(other)), op,
                    options.exclusive);
    }
  });
}

}  // namespace kiln::kernels
