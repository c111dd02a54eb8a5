#include "kiln/runtime/grid.hpp"

#include <algorithm>

#include "core/diagnostics/location.hpp"
#include "core/format.hpp"
#include "core/scalar.hpp"
#include "runtime/launch/specialization.hpp"

namespace kiln {
namespace {

std::string to_string(Extent extent) {
  return format("{}x{}x{}", extent.x, extent.y, extent.z);
}

/// Whether each count is at least `least`, and the product of those above 0 is at most `most`.
bool within(Extent extent, Index least, Index most) {
  Wide product = 1;
  for (const Index count : {extent.x, extent.y, extent.z}) {
    product *= count == 0 ? 1 : count;
    if (count < least || product > most) {
      return false;
    }
  }
  return true;
}

void check_cube(Extent units, const std::source_location& where) {
  if (!within(units, 1, Index(highest(Scalar::i32)))) {
    fail_at(location_of(where), format("a cube cannot have {} units.", to_string(units)));
  }
}

Extent divided_up(Extent work, Extent each) {
  const auto cubes = [](Index count, Index side) {
    return count / side + Index(count % side != 0);
  };
  return {cubes(work.x, each.x), cubes(work.y, each.y), cubes(work.z, each.z)};
}

}  // namespace

Grid::Grid(Extent cubes, Extent units, std::source_location where)
    : cubes_{cubes.x, cubes.y, cubes.z}, units_{u32(units.x), u32(units.y), u32(units.z)} {
  check_cube(units, where);
  if (!within(cubes, 0, (Index{1} << 62) / (units.x * units.y * units.z))) {
    fail_at(location_of(where), format("a grid cannot have {} cubes.", to_string(cubes)));
  }
}

Grid Grid::from(const Buffer<u32>& counts, Extent units, std::source_location where) {
  if (counts.size() < 1 || counts.size() > 3) {
    fail_at(location_of(where),
            format("a grid's buffer holds 1 to 3 counts, not {}. Pass a slice.", counts.size()));
  }
  // Enough to fill the largest GPU with small cubes.
  Grid grid(4096, units, where);
  grid.counts_ = counts;
  return grid;
}

Grid Grid::covering(Extent work, Extent units, std::source_location where) {
  check_cube(units, where);
  if (work.x < 0 || work.y < 0 || work.z < 0) {
    fail_at(location_of(where), format("a grid cannot cover {} units.", to_string(work)));
  }
  Grid grid(divided_up(work, units), units, where);
  grid.is_covering_ = true;
  return grid;
}

Grid Grid::blocks(Extent work, Extent sides, BlockHints hints, std::source_location where) {
  if (std::min({work.x, work.y, work.z}) < 0 || std::min({sides.x, sides.y, sides.z}) < 1) {
    fail_at(location_of(where),
            format("a grid cannot cover {} with blocks of {}.", to_string(work), to_string(sides)));
  }
  if (hints.planes > BlockHints::max_planes || (hints.planes & (hints.planes - 1)) != 0) {
    fail_at(location_of(where), format("the hint 'planes' is a power of two up to {}, not {}.",
                                       BlockHints::max_planes, hints.planes));
  }
  if (hints.stages > BlockHints::max_stages) {
    fail_at(location_of(where), format("the hint 'stages' is at most {}, not {}.",
                                       BlockHints::max_stages, hints.stages));
  }
  Grid grid(divided_up(work, sides), detail::most_block_units, where);
  grid.units_ = {};
  grid.hints_ = hints;
  return grid;
}

}  // namespace kiln
