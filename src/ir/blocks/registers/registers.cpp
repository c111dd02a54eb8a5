#include "ir/blocks/registers/registers.hpp"

#include "core/format.hpp"

namespace kiln::ir::blocks {

bool InRegisters::has(const Point& point) const {
  return std::ranges::equal(point, sides_, std::less());
}

bool InRegisters::can_read(const Sites& sites) const {
  return sites.layout == layout_ && std::ranges::all_of(sites.points, [&](const Point& point) {
           return is_own(layout_, point);
         });
}

std::string InRegisters::describe() const {
  return format("in registers, {} in each unit; {}", count_own(layout_, sides_),
                to_string(layout_));
}

Values Registers::read(Builder& b, const Sites& sites) const {
  Values found;
  for (const Point& point : sites.points) {
    found.push_back(!has(point)    ? b.zero(type_)
                    : is_variable_ ? b.get(elements_.at(point))
                                   : elements_.at(point));
  }
  return found;
}

void Registers::write(Builder& b, const Sites& sites, const Values& elements) {
  for (size_t i = 0; i < elements.size(); ++i) {
    Value& own = elements_[sites.points[i]];
    if (is_variable_) {
      own = own ? own : b.variable(type_);
      b.set(own, elements[i]);
    } else {
      own = elements[i];
    }
  }
}

Value declare_fragment(Builder& b, const FragmentKind& kind) {
  return b.declare(Op::fragment, Type(kind.type()).in(Space::fragment), kind);
}

std::vector<Point> points_of_tile(const FragmentLayout& layout, const Point& first) {
  std::vector<Point> points;
  for (u32 i = 0; i < layout.count(); ++i) {
    const auto [row, column] = layout.coordinate_of(i);
    points.push_back({0, 0, first[row_axis] + row, first[column_axis] + column});
  }
  return points;
}

void set_fragment(Builder& b, Value fragment, const FragmentLayout& layout,
                  const Values& elements) {
  for (u32 first = 0; first < layout.count(); first += layout.chunk) {
    const Values chunk(elements.begin() + first, elements.begin() + first + layout.chunk);
    b.add(Op::fragment_set, {fragment, b.line(chunk)}, {}, Number{first / layout.chunk});
  }
}

Accumulators::Accumulators(Builder& b, const Tiling& tiling, const Point& sides,
                           const Target& target)
    : InRegisters(tiling.layout(MatrixRole::accumulator, target), sides, tiling.tile.accumulator),
      tile_(tiling.tile),
      in_tile_(layout_of({MatrixRole::accumulator, tile_}, target)) {
  for (Index row = 0; row < sides[row_axis]; row += tile_.m) {
    for (Index column = 0; column < sides[column_axis]; column += tile_.n) {
      if (const Point first = {0, 0, row, column}; is_own(tiling.teams, first)) {
        tiles_[first] = declare_fragment(b, {MatrixRole::accumulator, tile_});
      }
    }
  }
}

Values Accumulators::read(Builder& b, const Sites& sites) const {
  std::map<std::pair<Value, u32>, Values> chunks;
  Values found;
  for (const Point& point : sites.points) {
    if (!has(point)) {
      found.push_back(b.zero(type_));
      continue;
    }
    const Coordinate within = {u32(point[row_axis] % tile_.m), u32(point[column_axis] % tile_.n)};
    const Value fragment =
        tiles_.at({0, 0, point[row_axis] - within.row, point[column_axis] - within.column});
    const u32 element = in_tile_.element_at(within);
    Values& chunk = chunks[{fragment, element / in_tile_.chunk}];
    if (chunk.empty()) {
      chunk = b.lanes(b.make(Op::fragment_get, Type(type_, u8(in_tile_.chunk)), {fragment},
                             Number{element / in_tile_.chunk}));
    }
    found.push_back(chunk[element % in_tile_.chunk]);
  }
  return found;
}

void Accumulators::write(Builder& b, const Sites& sites, const Values& elements) {
  std::map<Point, Value> by_point;
  for (size_t i = 0; i < elements.size(); ++i) {
    by_point[sites.points[i]] = elements[i];
  }
  const bool are_equal = b.function().is_constant(elements[0]) &&
                         std::ranges::count(elements, elements[0]) == std::ssize(elements);
  for (const auto& [first, fragment] : tiles_) {
    if (are_equal) {
      b.add(Op::fragment_fill, {fragment, elements[0]});
      continue;
    }
    Values own;
    for (const Point& point : points_of_tile(in_tile_, first)) {
      own.push_back(has(point) ? by_point.at(point) : b.zero(type_));
    }
    set_fragment(b, fragment, in_tile_, own);
  }
}

std::string Accumulators::describe() const {
  return format("{}; as {}x{}x{} tiles of a {}'s matrix units", InRegisters::describe(), tile_.m,
                tile_.n, tile_.k, scope_names[size_t(tile_.scope)]);
}

}  // namespace kiln::ir::blocks
