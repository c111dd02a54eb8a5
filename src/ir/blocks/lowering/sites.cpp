#include "ir/blocks/lowering/sites.hpp"

#include <bit>
#include <numeric>
#include <set>

#include "core/format.hpp"
#include "ir/fragments/fragments.hpp"

namespace kiln::ir::blocks {
namespace {

/// The next position on an axis that has none of the unit's bits.
Index next_own(Index position, Index bits) {
  return ((position | bits) + 1) & ~bits;
}

Point with(Point point, size_t axis, Index position) {
  point.at(axis) = position;
  return point;
}

/// How many elements a step on the axis passes.
Index flat_stride(const Point& sides, size_t axis) {
  return std::reduce(sides.begin() + axis + 1, sides.end(), Index{1}, std::multiplies());
}

}  // namespace

Index unit_bits(const Layout& layout, size_t axis) {
  Index bits = 0;
  for (const Point& bit : layout) {
    bits |= bit.at(axis);
  }
  return bits;
}

bool is_own(const Layout& layout, const Point& position) {
  return std::ranges::all_of(layout, [&](const Point& bit) {
    return std::ranges::equal(bit, position, [](Index a, Index b) { return (a & b) == 0; });
  });
}

Index count_own(const Layout& layout, const Point& sides) {
  Index count = 1;
  for (size_t axis = 0; axis < axis_count; ++axis) {
    const Index bits = unit_bits(layout, axis);
    Index on_axis = 0;
    for (Index position = 0; position < sides.at(axis); position = next_own(position, bits)) {
      ++on_axis;
    }
    count *= on_axis;
  }
  return count;
}

std::string to_string(const Layout& layout) {
  constexpr std::array names = {"outer batch", "batch", "row", "column"};
  std::string text = "bits of the unit:";
  for (const Point& bit : layout) {
    const size_t axis = std::ranges::max_element(bit) - bit.begin();
    text += &bit == layout.data() ? " " : ", ";
    text += bit.at(axis) == 0 ? "none" : format("{} {}", names.at(axis), bit.at(axis));
  }
  return text;
}

std::optional<Layout> reshaped_bits(const Layout& bits, const Point& from, const Point& to) {
  // Each axis of `from` is matched with one of equal side and stride, or else all are powers of
  // two.
  Layout moved(bits.size());
  for (size_t axis = 0; axis < axis_count; ++axis) {
    const Index stride = flat_stride(from, axis);
    std::optional<size_t> twin;
    for (size_t other = 0; other < axis_count; ++other) {
      twin = to.at(other) == from.at(axis) && flat_stride(to, other) == stride ? other : twin;
    }
    for (size_t i = 0; i < bits.size(); ++i) {
      Index flat = bits[i].at(axis) * stride;
      if (flat == 0) {
        continue;
      }
      if (bits[i].at(axis) >= from.at(axis) ? !twin || from.at(axis) == 1
                                            : !twin && !std::has_single_bit(u64(count_of(to)))) {
        return std::nullopt;
      }
      for (size_t other = axis_count; !twin && other-- > 0; flat /= to.at(other)) {
        moved[i].at(other) += flat % to.at(other);
      }
      if (twin) {
        moved[i].at(*twin) = bits[i].at(axis);
      }
    }
  }
  return moved;
}

Sites Sites::origin(Builder& b) {
  const Offset zero = {b.index(0)};
  const Layout replicas(std::bit_width(b.function().cube_dim() - 1));
  return {{zero, zero, zero, zero}, replicas, {Point()}};
}

Sites Sites::of(Builder& b, const Layout& layout, const Point& sides) {
  Sites sites = origin(b);
  sites.layout = layout;
  for (size_t bit = 0; bit < layout.size(); ++bit) {
    sites.replica_bits |= Index{layout[bit] == Point()} << bit;
  }
  for (size_t axis = axis_count; axis-- > 0;) {
    const Index bits = unit_bits(layout, axis);
    if (bits != 0) {
      FragmentLayout on_axis;
      for (const Point& bit : layout) {
        on_axis.unit.push_back({u32(bit.at(axis)), 0});
      }
      sites.base.at(axis) = {first_coordinate(b, on_axis).first, bits, bits & -bits};
    }
    std::vector<Point> points;
    for (Index position = 0; position < sides.at(axis); position = next_own(position, bits)) {
      for (const Point& point : sites.points) {
        points.push_back(with(point, axis, position));
      }
    }
    sites.points = std::move(points);
  }
  return sites;
}

Value Sites::coordinate(Builder& b, const Point& point, size_t axis) const {
  return b.make(Op::add, {base.at(axis).value, b.index(point.at(axis))});
}

Value Sites::within(Builder& b, const Point& point, const Point& sides) const {
  Value is_inside = b.boolean(true);
  for (size_t axis = 0; axis < axis_count; ++axis) {
    const Index room = sides.at(axis) - point.at(axis);
    if (room <= 0) {
      return b.boolean(false);
    }
    if (base.at(axis).most >= room) {
      is_inside = b.both(is_inside, b.make(Op::lt, {base.at(axis).value, b.index(room)}));
    }
  }
  return is_inside;
}

Value Sites::is_first_replica(Builder& b) const {
  if (replica_bits == 0) {
    return b.boolean(true);
  }
  return b.make(Op::eq, {b.both(b.make(Op::unit_pos, {}), b.index(replica_bits)), b.index(0)});
}

Index Sites::run_length(size_t axis, Index most) const {
  const std::set<Point> all(points.begin(), points.end());
  Index length = 1;
  const auto has_partner = [&](const Point& point) {
    return all.contains(with(point, axis, point.at(axis) ^ length));
  };
  while (2 * length <= most && base.at(axis).multiple % (2 * length) == 0 &&
         std::ranges::all_of(all, has_partner)) {
    length *= 2;
  }
  return length;
}

Sites Sites::only(const Point& point) const {
  return {base, layout, {point}, replica_bits};
}

Sites Sites::shifted(size_t axis, Index by) const {
  Sites sites = *this;
  for (Point& point : sites.points) {
    point.at(axis) += by;
  }
  return sites;
}

Sites Sites::moved(Builder& b, size_t axis, const Offset& by) const {
  if (const auto known = b.function().integer(by.value)) {
    return shifted(axis, Index(*known));
  }
  Sites sites = *this;
  const Offset& own = base.at(axis);
  sites.base.at(axis) = {b.make(Op::add, {by.value, own.value}), own.most + by.most,
                         std::gcd(own.multiple, by.multiple)};
  sites.layout.reset();
  return sites;
}

Sites Sites::flattened(Builder& b, size_t axis) const {
  Sites sites = *this;
  sites.base.at(axis) = {b.index(0)};
  const auto flatten = [&](Point& point) { point.at(axis) = 0; };
  std::ranges::for_each(sites.points, flatten);
  if (sites.layout) {
    std::ranges::for_each(*sites.layout, flatten);
  }
  return sites;
}

Sites Sites::repeated(size_t axis, Index count, Index step) const {
  Sites sites = *this;
  for (Index copy = 1; copy < count; ++copy) {
    std::ranges::copy(shifted(axis, copy * step).points, std::back_inserter(sites.points));
  }
  return sites;
}

Sites Sites::permuted(const AxisOrder& order) const {
  Sites sites = *this;
  const auto permute = [&](Point& point) { point = blocks::permuted(point, order); };
  sites.base = blocks::permuted(base, order);
  std::ranges::for_each(sites.points, permute);
  if (sites.layout) {
    std::ranges::for_each(*sites.layout, permute);
  }
  return sites;
}

/// The axes fall into groups with equal counts, and only a group's own axes are mixed.
Sites Sites::reshaped(Builder& b, const Point& point, const Point& from, const Point& to) const {
  Sites moved = origin(b);
  moved.layout.reset();
  moved.replica_bits = replica_bits;
  for (size_t own = axis_count, other = axis_count; own > 0 && other > 0;) {
    const size_t other_end = other;
    Index count = 1;
    Index other_count = 1;
    Offset flat = {b.index(0), 0, 1};
    do {
      if (count <= other_count && own > 0) {
        --own;
        const Value term = b.make(Op::mul, {coordinate(b, point, own), b.index(count)});
        flat.value = from.at(own) == 1 ? flat.value : b.make(Op::add, {term, flat.value});
        flat.most += from.at(own) == 1 ? 0 : (base.at(own).most + point.at(own)) * count;
        count *= from.at(own);
      } else {
        other_count *= to.at(--other);
      }
    } while (count != other_count);
    for (size_t axis = other_end; axis-- > other;) {
      const Index side = to.at(axis);
      moved.base.at(axis) =
          axis == other ? flat : Offset{b.make(Op::rem, {flat.value, b.index(side)}), side - 1, 1};
      flat = {b.make(Op::div, {flat.value, b.index(side)}), flat.most / side, 1};
    }
  }
  return moved;
}

Values read_distinct(const Sites& sites, const Reader& read) {
  std::map<Point, size_t> numbers;
  Sites distinct = sites;
  distinct.points.clear();
  for (const Point& point : sites.points) {
    if (numbers.emplace(point, numbers.size()).second) {
      distinct.points.push_back(point);
    }
  }
  const Values found = read(distinct);
  Values elements;
  for (const Point& point : sites.points) {
    elements.push_back(found[numbers[point]]);
  }
  return elements;
}

Values read_runs(Builder& b, const Sites& sites, size_t axis, Index length,
                 const std::function<Value(const Point&)>& load) {
  std::map<Point, Values> runs;
  Values elements;
  for (const Point& point : sites.points) {
    const Index lane = point.at(axis) % length;
    const Point first = with(point, axis, point.at(axis) - lane);
    Values& run = runs[first];
    if (run.empty()) {
      run = b.lanes(load(first));
    }
    elements.push_back(run[lane]);
  }
  return elements;
}

void write_runs(Builder& b, const Sites& sites, size_t axis, Index length, const Values& elements,
                const std::function<void(const Point&, Value)>& store) {
  std::map<Point, Value> by_point;
  for (size_t i = 0; i < elements.size(); ++i) {
    by_point[sites.points[i]] = elements[i];
  }
  for (const Point& point : sites.points) {
    if (point.at(axis) % length == 0) {
      Values run;
      for (Index lane = 0; lane < length; ++lane) {
        run.push_back(by_point.at(with(point, axis, point.at(axis) + lane)));
      }
      store(point, b.line(run));
    }
  }
}

}  // namespace kiln::ir::blocks
