#include "conformance/support/harness.hpp"

namespace conformance {
namespace {

constexpr Index fields = 23;

const auto positions = kernel(
    "positions",
    [](Out<i64> out) {
      const std::array<Val<Index>, fields> all = {
          unit_pos(),       unit_pos_x(),   unit_pos_y(),   unit_pos_z(),     cube_pos(),
          cube_pos_x(),     cube_pos_y(),   cube_pos_z(),   cube_count(),     cube_count_x(),
          cube_count_y(),   cube_count_z(), absolute_pos(), absolute_pos_x(), absolute_pos_y(),
          absolute_pos_z(), cube_dim(),     cube_dim_x(),   cube_dim_y(),     cube_dim_z(),
          lane_pos(),       plane_pos(),    plane_dim()};
      for (Index i = 0; i < fields; ++i) {
        out[i * cube_count() * cube_dim() + absolute_pos()] = all[i];
      }
    },
    unchecked);

Index volume(Extent extent) {
  return extent.x * extent.y * extent.z;
}

Extent on_axes(Index flat, Extent extent) {
  return {flat % extent.x, flat / extent.x % extent.y, flat / extent.x / extent.y};
}

void check_positions(Extent cubes, Extent units) {
  CAPTURE(cubes.x, cubes.y, cubes.z, units.x, units.y, units.z);
  const Index total = volume(cubes) * volume(units);
  // The extra elements show a store by a lane that only pads a plane.
  const auto out = sentinels<i64>(fields * total + 64);
  launch(positions, Grid{cubes, units}, out);
  std::vector<i64> wanted(out.size(), untouched<i64>);
  for (Index i = 0; i < total; ++i) {
    const Index unit = i % volume(units);
    const Index cube = i / volume(units);
    const Extent u = on_axes(unit, units);
    const Extent c = on_axes(cube, cubes);
    // clang-format off
    const std::array<Index, fields> all = {
        unit, u.x, u.y, u.z,
        cube, c.x, c.y, c.z,
        volume(cubes), cubes.x, cubes.y, cubes.z,
        i, c.x * units.x + u.x, c.y * units.y + u.y, c.z * units.z + u.z,
        volume(units), units.x, units.y, units.z,
        unit % plane_width(), unit / plane_width(), plane_width()};
    // clang-format on
    for (Index field = 0; field < fields; ++field) {
      wanted[field * total + i] = all[field];
    }
  }
  expect(out, wanted);
}

TEST_CASE("positions are right on grids of one, two and three axes, for awkward cubes") {
  for (const Extent units : {Extent{1}, {3}, {17}, {5, 3, 2}, {8, 8}, {33}, {1, 2, 16}}) {
    for (const Extent cubes : {Extent{1}, {5}, {2, 3}, {3, 2, 2}, {1, 1, 3}}) {
      check_positions(cubes, units);
    }
  }
}

TEST_CASE("positions are right in the largest cube") {
  check_positions(2, 1024);
  check_positions(1, {1, 32, 32});
}

TEST_CASE("positions are right when a worker runs many cubes in a row") {
  check_positions({7, 5, 11}, 3);
}

TEST_CASE("a grid with more cubes on an axis than a GPU takes at once runs whole") {
  constexpr Index length = 65535 + 3;
  const auto ends = kernel("ends", [](Out<i64> out) {
    const auto along = cube_pos_y() + cube_pos_z();
    out.store_if_inside(along - (length - 5), cube_pos() * 1000000 + cube_count());
  });
  for (const Extent cubes : {Extent{1, length}, {1, 1, length}}) {
    const auto out = sentinels<i64>(6);
    launch(ends, Grid{cubes, 1}, out);
    expect_each(
        out, [](Index i) { return i < 5 ? (length - 5 + i) * 1000000 + length : untouched<i64>; });
  }
}

TEST_CASE("an empty grid does nothing, and the next launch works") {
  const auto mark = kernel("mark", [](Out<i32> out) { out[absolute_pos()] = 1; });
  const auto out = sentinels<i32>(2);
  for (const Grid& grid : {Grid{0, 2}, Grid{{3, 0}, 2}, Grid{{3, 3, 0}, 2}, Grid::covering(0)}) {
    launch(mark, grid, out);
    launch(mark, grid, sentinels<i32>(0));
  }
  expect(out, {untouched<i32>, untouched<i32>});
  launch(mark, Grid{1, 2}, out);
  expect(out, {1, 1});
}

template <class I>
std::vector<I> wide_expressions(const I& i, const I& size) {
  constexpr Index top = Index{1} << 31;
  return {i - 1,
          (i - 20) / 3,
          (i - 20) % 7,
          (i - 20) >> 1,
          i * top,
          (i + (top - 5)) / 2,
          (i * 100000 * 100000) % 999983,
          (size - i) * (top - 1),
          (i << 40) >> 38,
          (i * size * size * size * size * size * size) / 1001,
          (-i - (top - 3)) / -1};
}

TEST_CASE("arithmetic on positions and sizes is 64 bits wide, and signed") {
  const auto compute = kernel("compute", [](In<i32> x, Out<i64> out) {
    Index row = 0;
    for (const auto& value : wide_expressions<Val<Index>>(absolute_pos(), x.size())) {
      out[row++ * x.size() + absolute_pos()] = value;
    }
  });
  constexpr Index size = 57;
  const auto out = sentinels<i64>(std::ssize(wide_expressions<Index>(0, 0)) * size);
  launch(compute, Grid{3, 19}, counting<i32>(size, 0), out);
  expect_each(out, [](Index i) { return wide_expressions(i % size, Index{size})[i / size]; });
}

}  // namespace
}  // namespace conformance
