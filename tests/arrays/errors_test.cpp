// Wrong calls of the sorts, the scatters, the image kernels and the Fourier transforms.

#include <cmath>

#include "products/support.hpp"

namespace products {
namespace {

AnyTensor ones(const Shape& shape, Scalar type = Scalar::f32) {
  return dense(type, Array(shape, 1)).tensor;
}

void refused(const std::vector<std::string>& words, const std::function<void()>& call) {
  for (const std::string& each : words) {
    CHECK_THROWS_WITH(call(), says("errors_test.cpp:") && says(each));
  }
}

TEST_CASE("a wrong sort or scatter names both shapes, and writes nothing", "[host]") {
  const Device& on = device();
  const AnyTensor x = ones({3, 300});
  const Placed y = blank(Scalar::f32, {3, 300});
  const AnyTensor bytes = ones({3, 300}, Scalar::u8);
  refused({"sort needs one type and shape", "(3, 4)", "(3, 300)"},
          [&] { kernels::sort(on, ones({3, 4}), 0, y); });
  refused({"has an axis 2"}, [&] { kernels::sort(on, x, 2, y); });
  refused({"a wider integer"}, [&] { kernels::sort(on, x, 1, y, {.positions = bytes}); });
  refused({"an output of integers"}, [&] { kernels::argsort(on, x, 1, y); });
  refused({"a value for each key", "(3, 4)"},
          [&] { kernels::sort(on, x, 1, y, {.values = {{ones({3, 4}), ones({3, 4})}}}); });
  refused({"outputs that do not overlap each other"},
          [&] { kernels::sort(on, x, 1, y, {.values = {{ones({3, 300}), y.tensor}}}); });
  refused({"no longer on the axis", "(3, 4)", "(3, 300)"},
          [&] { kernels::top_k(on, ones({3, 4}), 1, y); });

  const AnyTensor count = ones({1}, Scalar::i8);
  refused({"one axis of bools", "f32 of shape (3)"},
          [&] { kernels::compact(on, x, 0, ones({3}), y, count); });
  refused({"a wider integer"},
          [&] { kernels::compact(on, x, 1, on.empty<bool>({300}), y, count); });
  refused({"indices that are integers"}, [&] { kernels::scatter_add(on, x, 0, x, y); });
  refused({"on both sides, or integers"}, [&] { kernels::scatter_add(on, bytes, 0, bytes, y); });
  refused({"indices that broadcast", "(2, 1)"},
          [&] { kernels::scatter_add(on, x, 0, ones({2, 1}, Scalar::i32), y); });
  refused({"no larger on the other axes", "(4, 2)", "(3, 300)"},
          [&] { kernels::scatter_add(on, ones({4, 2}), 1, count, y); });
  expect_same(y.read(), Array({3, 300}, NAN));

  kernels::scatter_add(on, ones({1}), 0, count, ones({1}));
  CHECK_THROWS_WITH(on.stream().wait(), says("scatter_add's indices must be within their axis"));
}

TEST_CASE("a wrong convolution, pool or transform says why, and writes nothing", "[host]") {
  const Device& on = device();
  const AnyTensor x = ones({1, 4, 5, 6});
  const AnyTensor w = ones({2, 4, 3, 3});
  const Placed y = blank(Scalar::f32, {1, 2, 3, 2});
  const auto convolve = [&](const AnyTensor& weights, const kernels::ConvOptions& options) {
    return [&, weights, options] { kernels::conv2d(on, x, weights, y.tensor, options); };
  };
  refused({"an output of shape (1, 2, 3, 4)", "(1, 4, 5, 6)", "(1, 2, 3, 2)"}, convolve(w, {}));
  refused({"make up 2 groups", "(1, 4, 5, 6)", "(2, 4, 3, 3)"}, convolve(w, {.groups = 2}));
  refused({"a stride and a dilation of 1 or more"}, convolve(w, {.stride = 0}));
  refused({"spans 7 rows"}, convolve(w, {.dilation = 3}));
  refused({"four axes"}, convolve(ones({2, 4}), {}));
  refused({"floats"}, convolve(ones({2, 4, 3, 3}, Scalar::i8), {}));
  const Destination adding = Destination::last_arrival(y.tensor);
  refused({"split-K"}, [&] { kernels::conv2d(on, x, w, adding, {.stride = {1, 2}}); });
  refused({"an output of shape (1, 4, 2, 3)"}, [&] { kernels::pool2d(on, x, 2, y); });
  refused({"narrower than a window"}, [&] { kernels::pool2d(on, x, 2, y, {.padding = 2}); });

  refused({"a last axis of 2", "(1, 4, 5, 6)", "(1, 2, 3, 2)"}, [&] { kernels::fft(on, x, 0, y); });
  refused({"ifft needs one shape"}, [&] { kernels::ifft(on, ones({1, 2, 4, 2}), 0, y); });
  refused({"has an axis 3"}, [&] { kernels::fft(on, ones({1, 2, 3, 2}), 3, y); });
  refused({"n / 2 + 1"}, [&] { kernels::rfft(on, ones({1, 2, 3}), -1, y); });
  refused({"a length from 1 to 2^28"},
          [&] { kernels::rfft(on, ones({1}).broadcast({1, 2, Index{1} << 40}), -1, y); });
  expect_same(y.read(), Array({1, 2, 3, 2}, NAN));
}

TEST_CASE("empty tensors are sorted, scattered, convolved and transformed", "[host]") {
  const Device& on = device();
  const AnyTensor none = ones({0, 3});
  kernels::sort(on, none, 0, ones({0, 3}));
  kernels::top_k(on, ones({2, 3}), 0, none);
  kernels::rfft(on, none, 1, ones({0, 2, 2}));
  const Placed count = blank(Scalar::i32, {1});
  kernels::compact(on, none, 0, on.empty<bool>({0}), ones({0, 3}), count);
  expect_same(count.read(), Array({1}, 0));
  const Placed sums = dense(Scalar::f32, Array({2, 3}, 5));
  kernels::scatter_add(on, none, 0, ones({1}, Scalar::i32), sums);
  expect_same(sums.read(), Array({2, 3}, 5));
  const Placed zeros = blank(Scalar::f32, {1, 2, 1, 1});
  kernels::conv2d(on, ones({1, 0, 2, 2}), ones({2, 0, 2, 2}), zeros.tensor);
  expect_same(zeros.read(), Array({1, 2, 1, 1}, 0));
}

}  // namespace
}  // namespace products
