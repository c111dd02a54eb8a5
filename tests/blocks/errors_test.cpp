// Mistakes with blocks, and their messages.

#include "blocks/support.hpp"
#include "frontend/support.hpp"

namespace blocks {
namespace {

using frontend::place;
using frontend::usage_error;

std::string error_of(const std::function<void(const TensorInOut<f32>&)>& body,
                     const Grid& grid = Grid::blocks(1, 1)) {
  const Placed memory = dense(Scalar::f32, Array({4, 4}));
  return usage_error([&] {
    kernel("probe", [&](TensorInOut<f32> t) { body(t); }).launch(device(), grid, memory.tensor);
  });
}

Reals ones(const Shape& shape) {
  return Reals::full(shape, 1);
}

#define CHECK_REFUSED(code, text)                                                \
  CHECK_THAT(error_of([]([[maybe_unused]] const TensorInOut<f32>& t) { code; }), \
             says(place() + "in kernel 'probe', ") && says(text))

// clang-format off
TEST_CASE("shapes that do not go together get the line and both shapes", "[host]") {
  CHECK_REFUSED(ones({4, 3}) + ones({4}), "blocks of {4, 3} and {4} do not go together");
  CHECK_REFUSED(select(ones({2, 3}) > 0, 1.0f, ones({3, 2})), "blocks of {2, 3} and {3, 2}");
  CHECK_REFUSED(Var<Reals> v = ones({2, 1}); v = ones({2, 5}), "a Var of {2, 1} cannot be assigned a block of {2, 5}");
  CHECK_REFUSED(Var<Reals> v = ones({2, 1}); v += ones({5}), "a Var of {2, 1} cannot be assigned a block of {2, 5}");
  CHECK_REFUSED(dot<f32>(ones({4, 8}), ones({6, 2})), "cannot multiply {4, 8} by {6, 2}");
  CHECK_REFUSED(dot<f32>(ones({8}), ones({8})), "cannot multiply {8} by {8}");
  CHECK_REFUSED(dot(ones({4, 8}), ones({8, 2}), ones({2, 4})), "a product of {4, 2} to a sum of {2, 4}");
  CHECK_REFUSED(ones({4, 3}).reshape({5, 2}), "a block of {4, 3} the shape {5, 2}: they have 12 and 10");
  CHECK_REFUSED(join(ones({4, 3}), ones({5, 2}), 0), "only on axis 0, not {4, 3} and {5, 2}");
  CHECK_REFUSED(t.store({0, 0}, ones({2, 2, 2})), "a block of {2, 2, 2} in a tensor of rank 2");
}

TEST_CASE("a tensor of the wrong rank is named by its argument, if it is one", "[host]") {
  CHECK_REFUSED(t.load({0}, {4}), "argument 1, a tensor of rank 2, is given an origin of 1 indices");
  CHECK_REFUSED((t[{0, 0, 0}] = 1.0f), "argument 1, a tensor of rank 2, is given 3 indices");
  CHECK_REFUSED(t.extent(2), "argument 1, a tensor of rank 2, has no axis 2");
  CHECK_REFUSED(shared<f32>(2, 2, 2).stride(-4), "a tensor of rank 3 has no axis -4");
}

TEST_CASE("a shape, an axis or a type that cannot be gets its numbers", "[host]") {
  CHECK_REFUSED(Reals::full({4, 0}, 1), "cannot have the shape {4, 0}");
  CHECK_REFUSED(Reals::full({1, 1, 1, 1, 1}, 1), "It has 1 to 4 positive sides");
  CHECK_REFUSED(t.load({0, 0}, {1 << 20, 1 << 20}), "at most 2^28 elements");
  CHECK_REFUSED(ones({4, 3}).sum(2), "a block of {4, 3} has no axis 2");
  CHECK_REFUSED(ones({4}).transposed(), "a block of {4} has no two axes to swap");
  CHECK_REFUSED(ones({4, 3}).slice(1, 2, 2), "{4, 3} has no 2 positions from 2 on along axis 1");
  CHECK_REFUSED(ones({4, 1}).item(), "needs a block of one element, not {4, 1}");
  CHECK_REFUSED(dot<f16>(ones({2, 2}), ones({2, 2})), "products of f32 and f32 in f16");
}

TEST_CASE("a grid of blocks has no units, and a function of elements keeps to itself", "[host]") {
  CHECK_REFUSED(absolute_pos(), "Grid::blocks leaves the units to the compiler");
  CHECK_REFUSED(plane_sum(cube_pos()), "'plane_sum' needs the units of a cube");
  CHECK_REFUSED(Var<f32> v = 0; ones({4}).map([&](Val<f32> x) { v += x; }), "assigns a Var from outside it");
  CHECK_REFUSED(auto b = ones({4}); b.map([&](Val<f32> x) { b + x; }), "cannot use a block");
  CHECK_REFUSED(ones({4}).map([](Val<f32>) { exit_unit(); }), "cannot jump out of itself");
  CHECK_REFUSED(for (auto i : range(2)) { ones({4}).map([&](Val<f32> x) { if_(x > 0, [&] { break_(i); }); }); }, "cannot jump out");
}
// clang-format on

TEST_CASE("a condition or a number that differs within the cube is refused", "[host]") {
  const std::string line = place(3);
  const auto under_branch = [](const TensorInOut<f32>& t) {
    if_(unit_pos() < 5, [&] {
      t.store({0, 0}, ones({4, 4}));
      t[{0, 0}] = 1;
    });
  };
  CHECK_THAT(error_of(under_branch, Grid(1, 32)), says(line) &&
                                                      says("the condition of the branch at line") &&
                                                      says("among its 32 units"));
  const auto after_exit = [](const TensorInOut<f32>& t) {
    if_(unit_pos() < 5, [] { exit_unit(); });
    t.store({0, 0}, ones({4, 4}));
  };
  CHECK_THAT(error_of(after_exit, Grid(1, 32)),
             says("the whole cube must reach each use of a block"));
  const auto own_origin = [](const TensorInOut<f32>& t) { t.store({unit_pos(), 0}, ones({4})); };
  CHECK_THAT(error_of(own_origin, Grid(1, 32)),
             says(place(-1)) && says("can differ among the cube's 32 units"));
}

TEST_CASE("a grid that covers units is refused unless the kernel has code for them", "[host]") {
  const auto fill = kernel("fill", [](TensorOut<f32> t) {
    t.store({cube_pos_x() * 2, cube_pos_y() * 2}, ones({2, 2}));
  });
  const auto x = device().upload(std::vector<f32>(16, 0));
  const Tensor<f32> square(x, {4, 4});
  const auto cover = [&] { fill.launch(device(), Grid::covering(16, 32), square); };
  const std::string refusal = place(-1) + "kernel 'fill' works on blocks";
  CHECK_THAT(usage_error(cover), says(refusal) && says("Use Grid::blocks"));
  CHECK(x.read() == std::vector<f32>(16, 0));

  // The same cubes, counted by hand, share the variant.
  fill.launch(device(), Grid({2, 2}, 32), square);
  CHECK(x.read() == std::vector<f32>(16, 1));
  CHECK_THAT(usage_error(cover), says(refusal));

  const auto mixed = kernel("mixed", [](TensorOut<f32> t, Out<i32> positions) {
    t.store({0, 0}, ones({4, 4}) + 1);
    positions[absolute_pos()] = cast<i32>(absolute_pos());
  });
  const auto positions = device().upload(std::vector<i32>(32, 0));
  mixed.launch(device(), Grid::covering(32, 32), square, positions);
  CHECK(x.read() == std::vector<f32>(16, 2));
  CHECK(positions.read().back() == 31);
}

TEST_CASE("a block that cannot fit gets its line and its bytes", "[host]") {
  const auto huge = [](const TensorInOut<f32>& t) { t.store({0, 0}, ones({1024, 1024}).scan(1)); };
  CHECK_THAT(error_of(huge), says(place(-1)) && says("takes 4259840 bytes of shared memory") &&
                                 says("allows 1048576"));
}

TEST_CASE("a grid of blocks checks its sides and its hints", "[host]") {
  CHECK_THAT(usage_error([] { Grid::blocks({8, 8}, {4, 0}); }),
             says("cannot cover 8x8x1 with blocks of 4x0x1"));
  CHECK_THAT(usage_error([] { Grid::blocks(8, 4, {.planes = 3}); }),
             says("a power of two up to 32, not 3"));
  CHECK_THAT(usage_error([] { Grid::blocks(8, 4, {.stages = 9}); }), says("at most 8, not 9"));
}

}  // namespace
}  // namespace blocks
