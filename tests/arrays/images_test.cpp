// conv2d and pool2d, against loops on the host.

#include <cmath>

#include "kiln/kernels/blocks.hpp"
#include "products/support.hpp"

namespace products {
namespace {

using kernels::ConvOptions;
using kernels::Sides;

/// Of a tensor whose array has the axes (N, C, H, W).
AnyTensor ordered(const AnyTensor& images, bool channels_last) {
  return channels_last ? images.permute({0, 2, 3, 1}) : images;
}

/// Dense in the order of the option.
Placed images_of(Scalar type, const Array& x, bool channels_last) {
  const Shape& s = x.shape;
  return channels_last ? place(type, x, {s[1] * s[2] * s[3], 1, s[3] * s[1], s[1]}, 0)
                       : dense(type, x);
}

/// Calls `visit(row, column, tap)` for the pixels of the window at `at`, padding included.
void for_each_tap(const Shape& at, Sides taps, const ConvOptions& by,
                  const std::function<void(Index, Index, const Shape&)>& visit) {
  for_each_position({taps.rows, taps.columns}, [&](const Shape& tap) {
    visit(at[2] * by.stride.rows + tap[0] * by.dilation.rows - by.padding.before.rows,
          at[3] * by.stride.columns + tap[1] * by.dilation.columns - by.padding.before.columns,
          tap);
  });
}

bool has_pixel(const Array& x, Index row, Index column) {
  return row >= 0 && row < x.shape[2] && column >= 0 && column < x.shape[3];
}

Shape pooled_shape(const Shape& x, Sides taps, const ConvOptions& by) {
  const auto count = [&](Index extent, Index Sides::* side) {
    const Index padded = extent + by.padding.before.*side + by.padding.after.*side;
    return (padded - by.dilation.*side * (taps.*side - 1) - 1) / by.stride.*side + 1;
  };
  return {x[0], x[1], count(x[2], &Sides::rows), count(x[3], &Sides::columns)};
}

Array convolved(const Array& x, const Array& w, const ConvOptions& by) {
  Shape shape = pooled_shape(x.shape, {w.shape[2], w.shape[3]}, by);
  shape[1] = w.shape[0];
  return array_of(shape, [&](const Shape& at) {
    const Index first = at[1] / (w.shape[0] / by.groups) * w.shape[1];
    f64 sum = 0;
    for_each_tap(at, {w.shape[2], w.shape[3]}, by, [&](Index row, Index column, const Shape& tap) {
      for (Index c = 0; c < w.shape[1] && has_pixel(x, row, column); ++c) {
        sum += x.at({at[0], first + c, row, column}) * w.at({at[1], c, tap[0], tap[1]});
      }
    });
    return sum;
  });
}

ConvOptions random_steps(Random& random) {
  const auto one_or_two = [&] { return 1 + random.below(2); };
  return {.stride = {one_or_two(), one_or_two()},
          .padding = {random.below(2), random.below(2), random.below(2), random.below(2)},
          .dilation = {one_or_two(), one_or_two()},
          .channels_last = random.below(2) == 0};
}

TEST_CASE("conv2d matches loops, with any steps, groups, order and layout", "[device][random]") {
  for_each_seed(seeds(10, 3), [](Random& random) {
    const Scalar type = random.real_type();
    ConvOptions by = random_steps(random);
    by.groups = random.one_of({1, 1, 3});
    const Index channels = random.one_of({1, 3, 5});
    const Array x = random.array(type, {2, channels * by.groups, 5 + random.below(4), 11});
    const Array w = random.array(type, {random.one_of({1, 10}) * by.groups, channels,
                                        1 + random.below(3), 1 + random.below(3)});
    const Array wanted = convolved(x, w, by);
    const Placed output = random.output(type, wanted.shape);
    const bool last = by.channels_last;
    kernels::conv2d(device(), ordered(random.placed(type, x), last),
                    ordered(random.placed(type, w), last), ordered(output, last), by);
    expect_near(output, wanted, type == Scalar::f64 ? 1e-12 : 1e-4);
  });
}

TEST_CASE("a dense convolution pads with zeros, and takes a bias and an activation", "[device]") {
  const bool last = GENERATE(false, true);
  const ConvOptions by = {.padding = 1, .channels_last = last};
  Random random(1);
  Array x = random.array(Scalar::f32, {2, 64, 3, 5});
  // It must not leak into the windows at the end of the row before.
  x.at({1, 0, 1, 0}) = NAN;
  const Array w = random.array(Scalar::f32, {9, 64, 3, 3});
  const Array bias = random.array(Scalar::f32, {1, 9, 1, 1});
  const Array sums = convolved(x, w, by);
  const Placed output = images_of(Scalar::f32, Array(sums.shape, NAN), last);
  kernels::conv2d(device(), ordered(images_of(Scalar::f32, x, last), last),
                  ordered(images_of(Scalar::f32, w, last), last),
                  Destination::activated(ordered(output, last),
                                         ordered(dense(Scalar::f32, bias), last), Activation::relu),
                  by);
  expect_near(output,
              array_of(sums.shape,
                       [&](const Shape& at) {
                         const f64 sum = sums.at(at) + bias.at(at);
                         return sum < 0 ? 0 : sum;
                       }),
              1e-3);
}

TEST_CASE("a convolution's epilogue gets the image, the pixel and the channel", "[device]") {
  const ConvOptions by = {.channels_last = true};
  const Array x = Random(1).array(Scalar::f32, {2, 3, 4, 5});
  const Array w = Random(2).array(Scalar::f32, {10, 3, 2, 2});
  const Array sums = convolved(x, w, by);
  const Placed output = images_of(Scalar::f32, Array(sums.shape, NAN), true);
  const auto label = [](const kernels::Sums<f32>& own) {
    return own.values + cast<f32>(own.batch * 400 + own.rows() * 20 + own.columns());
  };
  kernels::conv2d(device(), ordered(dense(Scalar::f32, x), true),
                  ordered(dense(Scalar::f32, w), true),
                  Destination::fused(ordered(output, true), label), by);
  expect_near(output,
              array_of(sums.shape,
                       [&](const Shape& at) {
                         return sums.at(at) + f64(at[0] * 400 + (at[2] * 4 + at[3]) * 20 + at[1]);
                       }),
              1e-4);
}

TEST_CASE("pool2d matches loops, with any steps, order and layout", "[device][random]") {
  for_each_seed(seeds(10, 4), [](Random& random) {
    const bool is_mean = random.below(2) == 0;
    const Scalar type = is_mean || random.below(3) != 0 ? random.real_type() : Scalar::i8;
    const ConvOptions by = random_steps(random);
    const Sides taps = {2 + random.below(2), 2 + random.below(2)};
    const bool counts_padding = random.below(2) == 0;
    Array x = random.array(type, {2, random.one_of({1, 3, 19}), 7, random.one_of({6, 41})});
    x.values[9] = type == Scalar::i8 ? -128 : f64(NAN);
    const Array wanted = array_of(pooled_shape(x.shape, taps, by), [&](const Shape& at) {
      f64 result = is_mean ? 0 : -HUGE_VAL;
      f64 count = 0;
      for_each_tap(at, taps, by, [&](Index row, Index column, const Shape&) {
        const bool is_there = has_pixel(x, row, column);
        const f64 pixel = is_there ? x.at({at[0], at[1], row, column}) : is_mean ? 0 : -HUGE_VAL;
        result = is_mean || std::isnan(pixel) ? result + pixel : std::max(result, pixel);
        count += f64(is_there || counts_padding);
      });
      return is_mean ? result / count : result;
    });
    const Placed output = random.output(type, wanted.shape);
    kernels::pool2d(device(), ordered(random.placed(type, x), by.channels_last), taps,
                    ordered(output, by.channels_last),
                    {is_mean ? kernels::Pooling::mean : kernels::Pooling::max, by.stride,
                     by.padding, by.dilation, false, counts_padding, by.channels_last});
    expect_near(output, wanted, type == Scalar::f64 ? 1e-14 : 2e-6);
  });
}

TEST_CASE("a pool that rounds up has a short last window, and its mean does not overflow",
          "[device]") {
  const f64 most = largest_of(Scalar::f32);
  const Placed output = blank(Scalar::f32, {1, 1, 1, 3});
  kernels::pool2d(device(), dense(Scalar::f32, Array({1, 1, 1, 5}, {1, 2, most, most, 7})), {1, 2},
                  output, {.kind = kernels::Pooling::mean, .rounds_up = true});
  expect_near(output, Array({1, 1, 1, 3}, {1.5, most, 7}));
}

}  // namespace
}  // namespace products
