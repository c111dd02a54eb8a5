#pragma once

// What the tests of blocks share, beside the library's arrays.

#include "kiln/blocks.hpp"
#include "products/support.hpp"

namespace blocks {

using namespace kiln;
using library::Array;
using library::blank;
using library::dense;
using library::device;
using library::expect_near;
using library::expect_same;
using library::Placed;
using library::Random;
using library::Shape;
using products::array_of;
using test::says;

using Reals = Block<f32>;

/// Whole numbers from -3 to 3, whose sums of products are exact in any order.
inline Array wholes(const Shape& shape, u64 seed) {
  Random random(seed);
  return array_of(shape, [&](const Shape&) { return f64(random.below(7) - 3); });
}

/// What one cube makes of the whole of `x` as a block. The result has the shape `sides`.
inline Array through(const Array& x, const Shape& sides,
                     const std::function<Reals(const Reals&)>& function) {
  const Placed output = blank(Scalar::f32, sides);
  kernel("through", [&](TensorIn<f32> in, TensorOut<f32> out) {
    const auto origin = [](const Shape& shape) { return std::vector(shape.size(), Val<Index>(0)); };
    out.store(origin(sides), function(in.load(origin(x.shape), x.shape)));
  }).launch(device(), Grid::blocks(1, 1), dense(Scalar::f32, x).tensor, output.tensor);
  return output.read();
}

}  // namespace blocks
