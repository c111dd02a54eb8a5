#include "sources/array_builtins.hpp"

#include <kiln/kernels.hpp>

#include "arguments/words.hpp"

namespace kiln::cli {
namespace {

constexpr std::source_location nowhere;

void sort(Call& call) {
  const int axis = call.axis(call.shape(0), -1);
  const AnyTensor keys = call.output(call.type(0), call.shape(0));
  kernels::SortOptions options = {.descending = call.has("descending")};
  if (call.has("positions")) {
    options.positions = call.output(Scalar::i64, call.shape(0));
  }
  if (const auto values = call.tensor("values")) {
    options.values = {*values, call.output(values->storage().element_type().scalar, call.shape(0))};
  }
  kernels::sort(call.queue(), call.input(0), axis, keys, options);
}

void top_k(Call& call) {
  Shape shape = call.shape(0);
  const int axis = call.axis(shape, -1);
  const Index count = call.integer("count").value_or(1);
  if (count < 0 || count > shape[axis]) {
    fail("--count is {}, and the axis has {} keys.", u64(count), shape[axis]);
  }
  shape[axis] = count;
  const AnyTensor keys = call.output(call.type(0), shape);
  kernels::top_k(call.queue(), call.input(0), axis, keys,
                 {call.has("smallest"), call.output(Scalar::i64, shape)});
}

void compact(Call& call) {
  const int axis = call.axis(call.shape(0), 0);
  const AnyTensor all = call.dense(call.type(0), call.shape(0));
  const AnyTensor count = call.dense(Scalar::i64, {});
  kernels::compact(call.queue(), call.input(0), axis, call.input(1), all, count);
  if (!call.is_planned_only()) {
    const AnyTensor kept = all.slice(axis, 0, count.storage().as<i64>().read().at(0), 1, nowhere);
    kernels::copy(call.queue(), kept,
                  call.output(call.type(0), Shape(kept.shape().begin(), kept.shape().end())));
  }
}

void scatter_add(Call& call) {
  const AnyTensor sums = call.output(call.type(0), call.shape(0));
  kernels::convert(call.queue(), call.input(0), sums);
  kernels::scatter_add(call.queue(), call.input(2), call.axis(call.shape(0), 0), call.input(1),
                       sums);
}

kernels::Sides sides_of(const Call& call, const std::string& flag, kernels::Sides usual) {
  const auto counts =
      call.has(flag) ? read_counts(*call.text(flag)) : Shape{usual.rows, usual.columns};
  if (!counts || counts->size() > 2) {
    fail("--{} takes a number, or rows and columns such as 3x2, not '{}'.", flag, *call.text(flag));
  }
  return {counts->front(), counts->back()};
}

kernels::Padding padding_of(const Call& call) {
  const auto counts = read_counts(call.text("padding").value_or("0"));
  if (!counts || counts->size() == 3 || counts->size() > 4) {
    fail("--padding takes 1, 2 or 4 numbers, such as 1x0x2x0, not '{}'.", *call.text("padding"));
  }
  const auto side = [&](size_t i) { return counts->at(i % counts->size()); };
  return {side(0), side(1), side(2), side(3)};
}

void conv2d(Call& call) {
  const kernels::ConvOptions options = {
      sides_of(call, "stride", 1), padding_of(call), sides_of(call, "dilation", 1),
      call.integer("groups").value_or(1), call.has("channels-last")};
  const AnyTensor x = call.widened(0);
  const AnyTensor weights = call.widened(1);
  const AnyTensor output =
      call.output(call.type(0), kernels::conv2d_shape(x, weights, options, nowhere));
  std::optional<AnyTensor> bias = call.tensor("bias");
  if (bias && bias->shape().size() == 1 && !options.channels_last) {
    bias = bias->reshape({bias->size(), 1, 1});
  }
  kernels::conv2d(call.queue(), x, weights,
                  bias || call.has("activation")
                      ? kernels::Destination::activated(output, bias, activation_of(call), nowhere)
                      : kernels::Destination(output, nowhere),
                  options);
}

void pool2d(Call& call) {
  const kernels::Sides window = sides_of(call, "window", 2);
  const kernels::PoolOptions options = {kernels::Pooling(call.one_of("op", {"max", "mean"})),
                                        sides_of(call, "stride", window),
                                        padding_of(call),
                                        sides_of(call, "dilation", 1),
                                        call.has("round-up"),
                                        call.has("count-padding"),
                                        call.has("channels-last")};
  const Shape shape = kernels::pool2d_shape(call.input(0), window, options, nowhere);
  kernels::pool2d(call.queue(), call.input(0), window, call.output(call.type(0), shape), options);
}

void fft(Call& call) {
  const bool is_inverse = call.has("inverse");
  const bool takes_real = call.has("real") && !is_inverse;
  const bool gives_real = call.has("real") && is_inverse;
  if (call.has("length") && !gives_real) {
    fail("--length is for --real with --inverse. Any other transform has the length of its input.");
  }
  Shape shape = call.shape(0);
  if (!takes_real) {
    if (shape.size() < 2 || shape.back() != 2) {
      fail("fft takes complex numbers, which have a last axis of 2. For real ones, add --real.");
    }
    shape.pop_back();
  }
  const int axis = call.axis(shape, -1);
  if (gives_real) {
    shape[axis] = call.integer("length").value_or(std::max<Index>(2 * shape[axis] - 2, 0));
  } else {
    shape[axis] = takes_real ? shape[axis] / 2 + 1 : shape[axis];
    shape.push_back(2);
  }
  const auto transform = takes_real   ? kernels::rfft
                         : gives_real ? kernels::irfft
                         : is_inverse ? kernels::ifft
                                      : kernels::fft;
  transform(call.queue(), call.widened(0), axis, call.output(call.type(0), shape));
}

}  // namespace

kernels::Activation activation_of(const Call& call) {
  return kernels::Activation(
      call.one_of("activation", {"none", "relu", "gelu", "gelu_tanh", "silu"}));
}

std::vector<Builtin> array_routines() {
  const Builtin::Input matrix = {"X", "4000x4000"};
  const Builtin::Input images = {"X", "8x64x56x56"};
  return {
      {"sort",
       "a stable sort along an axis, with NaNs last",
       {matrix},
       "axis descending positions values",
       sort},
      {"top_k",
       "two outputs: the greatest keys along an axis, and their positions",
       {matrix},
       "axis count smallest",
       top_k},
      {"compact",
       "the positions of an axis at which KEEP is true",
       {matrix, {"KEEP", "4000", Scalar::boolean}},
       "axis",
       compact},
      {"scatter_add",
       "X, with each of VALUES added where its index says",
       {matrix, {"INDICES", "1000x1", Scalar::i64}, {"VALUES", "1000x4000"}},
       "axis to",
       scatter_add},
      {"conv2d",
       "the convolution of images with WEIGHTS, as in a neural network",
       {images, {"WEIGHTS", "64x64x3x3"}},
       "bias activation stride padding dilation groups channels-last to",
       conv2d,
       true},
      {"pool2d",
       "the greatest pixel of each window of images, or the mean",
       {images},
       "op window stride padding dilation channels-last round-up count-padding",
       pool2d},
      {"fft",
       "the Fourier transform of complex numbers, which have a last axis of 2",
       {{"X", "1000x1024x2"}},
       "axis inverse real length to",
       fft},
  };
}

}  // namespace kiln::cli
