#pragma once

// Which elements of a block a unit works on, at one place in the lowered code.

#include <utility>

#include "ir/blocks/shapes.hpp"
#include "ir/builder.hpp"

namespace kiln::ir::blocks {

/// Which unit holds which element of a block in registers: what each bit of a unit's position adds
/// to an element's. That is a power of two on one axis, or nothing. Units that differ only in bits
/// which add nothing are *replicas*, and hold the same elements. The other bits of an element's
/// position number the unit's own elements. What lies beyond the block's sides is held by none.
using Layout = std::vector<Point>;

/// The bits of positions on an axis that come from the unit's position.
Index unit_bits(const Layout& layout, size_t axis);
/// Whether the first unit holds this position: it has none of those bits.
bool is_own(const Layout& layout, const Point& position);
/// How many elements of a block the first unit holds.
Index count_own(const Layout& layout, const Point& sides);
/// Such as `bits of the unit: column 2, column 4, row 1, none`.
std::string to_string(const Layout& layout);

/// For each axis of a view, the axis of its source.
using AxisOrder = std::array<size_t, axis_count>;
inline constexpr AxisOrder transposing = {0, 1, column_axis, row_axis};
/// From the view's axes to the source's.
template <class T>
std::array<T, axis_count> permuted(const std::array<T, axis_count>& view, const AxisOrder& order) {
  std::array<T, axis_count> source;
  for (size_t axis = 0; axis < axis_count; ++axis) {
    source.at(order.at(axis)) = view.at(axis);
  }
  return source;
}

/// Where each bit of a position in `from` goes when it is reshaped to `to`, if every one stays a
/// bit.
std::optional<Layout> reshaped_bits(const Layout& bits, const Point& from, const Point& to);

/// An index with operators, for the formulas of staging.hpp.
struct Formula {
  Formula operator+(const Formula& other) const {
    return {b, b->make(Op::add, {value, other.value})};
  }
  Formula operator*(Index number) const { return {b, b->make(Op::mul, {value, b->index(number)})}; }
  Formula operator/(Index number) const { return {b, b->make(Op::div, {value, b->index(number)})}; }
  Formula operator%(Index number) const { return {b, b->make(Op::rem, {value, b->index(number)})}; }

  Builder* b;
  Value value;
};

/// A number, with what is known of it. It is never negative.
struct Offset {
  Value value;
  Index most = 0;
  /// It is a multiple of this. Only 0 is one of 0.
  Index multiple = 0;
};

/// A run of positions on one axis.
struct Span {
  Offset first;
  Index count = 0;
};

/// Some positions in a block: a base, which may differ from unit to unit and from trip to trip,
/// plus each of several constant points. A position may lie beyond the block, and its element is
/// then any number.
struct Sites {
  /// Only the first element.
  static Sites origin(Builder& b);
  /// A unit's own elements.
  static Sites of(Builder& b, const Layout& layout, const Point& sides);

  Value coordinate(Builder& b, const Point& point, size_t axis) const;
  /// Whether a position is inside a block of these sides.
  Value within(Builder& b, const Point& point, const Point& sides) const;
  /// False in all replicas but one.
  Value is_first_replica(Builder& b) const;
  /// The longest runs, of a power of two up to `most`, into which the points fall on an axis. Each
  /// starts at a multiple of its length.
  Index run_length(size_t axis, Index most) const;

  Sites only(const Point& point) const;
  Sites shifted(size_t axis, Index by) const;
  Sites moved(Builder& b, size_t axis, const Offset& by) const;
  /// With every position 0 on the axis.
  Sites flattened(Builder& b, size_t axis) const;
  /// With `count` points for each, `step` apart. The first copy of all comes before the second.
  Sites repeated(size_t axis, Index count, Index step = 1) const;
  Sites permuted(const AxisOrder& order) const;
  /// Where one of these positions in a block of the sides `from` is in its reshape `to`.
  Sites reshaped(Builder& b, const Point& point, const Point& from, const Point& to) const;

  std::array<Offset, axis_count> base;
  /// Set if the base follows from the unit's position by this layout.
  std::optional<Layout> layout;
  std::vector<Point> points;
  /// The bits of the unit's position in which those differ that do the same work.
  Index replica_bits = 0;
};

/// Gives the element of each point.
using Reader = std::function<Values(const Sites&)>;

/// Reads each point once, however often it is listed.
Values read_distinct(const Sites& sites, const Reader& read);
/// Reads a line for each run of points. `load` gets the run's first.
Values read_runs(Builder& b, const Sites& sites, size_t axis, Index length,
                 const std::function<Value(const Point&)>& load);
void write_runs(Builder& b, const Sites& sites, size_t axis, Index length, const Values& elements,
                const std::function<void(const Point&, Value line)>& store);

}  // namespace kiln::ir::blocks
