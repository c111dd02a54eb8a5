#pragma once

// The shapes of blocks, and the operands of their loads and stores.

#include "ir/function.hpp"

namespace kiln::ir {

/// A number for each of four axes: a position in a block, or its sides. A block of lower rank has
/// the last axes, and sides of 1 before them.
using Point = std::array<Index, BlockShape::max_rank>;

inline constexpr size_t axis_count = BlockShape::max_rank;
inline constexpr size_t row_axis = axis_count - 2;
inline constexpr size_t column_axis = axis_count - 1;

Point sides_of(BlockShape shape);
Index count_of(const Point& sides);

/// The last axis whose side is above 1, or else the very last.
size_t inner_axis(const Point& sides);

/// Where a block's own axis stands among the four.
inline size_t padded_axis(BlockShape shape, u64 axis) {
  return axis + axis_count - shape.rank();
}

/// NumPy's rule: the shape that both stretch to, if there is one.
std::optional<BlockShape> broadcast(BlockShape a, BlockShape b);

/// As a user writes it, such as `{64, 128}`.
std::string to_string(BlockShape shape);

/// The shape over which a `map` runs. Its operands must broadcast.
BlockShape shape_of_map(const Function& function, const Inst& map);

/// Whether `to` holds every value of `from`.
bool widens_exactly(Scalar from, Scalar to);

/// The operands of a `load_block` or a `store_block`, by name.
struct BlockAccess {
  static constexpr size_t fixed_operands = 3;

  BlockAccess(const Function& function, const Inst& inst);

  /// The tensor's axis along which one of the block's four axes runs, if any.
  std::optional<size_t> tensor_axis(size_t axis) const {
    const bool is_own = axis + shape.rank() >= axis_count;
    return is_own ? std::optional(start.size() + axis - axis_count) : std::nullopt;
  }

  Value tensor;
  /// What a load gives outside the tensor, or the block that a store stores.
  Value data;
  Value offset;
  std::span<const Value> start;
  std::span<const Value> extents;
  std::span<const Value> strides;
  BlockShape shape;
  bool has_aligned_rows;
};

}  // namespace kiln::ir
