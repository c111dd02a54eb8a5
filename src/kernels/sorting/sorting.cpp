// The checks of the sorts, and the views of their tensors as rows.

#include "kiln/kernels/sorting.hpp"

#include <algorithm>

#include "kernels/checks.hpp"
#include "kernels/numbers.hpp"
#include "kernels/sorting/sort_rows.hpp"
#include "kernels/strided/axes.hpp"
#include "kernels/strided/matrices.hpp"
#include "kernels/strided/strided.hpp"

namespace kiln::kernels {
namespace {

/// Gives the axis, counted from 0.
int check_keys(const Call& call, const AnyTensor& x, int axis) {
  call.require(is_whole_number(type_of(x)) || is_real(type_of(x)), x,
               "integers, or floats of 16 bits or more");
  axis = call.axis_of(x, axis);
  call.require(x.shape()[axis] < Index{1} << 31, x, "an axis of fewer than 2^31 elements");
  return axis;
}

void check_positions(std::string_view routine, const detail::Queue& queue, const AnyTensor& x,
                     int axis, const AnyTensor& positions, std::span<const Index> shape) {
  const Call call(routine, queue, positions);
  call.reads(x);
  call.require(std::ranges::equal(shape, positions.shape()), x, "a position for each sorted key");
  call.require_positions(positions, x.shape()[axis] - 1, x);
}

void check_values(const Call& keys, const detail::Queue& queue, const AnyTensor& x,
                  const SortOptions& options) {
  const auto& [from, to] = *options.values;
  const Call call("sort", queue, to);
  call.require(std::ranges::equal(x.shape(), to.shape()), x, "a value for each key");
  call.require(std::ranges::equal(from.shape(), to.shape()) && type_of(from) == type_of(to), from,
               "values of one type and shape");
  call.reads(from, true);
  keys.writes(to);
  if (options.positions) {
    call.writes(*options.positions);
  }
}

}  // namespace

void sort(const detail::Queue& queue, const AnyTensor& x, int axis, const AnyTensor& output,
          const SortOptions& options) {
  const Call call("sort", queue, output);
  call.require(std::ranges::equal(x.shape(), output.shape()) && type_of(x) == type_of(output), x,
               "one type and shape");
  call.reads(x, true);
  axis = check_keys(call, x, axis);
  if (options.positions) {
    check_positions("sort", queue, x, axis, *options.positions, x.shape());
    call.writes(*options.positions);
  }
  if (options.values) {
    check_values(call, queue, x, options);
  }
  if (x.size() == 0) {
    return;
  }
  const AnyTensor rows = rows_along(queue, x, axis);
  // The values are read after the keys are sorted, and may be the keys' output.
  const bool is_read =
      may_overlap(x, output) || (options.values && may_overlap(options.values->from, output));
  const std::optional<AnyTensor> view = is_read ? std::nullopt : view_of_rows(output, axis);
  SortedRows sorted = {view ? *view : scratch(queue.stream, type_of(x), shape_of(rows))};
  if (options.positions || options.values) {
    sorted.positions = scratch(queue.stream, Scalar::i32, shape_of(rows));
  }
  sort_rows(queue, rows, sorted, options.descending);
  if (options.values) {
    const AnyTensor values = rows_along(queue, options.values->from, axis);
    store_rows(queue, taken_from_rows(queue, values, *sorted.positions), options.values->to, axis);
  }
  if (options.positions) {
    store_rows(queue, *sorted.positions, *options.positions, axis);
  }
  if (!view) {
    store_rows(queue, sorted.keys, output, axis);
  }
}

void argsort(const detail::Queue& queue, const AnyTensor& x, int axis, const AnyTensor& positions,
             bool descending) {
  const Call call("argsort", queue, positions);
  axis = check_keys(call, x, axis);
  check_positions("argsort", queue, x, axis, positions, x.shape());
  if (x.size() > 0) {
    store_rows(queue, sorting_positions(queue, rows_along(queue, x, axis), descending), positions,
               axis);
  }
}

void top_k(const detail::Queue& queue, const AnyTensor& x, int axis, const AnyTensor& output,
           const TopOptions& options) {
  const Call call("top_k", queue, output);
  call.reads(x);
  axis = check_keys(call, x, axis);
  std::vector<Index> shape = shape_of(x);
  if (shape.size() == output.shape().size()) {
    shape[axis] = std::min(shape[axis], output.shape()[axis]);
  }
  call.require(std::ranges::equal(shape, output.shape()) && type_of(x) == type_of(output), x,
               "an output of its input's type and shape, but no longer on the axis");
  if (options.positions) {
    check_positions("top_k", queue, x, axis, *options.positions, shape);
    call.writes(*options.positions);
  }
  if (output.size() == 0) {
    return;
  }
  const AnyTensor rows = rows_along(queue, x, axis);
  const AnyTensor positions = first_positions(queue, rows, shape[axis], !options.smallest);
  store_rows(queue, taken_from_rows(queue, rows, positions), output, axis);
  if (options.positions) {
    store_rows(queue, positions, *options.positions, axis);
  }
}

}  // namespace kiln::kernels
