#include "ir/blocks/lowering/storage.hpp"

#include <bit>
#include <numeric>

#include "core/format.hpp"
#include "ir/fragments/fragments.hpp"
#include "kiln/core/staging.hpp"

namespace kiln::ir::blocks {
namespace {

constexpr Index line_bytes = 16;
/// A cache line, and the widest vector.
constexpr u64 least_alignment = 64;

Value plus(Builder& b, Value sum, Value count, Index step) {
  return b.make(Op::add, {sum, b.make(Op::mul, {count, b.index(step)})});
}

Value divided(Builder& b, Value number, Index power_of_two) {
  return b.make(Op::shr, {number, b.index(std::countr_zero(u64(power_of_two)))});
}

/// Whether adding the point to the base carries no bit, so that the two can be treated apart.
bool are_apart(const Sites& sites, const Point& point) {
  return sites.layout && is_own(*sites.layout, point);
}

}  // namespace

Geometry Geometry::padded(Scalar type, const Point& sides, size_t dense_axis, Index padding) {
  Geometry geometry = {type, sides, dense_axis};
  const Index run = sides.at(dense_axis);
  geometry.strides.at(dense_axis) = 1;
  geometry.length = run == count_of(sides) ? run : run + padding;
  geometry.line = type == Scalar::boolean ? 1
                                          : std::gcd(std::gcd(run, geometry.length),
                                                     line_bytes / geometry.element_bytes());
  for (size_t axis = axis_count; axis-- > 0;) {
    if (axis != dense_axis) {
      geometry.strides.at(axis) = geometry.length;
      geometry.length *= sides.at(axis);
    }
  }
  return geometry;
}

Geometry Geometry::swizzled(Scalar type, const Point& sides, size_t dense_axis) {
  Geometry geometry = padded(type, sides, dense_axis, 0);
  geometry.swizzle = detail::widest_swizzle(sides.at(dense_axis) * geometry.element_bytes());
  return geometry;
}

Memory Memory::transposed() const {
  Memory view = *this;
  view.geometry_.sides = permuted(geometry_.sides, transposing);
  view.geometry_.strides = permuted(geometry_.strides, transposing);
  view.geometry_.dense_axis = transposing.at(geometry_.dense_axis);
  return view;
}

Value Memory::lines(Builder& b, Index width) const {
  return b.make(Op::reinterpret, Type(geometry_.type, u8(width)).in(Space::shared), {array_});
}

Value Memory::index(Builder& b, const Sites& sites, const Point& point, Index width) const {
  const size_t dense = geometry_.dense_axis;
  Value index = plus(b, b.index(0), stage_, geometry_.length / width);
  if (geometry_.swizzle != Swizzle::none) {
    const Point rest = are_apart(sites, point) ? point : Point();
    const auto unit = [&](size_t axis) {
      return b.make(Op::add, {sites.base.at(axis).value, b.index(point.at(axis) - rest.at(axis))});
    };
    const size_t across = geometry_.run_axis();
    const MatrixAddress matrix = {lines(b, width),
                                  index,
                                  b.index(geometry_.panel_stride() / width),
                                  {false, geometry_.swizzle}};
    return matrix.index(b, {unit(across), divided(b, unit(dense), width)},
                        {u32(rest.at(across)), u32(rest.at(dense) / width)});
  }
  Index constant = 0;
  for (size_t axis = 0; axis < axis_count; ++axis) {
    const Value base = sites.base.at(axis).value;
    index = axis == dense ? index : plus(b, index, base, geometry_.strides.at(axis) / width);
    constant += point.at(axis) * geometry_.strides.at(axis) / width;
  }
  index = b.make(Op::add, {index, divided(b, sites.base.at(dense).value, width)});
  return b.make(Op::add, {index, b.index(constant)});
}

Value Memory::corner(Builder& b, const Sites& sites, const Point& point) const {
  if (geometry_.swizzle == Swizzle::none) {
    return index(b, sites, point, 1);
  }
  const auto offset_of = [&](Value sum, Value run, Value along) {
    const Formula offset = detail::offset_in_panels<Formula>(
        {&b, run}, {&b, along}, geometry_.sides.at(geometry_.run_axis()), geometry_.panel_width());
    return b.make(Op::add, {sum, offset.value});
  };
  const Point rest = are_apart(sites, point) ? point : Point();
  const auto unit = [&](size_t axis) {
    return b.make(Op::add, {sites.base.at(axis).value, b.index(point.at(axis) - rest.at(axis))});
  };
  const size_t dense = geometry_.dense_axis;
  const size_t across = geometry_.run_axis();
  const Value first =
      offset_of(plus(b, b.index(0), stage_, geometry_.length), unit(across), unit(dense));
  return offset_of(first, b.index(rest.at(across)), b.index(rest.at(dense)));
}

Index Memory::line_for(const Sites& sites) const {
  return sites.run_length(geometry_.dense_axis, geometry_.line);
}

Values Memory::read(Builder& b, const Sites& sites) const {
  const Index width = line_for(sites);
  const Value reference = lines(b, width);
  return read_runs(b, sites, geometry_.dense_axis, width, [&](const Point& first) {
    return b.make(Op::load, {reference, index(b, sites, first, width),
                             sites.within(b, first, geometry_.sides)});
  });
}

void Memory::write_where(Builder& b, const Sites& sites, const Values& elements, Value mask) const {
  const Index width = line_for(sites);
  const Value reference = lines(b, width);
  const Value writes = b.both(mask, sites.is_first_replica(b));
  Point room = geometry_.sides;
  room.at(geometry_.dense_axis) += geometry_.slack;
  write_runs(b, sites, geometry_.dense_axis, width, elements, [&](const Point& first, Value line) {
    b.add(Op::store, {reference, index(b, sites, first, width), line,
                      b.both(writes, sites.within(b, first, room))});
  });
}

std::string Memory::describe() const {
  const size_t dense = geometry_.dense_axis;
  return format("in {} bytes of shared memory, {}{}", geometry_.length * geometry_.element_bytes(),
                dense == inner_axis(geometry_.sides) ? "row by row" : "column by column",
                geometry_.swizzle == Swizzle::none
                    ? ""
                    : format(", with a swizzle of {} bytes", int(geometry_.swizzle)));
}

u64 Arena::first_fit(const Ranges& taken, u64 from, const Geometry& geometry, u64 bytes) {
  const u64 alignment =
      geometry.swizzle == Swizzle::none ? least_alignment : box_alignment(Swizzle::bytes128);
  const auto aligned = [&](u64 offset) { return (offset + alignment - 1) / alignment * alignment; };
  u64 start = aligned(from);
  for (const auto& [first, end] : taken) {
    start = first < start + bytes && start < end ? aligned(end) : start;
  }
  return start;
}

std::shared_ptr<Memory> Arena::allocate(Builder& b, const Geometry& geometry, Index stages,
                                        bool exclusive) {
  const u64 length = geometry.length * stages;
  const u64 bytes = length * geometry.element_bytes();
  const u64 start = first_fit(*taken_, exclusive ? high_water_ : first_, geometry, bytes);
  if (start + bytes > end_) {
    throw DoesNotFit(b.location, bytes, start + bytes);
  }
  (*taken_)[start] = start + bytes;
  high_water_ = std::max(high_water_, start + bytes);
  const std::shared_ptr<const void> lease(nullptr, [taken = taken_, start, exclusive](const void*) {
    if (!exclusive) {
      taken->erase(start);
    }
  });
  const Value array =
      b.declare(Op::array, Type(geometry.type).in(Space::shared), Allocation{length, start});
  return std::make_shared<Memory>(array, b.index(0), geometry, lease);
}

bool Arena::has_room(const std::vector<Geometry>& all) const {
  Ranges taken = *taken_;
  return std::ranges::all_of(all, [&](const Geometry& geometry) {
    const u64 bytes = geometry.length * geometry.element_bytes();
    const u64 start = first_fit(taken, first_, geometry, bytes);
    taken[start] = start + bytes;
    return start + bytes <= end_;
  });
}

}  // namespace kiln::ir::blocks
