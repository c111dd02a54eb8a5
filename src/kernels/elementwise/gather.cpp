#include <algorithm>

#include "kernels/checks.hpp"
#include "kernels/elementwise/walk.hpp"
#include "kernels/messages.hpp"
#include "kiln/frontend/general_plan.hpp"
#include "kiln/kernels/elementwise.hpp"

namespace kiln::kernels {
namespace {

struct GatherConfig {
  friend bool operator==(const GatherConfig&, const GatherConfig&) = default;
  size_t hash_of_config() const { return size_t(layout.elements()); }

  TeamLayout layout;
  /// Whether all elements of an output row share one index.
  bool has_one_index_per_row = false;
  /// Whether the index type is signed. A u64 from 2^63 on must not be taken for a negative index.
  bool has_signs = true;
};

/// The tensor that is gathered from. `storage` is all its memory. `first` is a view with the
/// output's shape, of what would be gathered if every index were 0.
struct Table {
  TensorIn<Working> storage;
  TensorIn<Any<1>> first;
  /// Added to an address in `first`, it gives the address in `storage`.
  Val<Index> shift;
  /// The extent and the stride of the indexed axis.
  Val<Index> extent;
  Val<Index> stride;
};

void record_gather(const GatherConfig& config, const Table& table, const Strided& indices,
                   const Strided& output) {
  const Strided first = table.first;
  walk(config.layout, output, [&](const Val<Index>& row, const Val<Index>& position) {
    const Val<Index> start = indices.start(row, 1);
    const Val<Index> given = indices.load_index(
        config.has_one_index_per_row ? start : start + position * indices.stride(-1));
    const Val<Index> index =
        config.has_signs ? select(given < 0, given + table.extent, given) : given;
    const Val<bool> is_there = cast<u64>(index) < cast<u64>(table.extent);
    assert_(is_there, "gather's indices must be within their axis");
    const Val<Index> address =
        first.start(row, 1) + position * first.stride(-1) + table.shift + index * table.stride;
    output.store(output.start(row, 1) + position * output.stride(-1),
                 Strided(table.storage).load(address, config.layout.width, is_there));
  });
}

/// The strides of `axes` are those of the output, the table and the indices.
void launch_gather(const detail::Queue& queue, const AnyTensor& x, const AnyTensor& indices,
                   const AnyTensor& output, const Dimensions& axes, const Dimension& indexed) {
  // Nothing is read from an empty table, so any layout will do for it.
  const AnyTensor first = x.size() > 0 ? viewed(x, axes, 1) : viewed(indices, axes, 2);

  const Target& target = queue.device.target();
  const AnyTensor to = viewed(output, axes, 0);
  const bool has_one_index_per_row = axes.back().strides[2] == 0 && !detail::plans_for_any_size();
  int width = has_one_index_per_row && x.size() > 0 ? line_width_of(to, target) : 1;
  if (width > 1) {
    width = int(std::gcd(std::min(width, line_width_of(first, target)), indexed.strides[1]));
  }
  const GatherConfig config = {walking_layout(axes, width, target), has_one_index_per_row,
                               is_signed_integer(type_of(indices))};
  const auto& take_rows = library_kernel(
      "gather", [](Const<GatherConfig> own, const Table& table, TensorIn<Any<>> which,
                   TensorOut<Working> taken) { record_gather(*own, table, which, taken); });
  take_rows.launch(queue, walking_grid(config.layout, axes, target), config,
                   {AnyTensor(x.storage(), {x.storage().size()}), first,
                    x.offset() - first.offset(), indexed.extent, indexed.strides[1]},
                   viewed(indices, axes, 2), to);
}

}  // namespace

void gather(const detail::Queue& queue, const AnyTensor& x, int axis, const AnyTensor& indices,
            const AnyTensor& output) {
  const Call call("gather", queue, output);
  call.reads(x);
  call.reads(indices);
  call.require(is_whole_number(type_of(indices)), indices, "indices that are integers");
  axis = call.axis_of(x, axis);

  Dimensions axes = axes_of({x, x});
  const Dimension indexed = take(axes, axis);
  for (size_t i = 0; i < indices.shape().size(); ++i) {
    axes.insert(axes.begin() + axis + std::ptrdiff_t(i),
                {indices.shape()[i], {0, 0, indices.strides()[i]}});
  }
  if (type_of(x) != type_of(output) ||
      !std::ranges::equal(axes, output.shape(), {}, &Dimension::extent)) {
    call.require(false, x,
                 format("an output of its input's type and shape, with {} for axis {}",
                        listed(indices.shape()), axis));
  }
  if (output.size() == 0) {
    return;
  }
  for (size_t i = 0; i < axes.size(); ++i) {
    axes[i].strides[0] = output.strides()[i];
  }
  detail::with_general_plan(
      queue, [&] { launch_gather(queue, x, indices, output, merged_for(axes, 0), indexed); });
}

}  // namespace kiln::kernels
