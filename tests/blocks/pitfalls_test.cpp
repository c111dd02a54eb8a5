// Kernels that other block compilers have got wrong.

#include "blocks/programs.hpp"
#include "blocks/support.hpp"

namespace blocks {
namespace {

Array sum_of(const Array& a, const Array& b, f64 times = 1) {
  return array_of(a.shape, [&](const Shape& at) { return a.at(at) + times * b.at(at); });
}

TEST_CASE("a load sees an earlier store of the same kernel, and not a later one", "[device]") {
  const Array x = wholes({48, 48}, 1);
  const Placed memory = dense(Scalar::f32, x);
  const Placed seen = blank(Scalar::f32, x.shape);
  kernel("twice", [](TensorInOut<f32> t, TensorOut<f32> out) {
    const auto before = t.load({0, 0}, {48, 48});
    t.store({0, 0}, before.transposed() + 1);
    out.store({0, 0}, t.load({0, 0}, {48, 48}) * 10 + before);
  }).launch(device(), Grid::blocks(1, 1), memory.tensor, seen.tensor);
  expect_near(seen, array_of(x.shape,
                             [&](auto& at) { return (x.at({at[1], at[0]}) + 1) * 10 + x.at(at); }));
}

TEST_CASE("a loop's loads do not run ahead of its stores", "[device]") {
  // Each trip overwrites the block that it has read, and the one that the next trip reads.
  const Array x = wholes({64, 16}, 1);
  const Array ones({16, 16}, 1);
  const Placed memory = dense(Scalar::f16, x);
  const Placed sums = blank(Scalar::f32, {16, 16});
  kernel("chain",
         [](TensorInOut<f16> t, TensorIn<f16> w, TensorOut<f32> out) {
           Var<Reals> sum = Reals::full({16, 16}, 0);
           for (const auto row : range(0, t.extent(0), 16)) {
             const auto own = t.load({row, 0}, {16, 16});
             t.store({row, 0}, Block<f16>::full({32, 16}, cast<f16>(row / 16)));
             sum = dot(own, w.load({0, 0}, {16, 16}), sum);
           }
           out.store({0, 0}, sum);
         })
      .launch(device(), Grid::blocks(1, 1, {.stages = 3}), memory.tensor,
              dense(Scalar::f16, ones).tensor, sums.tensor);
  const Array first = array_of({16, 16}, [&](auto& at) { return x.at(at); });
  expect_near(sums, sum_of(products::product(first, ones, {16, 16}), ones, 16 * (0 + 1 + 2)));
}

Reals pipelined(const TensorIn<f16>& a, const TensorIn<f16>& b, const Reals& start) {
  Var<Reals> sum = start;
  for (const auto k : range(0, a.extent(1), 16)) {
    sum = dot(a.load({0, k}, {64, 16}), b.load({k, 0}, {16, 32}), sum);
  }
  return sum;
}

TEST_CASE("pipelined loops stand side by side, nest, and may have no trips", "[device][long]") {
  const Index depth = GENERATE(0, 16, 80);
  const Array a = wholes({64, 80}, 1);
  const Array b = wholes({80, 32}, 2);
  const Placed out = blank(Scalar::f32, {64, 32});
  static const auto loops = kernel("loops", [](TensorIn<f16> x, TensorIn<f16> y, TensorOut<f32> z) {
    Var<Reals> sum = pipelined(x, y, pipelined(x, y, Reals::full({64, 32}, 1)));
    for (const auto k : range(0, x.extent(1), 32)) {
      sum = pipelined(x, y, dot(x.load({0, k}, {64, 32}), y.load({k, 0}, {32, 32}), sum));
    }
    z.store({0, 0}, sum);
  });
  loops.launch(device(), Grid::blocks(1, 1, {.stages = 3}),
               dense(Scalar::f16, a).tensor.slice(1, 0, depth), dense(Scalar::f16, b).tensor,
               out.tensor);
  const Array inside = array_of(a.shape, [&](auto& at) { return at[1] < depth ? a.at(at) : 0; });
  const Index times = 3 + (depth + 31) / 32;
  expect_near(out, sum_of(Array({64, 32}, 1), products::product(inside, b, {64, 32}), f64(times)));
}

TEST_CASE("a product may have sides of 1, 3, 96, 192 and 229", "[device][long]") {
  const Scalar type = GENERATE(Scalar::f32, Scalar::f16);
  const BlockSizes sizes =
      GENERATE(BlockSizes{1, 229, 96}, BlockSizes{3, 1, 229}, BlockSizes{192, 3, 1},
               BlockSizes{64, 96, 48}, BlockSizes{229, 16, 3}, BlockSizes{1, 192, 16});
  const Shape shape = {sizes.m, sizes.n + 8};
  const Array a = wholes({shape[0], sizes.k + 8}, 1);
  const Array b = wholes({sizes.k + 8, shape[1]}, 2);
  const Placed c = blank(Scalar::f32, shape);
  CAPTURE(sizes.m, sizes.n, sizes.k);
  bench::blocks::sized_product.launch(
      device(), Grid::blocks({shape[0], shape[1]}, {sizes.m, sizes.n}), dense(type, a).tensor,
      dense(type, b).tensor, c.tensor, sizes);
  expect_near(c, products::product(a, b, shape));
}

TEST_CASE("variables exchange their blocks, and leave a loop early", "[device]") {
  const Array x = wholes({5, 24}, 1);
  const Array got = through(x, x.shape, [](const Reals& block) {
    Var<Reals> a = block;
    Var<Reals> b = Reals::iota({5, 24}, 1);
    Var<Index> trips = 0;
    while_([&] { return trips < 9; },
           [&](Loop loop) {
             const Reals old = a;
             a = b;
             b = old + 1;
             if_(++trips == 3, [&] { break_(loop); });
           });
    return a * 100 + b;
  });
  expect_same(got,
              array_of(x.shape, [&](auto& at) { return f64(at[1] + 1) * 100 + x.at(at) + 2; }));
}

}  // namespace
}  // namespace blocks
