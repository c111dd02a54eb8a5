// Constant tables, views that are chosen on the device, arrays of several axes, and lanes by index.

#include <numeric>

#include "conformance/support/harness.hpp"

namespace conformance {
namespace {

using test::says;

TEMPLATE_TEST_CASE("a constant table is indexed on the device", "", u8, i16, f64) {
  std::vector<TestType> squares(15);
  const auto look_up = kernel("look_up", [&](Out<TestType> out) {
    const auto table = constant_table(squares);
    const auto i = absolute_pos();
    out[i] = select(i < 15, table.load_or(i, 1), table.slice(2, 13)[i * 7 % 13]);
  });
  const auto out = sentinels<TestType>(40);
  for (const int base : {0, 9}) {
    std::ranges::generate(squares, [&, n = 0]() mutable { return ++n, TestType(base + n * n); });
    launch(look_up, Grid{2, 20}, out);
    expect_each(out, [&](Index i) { return squares[i < 15 ? i : 2 + i * 7 % 13]; });
  }
}

struct Material {
  u8 kind;
  f32 colour[3];
};
KILN_STRUCT(Material, kind, colour);

TEST_CASE("a table holds structs or rows, and an index beyond it is a fault") {
  static constexpr Material materials[] = {{1, {10, 20, 30}}, {2, {40, 50, 60}}};
  static constexpr i32 weights[2][3] = {{100, 200, 300}, {400, 500, 600}};
  const auto shade = kernel("shade", [](Out<f32> out) {
    const auto i = unit_pos();
    const Val<Material> own = constant_table(materials)[i / 3];
    out[i] = own.colour[i % 3] + cast<f32>(own.kind + constant_table(weights)[i % 2][i % 3]);
  });
  const auto out = sentinels<f32>(7);
  launch(shade, Grid{1, 7}, out);
  CHECK_THAT(next_fault(), says("read element 2 of the constant table of line ") &&
                               says("which has 2 (cube 0, unit 6)"));
  expect(out, {111, 521, 331, 442, 252, 662, 100});
}

TEST_CASE("select chooses between buffers, tensors and arrays, unit by unit") {
  const auto route = kernel("route", [](InOut<i32> a, InOut<i32> b, TensorIn<i32> rows,
                                        TensorIn<i32> columns, Out<i32> out) {
    const auto i = unit_pos();
    const auto own = select(i % 2 == 0, a, b);
    own[i] += 100;
    atomic_add(own.slice(12, 2), i / 6, 1);
    const auto matrix = select(i < 6, rows, columns);
    const In<i32> either = select(i == 3, constant_table<i32>({-5}), own);
    out[i] = matrix[{1, 0}] * 10000 + (matrix.extent(0) + own.size()) * 100 +
             either[select(i == 3, 0, i)] % 2;
  });
  const auto a = upload(std::vector<i32>(14, 0));
  const auto b = upload(std::vector<i32>(15, 0));
  const Tensor matrix(counting<i32>(6, 0), {2, 3});
  const auto out = sentinels<i32>(12);
  launch(route, Grid{1, 12}, a, b, matrix, matrix.permute({1, 0}), out);
  expect_each(a, [](Index i) { return i >= 12 ? 3 : i % 2 == 0 ? 100 : 0; });
  expect_each(b, [](Index i) { return i == 14 ? 0 : i >= 12 ? 3 : i % 2 == 1 ? 100 : 0; });
  expect_each(
      out, [](Index i) { return (i < 6 ? 30200 : 10300) + (14 + i % 2) * 100 - (i == 3 ? 1 : 0); });
}

TEST_CASE("only the buffer that select has chosen is checked") {
  const auto pick = kernel("pick", [](In<i32> a, In<i32> b, Out<i32> out) {
    out[unit_pos()] = select(unit_pos() < 3, a, b)[unit_pos()];
  });
  const auto out = sentinels<i32>(6);
  launch(pick, Grid{1, 6}, counting<i32>(3, 10), counting<i32>(5, 20), out);
  CHECK_THAT(next_fault(), says("read element 5 of argument 2, which has 5 (cube 0, unit 5)"));
  expect(out, {10, 11, 12, 23, 24, 0});
}

TEST_CASE("two shared arrays swap roles on each trip") {
  const auto blur = kernel("blur", [](Val<i32> steps, Out<i32> out) {
    const auto i = unit_pos();
    const auto even = shared<i32>(9);
    const auto odd = shared<i32>(9);
    even[i] = i;
    for (auto step : range(steps)) {
      sync_cube();
      const auto from = select(step % 2 == 0, even, odd);
      select(step % 2 == 0, odd, even)[i] = from[i] + from[(i + 1) % 9];
    }
    out[i] = select(steps % 2 == 0, even, odd)[i];
  });
  const auto out = sentinels<i32>(9);
  launch(blur, Grid{1, 9}, 3, out);
  expect_each(out, [](Index i) { return i + 3 * ((i + 1) % 9) + 3 * ((i + 2) % 9) + (i + 3) % 9; });
}

TEST_CASE("a shared or local array has several axes, each with its own check") {
  const auto turn = kernel("turn", [](Val<i32> shift, Out<i32> out) {
    const auto tile = shared<i32>(5, 7);
    const auto own = local<i32>(2, 3, 2);
    const auto i = unit_pos();
    tile[{i / 7, i % 7}] = i;
    sync_cube();
    own[{1, i % 3, 0}] = tile[{i % 5, i / 5 + select(i == 30, shift, 0)}];
    out[i] = own.storage()[6 + 2 * (i % 3)];
  });
  const auto out = sentinels<i32>(35);
  launch(turn, Grid{1, 35}, 1, out);
  CHECK_THAT(next_fault(), says("read element 7 of axis 1 of the shared array of line "));
  expect_each(out, [](Index i) { return i == 30 ? 0 : i % 5 * 7 + i / 5; });
}

TEST_CASE("a lane is read and replaced by an index of the device") {
  const auto lanes = kernel("lanes", [](In<Line<i16, 4>> x, Out<i32> out) {
    const auto i = unit_pos();
    const Val<Line<i16, 4>> changed = with_lane(x[0], i, -1);
    out[i] = x[0][i] * 1000 + changed[0] + changed[1] + changed[2] + changed[3];
  });
  const auto out = sentinels<i32>(5);
  launch(lanes, Grid{1, 5}, upload(std::vector<Line<i16, 4>>{{1, 2, 4, 8}}), out);
  CHECK_THAT(next_fault(), says("an index is outside a line of 4") && says("unit 4"));
  expect(out, {1013, 2012, 4010, 8006, 15});
}

TEMPLATE_TEST_CASE("dp4a adds the products of four bytes", "", i32, u32) {
  using Byte = std::conditional_t<std::is_signed_v<TestType>, i8, u8>;
  const std::vector<TestType> words = {
      TestType(0x80808080), TestType(0xffffffff), 0x7f7f7f7f, 0x01fe7f80, 0, 0x12345678};
  const auto products = kernel("products", [](In<TestType> x, Out<TestType> out) {
    const auto i = unit_pos();
    out[i] = dp4a(x[i / 6], x[i % 6], x[2]);
  });
  const auto out = sentinels<TestType>(36);
  launch(products, Grid{1, 36}, upload(words), out);
  expect_each(out, [&](Index i) {
    const auto a = std::bit_cast<std::array<Byte, 4>>(words[i / 6]);
    const auto b = std::bit_cast<std::array<Byte, 4>>(words[i % 6]);
    return std::inner_product(a.begin(), a.end(), b.begin(), i64{words[2]});
  });
}

}  // namespace
}  // namespace conformance
