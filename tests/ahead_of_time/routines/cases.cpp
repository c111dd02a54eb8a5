#include "cases.hpp"

#include <kiln/kernels.hpp>
#include <numeric>

namespace test {
namespace {

using Shape = std::vector<Index>;

template <class T>
Tensor<T> filled(const Device& device, const Shape& shape, const std::function<T(Index)>& element) {
  std::vector<T> values(std::reduce(shape.begin(), shape.end(), Index{1}, std::multiplies()));
  for (Index i = 0; i < std::ssize(values); ++i) {
    values[i] = element(i);
  }
  return {device.upload(values), shape};
}

/// They round, so that another order of summing shows in the bits.
template <class T = f32>
Tensor<T> numbers(const Device& device, const Shape& shape) {
  return filled<T>(device, shape, [](Index i) { return T(f32(i * 7919 % 211 - 100) / 37); });
}

Tensor<i32> indices(const Device& device, const Shape& shape, Index limit) {
  return filled<i32>(device, shape, [=](Index i) { return i32(i * 31 % limit); });
}

/// Gives a new tensor of that shape, which `call` has written.
template <class T = f32>
AnyTensor result(const Device& device, const Shape& shape,
                 const std::function<void(const AnyTensor&)>& call) {
  AnyTensor output = filled<T>(device, shape, [](Index) { return T(1); });
  call(output);
  return output;
}

AnyTensor product(const Device& d, Sizes s) {
  return result(d, {s.m, s.n}, [&](const AnyTensor& c) {
    kernels::matmul(d, numbers<f16>(d, {s.m, s.k}), numbers<f16>(d, {s.k, s.n}), c);
  });
}

AnyTensor linear_layer(const Device& d, Sizes s) {
  return result(d, {2, s.m, s.n}, [&](const AnyTensor& c) {
    kernels::matmul(
        d, numbers(d, {2, s.m, s.k}), numbers(d, {s.n, s.k}).permute({1, 0}),
        kernels::Destination::activated(c, numbers(d, {s.n}), kernels::Activation::relu));
  });
}

AnyTensor quantized_product(const Device& d, Sizes s) {
  const Index depth = 32 * (s.k % 5 + 1);
  const auto packed = kernels::quantized(d, numbers(d, {s.n, depth}),
                                         {.bits = 4, .block_rows = 1, .block_columns = 32});
  return result(d, {s.m, s.n}, [&](const AnyTensor& c) {
    kernels::matmul(d, numbers(d, {s.m, depth}), packed.transposed(), c);
  });
}

AnyTensor round_trip(const Device& d, Sizes s) {
  const Shape shape = {s.m, 4 * s.k};
  return result(d, shape, [&](const AnyTensor& y) {
    kernels::dequantize(d, kernels::quantized(d, numbers(d, shape), {.bits = 8, .block_rows = 1}),
                        y);
  });
}

AnyTensor attention(const Device& d, Sizes s) {
  return result(d, {4, s.m, 16}, [&](const AnyTensor& y) {
    const AnyTensor keys = numbers(d, {2, s.k + s.m, 16});
    kernels::attention(d, numbers(d, {4, s.m, 16}), keys, keys, y,
                       {.causal = kernels::Causal::from_end});
  });
}

AnyTensor lambda(const Device& d, Sizes s) {
  return result(d, {s.m, s.k}, [&](const AnyTensor& y) {
    kernels::map(d, {numbers(d, {s.m, s.k}), numbers(d, {s.k}), f32(s.n)}, y,
                 [](auto x, auto bias, auto scale) { return (x + bias) * scale; });
  });
}

AnyTensor own_kernel(const Device& d, Sizes s) {
  static const auto triple = kernel("triple", [](InOut<f32> x) {
    if_(absolute_pos() < x.size(), [&] { x[absolute_pos()] *= 3; });
  });
  return result(d, {s.n + s.k}, [&](const AnyTensor& y) {
    triple.launch(d, Grid::covering(s.k), y.storage().as<f32>().slice(s.n, s.k));
  });
}

AnyTensor compacted(const Device& d, Sizes s) {
  return result(d, {s.m, s.k}, [&](const AnyTensor& y) {
    const AnyTensor keep = d.empty(ElementType{Scalar::boolean}, Shape{s.k});
    kernels::map(d, {numbers(d, {s.k})}, keep, [](auto x) { return x > 0; });
    kernels::compact(d, numbers(d, {s.m, s.k}), 1, keep, y, Tensor(d.empty<i32>(1), {1}));
  });
}

AnyTensor pooled(const Device& d, Sizes s) {
  const AnyTensor x = numbers(d, {2, s.m, s.n + 1, s.k % 50 + 2});
  return result(d, kernels::pool2d_shape(x, 2),
                [&](const AnyTensor& y) { kernels::pool2d(d, x, 2, y); });
}

/// Dense at the stated sizes, and otherwise a transposed view, which some routines must copy.
AnyTensor either_layout(const Device& d, Sizes s) {
  return s.n % 2 == 0 ? numbers(d, {s.m, s.k}) : numbers(d, {s.k, s.m}).permute({1, 0});
}

AnyTensor outer_sums(const Device& d, Sizes s) {
  // With the stated first extent of 1, the reduced axes need no copy.
  return result(d, {s.m}, [&](const AnyTensor& y) {
    kernels::sum(d, numbers(d, {s.n % 2 + 1, s.m, s.k}), {0, 2}, y);
  });
}

AnyTensor spectrum(const Device& d, Sizes s) {
  return result(d, {s.m, s.k, 2},
                [&](const AnyTensor& y) { kernels::fft(d, numbers(d, {s.m, s.k, 2}), 1, y); });
}

using OnRows = std::function<void(const Device&, const AnyTensor& x, const AnyTensor& y)>;

/// A routine from (m, k) to the shape that `shape_of` gives.
template <class T = f32>
Case on_rows(const std::string& name, const std::function<Shape(Sizes)>& shape_of,
             const OnRows& call) {
  return {name, [=](const Device& d, Sizes s) {
            return result<T>(d, shape_of(s),
                             [&](const AnyTensor& y) { call(d, either_layout(d, s), y); });
          }};
}

}  // namespace

const std::vector<Case>& cases() {
  using namespace kernels;
  using D = const Device&;
  using X = const AnyTensor&;
  const auto same = [](Sizes s) { return Shape{s.m, s.k}; };
  static const std::vector<Case> all = {
      {"matmul", test::product},
      {"linear_layer", linear_layer},
      {"quantized_matmul", quantized_product},
      {"dequantize", round_trip},
      {"attention", test::attention},
      {"map", lambda},
      {"own_kernel", own_kernel},
      {"compact", compacted},
      {"pool2d", pooled},
      {"outer_sums", outer_sums},
      {"fft", spectrum, false},
      on_rows("softmax", same, [](D d, X x, X y) { softmax(d, x, 1, y); }),
      on_rows("layer_norm", same,
              [](D d, X x, X y) { layer_norm(d, x, y, {.weight = numbers(d, {x.shape()[1]})}); }),
      on_rows("scan", same, [](D d, X x, X y) { scan(d, x, 1, y); }),
      on_rows("sort", same, [](D d, X x, X y) { sort(d, x, 1, y); }),
      on_rows("random", same, [](D d, X, X y) { random_uniform(d, {7}, y); }),
      on_rows(
          "scatter_add", same,
          [](D d, X x, X y) { scatter_add(d, x, 1, indices(d, {x.shape()[1]}, x.shape()[1]), y); }),
      on_rows(
          "transpose", [](Sizes s) { return Shape{s.k, s.m}; },
          [](D d, X x, X y) { transpose(d, x, y); }),
      on_rows(
          "column_sums", [](Sizes s) { return Shape{s.k}; },
          [](D d, X x, X y) { sum(d, x, 0, y); }),
      on_rows(
          "mean", [](Sizes) { return Shape{}; }, [](D d, X x, X y) { mean(d, x, all_axes, y); }),
      on_rows<i32>(
          "argmax", [](Sizes s) { return Shape{s.m}; }, [](D d, X x, X y) { argmax(d, x, 1, y); }),
      on_rows(
          "top_k", [](Sizes s) { return Shape{s.m, std::min(s.n, s.k)}; },
          [](D d, X x, X y) { top_k(d, x, 1, y); }),
      on_rows(
          "gather", [](Sizes s) { return Shape{s.n, s.k}; },
          [](D d, X x, X y) { gather(d, x, 0, indices(d, {y.shape()[0]}, x.shape()[0]), y); }),
  };
  return all;
}

}  // namespace test
