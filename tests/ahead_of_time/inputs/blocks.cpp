#include <kiln/blocks.hpp>

using namespace kiln;

const auto product = kernel("product", [](TensorIn<f16> a, TensorIn<f16> b, TensorOut<f32> c) {
  const auto row = cube_pos_x() * 32;
  const auto column = cube_pos_y() * 32;
  Var<Block<f32>> sum = Block<f32>::full({32, 32}, 0);
  for (auto k : range(0, a.extent(1), 16)) {
    sum = dot(a.load({row, k}, {32, 16}), b.load({k, column}, {16, 32}), sum);
  }
  c.store({row, column}, sum);
});

const auto doubled = kernel("doubled", [](InOut<i32> x) {
  const auto i = cube_pos() * 4 + Block<Index>::iota({4}, 0);
  x.store(i, x.load(i, i < x.size()) * 2, i < x.size());
});
