// The kernels that the Python tests launch.

#include <kiln/blocks.hpp>
using namespace kiln;

struct Pair {
  u32 low;
  u32 high;
};
KILN_STRUCT(Pair, low, high);

namespace {

const auto saxpy = kernel("saxpy", [](Val<f32> a, In<f32> x, InOut<f32> y) {
  auto i = absolute_pos();
  if_(i < y.size(), [&] { y[i] += a * x[i]; });
});

const auto block_matmul = kernel(
    "block_matmul", [](TensorIn<f32> a, TensorIn<f32> b, TensorOut<f32> c, Const<Index> side) {
      auto row = cube_pos_x() * *side, column = cube_pos_y() * *side;
      Var<Block<f32>> sum = Block<f32>::full({*side, *side}, 0);
      for (auto k : range(0, a.extent(1), *side)) {
        sum = dot(a.load({row, k}, {*side, *side}), b.load({k, column}, {*side, *side}), sum);
      }
      c.store({row, column}, sum);
    });

// These have no bounds test, so the grid shows how wide their lines are.
const auto scale =
    kernel("scale", [](Val<Any<>> a, InOut<Lines<Any<>>> y) { y[absolute_pos()] *= a; });
const auto copy_pairs = kernel("copy_pairs", [](TensorIn<Line<i32, 2>> x, Out<Line<i32, 2>> y) {
  y[absolute_pos()] = x[{cube_pos(), unit_pos()}];
});

const auto add_to_pairs =
    kernel("add_to_pairs", [](InOut<Pair> pairs, Val<Pair> added, Const<BlockSizes> sizes) {
      pairs[absolute_pos()].low += added.low;
      pairs[absolute_pos()].high += added.high + u32(sizes->m);
    });

template <class T>
auto make_fill() {
  return kernel("fill", [](Out<T> y, Val<T> value) { y[absolute_pos()] = value; });
}
const auto fill_u64 = make_fill<u64>();
const auto fill_bool = make_fill<bool>();

// Sets word 0, waits a few seconds at most for the host to set word 1, and copies that to word 2.
const auto handshake = kernel("handshake", [](InOut<u32> words) {
  atomic_store(words, 0, 1U);
  Var<i64> trips = 0;
  while_([&] { return atomic_load(words, 1, Order::acquire) == 0 && trips < 10'000'000'000; },
         [&] { trips += 1; });
  words[2] = atomic_load(words, 1);
});

}  // namespace
