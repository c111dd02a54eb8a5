#include <cmath>

#include "kiln/kernels/blocks.hpp"
#include "products/support.hpp"

namespace products {
namespace {

AnyTensor ones(const Shape& shape, Scalar type = Scalar::f32) {
  return dense(type, Array(shape, 1)).tensor;
}

/// The message must have the caller's line, and each of the words.
void refused(const std::vector<std::string>& words, const std::function<void()>& call) {
  std::string message = "nothing";
  try {
    call();
  } catch (const UsageError& error) {
    message = error.what();
  }
  CHECK_THAT(message, says("errors_test.cpp:"));
  for (const std::string& word : words) {
    CHECK_THAT(message, says(word));
  }
}

TEST_CASE("a wrong matmul names both shapes, and writes nothing", "[host]") {
  const AnyTensor a = ones({3, 4});
  const AnyTensor b = ones({4, 2});
  const Placed c = blank(Scalar::f32, {3, 2});
  const auto multiply = [&](const AnyTensor& left, const AnyTensor& right, const Destination& to) {
    return [=] { kernels::matmul(device(), left, right, to); };
  };
  refused({"(3, 4) and (3, 4) cannot be multiplied"}, multiply(a, a, c.tensor));
  refused({"(2, 3, 4) and (5, 4, 2) cannot be"},
          multiply(ones({2, 3, 4}), ones({5, 4, 2}), c.tensor));
  refused({"f32 and i8 cannot be", "(3, 4) and (4, 2)"},
          multiply(a, ones({4, 2}, Scalar::i8), c.tensor));
  refused({"take neither mixed types nor decoded operands"}, [&] {
    kernels::matmul(device(), a, ones({4, 2}, Scalar::f16), c.tensor, {.stages = 2});
  });
  refused({"the output has the shape (3, 5), and its destination (3, 2)"},
          multiply(a, ones({4, 5}), c.tensor));
  refused({"its inputs on 'cpu', not on 'check'", "(4, 2)", "(3, 2)"},
          multiply(a, Tensor(Device::open("check").empty<f32>(8), {4, 2}), c.tensor));
  refused({"does not overlap its input", "(2, 2)", "(3, 2)"},
          multiply(ones({3, 2}), c.tensor.slice(0, 1, 2), c.tensor));
  refused({"whose elements do not overlap"},
          multiply(a, b, AnyTensor(c.buffer, {3, 2}, {1, 1}, 16)));
  refused({"is its input, or does not overlap it", "(3, 2)"},
          multiply(a, b, Destination::activated(c, c.tensor.slice(0, 0, 1))));
  refused({"a bias of f32 of shape (3) does not broadcast", "(3, 2)"},
          [&] { Destination::activated(c, ones({3})); });
  refused({"sums of i32 take no GELU"}, multiply(ones({3, 4}, Scalar::i8), ones({4, 2}, Scalar::i8),
                                                 Destination::activated(c, {}, Activation::gelu)));
  refused({"K cannot be shared by 0 cubes"},
          [&] { kernels::matmul(device(), a, b, c.tensor, {.k_parts = 0}); });
  const auto own = [](const kernels::OutputInfo& info, Out<f32>) {
    return kernels::ErasedTensor(info.line, 0, {});
  };
  refused({"a destination that does not overlap its input", "(3, 2)", "(6)"},
          multiply(c, ones({2, 2}), Destination::custom(6, own, c.tensor.storage())));
  expect_same(c.read(), Array({3, 2}, NAN));
}

TEST_CASE("a sink launch refuses a destination that overlaps an input or itself", "[host]") {
  const Placed b = dense(Scalar::f32, Array({4, 4}, 2));
  const AnyTensor c = ones({4, 4});
  const kernels::Plan plan = kernels::plan_matmul(device().target(), ones({4, 4}), b.tensor);
  const auto launch = [&](const Destination& to) {
    return [&plan, to] { std::ignore = plan.launch(device(), to); };
  };
  refused({"does not overlap its input", "(4, 4)"}, launch(b.tensor.permute({1, 0})));
  refused({"whose elements do not overlap"}, launch(AnyTensor(c.storage(), {4, 4}, {1, 1})));
  refused({"is its input, or does not overlap it"},
          launch(Destination::activated(c, c.permute({1, 0}))));
  refused({"does not overlap its input"},
          launch(Destination::last_arrival(c, b.tensor.storage().as<u32>())));
  refused({"does not overlap its output"},
          launch(Destination::last_arrival(c, c.storage().as<u32>())));
  expect_same(b.read(), Array({4, 4}, 2));
}

TEST_CASE("a product may lie between the elements of its input", "[host]") {
  const Placed both = dense(Scalar::f32, Array({2, 4}, {1, 2, 0, 0, 3, 4, 0, 0}));
  const AnyTensor a = both.tensor.slice(1, 0, 2);
  kernels::matmul(device(), a, a, both.tensor.slice(1, 2, 2));
  expect_same(both.read(), Array({2, 4}, {1, 2, 7, 10, 3, 4, 15, 22}));
}

TEST_CASE("a wrong attention names both shapes, and writes nothing", "[host]") {
  const AnyTensor q = ones({4, 3, 8});
  const AnyTensor k = ones({2, 5, 8});
  const AnyTensor v = ones({2, 5, 6});
  const Placed out = blank(Scalar::f32, {4, 3, 6});
  const auto attend = [&](const AnyTensor& queries, const AnyTensor& keys, const AnyTensor& values,
                          const AttentionOptions& options = {}) {
    return [=] { kernels::attention(device(), queries, keys, values, out, options); };
  };
  refused({"head size of its queries", "(4, 3, 8)", "(2, 5, 7)"}, attend(q, ones({2, 5, 7}), v));
  refused({"values of the type", "f16 of shape (2, 5, 8)"},
          attend(q, ones({2, 5, 8}, Scalar::f16), v));
  refused({"number of its keys", "(2, 5, 8)", "(2, 4, 6)"}, attend(q, k, ones({2, 4, 6})));
  refused({"values as long as", "(2, 5, 8)", "(4, 3, 6)"}, attend(q, k, k));
  refused({"a query for each", "(4, 2, 8)", "(4, 3, 6)"}, attend(ones({4, 2, 8}), k, v));
  refused({"divide its heads", "(3, 5, 8)"}, attend(q, ones({3, 5, 8}), ones({3, 5, 6})));
  refused({"at most 8192", "(1, 8193)"}, attend(ones({1, 8193}), k, v));
  refused({"f16, bf16, f32 or f64", "i32"}, attend(ones({4, 3, 8}, Scalar::i32), k, v));
  refused({"queries that can be broadcast to (4, 3, 8)"}, attend(ones({2, 4, 3, 8}), k, v));
  refused({"does not overlap its input"}, attend(out, v, v));
  refused({"on 'cpu', not on 'check'"},
          attend(Tensor(Device::open("check").empty<f32>(96), {4, 3, 8}), k, v));
  refused({"a mask that can be broadcast to (4, 3, 5)", "(3, 4)"},
          attend(q, k, v, {.mask = ones({3, 4})}));
  refused({"bools or floats", "i32"}, attend(q, k, v, {.mask = ones({3, 5}, Scalar::i32)}));
  refused({"lengths that are integers"}, attend(q, k, v, {.key_lengths = ones({})}));
  refused({"at least one key"}, attend(q, k, v, {.keys_per_part = 0}));
  refused({"a finite scale"}, attend(q, k, v, {.scale = NAN}));
  refused({"a window of at least one key, not 0"}, attend(q, k, v, {.window = 0}));
  refused({"`causal` to place a window"}, attend(q, k, v, {.window = 2}));
  refused({"a positive, finite soft cap, not 0"}, attend(q, k, v, {.soft_cap = 0}));
  const AnyTensor pages = dense(Scalar::i32, Array({1}, 1)).tensor;
  refused({"of four axes", "(2, 5, 6)"}, attend(q, k, v, {.page_table = pages}));
  const auto same = [](const kernels::AttentionScore& score) { return score.value; };
  refused({"no inputs of f64 with a score function"},
          attend(ones({4, 3, 8}, Scalar::f64), k, v, {.score = same}));
  const auto writes = [](const kernels::AttentionScore& score, Out<f32>) { return score.value; };
  refused({"a score function only reads its parameters"},
          attend(q, k, v, {.score = kernels::ScoreFunction(writes, q.storage())}));
  expect_same(out.read(), Array({4, 3, 6}, NAN));

  attend(q, ones({1, 2, 5, 8}), ones({1, 2, 5, 6}), {.page_table = pages})();
  CHECK_THROWS_WITH(device().stream().wait(), says("page table must name pages of its cache"));

  attend(q, k, v, {.key_lengths = dense(Scalar::i32, Array({}, 6)).tensor})();
  CHECK_THROWS_WITH(device().stream().wait(), says("key lengths must be within its keys"));
}

TEST_CASE("wrong decoders and epilogues name the cause, and write nothing", "[host]") {
  using kernels::GgufFormat;
  const Placed c = blank(Scalar::f32, {2, 32});
  const AnyTensor bytes = ones({2, 18}, Scalar::u8);
  refused({"Q8_0", "multiples of 34 bytes", "(2, 18)"},
          [&] { kernels::gguf_operand(bytes, GgufFormat::q8_0); });
  refused({"needs u8", "f32 of shape (2, 18)"},
          [&] { kernels::gguf_operand(ones({2, 18}), GgufFormat::q4_0); });
  const Operand weights = kernels::gguf_operand(bytes, GgufFormat::q4_0);
  const AnyTensor indices = dense(Scalar::i32, Array({2}, {0, 2})).tensor;
  refused({"(2, 3) and (2, 32) cannot be"},
          [&] { kernels::matmul(device(), ones({2, 3}), weights, c.tensor); });
  refused({"packed along its rows", "(32, 2)"},
          [&] { kernels::gather_rows(device(), weights.transposed(), indices, c); });
  refused({"floats of the shape (1, 32)", "(2, 32)"},
          [&] { kernels::gather_rows(device(), weights, indices.slice(0, 0, 1), c); });

  const auto one = [](const kernels::Piece&, TensorIn<u8>) { return Block<f32>::full({1, 1}, 0); };
  refused({"a power of two up to 256, not (2, 32, 3)"},
          [&] { kernels::decoded_operand({2, 32, 3}, one, bytes); });
  CHECK_THROWS_WITH(
      kernels::matmul(device(), ones({2, 2}), kernels::decoded_operand({2, 32}, one, bytes),
                      c.tensor),
      says("errors_test.cpp:") && says("a decoder gives a block of shape (1, 1) for a piece of"));

  const auto any = [](const kernels::Sums<f32>& sums, TensorIn<Any<>>) { return sums.values; };
  refused({"takes no Any"}, [&] { Destination::fused(c.tensor, any, bytes); });
  const auto reads = [](const kernels::Sums<f32>& sums, TensorIn<f32>) { return sums.values; };
  refused({"does not overlap its arguments", "(2, 32)"},
          [&] { Destination::fused(c.tensor, reads, c.tensor); });
  const auto shrinks = [](const kernels::Sums<f32>& sums) { return sums.values.sum(1); };
  CHECK_THROWS_WITH(
      kernels::matmul(device(), ones({2, 2}), weights, Destination::fused(c.tensor, shrinks)),
      says("errors_test.cpp:") &&
          says("the function of a fused destination gives a block of shape"));
  const auto truncates = [](const kernels::Sums<i32>& sums) { return sums.values; };
  refused({"its sums are f32, which Sums<i32> would change"}, [&] {
    kernels::matmul(device(), ones({2, 2}), weights, Destination::fused(c.tensor, truncates));
  });
  expect_same(c.read(), Array({2, 32}, NAN));

  kernels::gather_rows(device(), weights, indices, c);
  CHECK_THROWS_WITH(device().stream().wait(), says("indices must be within its table"));
}

TEST_CASE("wrong quantising names both shapes, and writes nothing", "[host]") {
  const Placed words = blank(Scalar::i8, {2, 2});
  const Placed scales = blank(Scalar::f32, {2, 1});
  const Operand packed(words, {4, false, 1, 0}, scales);
  const AnyTensor x = ones({2, 4});
  refused({"floats of the shape (2, 4)", "(2, 3)"},
          [&] { kernels::quantize(device(), ones({2, 3}), packed); });
  refused({"has a Packing and scales"}, [&] { kernels::quantize(device(), x, words.tensor); });
  refused({"does not overlap its input", "(2, 4)", "(2, 1)"},
          [&] { kernels::quantize(device(), scales.tensor.broadcast({2, 4}), packed); });
  refused({"rows fill words of 32 bits", "(2, 4)"}, [&] { kernels::quantized(device(), x, {4}); });
  refused({"floats of the shape (2, 4)", "(2, 1)"},
          [&] { kernels::dequantize(device(), packed, ones({2, 1})); });
  refused({"has a Packing and scales"}, [&] { kernels::dequantize(device(), words.tensor, x); });
  expect_same(words.read(), Array({2, 2}, 123));
  expect_same(scales.read(), Array({2, 1}, NAN));
}

}  // namespace
}  // namespace products
