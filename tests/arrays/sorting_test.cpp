// sort, argsort and top_k, against std::stable_sort.

#include <cmath>
#include <numeric>

#include "products/support.hpp"

namespace products {
namespace {

/// The positions that sort each line along the axis.
Array order_of(const Array& x, int axis, bool descending) {
  Array order(x.shape);
  Shape lines = x.shape;
  lines[axis] = 1;
  for_each_position(lines, [&](Shape at) {
    std::vector<f64> line;
    for (at[axis] = 0; at[axis] < x.shape[axis]; ++at[axis]) {
      line.push_back(x.at(at));
    }
    std::vector<Index> positions(line.size());
    std::iota(positions.begin(), positions.end(), 0);
    std::ranges::stable_sort(positions, [&](Index a, Index b) {
      return std::isnan(line[b]) ? !std::isnan(line[a])
             : descending        ? line[a] > line[b]
                                 : line[a] < line[b];
    });
    for (at[axis] = 0; at[axis] < x.shape[axis]; ++at[axis]) {
      order.at(at) = f64(positions[at[axis]]);
    }
  });
  return order;
}

Array in_order(const Array& x, const Array& order, int axis) {
  return array_of(order.shape, [&](Shape at) {
    at[axis] = Index(order.at(at));
    return x.at(at);
  });
}

/// Keys with many ties, and for floats with zeros of both signs, infinities and NaNs.
struct Keys {
  explicit Keys(Random& random)
      : type(random.one_of({Scalar::f32, Scalar::f32, Scalar::f16, Scalar::bf16, Scalar::f64,
                            Scalar::i8, Scalar::u16, Scalar::i32, Scalar::u32, Scalar::i64})),
        x(random.array(type, random.shape())),
        axis(int(random.below(2) == 0 ? std::ranges::max_element(x.shape) - x.shape.begin()
                                      : random.below(std::ssize(x.shape)))),
        descending(random.below(2) == 0) {
    const bool is_signed = type != Scalar::u16 && type != Scalar::u32;
    for (f64& key : x.values) {
      if (roundoff(type) == 0) {
        key = (key - (is_signed ? 50 : 0)) * (type == Scalar::i8 ? 1 : 331);
      } else if (random.below(4) == 0) {
        key = random.one_of<f64>({0.0, -0.0, 1, -1, HUGE_VAL, -HUGE_VAL, NAN, -NAN});
      }
    }
  }

  Scalar type;
  Array x;
  int axis;
  bool descending;
};

TEST_CASE("a sort is stable, with NaNs last, in any layout and type", "[device][random]") {
  for_each_seed(seeds(12, 6), [](Random& random) {
    const Keys keys(random);
    const Shape& shape = keys.x.shape;
    const Array order = order_of(keys.x, keys.axis, keys.descending);
    const Placed x = random.placed(keys.type, keys.x);
    const Placed positions = random.output(random.one_of({Scalar::i64, Scalar::u16}), shape);
    const Array values = random.array(Scalar::f16, shape);
    const Placed moved = random.placed(Scalar::f16, values);
    const Placed sorted = random.below(3) == 0 ? x : random.output(keys.type, shape);
    kernels::SortOptions options = {.descending = keys.descending};
    const Index extra = random.below(3);
    if (extra == 1) {
      options = {keys.descending, positions.tensor, {{moved.tensor, moved.tensor}}};
    } else if (extra == 2) {
      kernels::argsort(device(), x, keys.axis, positions, keys.descending);
    }
    kernels::sort(device(), x, keys.axis, sorted, options);
    expect_same(sorted.read(), in_order(keys.x, order, keys.axis));
    expect_same(moved.read(), extra == 1 ? in_order(values, order, keys.axis) : values);
    if (extra > 0) {
      expect_same(positions.read(), order);
    }
  });
}

TEST_CASE("a row of several tiles keeps the order of its equal keys", "[device]") {
  const Index length = device().target().backend == Backend::cpu ? 40'001 : 4'501;
  Random random(1);
  const Array x = array_of({2, length}, [&](const Shape&) { return f64(random.below(900) - 450); });
  const Placed positions = blank(Scalar::i32, x.shape);
  kernels::argsort(device(), dense(Scalar::i16, x), -1, positions);
  expect_same(positions.read(), order_of(x, 1, false));
}

TEST_CASE("top_k gives the first keys of a sort", "[device][random]") {
  for_each_seed(seeds(10, 5), [](Random& random) {
    const Keys keys(random);
    Shape shape = keys.x.shape;
    shape[keys.axis] = std::min<Index>(shape[keys.axis], random.one_of({1, 3, 10, 70}));
    const Array all = order_of(keys.x, keys.axis, keys.descending);
    const Array order = array_of(shape, [&](const Shape& at) { return all.at(at); });
    const Placed top = random.output(keys.type, shape);
    const Placed positions = random.output(Scalar::i32, shape);
    kernels::top_k(device(), random.placed(keys.type, keys.x), keys.axis, top,
                   {.smallest = !keys.descending, .positions = positions.tensor});
    expect_same(positions.read(), order);
    expect_same(top.read(), in_order(keys.x, order, keys.axis));
  });
}

TEST_CASE("top_k takes the earliest of equal keys, from rows of any length", "[device]") {
  for (const auto& [length, count] :
       {std::pair<Index, Index>{100, 100}, {1000, 7}, {1500, 300}, {5000, 40}}) {
    const Array x =
        array_of({2, length}, [](const Shape& at) { return f64((at[1] * 7919 + at[0]) % 97); });
    const Array all = order_of(x, 1, true);
    const Placed positions = blank(Scalar::i32, {2, count});
    kernels::top_k(device(), dense(Scalar::f32, x), 1, blank(Scalar::f32, {2, count}),
                   {.positions = positions.tensor});
    expect_same(positions.read(),
                array_of({2, count}, [&](const Shape& at) { return all.at(at); }));
  }
}

TEST_CASE("top_k of a row that is nearly all NaN stays within the row", "[device]") {
  Array x({1, 301}, NAN);
  x.values[299] = -HUGE_VAL;
  const Placed positions = blank(Scalar::i32, {1, 3});
  kernels::top_k(device(), dense(Scalar::f32, x), 1, blank(Scalar::f32, {1, 3}),
                 {.positions = positions.tensor});
  expect_same(positions.read(), Array({1, 3}, {299, 0, 1}));
}

}  // namespace
}  // namespace products
