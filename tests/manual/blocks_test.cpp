// The code of the tutorial on blocks.

#include "fast-kernels_1.inc"
#include "manual/support.hpp"

namespace manual {
namespace {

// clang-format off
// NOLINTBEGIN(readability-braces-around-statements)
#include "fast-kernels_3.inc"
#include "fast-kernels_4.inc"
#include "fast-kernels_5.inc"
#include "fast-kernels_6.inc"
// NOLINTEND(readability-braces-around-statements)
// clang-format on

TEST_CASE("the tutorial on blocks gives the results that it states", "[device]") {
#include "fast-kernels_2.inc"
  CHECK(doubled == std::vector<f32>{2, 4, 6, 8, 10, 12});
  const AnyTensor rows(x.storage(), {1, 2, 3});
  const AnyTensor matrix(x.storage(), {2, 3});
  const AnyTensor shares(z.storage(), {2, 3});
  row_softmax.launch(device, Grid::blocks(2, 1), matrix, shares, 3);
  check_near(z.read(), {0.0900306f, 0.244728f, 0.665241f, 0.0900306f, 0.244728f, 0.665241f});
  causal_attention.launch(device, Grid::blocks({2, 1}, {64, 1}), rows, rows, rows,
                          AnyTensor(z.storage(), {1, 2, 3}), 0.0f, 3);
  check_near(z.read(), {1, 2, 3, 2.5f, 3.5f, 4.5f});
}

TEST_CASE("the tutorial's products give a matrix times its transpose", "[cpu]") {
  const Device device = Device::open();
  const Tensor matrix(device.upload(std::vector<f32>{1, 2, 3, 4, 5, 6}), {2, 3});
  const Tensor<f32> plain = filled({2, 2}, 0);
  const Tensor<f32> by_tuner = filled({2, 2}, 0);
  product.launch(device, Grid::blocks({2, 2}, {128, 128}), matrix, matrix.permute({1, 0}), plain);
  tuned.launch(device, {2, 2}, matrix, matrix.permute({1, 0}), by_tuner);
  CHECK(plain.read() == std::vector<f32>{14, 32, 32, 77});
  CHECK(by_tuner.read() == plain.read());
}

}  // namespace
}  // namespace manual
