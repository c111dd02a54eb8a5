// Indices out of range. Where a message is checked whole only one unit faults, since a device may
// report any one of several.

#include <fmt/core.h>

#include "conformance/support/harness.hpp"

namespace conformance {
namespace {

/// `file:line` of the last `noted` that was recorded.
std::string noted_place;

/// Marks the index whose line a fault must name.
Val<Index> noted(const Val<Index>& index, Here here = Here::current()) {
  noted_place = fmt::format("{}:{}", here.file_name(), here.line());
  return index;
}

std::string fault(std::string_view text, Index cube, Index unit) {
  return fmt::format("{}: {} (cube {}, unit {}).", noted_place, text, cube, unit);
}

TEST_CASE("a load past the end gives zero, and the next wait says where, once") {
  const auto shift = kernel("shift", [](Const<i32> by, In<i32> x, Out<i32> out) {
    out[absolute_pos()] = x[noted(absolute_pos() + *by)] + 1;
  });
  const auto out = sentinels<i32>(Index{3} * 37);
  const auto x = counting<i32>(out.size() + 1, 10);
  launch(shift, Grid{3, 37}, 1, x.slice(0, out.size()), out);
  CHECK(next_fault() ==
        fault("kernel 'shift' read element 111 of argument 2, which has 111", 2, 36));
  expect_each(out, [](Index i) { return i == 110 ? 1 : i + 12; });

  launch(shift, Grid{3, 37}, 1, x, out);
  expect_each(out, [](Index i) { return i + 12; });
}

TEST_CASE("a store before the start is dropped, and its unit goes on") {
  const auto shift = kernel("shift", [](Out<i32> out, Out<i32> after) {
    out[noted(absolute_pos() - 1)] = 7;
    after[absolute_pos()] = 8;
  });
  const auto out = sentinels<i32>(44);
  const auto after = sentinels<i32>(40);
  launch(shift, Grid{2, 20}, out.slice(4, 39), after);
  CHECK(next_fault() == fault("kernel 'shift' wrote element -1 of argument 1, which has 39", 0, 0));
  expect_each(out, [](Index i) { return i >= 4 && i < 43 ? 7 : untouched<i32>; });
  expect_each(after, [](Index) { return 8; });
}

TEST_CASE("an index of any type and size is reported as it is") {
  const auto gather = kernel("gather", [](In<Element> x, In<Any<1>> indices, Out<Element> out) {
    out[absolute_pos()] = x[noted(cast<Index>(indices[absolute_pos()]))];
  });
  const std::vector<std::pair<Scalar, i64>> cases = {
      {Scalar::i8, -128},          {Scalar::u32, 0xffffffff},
      {Scalar::i32, -2147483648},  {Scalar::i64, (i64{1} << 32) + 1},
      {Scalar::i64, i64{1} << 61}, {Scalar::i64, std::numeric_limits<i64>::min()}};
  for (const auto& [type, index] : cases) {
    Numbers indices{type, std::vector<u64>(Index{6} * 30, 1)};
    indices.bits[4 * 30 + 22] = from_integer(type, index);
    const auto out = sentinels<f32>(2 * indices.size());
    launch(gather, Grid{{2, 3}, {5, 3, 2}}, counting<f32>(6, 1).lines(2), upload(indices),
           out.lines(2));
    CHECK(next_fault() ==
          fault(fmt::format("kernel 'gather' read element {} of argument 1, which has 3", index), 4,
                22));
    expect_each(out, [](Index i) { return i / 2 == 4 * 30 + 22 ? 0 : 3 + i % 2; });
  }
}

TEST_CASE("a uniform or constant index faults only in the units that use it") {
  const auto peek = kernel("peek", [](In<i32> x, Val<Index> at, Const<bool> fixed, Out<i32> out) {
    Var<i32> value = -1;
    if_(absolute_pos() == 57, [&] { value = x[noted(*fixed ? Val<Index>(4) : at)]; });
    out[absolute_pos()] = value;
  });
  for (const bool fixed : {false, true}) {
    for (const Index size : {0, 4}) {
      const auto out = sentinels<i32>(74);
      launch(peek, Grid{2, 37}, counting<i32>(size, 1), 4, fixed, out);
      CHECK(next_fault() ==
            fault(fmt::format("kernel 'peek' read element 4 of argument 1, which has {}", size), 1,
                  20));
      expect_each(out, [](Index i) { return i == 57 ? 0 : -1; });
    }
  }
}

TEST_CASE("a slice bounds its accesses, though the buffer goes on") {
  const auto through = kernel("through", [](InOut<i32> x, Const<bool> slices, Out<i32> out) {
    const auto part = *slices ? x.slice(2, 3) : x;
    out[unit_pos()] = part[unit_pos()];
    if_(unit_pos() == 3, [&] { part[3] = 99; });
  });
  for (const bool slices : {false, true}) {
    const auto x = counting<i32>(8, 10);
    const auto out = sentinels<i32>(5);
    launch(through, Grid{1, 5}, slices ? x : x.slice(2, 3), slices, out);
    CHECK_THAT(next_fault(), test::says("argument 1, which has 3"));
    expect(out, {12, 13, 14, 0, 0});
    expect(x, {10, 11, 12, 13, 14, 15, 16, 17});
  }
}

TEST_CASE("a slice that does not fit is empty, and is the fault that is reported") {
  const auto cut = kernel("cut", [](In<i32> x, Val<Index> offset, Val<Index> count, Out<i32> out) {
    const auto part = x.slice(noted(offset), count);
    out[0] = cast<i32>(part.size());
    out[1] = part[0];
  });
  constexpr Index most = std::numeric_limits<Index>::max();
  const std::vector<std::array<Index, 3>> cases = {
      {6, 3, 9},       {-1, 2, -1}, {9, 0, 9}, {4, -2, -2}, {Index{1} << 32, 1, Index{1} << 32},
      {2, most, -most}};
  for (const auto [offset, count, reach] : cases) {
    const auto out = sentinels<i32>(2);
    launch(cut, Grid{1, 1}, counting<i32>(8, 1), offset, count, out);
    CHECK(next_fault() == fault(fmt::format("kernel 'cut' took a slice that reaches element {} of "
                                            "argument 1, which has 8",
                                            reach),
                                0, 0));
    expect(out, {0, 0});
  }
}

TEST_CASE("shared and local arrays are checked too, and their neighbours stay whole") {
  const auto spill = kernel("spill", [](Const<bool> is_shared, Out<i32> out) {
    const auto me = unit_pos();
    const auto make = [&] { return *is_shared ? shared<i32>(4) : local<i32>(4); };
    const std::array arrays = {make(), make(), make()};
    for (const auto& array : arrays) {
      for (const auto i : range(4)) {
        if_(!*is_shared || me == 0, [&] { array[i] = 5; });
      }
    }
    sync_cube();
    if_(me == 2, [&] { arrays[1][noted(me + 2)] = 9; });
    sync_cube();
    out[me] = arrays[0][me] + arrays[1][me] + arrays[2][me];
  });
  for (const bool is_shared : {false, true}) {
    const auto out = sentinels<i32>(4);
    launch(spill, Grid{1, 4}, is_shared, out);
    const std::string message = next_fault();
    CHECK_THAT(message, test::says(noted_place + ": kernel 'spill' wrote element 4 of "));
    CHECK_THAT(message, test::says(is_shared ? "shared array" : "local array"));
    CHECK_THAT(message, test::says("which has 4 (cube 0, unit 2)."));
    expect(out, {15, 15, 15, 15});
  }
}

TEST_CASE("a constant index outside a local array faults only if it is reached") {
  const auto reach = kernel("reach", [](Val<bool> go, Out<i32> out) {
    const auto pair = local<i32>(2);
    pair[0] = 3, pair[1] = 4;
    if_(go, [&] { pair[0] = pair[noted(2)]; });
    out[0] = pair[0] * 10 + pair[1];
  });
  const auto out = sentinels<i32>(1);
  launch(reach, Grid{1, 1}, false, out);
  expect(out, {34});
  launch(reach, Grid{1, 1}, true, out);
  CHECK_THAT(next_fault(), test::says(noted_place + ": kernel 'reach' read element 2 of "));
  expect(out, {4});
}

TEST_CASE("an atomic out of range changes nothing and returns zero") {
  const auto count = kernel("count", [](InOut<u32> cells, Out<u32> old) {
    old[unit_pos()] = atomic_add(cells, noted(unit_pos()), 100);
  });
  const auto cells = counting<u32>(4, 1);
  const auto old = sentinels<u32>(4);
  launch(count, Grid{1, 4}, cells.slice(0, 3), old);
  CHECK(next_fault() == fault("kernel 'count' updated element 3 of argument 1, which has 3", 0, 3));
  expect(cells, {101, 102, 103, 4});
  expect(old, {1, 2, 3, 0});
}

using Access = void (*)(const InOut<i32>& x, const In<i32>& other);

TEST_CASE("a check that is nearly proven stays") {
  // Each gets 20 elements, another buffer of 21, and one cube of 21 units.
  const std::vector<std::pair<Index, Access>> cases = {
      {20, [](const InOut<i32>& x,
              const In<i32>&) { if_(unit_pos() <= x.size(), [&] { x[noted(unit_pos())] = 1; }); }},
      {20,
       [](const InOut<i32>& x, const In<i32>& other) {
         if_(unit_pos() < other.size(), [&] { x[noted(unit_pos())] = 1; });
       }},
      {20,
       [](const InOut<i32>& x, const In<i32>&) {
         if_(unit_pos() < x.size(), [&] { x[noted(unit_pos() + 1)] = 1; });
       }},
      {-1,
       [](const InOut<i32>& x, const In<i32>&) {
         if_(unit_pos() - 1 < x.size(), [&] { x[noted(unit_pos() - 1)] = 1; });
       }},
      {20,
       [](const InOut<i32>& x, const In<i32>&) {
         if_(unit_pos() < x.size(), [&] { x[unit_pos()] = 1; }).else_([&] {
           x[noted(unit_pos())] = 1;
         });
       }},
      {20,
       [](const InOut<i32>& x, const In<i32>&) {
         if_(unit_pos() < x.size() || unit_pos() > 3, [&] { x[noted(unit_pos())] = 1; });
       }},
      {20,
       [](const InOut<i32>& x, const In<i32>&) {
         if_(unit_pos() > x.size(), [] { exit_unit(); });
         x[noted(unit_pos())] = 1;
       }},
      {20,
       [](const InOut<i32>& x, const In<i32>&) {
         if_(unit_pos() != 0, [] { exit_unit(); });
         for (const auto i : range(x.size(), 0, -1)) {
           x[noted(i)] = 1;
         }
       }},
      {20,
       [](const InOut<i32>& x, const In<i32>&) {
         for (const auto i : range(unit_pos(), x.size() + 1, cube_dim())) {
           x[noted(i)] = 1;
         }
       }},
      {-1, [](const InOut<i32>& x, const In<i32>&) { x[noted((unit_pos() - 1) % x.size())] = 1; }},
      {20, [](const InOut<i32>& x, const In<i32>&) { x[noted(min(unit_pos(), x.size()))] = 1; }},
      {20,
       [](const InOut<i32>& x, const In<i32>& other) {
         // A remainder by zero is the dividend.
         x.slice(0, 20)[noted(unit_pos() % ((other.size() - 21) & 15))] = 1;
       }},
      {255, [](const InOut<i32>& x,
               const In<i32>&) { x.slice(0, 20)[noted(cast<u8>(cast<u8>(unit_pos()) - 1))] = 1; }},
  };
  for (const auto& [index, access] : cases) {
    const auto x = sentinels<i32>(28);
    const auto nearly = compose_kernel(
        "nearly", [body = access](InOut<i32> cells, In<i32> other) { body(cells, other); });
    launch(nearly, Grid{1, 21}, x.slice(4, 20), counting<i32>(21, 0));
    CHECK_THAT(next_fault(), test::says(fmt::format("{}: kernel 'nearly' wrote element {} of ",
                                                    noted_place, index)) &&
                                 test::says("argument 1, which has 20"));
    expect_each(x.slice(0, 4), [](Index) { return untouched<i32>; });
    expect_each(x.slice(24, 4), [](Index) { return untouched<i32>; });
  }
}

TEST_CASE("a unit's first fault is the one reported, and later launches do not replace it") {
  const auto stray = kernel("stray", [](In<i32> x, Val<Index> from, Out<i32> out) {
    Var<i32> sum = 0;
    for (const auto i : range(from, from + 9)) {
      sum += x[noted(i)];
    }
    out[0] = sum;
    out[1] = sum;
  });
  const auto out = sentinels<i32>(1);
  launch(stray, Grid{1, 1}, counting<i32>(4, 1), 0, out);
  launch(stray, Grid{1, 1}, counting<i32>(4, 1), -1, out);
  CHECK(next_fault() == fault("kernel 'stray' read element 4 of argument 1, which has 4", 0, 0));
  expect(out, {10});
}

TEST_CASE("when many units fault, the report is wholly one unit's") {
  const auto stray =
      kernel("stray", [](Out<i32> out) { out[noted(1000 + cube_pos() * 100 + unit_pos())] = 1; });
  const auto out = sentinels<i32>(1);
  launch(stray, Grid{9, 37}, out);
  const std::string message = next_fault();
  const size_t start = message.find("element ");
  REQUIRE(start != message.npos);
  const Index index = std::stoi(message.substr(start + 8));
  CHECK(message ==
        fault(fmt::format("kernel 'stray' wrote element {} of argument 1, which has 1", index),
              index / 100 - 10, index % 100));
}

TEST_CASE("reading a buffer throws a fault too, and the second read succeeds") {
  const auto stray = kernel("stray", [](Out<i32> out) { out[unit_pos()] = 1; });
  const auto out = sentinels<i32>(2);
  launch(stray, Grid{1, 3}, out);
  CHECK_THROWS_WITH(out.read(), test::says("wrote element 2 of argument 1, which has 2"));
  expect(out, {1, 1});
}

TEST_CASE("an unchecked kernel gives the same results, and still masks on purpose") {
  const auto body = [](In<i32> x, Out<i32> out) {
    const auto i = absolute_pos();
    const auto cells = shared<i32>(cube_dim());
    cells[unit_pos()] = x.load_or(i, -1);
    sync_cube();
    out.store_if_inside(i, cells[cube_dim() - 1 - unit_pos()] + x.slice(1, 2)[1]);
  };
  for (const bool checked : {true, false}) {
    const auto out = sentinels<i32>(40);
    launch(kernel("either", body, {.checked = checked}), Grid{2, 19},
           counting<i32>(40, 0).slice(0, 30), out.slice(0, 33));
    expect_each(out, [](Index i) {
      const Index source = i / 19 * 19 + 18 - i % 19;
      return i < 33 ? (source < 30 ? source : -1) + 2 : untouched<i32>;
    });
  }
}

}  // namespace
}  // namespace conformance
