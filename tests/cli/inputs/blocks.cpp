#include <kiln/blocks.hpp>

using namespace kiln;

const auto gram = kernel("gram", [](TensorIn<Any<>> x, TensorOut<f32> y) {
  const auto rows = x.load({0, 0, 0}, {64, 32});
  y.store({0, 0}, dot<f32>(rows, rows.transposed()));
});

const auto doubled = kernel("doubled", [](InOut<i32> x) {
  const auto i = cube_pos() * 2 + Block<Index>::iota({2}, 0);
  x.store(i, x.load(i, i < x.size()) * 2, i < x.size());
  print("from {}\n", i.min(0).item());
});
