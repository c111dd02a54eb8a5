// The reductions' checks, and the views of their tensors as segments.

#include <algorithm>

#include "kernels/messages.hpp"
#include "kernels/numbers.hpp"
#include "kernels/reductions/passes.hpp"
#include "kernels/reductions/segments.hpp"
#include "kernels/strided/axes.hpp"
#include "kernels/strided/matrices.hpp"
#include "kiln/frontend/general_plan.hpp"
#include "kiln/kernels/elementwise.hpp"

namespace kiln::kernels {
namespace {

/// For each axis of `x`, whether it is reduced.
std::vector<bool> mark_reduced(const Call& call, const AnyTensor& x, const ReducedAxes& axes) {
  std::vector<bool> is_reduced(x.shape().size(), !axes.list);
  for (const int axis : axes.list.value_or(std::vector<int>())) {
    call.require(!is_reduced[call.axis_of(x, axis)], x, "each axis once");
    is_reduced[call.axis_of(x, axis)] = true;
  }
  return is_reduced;
}

/// The strides of `kept` are those of `x` and of the output.
void reduce_axes(const detail::Queue& queue, const AnyTensor& x, Dimensions kept,
                 Dimensions reduced, const AnyTensor& output, const TypedOperator& op,
                 bool divides) {
  const bool reduces_all = kept.empty();
  kept = merged_for(kept, 0);
  const size_t count = reduced.size();
  reduced = merged(reduced);
  if (reduced.size() > 1) {
    reduced = with_rank_kept(reduced, count);
  } else if (count > 1) {
    detail::also_build(queue, [&] { dense_copy(queue, x); });
  }
  // If every axis is reduced, `kept` is one dummy axis of extent 1. The copy below leaves it out,
  // because with it the tensor could have more than `max_rank` axes.
  const bool has_no_rows = reduced.size() > 1 && reduces_all;
  Dimensions all = has_no_rows ? Dimensions() : kept;
  all.insert(all.end(), reduced.begin(), reduced.end());
  AnyTensor segments = viewed(x, all, 0);
  if (reduced.size() > 1) {
    // The order must not depend on the layout, so the reduced axes are first copied into one.
    std::vector<Index> shape(segments.shape().begin(), segments.shape().end());
    const AnyTensor dense = scratch(queue.stream, type_of(x), shape);
    copy(queue, segments, dense);
    shape.resize(kept.size());
    shape[0] = kept[0].extent;
    shape.push_back(count_of(reduced));
    segments = AnyTensor(dense.storage(), shape);
  }
  kept.push_back({1, {1, 1}});
  reduce_segments(queue, segments, viewed(output, kept, 1), op, divides);
  for (const AnyTensor& other : segments_to_build(queue, segments)) {
    reduce_segments(queue, other, viewed(output, kept, 1), op, divides);
  }
}

void reduce_as(const Call& call, const detail::Queue& queue, const AnyTensor& x,
               const ReducedAxes& axes, const AnyTensor& output, const TypedOperator& op,
               bool divides = false) {
  call.reads(x);
  const std::vector<bool> is_reduced = mark_reduced(call, x, axes);
  const bool keeps_axes = output.shape().size() == x.shape().size();
  Dimensions kept;
  Dimensions reduced;
  std::vector<Index> wanted;
  for (size_t i = 0; const Dimension& axis : axes_of({x})) {
    (is_reduced[i] ? reduced : kept).push_back(axis);
    if (!is_reduced[i] && wanted.size() < output.shape().size()) {
      kept.back().strides[1] = output.strides()[wanted.size()];
    }
    if (keeps_axes || !is_reduced[i]) {
      wanted.push_back(is_reduced[i] ? 1 : axis.extent);
    }
    ++i;
  }
  if (!std::ranges::equal(wanted, output.shape())) {
    call.require(false, x, format("an output of shape {}", listed(wanted)));
  }
  const Index length = count_of(reduced);
  const bool chooses = op.kind == Operator::min || op.kind == Operator::max;
  call.require(!chooses || length > 0, x, "at least one element to choose from");
  if (op.tracks_position) {
    call.require_positions(output, length - 1, x);
  }
  if (output.size() == 0) {
    return;
  }
  detail::with_general_plan(queue,
                            [&] { reduce_axes(queue, x, kept, reduced, output, op, divides); });
}

void reduce_by(std::string_view routine, const detail::Queue& queue, const AnyTensor& x,
               const ReducedAxes& axes, const AnyTensor& output, const Operator& combine) {
  const Call call(routine, queue, output);
  reduce_as(call, queue, x, axes, output, TypedOperator::of(call, combine, x, output));
}

void find_extreme(std::string_view routine, const detail::Queue& queue, const AnyTensor& x,
                  const ReducedAxes& axes, const AnyTensor& output, Operator::Kind kind) {
  const Call call(routine, queue, output);
  call.require(is_whole_number(type_of(output)), x, "an output of integers");
  TypedOperator op = TypedOperator::of(kind, widened(type_of(x)), type_of(x));
  op.tracks_position = true;
  reduce_as(call, queue, x, axes, output, op);
}

}  // namespace

void reduce(const detail::Queue& queue, const AnyTensor& x, const ReducedAxes& axes,
            const AnyTensor& output, const Operator& combine) {
  reduce_by("reduce", queue, x, axes, output, combine);
}

void sum(const detail::Queue& queue, const AnyTensor& x, const ReducedAxes& axes,
         const AnyTensor& output) {
  reduce_by("sum", queue, x, axes, output, Operator::sum);
}

void mean(const detail::Queue& queue, const AnyTensor& x, const ReducedAxes& axes,
          const AnyTensor& output) {
  const Call call("mean", queue, output);
  call.require(is_real(type_of(output)), x, "floats");
  reduce_as(call, queue, x, axes, output, TypedOperator::of(call, Operator::sum, x, output), true);
}

void product(const detail::Queue& queue, const AnyTensor& x, const ReducedAxes& axes,
             const AnyTensor& output) {
  reduce_by("product", queue, x, axes, output, Operator::product);
}

void min(const detail::Queue& queue, const AnyTensor& x, const ReducedAxes& axes,
         const AnyTensor& output) {
  reduce_by("min", queue, x, axes, output, Operator::min);
}

void max(const detail::Queue& queue, const AnyTensor& x, const ReducedAxes& axes,
         const AnyTensor& output) {
  reduce_by("max", queue, x, axes, output, Operator::max);
}

void argmin(const detail::Queue& queue, const AnyTensor& x, const ReducedAxes& axes,
            const AnyTensor& output) {
  find_extreme("argmin", queue, x, axes, output, Operator::min);
}

void argmax(const detail::Queue& queue, const AnyTensor& x, const ReducedAxes& axes,
            const AnyTensor& output) {
  find_extreme("argmax", queue, x, axes, output, Operator::max);
}

}  // namespace kiln::kernels
