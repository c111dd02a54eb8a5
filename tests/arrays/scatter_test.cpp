// compact and scatter_add, against loops on the host.

#include <cmath>

#include "products/support.hpp"

namespace products {
namespace {

TEST_CASE("compact keeps the order, and writes nothing after the count", "[device][random]") {
  for_each_seed(seeds(6, 3), [](Random& random) {
    const Scalar type = random.real_type();
    const Array x = random.array(type, random.shape());
    const auto axis = int(random.below(std::ssize(x.shape)));
    std::vector<Index> kept;
    const Array keep = array_of({x.shape[axis]}, [&](const Shape& at) {
      const bool keeps = random.below(3) != 0;
      kept.insert(kept.end(), keeps ? 1 : 0, at[0]);
      return f64(keeps);
    });
    const Placed output = random.output(type, x.shape);
    const Placed count = blank(Scalar::i32, {1});
    const Tensor<bool> bools = device().empty<bool>({x.shape[axis]});
    kernels::convert(device(), dense(Scalar::u8, keep), bools);
    kernels::compact(device(), random.placed(type, x), axis, bools, output, count);
    expect_same(count.read(), Array({1}, f64(kept.size())));
    expect_same(output.read(), array_of(x.shape, [&](Shape at) {
                  if (at[axis] >= std::ssize(kept)) {
                    return f64(NAN);
                  }
                  at[axis] = kept[at[axis]];
                  return x.at(at);
                }));
  });
}

TEST_CASE("scatter_add matches sums in f64, in any layout and type", "[device][random]") {
  for_each_seed(seeds(10, 5), [](Random& random) {
    const Scalar type =
        random.one_of({Scalar::f32, Scalar::f32, Scalar::f16, Scalar::f64, Scalar::i32});
    const Array x = random.array(type, random.shape());
    const auto axis = int(random.below(std::ssize(x.shape)));
    Shape shape = x.shape;
    shape[random.below(std::ssize(shape))] += random.below(2);
    // The longest makes the output so large that only the slots in use are visited.
    const Index extent = shape[axis] = random.one_of({1, 3, x.shape[axis] < 9 ? 200 : 20});
    Shape index_shape = x.shape;
    for (Index& side : index_shape) {
      side = random.below(3) == 0 ? 1 : side;
    }
    const Array indices =
        array_of(index_shape, [&](const Shape&) { return f64(random.below(2 * extent) - extent); });
    Array wanted = random.array(type, shape);
    const Placed output = random.placed(type, wanted);
    kernels::scatter_add(device(), random.placed(type, x), axis,
                         random.placed(Scalar::i32, indices), output);
    for_each_position(x.shape, [&](const Shape& at) {
      Shape to = at;
      to[axis] = (Index(indices.at(at)) + extent) % extent;
      wanted.at(to) += x.at(at);
    });
    const f64 largest = 8 * std::sqrt(f64(x.shape[axis]));
    expect_near(output, wanted, largest * (type == Scalar::f64 ? 1e-14 : 1.2e-7));
  });
}

TEST_CASE("scatter_add rounds the exact sum, whatever the order", "[device][order]") {
  // Multiples of 2^-20 have an exact sum in f64, which f32 would lose in any order.
  Random random(1);
  const Array x =
      array_of({3000}, [&](const Shape&) { return std::ldexp(f64(random.below(1 << 24)), -20); });
  const Array indices = array_of({3000}, [&](const Shape&) { return f64(random.below(7)); });
  Array wanted({7});
  for (size_t i = 0; i < x.values.size(); ++i) {
    wanted.values[size_t(indices.values[i])] += x.values[i];
  }
  std::ranges::transform(wanted.values, wanted.values.begin(), [](f64 sum) { return f32(sum); });
  for (const Index step : {1, -1}) {
    const auto ordered = [&](Scalar type, const Array& all) {
      return dense(type, all).tensor.slice(0, step > 0 ? 0 : 2999, 3000, step);
    };
    const Placed sums = dense(Scalar::f32, Array({7}));
    kernels::scatter_add(device(), ordered(Scalar::f32, x), 0, ordered(Scalar::u8, indices), sums);
    expect_same(sums.read(), wanted);
  }
}

TEST_CASE("scatter_add keeps infinities, NaNs and the ends of the range", "[device][extremes]") {
  const Scalar type = GENERATE(Scalar::f32, Scalar::f64);
  const f64 most = largest_of(type);
  const f64 least = least_of(type);
  const Array x({15}, {HUGE_VAL, 1, -HUGE_VAL, -HUGE_VAL, HUGE_VAL, -HUGE_VAL, NAN, 2, most, most,
                       least, least, most, most, -most});
  const Array indices({15}, {0, 0, 1, 1, 2, 2, 3, 3, 4, 4, 5, 5, 6, 6, 6});
  const Placed sums = dense(type, Array({8}, {0, 0, 0, 0, -most, 0, 0, -0.0}));
  kernels::scatter_add(device(), dense(type, x), 0, dense(Scalar::i32, indices), sums);
  expect_same(sums.read(),
              Array({8}, {HUGE_VAL, -HUGE_VAL, NAN, NAN, most, 2 * least, most, -0.0}));
}

TEST_CASE("narrow integers wrap in scatter_add", "[device]") {
  const Placed sums = dense(Scalar::u8, Array({2}, {200, 1}));
  kernels::scatter_add(device(), dense(Scalar::u8, Array({3}, {50, 10, 7})), 0,
                       dense(Scalar::i32, Array({3}, {0, 0, -1})), sums);
  expect_same(sums.read(), Array({2}, {4, 8}));
}

}  // namespace
}  // namespace products
