// Slices, views as another type, and two names for the same memory.

#include "conformance/support/harness.hpp"

namespace conformance {
namespace {

TEST_CASE("slices nest, and may start and end elsewhere for each unit") {
  const auto windows = kernel("windows", [](In<i32> x, Val<Index> start, Out<i32> out) {
    const auto i = unit_pos();
    const auto window = x.slice(start, 40).slice(i, i % 4);
    Var<i32> sum = 0;
    for (const auto k : range(window.size())) {
      sum += window[k];
    }
    const auto mine = out.slice(3 * i, 3);
    mine[0] = sum;
    mine.slice(1, 2)[0] = window.load_or(2, -1);
    mine[2] = cast<i32>(x.slice(x.size(), 0).size() + window.size());
  });
  const auto out = sentinels<i32>(Index{3} * 21);
  launch(windows, Grid{1, 21}, counting<i32>(60, 100).slice(3, 50), 7, out);
  expect_each(out, [](Index place) {
    const Index first = 110 + place / 3;
    const Index size = place / 3 % 4;
    return std::array{size * first + size * (size - 1) / 2, size > 2 ? first + 2 : -1,
                      size}[place % 3];
  });
}

TEST_CASE("a view as another type sees the same bytes, as many as fit") {
  const auto views = kernel("views", [](In<u8> bytes, Out<u64> out, Out<u32> halves) {
    const auto i = unit_pos();
    const auto odd = bytes.slice(1, 22);
    out[i] = cast<u64>(bytes.as<u16>()[i]);
    out[5 + i] = cast<u64>(odd.as<u32>()[i]);
    out[10 + i] = bit_cast<u64>(odd.as<f64>()[i % 2]);
    out[15 + i] = cast<u64>(bytes.as<u32>().slice(1, 4).as<Line<u8, 2>>()[i][1]);
    out[20 + i] = cast<u64>(odd.as<u32>().size() * 100 + odd.as<u64>().as<u8>().size());
    halves.as<u16>()[2 * i + 1] = cast<u16>(i);
  });
  const auto out = sentinels<u64>(25);
  const auto halves = sentinels<u32>(5);
  launch(views, Grid{1, 5}, counting<u8>(24, 0), out, halves);
  const auto run_of = [](Index first, Index count) {
    u64 value = 0;
    for (Index k = 0; k < count; ++k) {
      value |= u64(first + k) << (8 * k);
    }
    return value;
  };
  expect_each(out, [&](Index place) {
    const Index i = place % 5;
    return std::array<u64, 5>{run_of(2 * i, 2), run_of(1 + 4 * i, 4), run_of(1 + i % 2 * 8, 8),
                              run_of(5 + 2 * i, 1), 516}[place / 5];
  });
  expect_each(halves, [](Index i) { return i << 16 | untouched<u16>; });
}

TEST_CASE("a slice that starts at any element is read and written as lines") {
  using Four = Line<Any<0>, 4>;
  constexpr Index lines = 19;
  const auto sliced_here = kernel("sliced_here", [](In<Any<0>> x, Val<Index> at, Out<Any<0>> out) {
    const auto i = unit_pos();
    const auto from = x.slice(at, 4 * lines).as<Four>();
    out.slice(3, 4 * lines).as<Four>()[i] = from[i] + from[0] + x.slice(i, 4).as<Four>()[0];
  });
  const auto sliced_before = kernel(
      "sliced_before", [](In<Four> x, Out<Four> out) { out[unit_pos()] = x[unit_pos()] + x[0]; });
  for (const Scalar type : {Scalar::u8, Scalar::f32, Scalar::f64}) {
    for (const Index at : {1, 2}) {
      const AnyBuffer x = counting(type, 4 * lines + 8, 0);
      const AnyBuffer here = sentinels({type}, 4 * lines + 8);
      const AnyBuffer before = sentinels({type}, 4 * lines + 8);
      launch(sliced_here, Grid{1, lines}, x, at, here);
      launch(sliced_before, Grid{1, lines}, x.slice(at, 4 * lines).lines(4),
             before.slice(3, 4 * lines).lines(4));
      std::vector<u64> wanted_here(here.size(), untouched_bits(type));
      std::vector<u64> wanted_before = wanted_here;
      for (Index i = 0; i < 4 * lines; ++i) {
        wanted_before[3 + i] = from_integer(type, 2 * at + i + i % 4);
        wanted_here[3 + i] = from_integer(type, 2 * at + i + i % 4 + i / 4 + i % 4);
      }
      expect_bits(here, wanted_here);
      expect_bits(before, wanted_before);
    }
  }
}

TEST_CASE("a store through one type is seen by a load through another") {
  const auto pun = kernel("pun", [](InOut<u32> words, Out<u32> out) {
    const auto i = unit_pos();
    const auto cells = shared<u32>(cube_dim());
    for (const auto& [memory, row] : {std::pair(words, 0), std::pair(cells, 1)}) {
      memory[i] = 0x11223344;
      memory.as<u8>()[4 * i + 1] = cast<u8>(i);
      const auto patched = memory[i];
      memory.as<f32>()[i] = 1.0F;
      out[row * cube_dim() + i] = patched ^ memory[i];
    }
  });
  const auto out = sentinels<u32>(Index{2} * 19);
  launch(pun, Grid{1, 19}, sentinels<u32>(19), out);
  expect_each(out, [](Index i) { return (0x11220044 | i % 19 << 8) ^ 0x3f800000; });
}

TEST_CASE("one buffer may be passed twice, whole or overlapping") {
  const auto mix = kernel("mix", [](In<i32> a, InOut<i32> b, Val<i32> trips, Out<i32> out) {
    const auto i = 2 * unit_pos();
    const auto before = a[i + 1];
    Var<i32> sum = 0;
    for ([[maybe_unused]] const auto trip : range(trips)) {
      b[i] += 100;
      b[i + 1] += 1000;
      sum += a[i + 1];
    }
    out[unit_pos()] = sum + a[i + 1] - before;
  });
  for (const Index units : {1, 19}) {
    const auto run = [&](const Buffer<i32>& a, const Buffer<i32>& b, Index first, Index gain) {
      const auto out = sentinels<i32>(units);
      launch(mix, Grid{1, units}, a, b, 3, out);
      expect_each(out, [&](Index i) { return 3 * (first + 2 * i) + 9 * gain; });
    };
    run(counting<i32>(2 * units, 0), counting<i32>(2 * units, 0), 1, 0);
    const auto same = counting<i32>(2 * units, 0);
    run(same, same, 1, 1000);
    const auto shifted = counting<i32>(2 * units + 1, 0);
    run(shifted, shifted.slice(1, 2 * units), 1, 100);
  }
}

TEST_CASE("of two stores to one buffer under two names, the later is kept") {
  const auto twice = kernel("twice", [](Out<i32> a, Out<i32> b) {
    a[unit_pos()] = 1;
    b[unit_pos()] = 2;
    if_(unit_pos() % 2 == 0, [&] { a[unit_pos()] = 1; });
  });
  const auto x = sentinels<i32>(19);
  launch(twice, Grid{1, 19}, x, x);
  expect_each(x, [](Index i) { return 1 + i % 2; });
}

TEST_CASE("a load is not reused across a store that may hit the same element") {
  const auto reload = kernel("reload", [](InOut<i32> x, In<i32> where, Out<i32> out) {
    const auto mine = x.slice(2 * unit_pos(), 2);
    const auto first = mine[0];
    mine[where[unit_pos()]] = 50;
    const auto second = mine[0];
    if_(unit_pos() % 3 == 0, [&] { x[2 * unit_pos()] = 70; });
    out[unit_pos()] = first + second * 100 + mine[0] * 10000;
  });
  const std::vector<i32> where = {0, 1, 1, 1, 0, 0, 1};
  const auto out = sentinels<i32>(7);
  launch(reload, Grid{1, 7}, counting<i32>(14, 0), upload(where), out);
  expect_each(out, [&](Index i) {
    const Index second = where[i] == 0 ? 50 : 2 * i;
    return 2 * i + second * 100 + (i % 3 == 0 ? 70 : second) * 10000;
  });
}

}  // namespace
}  // namespace conformance
