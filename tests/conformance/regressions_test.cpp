// What the differential fuzzer has found.

#include <cmath>

#include "conformance/support/harness.hpp"

namespace conformance {
namespace {

TEST_CASE("min and max ignore a NaN beside a number that cannot be one") {
  const auto extremes = kernel("extremes", [](Val<i64> whole, Val<f32> nan, Out<f32> out) {
    const auto number = ceil(cast<f32>(whole));
    const auto made = bit_cast<f32>(cast<i32>(whole) | 0x7fffffff);
    const std::array results = {min(nan, number), min(number, nan),  max(nan, number),
                                max(number, nan), min(made, number), max(number, made)};
    for (Index i = 0; const auto& result : results) {
      out[i++] = result;
    }
  });
  for (const i64 whole : {-7, 0, 9}) {
    const auto out = sentinels<f32>(6);
    launch(extremes, Grid{1, 1}, whole, NAN, out);
    expect_each(out, [&](Index) { return whole; });
  }
}

TEST_CASE("an index may have only its top bit") {
  const auto gather = kernel("gather", [](In<Line<u8, 8>> x, In<u64> table, Out<u64> out) {
    const auto line = x[unit_pos()];
    out[unit_pos()] = table.load_or(cast<i64>(max(line, 1)[4]) << 63, 5);
  });
  const auto out = sentinels<u64>(19);
  launch(gather, Grid{1, 19}, upload(random_values(Scalar::u8, 152, 1)).lines(8), upload<u64>({77}),
         out);
  const Numbers bytes = random_values(Scalar::u8, 152, 1);
  expect_each(out,
              [&](Index i) { return std::max<u64>(bytes.bits[i * 8 + 4], 1) % 2 == 0 ? 77 : 5; });
}

TEST_CASE("a byte can be spread over a line and doubled") {
  const auto spread = kernel("spread", [](In<u8> x, Out<Line<u8, 4>> out) {
    const Val<Line<u8, 4>> line = x[unit_pos()];
    out[unit_pos()] = line + line;
  });
  const auto out = sentinels<u8>(128);
  launch(spread, Grid{1, 32}, counting<u8>(32, 110), out.as<Line<u8, 4>>());
  expect_each(out, [](Index i) { return 2 * (110 + i / 4); });
}

TEMPLATE_TEST_CASE("the only unit of a plane stores a narrowed value and nothing beside it", "", u8,
                   i16, bf16, u32) {
  using T = TestType;
  using Wider = std::conditional_t<sizeof(T) == 4, i64, i32>;
  const auto narrow = kernel(
      "narrow", [](In<Wider> x, Out<T> out) { out[unit_pos()] = cast<T>(x[unit_pos()] / 3); });
  const auto choose = kernel("choose", [](In<Wider> x, InOut<T> out) {
    out[unit_pos()] = select(unit_pos() == 0, cast<T>(x[unit_pos()] / 3), out[unit_pos()]);
  });
  for (const Index units : {1, 16, 17, 65}) {
    const auto out = upload(std::vector<T>(128, T(99)));
    launch(choose, Grid{1, units}, counting<Wider>(128, 20), out);
    expect_each(out, [](Index i) { return i == 0 ? 6 : 99; });
    launch(narrow, Grid{1, units}, counting<Wider>(128, 20), out);
    expect_each(out, [&](Index i) { return i < units ? (20 + i) / 3 : 99; });
  }
}

}  // namespace
}  // namespace conformance
