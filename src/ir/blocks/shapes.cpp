#include "ir/blocks/shapes.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "core/format.hpp"

namespace kiln::ir {

Point sides_of(BlockShape shape) {
  Point sides = {1, 1, 1, 1};
  std::copy_n(shape.sides.begin(), shape.rank(), sides.end() - shape.rank());
  return sides;
}

Index count_of(const Point& sides) {
  return sides[0] * sides[1] * sides[2] * sides[3];
}

size_t inner_axis(const Point& sides) {
  for (size_t axis = axis_count; axis-- > 0;) {
    if (sides.at(axis) > 1) {
      return axis;
    }
  }
  return column_axis;
}

std::optional<BlockShape> broadcast(BlockShape a, BlockShape b) {
  const Point first = sides_of(a);
  const Point second = sides_of(b);
  const size_t rank = std::max(a.rank(), b.rank());
  BlockShape both;
  for (size_t axis = 0; axis < rank; ++axis) {
    const auto [less, more] =
        std::minmax(first.at(axis + axis_count - rank), second.at(axis + axis_count - rank));
    if (less != 1 && less != more) {
      return std::nullopt;
    }
    both.sides.at(axis) = u32(more);
  }
  return both;
}

std::string to_string(BlockShape shape) {
  return format("{{{}}}", fmt::join(std::span(shape.sides).first(shape.rank()), ", "));
}

BlockShape shape_of_map(const Function& function, const Inst& map) {
  BlockShape shape = map.results.empty() ? BlockShape() : function.type(map.result()).shape;
  for (const Value operand : map.operands) {
    shape = broadcast(shape, function.type(operand).shape).value();
  }
  return shape;
}

bool widens_exactly(Scalar from, Scalar to) {
  if (from == to || from == Scalar::boolean || from == Scalar::e2m1x2) {
    return from == to;
  }
  if (is_integer(to)) {
    return is_integer(from) && lowest(to) <= lowest(from) && highest(to) >= highest(from);
  }
  if (to == Scalar::f32 || to == Scalar::f64) {
    return bit_width(from) < bit_width(to) || from == Scalar::tf32;
  }
  // The powers of two of ue8m0 are beyond f16, and the least is beyond bf16's normal numbers.
  return (to == Scalar::f16 || to == Scalar::bf16) && bit_width(from) == 8 && from != Scalar::ue8m0;
}

BlockAccess::BlockAccess(const Function& function, const Inst& inst)
    : tensor(inst.operands[0]),
      data(inst.operands[1]),
      offset(inst.operands[2]),
      shape(function.type(inst.op == Op::load_block ? inst.result() : data).shape),
      has_aligned_rows(inst.as<TensorRows>() == TensorRows::aligned) {
  const auto axes = std::span(inst.operands.values()).subspan(fixed_operands);
  const size_t rank = axes.size() / 3;
  start = axes.first(rank);
  extents = axes.subspan(rank, rank);
  strides = axes.last(rank);
}

}  // namespace kiln::ir
