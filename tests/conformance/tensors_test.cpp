#include "conformance/support/harness.hpp"

namespace conformance {
namespace {

using test::says;

/// Copies a tensor of any rank, with one unit for each element.
const auto copy = kernel("copy", [](TensorIn<i32> from, TensorOut<i32> to, Val<Index> count) {
  if_(absolute_pos() >= count, [] { exit_unit(); });
  std::vector<Val<Index>> reversed;
  Var<Index> rest = absolute_pos();
  for (int axis = from.rank() - 1; axis >= 0; --axis) {
    reversed.push_back(rest % from.extent(axis));
    rest /= from.extent(axis);
  }
  const std::vector<Val<Index>> at(reversed.rbegin(), reversed.rend());
  to[at] = from[at];
});

/// Checks the elements that a kernel sees, and those that the host reads.
void expect_elements(const Tensor<i32>& tensor, const std::vector<i32>& wanted,
                     Here here = Here::current()) {
  const auto dense = sentinels<i32>(tensor.size());
  const std::vector<Index> shape(tensor.shape().begin(), tensor.shape().end());
  launch(copy, Grid::covering(tensor.size(), 8), tensor, Tensor(dense, shape), tensor.size());
  expect(dense, wanted, here);
  CHECK(tensor.read() == wanted);
}

TEST_CASE("a tensor is sliced, permuted, reversed and broadcast without a copy") {
  const Tensor matrix(counting<i32>(6, 1), {2, 3});
  expect_elements(matrix, {1, 2, 3, 4, 5, 6});
  expect_elements(matrix.permute({1, 0}), {1, 4, 2, 5, 3, 6});
  expect_elements(matrix.slice(1, 0, 2, 2), {1, 3, 4, 6});
  expect_elements(matrix.slice(1, 2, 3, -1).slice(0, 1, 2, -1), {6, 5, 4, 3, 2, 1});
  expect_elements(matrix.slice(1, 1, 1).broadcast({2, 2, 3}), {2, 2, 2, 5, 5, 5, 2, 2, 2, 5, 5, 5});
  expect_elements(Tensor(counting<i32>(1, 9), {}), {9});
}

TEST_CASE("a tensor is reshaped without a copy wherever strides can say so") {
  const Tensor cube(counting<i32>(24, 0), {2, 3, 4});
  const auto reshapes = [](const Tensor<i32>& tensor, const std::vector<Index>& shape) {
    const Tensor<i32> reshaped = tensor.reshape(shape);
    CHECK(reshaped.shape().size() == shape.size());
    expect_elements(reshaped, tensor.read());
  };
  reshapes(cube, {4, 1, -1});
  reshapes(cube.slice(2, 1, 2), {3, 2, 2});
  reshapes(cube.slice(2, 3, 2, -2), {6, 1, 2, 1});
  reshapes(cube.permute({2, 0, 1}), {2, 2, 6});
  reshapes(cube.slice(1, 1, 1).slice(0, 0, 1).broadcast({2, 3, 4}), {6, 2, 2});
  CHECK(cube.reshape({-1, 3}).shape()[0] == 8);
  CHECK(cube.slice(0, 0, 0).reshape({5, -1}).shape()[1] == 0);
  CHECK_THROWS_WITH(cube.reshape({5, -1}), says("(2, 3, 4) cannot be reshaped to (5, -1)"));
  CHECK_THROWS_WITH(cube.reshape({-1, -1}), says("cannot have the shape (-1, -1)"));
  CHECK_THROWS_WITH(cube.slice(2, 0, 2).reshape({12}),
                    says("tensors_test.cpp:") && says("has no view of shape (12). Copy it first"));
}

TEST_CASE("`empty` with a shape gives a dense tensor") {
  const Tensor<i32> matrix = device().empty<i32>({2, 3});
  launch(copy, Grid{1, 6}, Tensor(counting<i32>(6, 1), {2, 3}), matrix, 6);
  expect(matrix.storage().as<i32>(), {1, 2, 3, 4, 5, 6});
  CHECK(device().empty<f16>(matrix.shape()).strides()[0] == 3);
  CHECK(device().empty<u8>({5}).shape().size() == 1);
  CHECK_THROWS_WITH(device().empty<i32>({2, -3}), says("cannot have the shape (2, -3)"));
}

TEST_CASE("the rows of a tensor may overlap") {
  expect_elements(Tensor(counting<i32>(16, 10), {3, 4}, {1, 1}),
                  {10, 11, 12, 13, 11, 12, 13, 14, 12, 13, 14, 15});
}

TEST_CASE("a tensor of eight axes takes more words than push constants hold") {
  const Tensor cube(counting<i32>(256, 0), std::vector<Index>(8, 2));
  std::vector<i32> bits_reversed(256);
  for (int i = 0; i < 256; ++i) {
    for (int bit = 0; bit < 8; ++bit) {
      bits_reversed[i] |= (i >> bit & 1) << (7 - bit);
    }
  }
  expect_elements(cube.permute({7, 6, 5, 4, 3, 2, 1, 0}), bits_reversed);
}

TEST_CASE("a store through a view changes only its elements") {
  const auto storage = sentinels<i32>(8);
  const Tensor odd = Tensor(storage, {2, 4}).slice(1, 3, 2, -2);
  launch(copy, Grid{1, 4}, Tensor(counting<i32>(4, 1), {2, 2}), odd, 4);
  const i32 kept = untouched<i32>;
  expect(storage, {kept, 2, kept, 1, kept, 4, kept, 3});
}

TEST_CASE("a tensor without elements is launched on, and its other axes keep their extents") {
  expect_elements(Tensor(device().empty<i32>(0), {0, 5}), {});
  const auto row_sums = kernel("row_sums", [](TensorIn<i32> x, Out<i32> sums) {
    Var<i32> sum = 0;
    for (auto column : range(x.extent(1))) {
      sum += x[{unit_pos(), column}];
    }
    sums[unit_pos()] = sum;
  });
  const auto sums = sentinels<i32>(3);
  launch(row_sums, Grid{1, 3}, Tensor(device().empty<i32>(0), {3, 0}), sums);
  expect(sums, {0, 0, 0});
}

TEST_CASE("each index of a tensor is checked against its own axis") {
  const auto pick = kernel("pick", [](TensorIn<i32> x, Out<i32> out, Val<i32> row,
                                      Val<i32> column) { out[0] = x[{row, column}]; });
  const Tensor matrix(counting<i32>(6, 1), {2, 3});
  const auto out = sentinels<i32>(1);
  launch(pick, Grid{1, 1}, matrix, out, 0, 3);
  CHECK_THROWS_WITH(device().wait(), says("read element 3 of axis 1 of argument 1, which has 3"));
  expect(out, {0});
}

TEST_CASE("load_or and store_if_inside overhang each axis of a tensor") {
  const auto shift = kernel("shift", [](TensorIn<i32> x, TensorOut<i32> y) {
    auto row = unit_pos_y(), column = unit_pos_x();
    y.store_if_inside({row, column}, x.load_or({row - 1, column + 1}, -1));
  });
  const auto out = sentinels<i32>(6);
  launch(shift, Grid{1, {4, 3}}, Tensor(counting<i32>(6, 1), {2, 3}), Tensor(out, {2, 3}));
  expect(out, {-1, -1, -1, 2, 3, -1});
}

TEST_CASE("a view that makes no sense is refused") {
  const auto storage = counting<i32>(6, 1);
  const Tensor matrix(storage, {2, 3});
  CHECK_THROWS_WITH(Tensor(storage, {2, 4}), says("tensors_test.cpp:") && says("6"));
  CHECK_THROWS_WITH(Tensor(storage, {2, 3}, {4, 1}), says("buffer"));
  CHECK_THROWS_WITH(matrix.slice(1, 2, 2), says("axis 1"));
  CHECK_THROWS_WITH(matrix.permute({0, 0}), says("does not name each axis"));
  CHECK_THROWS_WITH(matrix.broadcast({2, 6}), says("broadcast"));
  CHECK_THROWS_WITH(
      copy.launch(device(), Grid{1, 6}, matrix, matrix.slice(0, 0, 1).broadcast({2, 3}), 6),
      says("is broadcast on axis 0, so it cannot be written"));
}

}  // namespace
}  // namespace conformance
