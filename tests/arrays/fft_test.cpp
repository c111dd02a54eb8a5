// The Fourier transforms, against their defining sums.

#include <cmath>
#include <complex>
#include <numbers>

#include "kiln/runtime/reproducible.hpp"
#include "products/support.hpp"

namespace products {
namespace {

using Complex = std::complex<f64>;

/// The result at `at`, which has no axis for the parts. `x` has one, of one part or two.
Complex transformed(const Array& x, int axis, Shape at, f64 sign) {
  const Index length = x.shape[axis];
  const Index k = at[axis];
  at.push_back(0);
  Complex sum = 0;
  for (at[axis] = 0; at[axis] < length; ++at[axis]) {
    at.back() = 0;
    const f64 real = x.at(at);
    at.back() = 1;
    const f64 turns = f64(at[axis] * k % length) / f64(length);
    sum += Complex(real, x.shape.back() == 2 ? x.at(at) : 0) *
           std::polar(1.0, sign * 2 * std::numbers::pi * turns);
  }
  return sign > 0 ? sum / f64(length) : sum;
}

Array transformed(const Array& x, int axis, Index results, f64 sign) {
  Shape shape = x.shape;
  shape[axis] = results;
  shape.pop_back();
  Array all(joined(shape, {2}), std::vector<f64>());
  for_each_position(shape, [&](const Shape& at) {
    const Complex result = transformed(x, axis, at, sign);
    all.values.insert(all.values.end(), {result.real(), result.imag()});
  });
  return all;
}

/// For results of inputs below 4.
f64 slack_of(Scalar type, Index length) {
  return (type == Scalar::f64 ? 2e-14 : 4e-6) * std::sqrt(f64(length));
}

/// Each kind of length: 1, powers of two, every radix, and large prime factors.
Index random_length(Random& random) {
  return random.one_of({1, 2, 8, 16, 60, 77, 13, 256, 17, 62, 101});
}

TEST_CASE("complex transforms match their sums, in any layout and type", "[device][random]") {
  for_each_seed(seeds(10, 4), [](Random& random) {
    const Scalar type = random.real_type();
    Shape shape = {1 + random.below(2), random.one_of({1, 3, 9}), 2};
    const auto axis = int(random.below(3));
    const Index length = random_length(random);
    shape.insert(shape.begin() + axis, length);
    const Array x = random.array(type, shape);
    const bool is_inverse = random.below(2) == 0;
    const Placed input = random.below(2) == 0 ? dense(type, x) : random.placed(type, x);
    const Placed output = random.below(3) == 0 ? input : random.output(type, shape);
    (is_inverse ? kernels::ifft : kernels::fft)(device(), input, axis - 3, output);
    expect_near(output, transformed(x, axis, length, is_inverse ? 1 : -1),
                slack_of(type, length) / f64(is_inverse ? length : 1));
  });
}

TEST_CASE("real transforms match their sums, and invert", "[device][random]") {
  for_each_seed(seeds(6, 3), [](Random& random) {
    const Scalar type = random.one_of({Scalar::f32, Scalar::f64});
    const auto axis = int(random.below(2));
    Shape shape = {3, 3};
    const Index length = shape[axis] = random_length(random);
    const Array x = random.array(type, shape);
    const Array wanted = transformed(Array(joined(shape, {1}), x.values), axis, length / 2 + 1, -1);
    const Placed spectrum = random.output(type, wanted.shape);
    kernels::rfft(device(), random.placed(type, x), axis, spectrum);
    expect_near(spectrum, wanted, slack_of(type, length));
    const Placed back = random.output(type, shape);
    kernels::irfft(device(), spectrum, axis, back);
    expect_near(back, x, 2 * slack_of(type, 1));
  });
}

TEST_CASE("a transform of three passes matches its sums, alone and in a batch", "[large]") {
  constexpr Index length = 24'000;
  const Reproducible mode;
  const Array x = Random(1).array(Scalar::f32, {2, length, 2});
  const Placed input = dense(Scalar::f32, x);
  const Placed both = blank(Scalar::f32, x.shape);
  kernels::fft(device(), input, 1, both);
  const Array got = both.read();
  for (const Index k : {0, 1, 31, 977, 12'345, 23'999}) {
    const Complex found(got.at({1, k, 0}), got.at({1, k, 1}));
    CHECK(std::abs(found - transformed(x, 1, Shape{1, k}, -1)) < slack_of(Scalar::f32, length));
  }
  const Placed one = blank(Scalar::f32, {1, length, 2});
  kernels::fft(device(), input.tensor.slice(0, 0, 1), 1, one);
  expect_same(one.read(), array_of({1, length, 2}, [&](const Shape& at) { return got.at(at); }));
}

}  // namespace
}  // namespace products
