#include "kiln/collectives.hpp"

#include <algorithm>
#include <limits>
#include <numeric>
#include <random>
#include <span>

#include "conformance/support/harness.hpp"

namespace conformance {
namespace {

/// The map x -> scale * x + shift. Composing two is associative, and does not commute.
struct Affine {
  friend bool operator==(const Affine&, const Affine&) = default;

  u32 scale;
  u32 shift;
};
KILN_STRUCT(Affine, scale, shift);

template <class T>
T then(const T& first, const T& second) {
  return {first.scale * second.scale, first.shift * second.scale + second.shift};
}

f32 pairwise_sum(std::span<const f32> terms) {
  const size_t half = std::bit_ceil(terms.size()) / 2;
  return half == 0 ? terms[0] : pairwise_sum(terms.first(half)) + pairwise_sum(terms.subspan(half));
}

TEST_CASE("a cube scans structs in the order of its units") {
  const auto scan = kernel("scan", [](In<Affine> x, Out<Affine> inclusive, Out<Affine> exclusive) {
    const auto i = absolute_pos();
    inclusive[i] = cube_inclusive_scan(x[i], then<Val<Affine>>);
    exclusive[i] = cube_exclusive_scan(x[i], Affine{3, 5}, then<Val<Affine>>);
  });
  const Index units = GENERATE(1, 77);
  std::mt19937 random(units);
  std::vector<Affine> x(2 * units);
  std::ranges::generate(x, [&] { return Affine{u32(random()) | 1, u32(random())}; });
  const auto inclusive = sentinels<Affine>(2 * units);
  const auto exclusive = sentinels<Affine>(2 * units);
  launch(scan, Grid{2, units}, upload(x), inclusive, exclusive);

  std::vector<Affine> with_own;
  std::vector<Affine> without;
  for (auto cube = x.begin(); cube != x.end(); cube += units) {
    std::inclusive_scan(cube, cube + units, std::back_inserter(with_own), then<Affine>);
    std::exclusive_scan(cube, cube + units, std::back_inserter(without), Affine{3, 5},
                        then<Affine>);
  }
  CHECK(inclusive.read() == with_own);
  CHECK(exclusive.read() == without);
}

TEST_CASE("a cube reduces floats pairwise, in each trip of a loop") {
  const auto sums = kernel("sums", [](In<f32> x, Out<f32> y) {
    for (auto i : range(0, x.size(), cube_dim())) {
      y[i + unit_pos()] = cube_reduce(x[i + unit_pos()], std::plus());
    }
  });
  const Index rows = GENERATE(3, 16);
  const Index units = 8 * rows;
  std::mt19937 random(rows);
  std::vector<f32> x(3 * units);
  std::ranges::generate(x, [&] { return f32(i32(random())) / f32(1 + random() % 1000); });
  const auto y = sentinels<f32>(3 * units);
  launch(sums, Grid{1, {8, rows}}, upload(x), y);
  expect_each(y, [&](Index i) { return pairwise_sum(std::span(x).subspan(i - i % units, units)); });
}

TEST_CASE("a cube's sort is stable") {
  const auto sort = kernel("sort", [](InOut<Affine> x) {
    x[unit_pos()] = cube_sort(x[unit_pos()], [](const Val<Affine>& a, const Val<Affine>& b) {
      return a.scale > b.scale;
    });
  });
  const Index units = GENERATE(2, 75);
  std::mt19937 random(units);
  std::vector<Affine> x(units);
  std::ranges::generate(x, [&] { return Affine{u32(random() % 9), u32(random())}; });
  const auto sorted = upload(x);
  launch(sort, Grid{1, units}, sorted);
  std::ranges::stable_sort(x, std::greater(), &Affine::scale);
  CHECK(sorted.read() == x);
}

TEST_CASE("a cube sorts NaNs last, and loses nothing by a comparison that is no order") {
  const auto sort = kernel("sort", [](In<f32> x, Out<f32> sorted, Out<i32> mixed) {
    const auto i = unit_pos();
    sorted[i] = select(cube_sort(isnan(x[i])) == (i >= 4), cube_sort(x[i]), 7);
    mixed[i] = cube_sort(cast<i32>(i), [](auto a, auto b) { return (a + 2 * b) % 3 == 1; });
  });
  const f32 infinity = std::numeric_limits<f32>::infinity();
  const f32 nan = std::numeric_limits<f32>::quiet_NaN();
  const auto sorted = sentinels<f32>(6);
  const auto mixed = sentinels<i32>(6);
  launch(sort, Grid{1, 6}, upload(std::vector<f32>{nan, 2, infinity, nan, -1, 0}), sorted, mixed);
  expect(sorted, {-1, 0, 2, infinity, nan, nan});
  CHECK(std::ranges::is_permutation(mixed.read(), std::array{0, 1, 2, 3, 4, 5}));
}

TEST_CASE("a cube's shuffle reaches any unit, and one beyond is a fault") {
  const auto rotate = kernel("rotate", [](Val<Index> count, Out<i32> y) {
    y[unit_pos()] = cube_shuffle(cast<i32>(unit_pos()) * 10, (unit_pos() + 40) % count);
  });
  const auto y = sentinels<i32>(70);
  launch(rotate, Grid{1, 70}, 70, y);
  expect_each(y, [](Index i) { return (i + 40) % 70 * 10; });
  launch(rotate, Grid{1, 70}, 71, y);
  CHECK_THROWS_WITH(device().wait(),
                    test::says("collectives_test.cpp") && test::says("read element 70"));
}

}  // namespace
}  // namespace conformance
