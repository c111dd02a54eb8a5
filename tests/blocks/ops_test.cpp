// What each op on blocks means, against loops on the host.

#include "blocks/support.hpp"

namespace blocks {
namespace {

using Combine = std::function<f32(f32, f32)>;

std::vector<f32> line_of(const Array& x, Shape at, int axis) {
  std::vector<f32> line;
  for (at[axis] = 0; at[axis] < x.shape[axis]; ++at[axis]) {
    line.push_back(f32(x.at(at)));
  }
  return line;
}

f32 halved(std::vector<f32> line, const Combine& combine) {
  while (line.size() > 1) {
    const size_t half = std::bit_ceil(line.size()) / 2;
    for (size_t i = 0; i + half < line.size(); ++i) {
      line[i] = combine(line[i], line[i + half]);
    }
    line.resize(half);
  }
  return line[0];
}

TEST_CASE("a reduction halves its axis, whatever its side", "[device]") {
  const auto [shape, own_axis] =
      GENERATE(table<Shape, int>({{{3, 229}, 1}, {{96, 5}, 0}, {{2, 1, 7}, 1}, {{1500}, 0}}));
  const int axis = own_axis;
  const Array x = Random(1).array(Scalar::f32, shape);
  Shape reduced = shape;
  reduced[axis] = 1;
  const auto wanted = [&](const Combine& combine) {
    return array_of(reduced,
                    [&](const Shape& at) { return halved(line_of(x, at, axis), combine); });
  };
  expect_same(through(x, reduced, [&](const Reals& block) { return block.sum(axis); }),
              wanted(std::plus()));
  expect_same(
      through(x, reduced, [&](const Reals& block) { return block.reduce(axis, std::minus()); }),
      wanted(std::minus()));
}

TEST_CASE("planes exchange a reduction's elements in pieces where shared memory is short",
          "[little_memory]") {
  const Array x = Random(1).array(
      Scalar::f32, GENERATE(Shape{128, 80}, Shape{100, 100}, Shape{24, 400}, Shape{12, 1024}));
  const Shape reduced = {x.shape[0], 1};
  const auto both = [](const Reals& block) {
    // With two uses, it is held in registers.
    const Reals doubled = block * 2;
    return doubled.reduce(1, std::minus()) + doubled.max(1);
  };
  expect_same(through(x, reduced, both), array_of(reduced, [&](const Shape& at) {
                const std::vector<f32> line = line_of(x, at, 1);
                return 2 * halved(line, std::minus()) + 2 * std::ranges::max(line);
              }));
}

TEST_CASE("max and argmax pass over a NaN, and take the first of equals", "[device]") {
  const Array x({2, 5}, {NAN, 3, -1, 3, -1, 2, 2, NAN, 7, 0});
  const auto all = [](const Reals& block) {
    return join(join(block.max(-1), block.min(-1), 1),
                cast<f32>(join(block.argmax(1), block.argmin(1), 1)), 1);
  };
  expect_same(through(x, {2, 4}, all), Array({2, 4}, {3, -1, 1, 2, 7, 0, 3, 4}));
}

TEST_CASE("a scan keeps the order of its operands", "[device]") {
  // On a GPU, the second spans several planes.
  const Array x = wholes(GENERATE(Shape{6, 37}, Shape{3, 700}), 1);
  const int axis = GENERATE(0, 1);
  const auto running = [&](const Combine& combine) {
    return array_of(x.shape, [&](const Shape& at) {
      const std::vector<f32> line = line_of(x, at, axis);
      return std::accumulate(line.begin() + 1, line.begin() + at[axis] + 1, line[0], combine);
    });
  };
  expect_near(
      dense(Scalar::f32, through(x, x.shape, [&](const Reals& block) { return block.scan(axis); })),
      running(std::plus()));
  const auto last_positive = [](const Val<f32>& a, const Val<f32>& b) {
    return select(b > 0, b, a);
  };
  expect_same(
      through(x, x.shape, [&](const Reals& block) { return block.scan(axis, last_positive); }),
      running([](f32 a, f32 b) { return b > 0 ? b : a; }));
}

TEST_CASE("views move elements as NumPy's do", "[device]") {
  const Array x = array_of({6, 10}, [](const Shape& at) { return f64(at[0] * 10 + at[1]); });
  const Array got = through(x, {3, 5, 4}, [](const Reals& block) {
    return join(block.slice(1, 3, 7), block.slice(-1, 0, 3), 1).reshape({3, 4, 5}).transposed();
  });
  expect_same(got, array_of({3, 5, 4}, [](const Shape& at) {
                const Index flat = at[0] * 20 + at[2] * 5 + at[1];
                const Index tens = flat / 10 * 10;
                return f64(tens + (flat + 3) % 10);
              }));
}

TEST_CASE("a store may lie across its source, and beyond its tensor", "[device]") {
  const Array x = Random(2).array(Scalar::f32, {37, 50});
  const Placed output = blank(Scalar::f32, {50, 37});
  kernel("turn", [](TensorIn<f32> in, TensorOut<f32> out) {
    out.store({cube_pos() * 32, 0}, -in.load({0, cube_pos() * 32}, {64, 32}).transposed());
  }).launch(device(), Grid::blocks(2, 1), dense(Scalar::f32, x).tensor, output.tensor);
  expect_same(output.read(),
              array_of({50, 37}, [&](const Shape& at) { return -x.at({at[1], at[0]}); }));
}

TEST_CASE("variables take their next values at once, and keep what a later op reads", "[device]") {
  const Array x = wholes({5, 5}, 3);
  const auto got = [&](bool transposes) {
    return through(x, x.shape, [&](const Reals& block) {
      Var<Reals> a = block;
      Var<Reals> b = Reals::full({5, 5}, 1);
      const auto two_steps = [&] {
        for ([[maybe_unused]] const auto step : range(cube_count() + 1)) {
          const Reals next = (transposes ? a.transposed() : Reals(a)) + b;
          a = b * 2;
          b = next;
        }
      };
      two_steps();
      const Reals halfway = a;
      two_steps();
      return b + halfway;
    });
  };
  for (const bool transposes : {false, true}) {
    std::vector<Array> a = {x};
    Array b(x.shape, 1);
    for (int step = 0; step < 4; ++step) {
      a.push_back(array_of(x.shape, [&](const Shape& at) { return b.at(at) * 2; }));
      b = array_of(x.shape, [&](const Shape& at) {
        return a[step].at(transposes ? Shape{at[1], at[0]} : at) + b.at(at);
      });
    }
    expect_same(got(transposes),
                array_of(x.shape, [&](const Shape& at) { return b.at(at) + a[2].at(at); }));
  }
}

TEST_CASE("operators broadcast blocks, Vals and host numbers, and promote integers", "[device]") {
  const Array x = wholes({4, 1, 3}, 1);
  const Array got = through(x, {4, 5, 3}, [](const Reals& block) {
    const auto bytes = cast<u8>(Block<i32>::iota({5, 1}, 0) * 60);
    Var<Reals> sum = Reals::full({4, 5, 3}, cast<f32>(cube_count()));
    sum += select(block > 0 && !(bytes == 60), cast<f32>(bytes + bytes), -block);
    sum *= 2 + cast<f32>(cube_count()) * clamp(block, -1, 1);
    return Reals(sum);
  });
  expect_same(got, array_of({4, 5, 3}, [&](const Shape& at) {
                const f64 own = x.at({at[0], 0, at[2]});
                return (1 + (own > 0 && at[1] != 1 ? f64(at[1]) * 120 : -own)) *
                       (2 + std::clamp(own, -1.0, 1.0));
              }));
}

TEST_CASE("a load fills, and a store drops, what lies outside on either side", "[device]") {
  const Array x = wholes({2, 5, 6}, 1);
  const Placed out = dense(Scalar::f32, Array({7, 9}, 50));
  kernel("edges", [](TensorIn<f32> in, TensorOut<f32> y) {
    y.store({-1, 1}, in.load({1, -2, -3}, {16, 16}, 9) + in.load({2, 0, 0}, {16}, 100));
  }).launch(device(), Grid::blocks(1, 1), dense(Scalar::f32, x).tensor, out.tensor);
  expect_near(out, array_of({7, 9}, [&](const Shape& at) {
                const Shape from = {1, at[0] - 1, at[1] - 4};
                return at[1] == 0
                           ? 50
                           : 100 + (from[1] >= 0 && from[1] < 5 && from[2] >= 0 ? x.at(from) : 9);
              }));
}

TEST_CASE("a buffer is read, written and updated by a block of indices", "[device]") {
  const auto table = device().upload(std::vector<i32>{5, 6, 7});
  const auto reversed = device().upload(std::vector<i32>(5, -1));
  const auto counts = device().upload(std::vector<i32>(2, 0));
  kernel("indexed", [](In<i32> from, Out<i32> to, InOut<i32> tally) {
    const auto i = Block<Index>::iota({100}, 0);
    to.store(4 - i, from.load(i, i < 3, 9), i < 4);
    atomic_add(tally, i % 2, 1, i < 75);
  }).launch(device(), Grid::blocks(1, 1), table, reversed, counts);
  CHECK(reversed.read() == std::vector{-1, 9, 7, 6, 5});
  CHECK(counts.read() == std::vector{38, 37});
}

TEST_CASE("an index is checked where its mask is true", "[device]") {
  const auto x = device().upload(std::vector<f32>(7));
  const u32 line = std::source_location::current().line() + 3;
  kernel("stray", [](Out<f32> out) {
    const auto i = Block<Index>::iota({64}, 0);
    out.store(i, 1, i <= 7);
  }).launch(device(), Grid::blocks(1, 1), x);
  CHECK_THROWS_WITH(device().wait(),
                    says(":" + std::to_string(line) +
                         ": kernel 'stray' wrote element 7 of argument 1, which has 7"));
}

TEST_CASE("a function of Vals may branch, loop and read memory", "[device]") {
  const auto powers = device().upload(std::vector<i32>{1, 10, 100});
  const auto out = device().empty<i32>(6);
  kernel("function", [](In<i32> table, Out<i32> y) {
    const auto sum_below = [&](Val<i32> count, Val<i32> extra) {
      Var<i32> sum = extra;
      for (const auto i : range(count)) {
        if_(i != 1, [&] { sum += table[i]; });
      }
      return Val<i32>(sum);
    };
    const auto sums =
        elementwise(sum_below, Block<i32>::iota({3}, 0) + 1, Block<i32>::iota({2, 1}, 0) * 1000);
    y.store(Block<Index>::iota({6}, 0), sums.reshape({6}));
  }).launch(device(), Grid::blocks(1, 1), powers, out);
  CHECK(out.read() == std::vector{1, 1, 101, 1001, 1001, 1101});
}

TEST_CASE("code for numbers runs once in each cube", "[device]") {
  const auto counter = device().upload(std::vector<i32>{0});
  const auto sums = device().upload(std::vector<i32>(3, 1));
  kernel("tickets", [](InOut<i32> next, InOut<i32> out) {
    const auto ticket = atomic_add(next, 0, 1);
    out[ticket] += (Block<i32>::iota({512}, 0) * ticket).sum(0).item();
  }).launch(device(), Grid::blocks(3, 1, {.planes = 4}), counter, sums);
  CHECK(counter.read() == std::vector{3});
  CHECK(sums.read() == std::vector{1, 130'817, 261'633});
}

TEST_CASE("a product widens its factors, and takes a batch", "[device]") {
  const Array x = wholes({2, 8, 8}, 1);
  const Array wanted = products::product(x, x, x.shape);
  const Placed mixed =
      dense(Scalar::f32, through(x, x.shape, [](auto& a) { return dot<f32>(a, cast<bf16>(a)); }));
  expect_near(mixed, wanted);
  const auto of_bytes = [](const Reals& a) {
    return cast<f32>(dot<i32>(cast<i8>(a), cast<i8>(a)));
  };
  expect_near(dense(Scalar::f32, through(x, x.shape, of_bytes)), wanted);
}

TEST_CASE("a product in f32 is one chain of fused multiply-adds", "[bits]") {
  const Array x = Random(1).array(Scalar::f32, {19, 70});
  expect_same(through(x, {19, 19},
                      [](const Reals& a) { return dot(a, a.transposed(), a.slice(1, 0, 19)); }),
              array_of({19, 19}, [&](const Shape& at) {
                auto sum = f32(x.at(at));
                for (Index k = 0; k < 70; ++k) {
                  sum = std::fma(f32(x.at({at[0], k})), f32(x.at({at[1], k})), sum);
                }
                return sum;
              }));
}

TEST_CASE("check finds two elements that store to one index", "[races]") {
  const auto x = device().upload(std::vector<i32>(4));
  kernel("collide", [](Out<i32> out) {
    const auto i = Block<i32>::iota({8}, 0);
    out.store(i / 2, i);
  }).launch(device(), Grid::blocks(1, 1), x);
  CHECK_THROWS_WITH(device().wait(),
                    says("kernel 'collide' wrote element 0 of argument 1") && says("ops_test.cpp"));
}

}  // namespace
}  // namespace blocks
