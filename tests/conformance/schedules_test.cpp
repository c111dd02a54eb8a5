// Kernels for which a CPU changes its order of cubes, runs several planes as one, or walks lanes.

#include "conformance/support/harness.hpp"

namespace conformance {
namespace {

const auto turn = kernel("turn", [](In<i32> from, InOut<i32> to) {
  const auto rows = cube_count_y() * cube_count_z();
  const auto row = cube_pos_z() * cube_count_y() + cube_pos_y();
  to[cube_pos_x() * rows + row] += from[cube_pos()];
});

TEST_CASE("each cube of a transposition runs once, whatever its rows") {
  for (const auto& [x, y, z] : {std::array<Index, 3>{5, 16, 1}, {3, 37, 1}, {4, 7, 5}, {9, 1, 1}}) {
    const Index rows = y * z;
    const Index columns = x;
    const auto to = counting<i32>(columns * rows, 0);
    launch(turn, Grid{{x, y, z}, 1}, counting<i32>(columns * rows, 1), to);
    expect_each(to, [&](Index i) { return i + 1 + i % rows * columns + i / rows; });
  }
}

TEST_CASE("of a transposition's faults, a CPU reports that of the lowest cube") {
  launch(turn, Grid{{300, 20}, 1}, counting<i32>(299, 0), counting<i32>(6000, 0));
  const bool is_ordered = device().target().backend == Backend::cpu;
  CHECK_THROWS_WITH(device().wait(), test::says(is_ordered ? "read element 299 " : "read element"));
}

TEST_CASE("lanes leave a loop of float arithmetic apart, and reach memory by strides") {
  const auto settle = kernel("settle", [](In<f32> x, Out<f32> y, Val<i32> count) {
    const auto part = shared<f32>(cube_dim());
    const auto i = absolute_pos();
    Var<f32> value = x.load_or(3 * i, 0);
    while_([&] { return value > 40; }, [&] { value = floor((value * 2 - 6) * 0.25f); });
    part[unit_pos()] = value;
    sync_cube();
    if_(i < count, [&] { y[2 * i] = part[cube_dim() - 1 - unit_pos()]; });
  });
  const Index count = 171;
  const auto y = sentinels<f32>(2 * count);
  launch(settle, Grid{3, 64}, counting<f32>(3 * count, 0), y, count);
  expect_each(y, [&](Index at) {
    const Index other = at / 2 ^ 63;
    Index value = other < count ? 3 * other : 0;
    while (value > 40) {
      value = (value - 3) / 2;
    }
    return at % 2 == 0 ? f32(value) : untouched<f32>;
  });
}

TEST_CASE("a CPU reports the fault that its planes would reach first, one after another") {
  const bool is_ordered = device().target().backend == Backend::cpu;
  const auto expect_fault = [&](const std::string& first) {
    CHECK_THROWS_WITH(device().wait(), test::says(is_ordered ? first : "read element"));
  };
  // The second plane faults at the first load, and the first plane at the second.
  const Index plane = device().target().plane_dim;
  const auto two = kernel("two", [](In<i32> x, In<i32> y, Out<i32> z) {
    const Val<i32> first = x[absolute_pos()];
    z[absolute_pos()] = first + y[absolute_pos()];
  });
  launch(two, Grid{1, 128}, counting<i32>(plane + 1, 0), counting<i32>(2, 0), sentinels<i32>(128));
  expect_fault("read element 2 of argument 2");

  // The first cube faults in its last row, and the second in its first.
  const auto rows = kernel("rows", [](In<i32> x, Out<i32> z) {
    const auto column = absolute_pos_x();
    const auto row = absolute_pos_y();
    z[row * 32 + column] = x[row + column / 16 * 100];
  });
  launch(rows, Grid{{2, 1}, {16, 4}}, counting<i32>(3, 0), sentinels<i32>(128));
  expect_fault("read element 3 of argument 1, which has 3 (cube 0, unit 48)");

  // Unit 0 faults on its third trip, and unit 1 on its first.
  const auto sparse = kernel("sparse", [](In<i32> starts, In<i32> x, Out<i32> z) {
    Var<i32> sum = 0;
    for (auto e : range(starts[unit_pos()], starts[unit_pos() + 1])) {
      sum += x[x[e]];
    }
    z[unit_pos()] = sum;
  });
  std::vector<i32> starts(65, 9);
  starts[0] = 0;
  starts[1] = 5;
  launch(sparse, Grid{1, 64}, device().upload(starts), counting<i32>(2, 0), sentinels<i32>(64));
  expect_fault("read element 5 of argument 2, which has 2 (cube 0, unit 1)");

  // On one trip and one line, unit 0 faults at the second load and unit 1 at the first.
  const auto pairs = kernel("pairs", [](In<i32> ends, In<i32> x, Out<i32> z) {
    Var<i32> sum = 0;
    for (auto e : range(ends[unit_pos()], ends[unit_pos() + 1])) {
      const std::array<Val<i32>, 2> both = {x[x[e]], x[e + 2]};
      sum += both[0] + both[1];
    }
    z[unit_pos()] = sum;
  });
  launch(pairs, Grid{1, 64}, device().upload(starts), counting<i32>(2, 0), sentinels<i32>(64));
  expect_fault("read element 5 of argument 2, which has 2 (cube 0, unit 1)");

  // Unit 0 faults on the third trip of an inner loop, and unit 1 on its first.
  const auto nested = kernel("nested", [](In<i32> ends, In<i32> x, Out<i32> z) {
    Var<i32> sum = 0;
    for (auto again : range(ends[unit_pos() + 1])) {
      for (auto e : range(ends[unit_pos()], ends[unit_pos() + 1])) {
        sum += x[x[e]] + again;
      }
    }
    z[unit_pos()] = sum;
  });
  launch(nested, Grid{1, 64}, device().upload(starts), counting<i32>(2, 0), sentinels<i32>(64));
  expect_fault("read element 5 of argument 2, which has 2 (cube 0, unit 1)");
}

TEST_CASE(
    "a grid-stride loop takes each element once, and a CPU reports its lowest plane's fault") {
  const auto add = kernel("add", [](In<i32> x, InOut<i32> y) {
    for (auto i : range(absolute_pos(), y.size(), cube_count() * cube_dim())) {
      y[i] += x[i];
    }
  });
  for (const Index count : {1, 191, 192, 193, 1000}) {
    const auto y = counting<i32>(count, 0);
    launch(add, Grid{3, 64}, counting<i32>(count, 1), y);
    expect_each(y, [](Index i) { return 2 * i + 1; });
  }
  // The second cube is out of range on its first trip, and the first on its second.
  launch(add, Grid{3, 64}, counting<i32>(100, 0), counting<i32>(1000, 0));
  const bool is_ordered = device().target().backend == Backend::cpu;
  CHECK_THROWS_WITH(device().wait(), test::says(is_ordered ? "read element 192 " : "read element"));
}

TEST_CASE("a sparse row within a grid-stride loop has each unit's own bounds") {
  const auto rows = kernel("rows", [](In<i32> starts, In<i32> x, Out<i32> sums) {
    Var<i32> sum = 0;
    for (auto row : range(absolute_pos(), sums.size(), cube_count() * cube_dim())) {
      for (auto e : range(starts[row], starts[row + 1])) {
        sum += x[x[e]];
      }
      sums[row] = sum;
    }
  });
  const Index count = 300;
  std::vector<i32> starts = {0};
  for (Index row = 0; row < count; ++row) {
    starts.push_back(starts.back() + i32(row % 7));
  }
  const auto sums = sentinels<i32>(count);
  launch(rows, Grid{2, 64}, device().upload(starts), counting<i32>(starts.back(), 0), sums);
  expect_each(sums, [&](Index last) {
    i32 sum = 0;
    for (Index row = last % 128; row <= last; row += 128) {
      sum += (starts[row] + starts[row + 1] - 1) * (starts[row + 1] - starts[row]) / 2;
    }
    return sum;
  });
}

TEST_CASE("totals that workers gather in private come out whole, short or long") {
  const auto tally = kernel("tally", [](InOut<i32> counts, InOut<i64> least, InOut<u32> bits) {
    const auto i = absolute_pos();
    atomic_add(counts, i % counts.size(), 1);
    atomic_min(least, 0, 7 - i);
    atomic_and(bits, i % 2, ~(Val<u32>(1) << cast<u32>(i % 30)));
  });
  for (const Index bins : {1, 10, 20480}) {
    const auto counts = counting<i32>(bins, 0);
    const auto least = counting<i64>(1, 0);
    const auto bits = device().upload(std::vector<u32>(2, ~0U));
    launch(tally, Grid{80, 256}, counts, least, bits);
    expect_each(counts, [&](Index i) { return i + 20480 / bins; });
    CHECK(least.read() == std::vector<i64>{7 - 20479});
    CHECK(bits.read() == std::vector<u32>{0xeaaaaaaa, 0xd5555555});
  }
}

TEST_CASE("units that update one element each see a value of their own") {
  const auto queue =
      kernel("queue", [](InOut<i32> next, InOut<f32> sum, Out<i32> places, Out<f32> sums) {
        if_(absolute_pos() % 3 != 0, [&] {
          places[atomic_add(next, 0, 2) / 2] = 1;
          sums[cast<i32>(atomic_add(sum, 0, 1.0f))] = 1;
        });
      });
  const auto places = sentinels<i32>(256);
  const auto sums = sentinels<f32>(256);
  launch(queue, Grid{3, 128}, counting<i32>(1, 0), counting<f32>(1, 0), places, sums);
  expect_each(places, [](Index) { return 1; });
  expect_each(sums, [](Index) { return 1; });
}

TEST_CASE("a math function gives the same bits whether it is called or inlined") {
  const auto terms = kernel("terms", [](In<f32> x, Out<f32> y, Const<i32> count) {
    for (i32 i = 0; i < *count; ++i) {
      const auto at = (cube_pos() * *count + i) * cube_dim() + unit_pos();
      y[at] = sin(x[at] * x[at] * 99.0f) + pow(x[at], 0.3f * sin(x[at]));
    }
  });
  const auto x = counting<f32>(Index{16} * 32, 1);
  const auto called = sentinels<f32>(x.size());
  const auto inlined = sentinels<f32>(x.size());
  launch(terms, Grid{1, 32}, x, called, 16);
  launch(terms, Grid{16, 32}, x, inlined, 1);
  CHECK(called.read() == inlined.read());
}

}  // namespace
}  // namespace conformance
