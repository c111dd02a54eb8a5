// Weights as checkpoints have them: transposed, of another type, in GGUF's formats, or in one's
// own.

#include <cmath>

#include "kiln/kernels/blocks.hpp"
#include "products/support.hpp"

namespace products {
namespace {

using kernels::GgufFormat;

constexpr std::array formats = {GgufFormat::q4_0, GgufFormat::q5_0, GgufFormat::q8_0,
                                GgufFormat::q4_k, GgufFormat::q6_k, GgufFormat::mxfp4};

/// Value i of a block, by the formats' definitions.
f64 value_in(GgufFormat format, std::span<const u8> block, int i) {
  const auto half = [&](int at) {
    return f64(f32(std::bit_cast<f16>(u16(block[at] | block[at + 1] << 8))));
  };
  // In runs of `length` bytes from `first` on, the low fields come before the higher ones.
  const auto field = [&](int first, int length, int bits) {
    const int in_run = length * 8 / bits;
    return block[first + i / in_run * length + i % length] >> (i % in_run / length * bits) &
           ((1 << bits) - 1);
  };
  const auto six_bits = [&](int first, int shift) {
    const int j = i / 32;
    return j < 4 ? block[first + j] % 64
                 : (block[8 + j] >> shift) % 16 + block[first + j - 4] / 64 * 16;
  };
  constexpr std::array e2m1 = {0.0, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0};
  switch (format) {
    case GgufFormat::q4_0:
      return half(0) * (field(2, 16, 4) - 8);
    case GgufFormat::q5_0:
      return half(0) * (field(6, 16, 4) + (block[2 + i / 8] >> i % 8) % 2 * 16 - 16);
    case GgufFormat::q8_0:
      return half(0) * i8(block[2 + i]);
    case GgufFormat::q4_k:
      return half(0) * six_bits(4, 0) * field(16, 32, 4) - half(2) * six_bits(8, 4);
    case GgufFormat::q6_k:
      return half(208) * i8(block[192 + i / 16]) * (field(0, 64, 4) + 16 * field(128, 32, 2) - 32);
    case GgufFormat::mxfp4:
      return std::ldexp(e2m1.at(field(1, 16, 4) % 8), block[0] - 127) *
             (field(1, 16, 4) < 8 ? 1 : -1);
  }
  return NAN;
}

struct Weights {
  Operand operand;
  /// (rows, columns)
  Array values;
};

/// Random bytes, but for scales of a usual size. The matrix starts `offset` bytes into its buffer.
Weights random_weights(Random& random, GgufFormat format, Index rows, Index blocks, Index offset) {
  const auto [count, size] = kernels::block_of(format);
  std::vector<u8> bytes(offset + rows * blocks * size);
  std::ranges::generate(bytes, [&] { return u8(random.below(256)); });
  Array values({rows, blocks * count});
  for (Index number = 0; number < rows * blocks; ++number) {
    const std::span<u8> block = std::span(bytes).subspan(offset + number * size, size);
    const auto moderate = [&](int at) { block[at + 1] = u8((block[at + 1] & 0x87) | 0x10); };
    if (format == GgufFormat::mxfp4) {
      block[0] = u8(120 + block[0] % 8);
    } else {
      moderate(format == GgufFormat::q6_k ? 208 : 0);
      moderate(format == GgufFormat::q4_k ? 2 : 0);
    }
    for (int i = 0; i < count; ++i) {
      values.values[number * count + i] = f32(value_in(format, block, i));
    }
  }
  const Tensor matrix(device().upload(bytes), {rows, blocks * size}, {blocks * size, 1}, offset);
  return {kernels::gguf_operand(matrix, format), values};
}

Array transposed(const Array& matrix) {
  return array_of({matrix.shape[1], matrix.shape[0]},
                  [&](const Shape& at) { return matrix.at({at[1], at[0]}); });
}

Array multiplied(const Operand& a, const Operand& b) {
  const Placed c = blank(Scalar::f32, {a.shape()[0], b.shape()[1]});
  kernels::matmul(device(), a, b, c.tensor);
  return c.read();
}

/// One chain of fused multiply-adds in f32, which is the order up to a K of 1,024.
Array chained(const Array& a, const Array& b) {
  return array_of({a.shape[0], b.shape[1]}, [&](const Shape& at) {
    f32 sum = 0;
    for (Index k = 0; k < a.shape[1]; ++k) {
      sum = std::fma(f32(a.at({at[0], k})), f32(b.at({k, at[1]})), sum);
    }
    return f64(sum + 0);
  });
}

TEST_CASE("each GGUF format is multiplied and gathered where it lies", "[device]") {
  const Reproducible mode;
  for_each_seed(1, [](Random& random) {
    for (const GgufFormat format : formats) {
      CAPTURE(int(format));
      const bool is_long = kernels::block_of(format).values == 256;
      const Weights weights = random_weights(random, format, 35, is_long ? 1 : 4, 0);
      const Index columns = weights.values.shape[1];
      const Array x = random.array(Scalar::f32, {random.one_of({1, 3}), columns});
      expect_same(multiplied(dense(Scalar::f32, x).tensor, weights.operand.transposed()),
                  chained(x, transposed(weights.values)));
      const Placed rows = blank(Scalar::f32, {2, columns});
      kernels::gather_rows(device(), weights.operand, dense(Scalar::i32, Array({2}, {7, -1})),
                           rows);
      expect_near(rows, array_of({2, columns}, [&](const Shape& at) {
                    return weights.values.at({at[0] == 0 ? 7 : 34, at[1]});
                  }));
    }
  });
}

TEST_CASE("GGUF weights take any side of a product, any alignment and any count of blocks",
          "[large]") {
  const Reproducible mode;
  Random random(1);
  for (const GgufFormat format : formats) {
    CAPTURE(int(format));
    const Weights weights = random_weights(random, format, 70, 3, random.below(3));
    const auto& [operand, values] = weights;
    const Index columns = values.shape[1];
    const Placed all = blank(Scalar::f64, {columns, 70});
    kernels::dequantize(device(), operand.transposed(), all);
    expect_near(all, transposed(values));
    const Array x = random.array(Scalar::f32, {random.one_of({1, 9}), columns});
    expect_same(multiplied(operand, dense(Scalar::f32, transposed(x)).tensor),
                chained(values, transposed(x)));
    const Array y = random.array(Scalar::f32, {5, 70});
    expect_same(multiplied(dense(Scalar::f32, y).tensor, operand), chained(y, values));
  }
}

TEST_CASE("GGUF weights that are decoded to f16 give a row the same bits in any batch", "[order]") {
  const Reproducible mode;
  Random random(5);
  std::vector<u8> bytes(size_t{16} * 36);
  std::ranges::generate(bytes, [&] { return u8(random.below(64)); });
  const Operand weights = kernels::gguf_operand(Tensor(device().upload(bytes), {16, 36}),
                                                GgufFormat::q4_0, Scalar::f16);
  const Placed values = blank(Scalar::f32, {64, 16});
  kernels::dequantize(device(), weights.transposed(), values);
  const Array rows = random.array(Scalar::f16, {3, 64});
  const Placed x = dense(Scalar::f16, rows);
  const Array all = multiplied(x.tensor, weights.transposed());
  expect_near(dense(Scalar::f32, all), product(rows, values.read(), {3, 16}), 1e-3);
  expect_same(multiplied(x.tensor.slice(0, 0, 1), weights.transposed()),
              Array({1, 16}, {all.values.begin(), all.values.begin() + 16}));
}

TEST_CASE("types mix, and the wider operand is not rounded", "[device]") {
  const Reproducible mode;
  Random random(2);
  for (const auto& [type, rows] : {std::pair<Scalar, Index>{Scalar::bf16, 1}, {Scalar::f16, 9}}) {
    const Array x = random.array(Scalar::f32, {rows, 77});
    const Array w = random.array(type, {40, 77});
    const Operand weights = dense(type, w).tensor;
    expect_same(multiplied(dense(Scalar::f32, x).tensor, weights.transposed()),
                chained(x, transposed(w)));
    const Placed row = blank(Scalar::f32, {77});
    kernels::gather_rows(device(), weights, dense(Scalar::u8, Array(Shape(), 39)), row);
    expect_same(row.read(), array_of({77}, [&](const Shape& at) { return w.at({39, at[0]}); }));
  }
}

TEST_CASE("packed weights of (out, in) are multiplied through their transpose", "[large]") {
  Random random(3);
  const Operand weights = kernels::quantized(
      device(), dense(Scalar::f32, random.array(Scalar::f32, {40, 96})), {4, false, 1, 32});
  const Placed values = blank(Scalar::f32, {96, 40});
  kernels::dequantize(device(), weights.transposed(), values);
  for (const Index rows : {1, 7}) {
    const Array x = random.array(Scalar::f32, {rows, 96});
    expect_same(multiplied(dense(Scalar::f32, x).tensor, weights.transposed()),
                chained(x, values.read()));
  }
}

TEST_CASE("a decoder of one's own gives an operand, and what it gives outside is ignored",
          "[device]") {
  Random random(4);
  const Array codes = array_of({20, 37}, [&](const Shape&) { return f64(1 + random.below(3)); });
  const std::vector<f32> palette = {NAN, -1, 0.25F, 3};
  const auto decode = [](const kernels::Piece& at, TensorIn<u8> indices, In<f32> colours) {
    return colours.load(indices.load({at.row, at.column}, {at.rows, at.columns}));
  };
  const Operand weights = kernels::decoded_operand(
      {20, 37}, decode, dense(Scalar::u8, codes).tensor, device().upload(palette));
  const Array values = array_of(
      {37, 20}, [&](const Shape& at) { return palette[size_t(codes.at({at[1], at[0]}))]; });
  const Array x = random.array(Scalar::f32, {3, 37});
  const Reproducible mode;
  expect_same(multiplied(dense(Scalar::f32, x).tensor, weights.transposed()), chained(x, values));
}

}  // namespace
}  // namespace products
