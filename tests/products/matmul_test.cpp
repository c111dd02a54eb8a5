#include <cmath>
#include <numbers>

#include "products/support.hpp"

namespace products {
namespace {

/// The tolerance for sums of that many products of random arrays.
f64 slack_for(Scalar input, Index depth) {
  return roundoff(input == Scalar::f64 ? input : Scalar::f32) * 32 * f64(depth + 1);
}

/// A shape that broadcasts to the batch: some axes become 1, and some leading ones are dropped.
Shape broadcast_from(Shape batch, Random& random) {
  for (Index& extent : batch) {
    extent = random.below(3) == 0 ? 1 : extent;
  }
  while (!batch.empty() && batch.front() == 1) {
    batch.erase(batch.begin());
  }
  return batch;
}

f64 activate(Activation activation, f64 x) {
  const f64 inner = std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x);
  const std::array all = {x, std::max(x, 0.0), x * (1 + std::erf(x / std::numbers::sqrt2)) / 2,
                          x * (1 + std::tanh(inner)) / 2};
  return all.at(size_t(activation));
}

TEST_CASE("products of any shape, layout and type match f64", "[device][random]") {
  for_each_seed(seeds(40, 9), [](Random& random) {
    const Scalar type = random.below(8) == 0 ? Scalar::i8 : random.real_type();
    const bool is_long = random.below(5) == 0;
    const Index m = is_long ? random.one_of({1, 3, 18}) : random.one_of({1, 2, 7, 16, 33, 70});
    const Index n = is_long ? random.one_of({1, 9}) : random.one_of({1, 5, 24, 67, 136});
    const Index k = is_long ? random.one_of({2048, 2301}) : random.one_of({1, 6, 32, 77, 136});
    const Shape batch = m * n > 2000 ? Shape() : random.one_of<Shape>({{}, {}, {2}, {2, 2}});
    const bool is_left_whole = random.below(2) == 0;
    const Shape fewer = broadcast_from(batch, random);
    const Array a = random.array(type, joined(is_left_whole ? batch : fewer, {m, k}));
    const Array b = random.array(type, joined(is_left_whole ? fewer : batch, {k, n}));
    const Shape shape = joined(batch, {m, n});
    const Scalar result = type == Scalar::i8 ? Scalar::i32 : random.one_of({type, Scalar::f32});
    const Placed c = random.output(result, shape);
    const Placed left = random.placed(type, a);
    const Placed right = random.placed(type, b);
    INFO("k " << k << ", of " << to_string(ElementType{type}));
    Array wanted = product(a, b, shape);
    if (type == Scalar::i8 || random.below(3) != 0) {
      kernels::matmul(device(), left.tensor, right.tensor, c.tensor);
    } else {
      const auto activation = Activation(random.below(4));
      const Array bias = random.array(type, random.one_of<Shape>({{n}, {m, 1}, shape}));
      kernels::matmul(device(), left.tensor, right.tensor,
                      Destination::activated(c, random.placed(type, bias).tensor, activation));
      wanted = array_of(shape, [&](const Shape& position) {
        return activate(activation, wanted.at(position) + bias.at(position));
      });
    }
    expect_near(c, wanted, slack_for(type, k + 8));
  });
}

TEST_CASE("products of several tiles and steps match f64", "[large]") {
  Random random(1);
  for (const auto& [m, n, k] :
       {std::array<Index, 3>{530, 270, 260}, {1, 1100, 2100}, {16, 600, 70}}) {
    const Array a = random.array(Scalar::f32, {m, k});
    const Array b = random.array(Scalar::f32, {k, n});
    const Array wanted = product(a, b, {m, n});
    for (const auto lay : {dense, column_major}) {
      const Placed c = blank(Scalar::f32, {m, n});
      kernels::matmul(device(), lay(Scalar::f32, a).tensor, lay(Scalar::f32, b).tensor, c.tensor);
      expect_near(c, wanted, slack_for(Scalar::f32, k));
    }
  }
}

TEST_CASE("one row times narrow weights that lie along K matches f64", "[device]") {
  Random random(2);
  for (const auto& [type, k] : {std::pair<Scalar, Index>{Scalar::f16, 301}, {Scalar::bf16, 2100}}) {
    const Array a = random.array(Scalar::f32, {1, k});
    const Array b = random.array(type, {k, 21});
    const Placed c = blank(Scalar::f32, {1, 21});
    kernels::matmul(device(), dense(Scalar::f32, a).tensor, column_major(type, b).tensor, c.tensor);
    expect_near(c, product(a, b, {1, 21}), slack_for(Scalar::f32, k));
  }
}

TEST_CASE("the largest tiles fit, with sums of f64 in slices of several chains", "[large]") {
  const AnyTensor one = dense(Scalar::f64, Array({1}, 1)).tensor;
  const AnyTensor row = dense(Scalar::f64, Array({2048}, 2)).tensor;
  const Placed c = blank(Scalar::f64, {17, 2048});
  kernels::matmul(device(), one.broadcast({17, 2100}), row.broadcast({2100, 2048}), c.tensor,
                  {.k_parts = 2});
  expect_same(c.read(), Array({17, 2048}, 4200));
}

TEST_CASE("each activation follows its bias, which may be the output", "[large]") {
  const Array a({5, 1}, {-3, -0.5, 0, 2, NAN});
  const Placed one = dense(Scalar::f32, Array({1, 1}, 1));
  for (const int number : {0, 1, 2, 3}) {
    const Placed c = dense(Scalar::f32, Array({5, 1}, 0.25));
    kernels::matmul(device(), dense(Scalar::f32, a).tensor, one.tensor,
                    Destination::activated(c, c.tensor, Activation(number)));
    expect_near(
        c,
        array_of(a.shape,
                 [&](const Shape& at) { return activate(Activation(number), a.at(at) + 0.25); }),
        1e-6);
  }
}

TEST_CASE("both GELUs keep their tails", "[device][extremes]") {
  const Scalar type = GENERATE(Scalar::f32, Scalar::f64);
  Array x = Random(1).extremes(type, 4);
  for (int i = -400; i < 100; ++i) {
    x.values.push_back(rounded_to(type, i * 0.1));
  }
  x.shape = {1, std::ssize(x.values)};
  for (const Activation activation : {Activation::gelu, Activation::gelu_tanh}) {
    std::vector<Bounded> wanted;
    for (const Wide own : x.values) {
      const Wide inner =
          std::sqrt(8 / std::numbers::pi_v<Wide>) * own * (1 + 0.044715L * own * own);
      const bool is_exact = activation == Activation::gelu;
      const Wide share =
          is_exact ? std::erfc(-own / std::numbers::sqrt2_v<Wide>) / 2 : 1 / (1 + std::exp(-inner));
      const Wide value = share == 0 ? 0 : own * share;
      // The roundings of the approximation's cubic are magnified by `exp`.
      const Wide roundings = is_exact ? 12 : 8 + 4 * std::clamp<Wide>(-inner, 0, 1000);
      wanted.push_back({value, std::abs(value) * roundings * roundoff(type) + 4 * least_of(type)});
    }
    const Placed y = dense(type, x);
    kernels::matmul(device(), dense(type, Array({1, 1})).tensor, dense(type, Array(x.shape)).tensor,
                    Destination::activated(y, y.tensor, activation));
    expect_within(y, wanted);
  }
}

TEST_CASE("products of extreme rows", "[device][extremes]") {
  for_each_seed(extreme_seeds(), [](Random& random) {
    const Scalar type = random.real_type();
    const Scalar sum = type == Scalar::f64 ? type : Scalar::f32;
    const Index k = random.one_of({2, 37, 1100});
    const Array a = random.extremes(type, k);
    const Index rows = a.shape[0];
    const Placed c = blank(sum, {rows, rows});
    const Placed placed = random.placed(type, a);
    kernels::matmul(device(), placed.tensor, placed.tensor.permute({1, 0}), c.tensor);
    std::vector<Bounded> wanted;
    for_each_position({rows, rows}, [&](const Shape& at) {
      Wide total = 0;
      Wide reach = 0;
      for (Index i = 0; i < k; ++i) {
        const Wide term = Wide{a.values[at[0] * k + i]} * a.values[at[1] * k + i];
        total += term;
        reach += std::isfinite(term) ? std::abs(term) : 0;
      }
      // As in a BLAS, each term and each partial sum has the sums' type.
      wanted.push_back(
          {total, Wide(k) * (reach * roundoff(sum) + least_of(sum)), reach > largest_of(sum)});
    });
    expect_within(c, wanted);
  });
}

TEST_CASE("a long product is summed in chains", "[device]") {
  // One chain of either length is wrong by 5e-5 or more.
  const Index k = device().name() == "cpu" ? 1'000'000 : 8192;
  const AnyTensor x = dense(Scalar::f32, Array({1}, 0.1F)).tensor.broadcast({1, k});
  const Placed y = blank(Scalar::f32, {1, 1});
  const Reproducible mode;
  kernels::matmul(device(), x, x.permute({1, 0}), y.tensor, {.k_parts = 1});
  const f64 wanted = f64(0.1F) * 0.1F * f64(k);
  expect_near(y, Array({1, 1}, wanted), wanted * 3e-5);
}

TEST_CASE("integer products and their bias do not overflow on the way to i64", "[device]") {
  const Placed c = blank(Scalar::i64, {1, 1});
  const Placed bias = dense(Scalar::i64, Array({1}, 0x1p40));
  // The second K is the least whose sum can overflow i32.
  for (const Index k : {3, 33026}) {
    const AnyTensor a = dense(Scalar::u8, Array({1, k}, 255)).tensor;
    kernels::matmul(device(), a, a.permute({1, 0}),
                    Destination::activated(c, bias.tensor, Activation::relu));
    expect_same(c.read(), Array({1, 1}, 0x1p40 + 65025 * f64(k)));
  }
}

TEST_CASE("signed bytes do not overflow either, and a bias of f64 keeps its range", "[large]") {
  const AnyTensor a = dense(Scalar::i8, Array({1, 1}, -128)).tensor.broadcast({20, 131072});
  const Placed c = blank(Scalar::i64, {20, 20});
  kernels::matmul(device(), a, a.permute({1, 0}), c.tensor);
  expect_same(c.read(), Array({20, 20}, 0x1p31));
  const Placed one = dense(Scalar::f32, Array({1, 1}, 1));
  const Placed wide = dense(Scalar::f64, Array({1, 1}, 1e300));
  kernels::matmul(device(), one.tensor, one.tensor, Destination::activated(wide, wide.tensor));
  expect_same(wide.read(), Array({1, 1}, 1e300));
}

TEST_CASE("a product with K = 0 writes zeros, and an empty one nothing", "[device]") {
  const Placed c = blank(Scalar::f32, {2, 2});
  const Placed wide = blank(Scalar::f32, {0, 2});
  kernels::matmul(device(), blank(Scalar::f32, {2, 0}).tensor, wide.tensor, c.tensor);
  expect_same(c.read(), Array({2, 2}, 0));
  const Placed none = blank(Scalar::f32, {0, 2});
  kernels::matmul(device(), wide.tensor, c.tensor, none.tensor);
  expect_same(none.read(), Array({0, 2}));
}

TEST_CASE("a transposed view times a matrix, plus a row with stride 0", "[device]") {
  const Placed a = dense(Scalar::f16, Array({2, 3}, {1, 2, 3, 4, 5, 6}));
  const Placed b = dense(Scalar::f16, Array({2, 2}, {1, 0, 2, -1}));
  const Placed bias = dense(Scalar::f16, Array({2}, {10, 20}));
  const Array wanted({3, 2}, {19, 16, 22, 15, 25, 14});
  const Placed c = blank(Scalar::f32, {3, 2});
  kernels::matmul(device(), a.tensor.permute({1, 0}), b.tensor,
                  Destination::activated(c, bias.tensor.broadcast({3, 2})));
  expect_same(c.read(), wanted);

  // The same in each block of 3x2, at a size that fills the matrix units.
  const auto tiled = [](const Array& small, const Shape& shape) {
    return array_of(shape, [&](const Shape& at) {
      return small.at({at[0] % small.shape[0], at[1] % small.shape[1]});
    });
  };
  Array sparse = tiled(b.read(), {32, 32});
  std::fill(sparse.values.begin() + 64, sparse.values.end(), 0);
  const Placed large = blank(Scalar::f32, {48, 32});
  const Placed row = dense(Scalar::f16, tiled(Array({1, 2}, {10, 20}), {1, 32}));
  kernels::matmul(device(), dense(Scalar::f16, tiled(a.read(), {32, 48})).tensor.permute({1, 0}),
                  dense(Scalar::f16, sparse).tensor,
                  Destination::activated(large, row.tensor.broadcast({48, 32})));
  expect_same(large.read(), tiled(wanted, {48, 32}));
}

TEST_CASE("a ragged product reads and writes nothing around its matrices", "[device]") {
  const Array a = array_of({17, 33}, [](const Shape& at) { return f64(at[0] + 1); });
  const Array b = array_of({33, 9}, [](const Shape& at) { return f64(at[0] + at[1]); });
  const Placed c = place(Scalar::f32, Array({17, 9}, NAN), {12, 1}, 4);
  kernels::matmul(device(), place(Scalar::f16, a, {40, 1}, 8).tensor,
                  place(Scalar::f16, b, {16, 1}, 8).tensor, c.tensor);
  expect_same(c.read(), array_of({17, 9}, [](const Shape& at) {
                return f64((at[0] + 1) * (528 + 33 * at[1]));
              }));
}

TEST_CASE("f32 is never rounded to tf32, and an operand may have strides of 0", "[device]") {
  const Array identity = array_of({64, 64}, [](const Shape& at) { return f64(at[0] == at[1]); });
  const Placed c = blank(Scalar::f32, {64, 64});
  const Placed one = dense(Scalar::f32, Array({1}, 1 + 0x1p-12));
  for (const AnyTensor& a :
       {dense(Scalar::f32, Array({64, 64}, 1 + 0x1p-12)).tensor, one.tensor.broadcast({64, 64})}) {
    kernels::matmul(device(), a, dense(Scalar::f32, identity).tensor, c.tensor);
    expect_same(c.read(), Array({64, 64}, 1.000244140625));
  }
}

TEST_CASE("quantised weights give the product of their dequantised values", "[device][random]") {
  for_each_seed(seeds(10, 3), [](Random& random) {
    const Scalar type = random.one_of({Scalar::f32, Scalar::f16, Scalar::bf16});
    const Index m = random.one_of({1, 5, 40});
    const Index k = random.one_of({32, 72});
    const Packing packing = {random.one_of({4, 8}), random.below(3) != 0,
                             random.one_of({0, 32, 24}), random.one_of({1, 1, 8})};
    const Array a = random.array(type, {m, k});
    const Placed b = dense(Scalar::f32, random.array(Scalar::f32, {k, 40}));
    const Operand weights = kernels::quantized(device(), b, packing);
    const Placed values = blank(Scalar::f32, {k, 40});
    kernels::dequantize(device(), weights, values);
    const Placed c = blank(Scalar::f32, {m, 40});
    kernels::matmul(device(), random.placed(type, a).tensor, weights, c.tensor);
    // A GPU rounds each weight to the left operand's type.
    expect_near(c, product(a, values.read(), {m, 40}),
                slack_for(type, k) + roundoff(type) * 8 * std::sqrt(k));
  });
}

}  // namespace
}  // namespace products
