#include "ir/blocks/lowering/tensor_block.hpp"

#include <bit>

namespace kiln::ir::blocks {

TensorBlock::TensorBlock(const BlockAccess& access, std::optional<Density> dense,
                         const std::function<Value(Value)>& lowered)
    : tensor(access.tensor),
      fill(lowered(access.data)),
      offset(lowered(access.offset)),
      sides(sides_of(access.shape)),
      block_axes_(access.start.size()) {
  std::ranges::transform(access.start, std::back_inserter(start), lowered);
  std::ranges::transform(access.extents, std::back_inserter(extents), lowered);
  std::ranges::transform(access.strides, std::back_inserter(strides), lowered);
  density = dense.value_or(density);
  for (size_t axis = 0; axis < axis_count; ++axis) {
    if (const auto own = access.tensor_axis(axis)) {
      block_axes_[*own] = axis;
    }
  }
}

Value TensorBlock::lies_inside(Builder& b, Value rows) const {
  Value all = b.boolean(true);
  for (size_t i = 0; i < start.size(); ++i) {
    Value side = b.index(block_axes_[i] ? sides.at(*block_axes_[i]) : 1);
    if (rows && block_axes_[i] == row_axis) {
      side = b.make(Op::max, {b.make(Op::min, {rows, side}), b.index(0)});
    }
    const Value room = b.make(Op::sub, {extents[i], side});
    all = b.both(all, b.make(Op::le, {b.index(0), start[i]}));
    all = b.both(all, b.make(Op::le, {start[i], room}));
  }
  return all;
}

Value TensorBlock::index(Builder& b, const Sites& sites, const Point& point, Index width) const {
  // The terms are in the order in which they are likely to change, so that loops can hoist the
  // first.
  const auto in_lines = [&](Value elements) {
    return b.make(Op::shr, {elements, b.index(std::countr_zero(u64(width)))});
  };
  Value of_cube = in_lines(offset);
  Value of_unit = b.index(0);
  Value of_point = b.index(0);
  Index along = 0;
  for (size_t i = 0; i < start.size(); ++i) {
    const auto axis = block_axes_[i];
    const bool is_dense = b.function().integer(strides[i]) == 1 && axis == density.axis;
    const auto add = [&](Value& sum, Value position) {
      sum = b.make(Op::add, {sum, is_dense ? in_lines(position)
                                           : b.make(Op::mul, {position, in_lines(strides[i])})});
    };
    add(of_cube, start[i]);
    if (axis) {
      add(of_unit, sites.base.at(*axis).value);
      add(of_point, b.index(is_dense ? 0 : point.at(*axis)));
      along += is_dense ? point.at(*axis) / width : 0;
    }
  }
  const Value within_block = b.make(Op::add, {of_point, of_unit});
  return b.make(Op::add, {b.make(Op::add, {of_cube, within_block}), b.index(along)});
}

Value TensorBlock::distance(Builder& b, const Point& step, Index width) const {
  Value sum = b.index(0);
  for (size_t i = 0; i < start.size(); ++i) {
    const Value lines = b.make(Op::shr, {strides[i], b.index(std::countr_zero(u64(width)))});
    const Index count = block_axes_[i] ? step.at(*block_axes_[i]) : 0;
    sum = b.make(Op::add, {sum, b.make(Op::mul, {lines, b.index(count)})});
  }
  return sum;
}

Value TensorBlock::has(Builder& b, const Sites& sites, const Point& point) const {
  Value all = sites.within(b, point, sides);
  for (size_t i = 0; i < start.size() && !is_inside_; ++i) {
    const auto axis = block_axes_[i];
    // The tensor's edges as positions in the block, which are small and the same for every unit.
    const auto in_block = [&](Value edge) {
      const Value position = b.make(Op::sub, {edge, start[i]});
      return b.make(Op::min,
                    {b.make(Op::max, {position, b.index(0)}), b.index(axis ? sides.at(*axis) : 1)});
    };
    const Value position = axis ? sites.coordinate(b, point, *axis) : b.index(0);
    all = b.both(all, b.both(b.make(Op::le, {in_block(b.index(0)), position}),
                             b.make(Op::lt, {position, in_block(extents[i])})));
  }
  return all;
}

Values TensorBlock::read(Builder& b, const Sites& sites) const {
  const Index width = sites.run_length(density.axis, density.line);
  const Type line(b.type(fill).scalar, u8(width));
  const Value lines = b.make(Op::reinterpret, line.in(Space::global), {tensor});
  return read_runs(b, sites, density.axis, width, [&](const Point& first) {
    const Value is_there = has(b, sites, first);
    const Value loaded = b.make(Op::load, {lines, index(b, sites, first, width), is_there});
    return is_inside_ || b.function().bits(fill) == 0
               ? loaded
               : b.select(is_there, loaded, b.line(Values(width, fill)));
  });
}

void TensorBlock::write(Builder& b, const Sites& sites, const Values& elements, Value mask) const {
  const Index width = sites.run_length(density.axis, density.line);
  const Type type(b.type(tensor).scalar, u8(width));
  const Value lines = b.make(Op::reinterpret, type.in(Space::global), {tensor});
  const Value writes = b.both(mask ? mask : b.boolean(true), sites.is_first_replica(b));
  write_runs(b, sites, density.axis, width, elements, [&](const Point& first, Value line) {
    b.add(Op::store,
          {lines, index(b, sites, first, width), line, b.both(writes, has(b, sites, first))});
  });
}

}  // namespace kiln::ir::blocks
