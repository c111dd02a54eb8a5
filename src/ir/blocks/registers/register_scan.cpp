// Scans in a GPU's registers, and other moves of elements between the lanes of a plane.

#include <bit>

#include "ir/blocks/registers/register_lowering.hpp"

namespace kiln::ir::blocks {

/// That is so where the readers' layout is the block's, but for some bits of the lane that it
/// drops.
std::optional<Values> RegisterLowering::read_from_lanes(Value block, const Sites& sites) {
  const Storage& home = *homes_.at(block);
  const Layout held = *home.layout();
  if (!sites.layout) {
    return std::nullopt;
  }
  Index dropped = 0;
  for (size_t bit = 0; bit < held.size(); ++bit) {
    const Point& wanted = sites.layout->at(bit);
    if (wanted != held[bit] && wanted != Point()) {
      return std::nullopt;
    }
    dropped |= Index{wanted != held[bit]} << bit;
  }
  const auto is_apart = [&](const Point& point) { return is_own(*sites.layout, point); };
  if (dropped >= target_.plane_dim || !std::ranges::all_of(sites.points, is_apart)) {
    return std::nullopt;
  }
  const Value kept = b_.both(b_.make(Op::lane_pos, {}), b_.index(~dropped));
  const Sites own = Sites::of(b_, held, {1, 1, 1, 1});
  Values elements;
  for (Point point : sites.points) {
    Index lane = 0;
    for (size_t bit = 0; bit < held.size(); ++bit) {
      for (size_t axis = 0; axis < axis_count; ++axis) {
        lane |= Index{(point.at(axis) & held[bit].at(axis)) != 0} << bit;
        point.at(axis) &= ~held[bit].at(axis);
      }
    }
    elements.push_back(b_.make(
        Op::plane_shuffle, {home.read(b_, own.only(point))[0], b_.either(kept, b_.index(lane))}));
  }
  return elements;
}

Elements RegisterLowering::last_of_runs_in_memory(const Inst& scan, const Sites& sites,
                                                  const Elements& held, Index run) {
  const size_t axis = padded_axis(source_.type(scan.result()).shape, scan.number());
  const Point shape = sides(scan.result());
  std::vector<Home> copies;
  step([&] {
    for (size_t i = 0; i < held.size(); ++i) {
      copies.push_back(allocate(type_of(scan.results[i]), shape));
      copies[i]->write(b_, sites, held[i]);
    }
  });
  Sites before = sites;
  before.layout.reset();
  const Offset& base = sites.base.at(axis);
  before.base.at(axis) = {b_.both(base.value, b_.index(Wide{-2} * run)), base.most, 1};
  for (Point& point : before.points) {
    point.at(axis) = (point.at(axis) & -2 * run) | (run - 1);
  }
  Elements found;
  step([&] {
    for (const Home& copy : copies) {
      found.push_back(read_distinct(before, [&](const Sites& own) { return copy->read(b_, own); }));
    }
  });
  return found;
}

Elements RegisterLowering::last_of_runs(const Inst& scan, const Sites& sites, const Elements& held,
                                        Index run) {
  const size_t axis = padded_axis(source_.type(scan.result()).shape, scan.number());
  const Layout& layout = *sites.layout;
  // The bits of the unit's position that give the place within a run, and which run of the two.
  Index in_run = 0;
  Index of_run = 0;
  for (size_t bit = 0; bit < layout.size(); ++bit) {
    const Index weight = layout[bit].at(axis);
    in_run |= Index{weight != 0 && weight < run} << bit;
    of_run |= Index{weight == run} << bit;
  }
  if ((in_run | of_run) >= target_.plane_dim) {
    return last_of_runs_in_memory(scan, sites, held, run);
  }
  const Value lane =
      b_.either(b_.both(b_.make(Op::lane_pos, {}), b_.index(~of_run)), b_.index(in_run));
  Elements found;
  for (const Values& elements : held) {
    Sites before = sites;
    for (Point& point : before.points) {
      point.at(axis) = ((point.at(axis) & -2 * run) | (run - 1)) & ~unit_bits(layout, axis);
    }
    found.push_back(read_distinct(before, [&](const Sites& distinct) {
      Values fetched;
      for (const Point& point : distinct.points) {
        // Only an element beyond the block follows one that is not there.
        const size_t number = std::ranges::find(sites.points, point) - sites.points.begin();
        const Value own = elements[number < elements.size() ? number : 0];
        fetched.push_back((in_run | of_run) == 0 ? own : b_.make(Op::plane_shuffle, {own, lane}));
      }
      return fetched;
    }));
  }
  return found;
}

void RegisterLowering::lower_scan(const Inst& scan) {
  const auto layout = layouts_.of(scan.result());
  if (!layout) {
    Lowering::lower_scan(scan);
    return;
  }
  const size_t axis = padded_axis(source_.type(scan.result()).shape, scan.number());
  const Point shape = sides(scan.result());
  const Sites sites = Sites::of(b_, *layout, shape);
  Elements held;
  step([&] {
    std::ranges::transform(scan.operands, std::back_inserter(held),
                           [&](Value operand) { return read(operand, sites); });
  });
  for (Index run = 1; run < shape.at(axis); run *= 2) {
    const Elements lower = last_of_runs(scan, sites, held, run);
    const Value is_odd_unit =
        (unit_bits(*layout, axis) & run) == 0
            ? b_.boolean(false)
            : b_.make(Op::ne, {b_.both(sites.base.at(axis).value, b_.index(run)), b_.index(0)});
    const auto update = [&](size_t i, Value acts) {
      Values pair;
      for (const Elements* half : {&lower, &std::as_const(held)}) {
        std::ranges::transform(*half, std::back_inserter(pair),
                               [&](const Values& block) { return block[i]; });
      }
      const Values combined = apply(
          scan, pair, [&] { return b_.both(acts, sites.within(b_, sites.points[i], shape)); });
      for (size_t block = 0; block < held.size(); ++block) {
        held[block][i] = b_.select(acts, combined[block], held[block][i]);
      }
    };
    // The function may read memory.
    step([&] {
      for (size_t i = 0; i < sites.points.size(); ++i) {
        const Value acts = (sites.points[i].at(axis) & run) != 0 ? b_.boolean(true) : is_odd_unit;
        if (kernel_.bits(acts) != 0) {
          update(i, acts);
        }
      }
    });
  }
  for (size_t i = 0; i < held.size(); ++i) {
    const Value result = scan.results[i];
    homes_[result] = std::make_shared<Registers>(*layout, shape, type_of(result), false);
    homes_[result]->write(b_, sites, held[i]);
  }
}

}  // namespace kiln::ir::blocks
