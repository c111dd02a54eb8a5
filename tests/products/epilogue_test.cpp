// What a product's sums go through as they are stored.

#include <cmath>

#include "kiln/kernels/blocks.hpp"
#include "products/support.hpp"

namespace products {
namespace {

/// Scales each row by a table, and zeroes what lies above the diagonal.
const auto lower_triangle = [](const kernels::Sums<f32>& sums, TensorIn<f32> scales) {
  const auto factors = scales.load({sums.batch, sums.row, 0}, {sums.values.shape()[0], 1});
  return select(sums.columns() <= sums.rows(), sums.values * factors, 0);
};

void check_lower_triangle(Scalar type, Index m, Index n, Index k,
                          const kernels::MatmulOptions& options) {
  Random random(1);
  const Array a = random.array(type, {2, m, k});
  const Array b = random.array(type, {k, n});
  const Array scales = random.array(Scalar::f32, {2, m, 1});
  const Placed c = random.output(Scalar::f32, {2, m, n});
  kernels::matmul(device(), dense(type, a).tensor, dense(type, b).tensor,
                  Destination::fused(c.tensor, lower_triangle, dense(Scalar::f32, scales).tensor),
                  options);
  const Array sums = product(a, b, {2, m, n});
  const auto wanted = [&](const Shape& at) {
    return at[2] <= at[1] ? sums.at(at) * scales.at(at) : 0;
  };
  expect_near(c, array_of(sums.shape, wanted), 1e-5 * f64(k));
}

TEST_CASE("a function of blocks is a product's epilogue, with rows, columns and tensors",
          "[device]") {
  check_lower_triangle(Scalar::f16, 70, 72, 16, {});
  check_lower_triangle(Scalar::f32, 3, 5, 40, {.k_parts = 2});
}

TEST_CASE("an epilogue also follows the stage loaders, and few columns", "[large]") {
  check_lower_triangle(Scalar::f32, 40, 70, 33, {.stages = 2});
  check_lower_triangle(Scalar::f32, 40, 2, 33, {});
}

TEST_CASE("a product with a decoder and an epilogue is tuned", "[large]") {
  const Reproducible mode;
  Random random(2);
  const Placed a = dense(Scalar::f32, random.array(Scalar::f32, {40, 50}));
  const Placed b = dense(Scalar::i8, random.array(Scalar::i8, {50, 90}));
  const auto decode = [](const kernels::Piece& at, TensorIn<i8> bytes) {
    return cast<f32>(bytes.load({at.row, at.column}, {at.rows, at.columns})) / 8;
  };
  const auto run = [&] {
    const Placed c = blank(Scalar::f32, {40, 90});
    const auto squared = [](const kernels::Sums<f32>& sums) { return sums.values * sums.values; };
    kernels::matmul(device(), a.tensor, kernels::decoded_operand({50, 90}, decode, b.tensor),
                    Destination::fused(c.tensor, squared));
    return c.read();
  };
  const Array usual = run();
  // The fake clock slows down with each reading, so the default is the slowest.
  int readings = 0;
  const Tuning tuning({.seconds = 1000, .clock = [&] { return std::log(++readings); }});
  expect_same(run(), usual);
  CHECK(readings > 0);
}

TEST_CASE("SiLU keeps its tails", "[device][extremes]") {
  const Scalar type = GENERATE(Scalar::f32, Scalar::f64);
  Array x = Random(1).extremes(type, 4);
  for (int i = -800; i < 60; ++i) {
    x.values.push_back(rounded_to(type, i * 0.97));
  }
  x.shape = {1, std::ssize(x.values)};
  std::vector<Bounded> wanted;
  for (const Wide own : x.values) {
    const Wide share = 1 / (1 + std::exp(-own));
    const Wide value = share == 0 ? 0 : own * share;
    wanted.push_back({value, std::abs(value) * 12 * roundoff(type) + 4 * least_of(type)});
  }
  const Placed y = dense(type, x);
  kernels::matmul(device(), dense(type, Array({1, 1})).tensor, dense(type, Array(x.shape)).tensor,
                  Destination::activated(y, y.tensor, Activation::silu));
  expect_within(y, wanted);
}

}  // namespace
}  // namespace products
