#include "model.hpp"

#include <cmath>
#include <kiln/kernels.hpp>

#include "common/padding.hpp"
#include "weights.hpp"

namespace llama {
namespace {

using namespace kiln;
using common::Floats;
using common::Integers;

/// Applies RoPE to the queries in place, and to the keys on their way to the cache, where the
/// values go too. A cube takes one token, and a unit one pair of each head.
///
///     projected (texts, tokens, heads of queries, keys and values, head size)
///     cache     (texts, heads of keys and values, positions, head size)
///     rotations (positions, head size), with a cosine and a sine for each pair
const auto rotate_and_append =
    kernel("rotate_and_append", [](TensorInOut<f32> projected, TensorIn<i32> lengths,
                                   TensorIn<f32> rotations, TensorOut<f16> cache) {
      auto text = cube_pos_z(), token = cube_pos_y(), i = 2 * absolute_pos_x();
      auto position = common::position_of(lengths, text, token, projected.extent(1));
      auto key_heads = cache.extent(1) / 2, heads = projected.extent(2) - 2 * key_heads;
      if_(position >= 0 && i < projected.extent(3), [&] {
        const Val<f32> cosine = rotations[{position, i}], sine = rotations[{position, i + 1}];
        const auto pair_of = [&](Val<Index> head) -> std::array<Val<f32>, 2> {
          return {projected[{text, token, head, i}], projected[{text, token, head, i + 1}]};
        };
        const auto rotated = [&](Val<Index> head) -> std::array<Val<f32>, 2> {
          const auto [a, b] = pair_of(head);
          return {a * cosine - b * sine, a * sine + b * cosine};
        };
        const auto append = [&](Val<Index> head, const std::array<Val<f32>, 2>& pair) {
          cache[{text, head, position, i}] = cast<f16>(pair[0]);
          cache[{text, head, position, i + 1}] = cast<f16>(pair[1]);
        };
        for (auto head : range(heads)) {
          const auto [a, b] = rotated(head);
          projected[{text, token, head, i}] = a;
          projected[{text, token, head, i + 1}] = b;
        }
        for (auto head : range(key_heads)) {
          append(head, rotated(heads + head));
          append(key_heads + head, pair_of(heads + key_heads + head));
        }
      });
    });

/// The host computes them in f64: an angle in f32 is off by up to 1/256 at position 100,000.
Floats rotations_for(const Stream& stream, const std::vector<double>& frequencies,
                     Index positions) {
  std::vector<f32> values;
  for (Index position = 0; position < positions; ++position) {
    for (const double frequency : frequencies) {
      values.push_back(f32(std::cos(double(position) * frequency)));
      values.push_back(f32(std::sin(double(position) * frequency)));
    }
  }
  return {stream.upload(values), {positions, 2 * std::ssize(frequencies)}};
}

struct Model {
  Stream stream;
  Config config;
  Weights weights;
};

/// Its matrices of activations have a row for each token, text after text.
class Decoder {
 public:
  Decoder(const Model& model, Index texts, Index positions)
      : stream_(model.stream),
        config_(model.config),
        weights_(model.weights),
        texts_(texts),
        rotations_(rotations_for(stream_, weights_.frequencies, positions)) {
    for (Index i = 0; i < config_.layers; ++i)
      caches_.push_back(
          stream_.empty<f16>({texts, 2 * config_.key_heads, positions, config_.head_size}));
  }

  void operator()(const Integers& tokens, const Integers& lengths, const Floats& logits) const {
    const Index count = tokens.shape()[1];
    Floats x = stream_.empty<f32>({tokens.size(), config_.width});
    kernels::gather_rows(stream_, weights_.tokens, tokens.reshape({-1}), x);
    for (Index i = 0; i < config_.layers; ++i) {
      const Layer& layer = weights_.layers[i];
      Floats attended = attend(project(normalized(x, layer.attention_norm), layer.attention_in),
                               lengths, caches_[i]);
      // With the last cache filled, only each text's last token is needed.
      if (i + 1 == config_.layers) {
        x = x.slice(0, count - 1, texts_, count);
        attended = attended.slice(0, count - 1, texts_, count);
      }
      add_product(x, attended, layer.attention_out);
      const Floats inner =
          gated(project(normalized(x, layer.feed_forward_norm), layer.feed_forward_in));
      add_product(x, inner, layer.feed_forward_out);
    }
    kernels::matmul(stream_, normalized(x, weights_.last_norm), weights_.output.transposed(),
                    logits);
  }

 private:
  Floats normalized(const Floats& x, const AnyTensor& weight) const {
    const Floats y = stream_.empty<f32>(x.shape());
    kernels::rms_norm(stream_, x, y, {.weight = weight, .epsilon = config_.epsilon});
    return y;
  }

  Floats project(const Floats& x, const Stacked& matrices) const {
    Index columns = 0;
    for (const Operand& matrix : matrices)
      columns += matrix.shape()[0];
    const Floats y = stream_.empty<f32>({x.shape()[0], columns});
    Index first = 0;
    for (const Operand& matrix : matrices) {
      kernels::matmul(stream_, x, matrix.transposed(), y.slice(1, first, matrix.shape()[0]));
      first += matrix.shape()[0];
    }
    return y;
  }

  /// The product's own launch does the addition, with the sum as its bias.
  void add_product(const Floats& sum, const Floats& x, const Operand& matrix) const {
    kernels::matmul(stream_, x, matrix.transposed(), kernels::Destination::activated(sum, sum));
  }

  /// SwiGLU: the SiLU of the left half of the columns, times the right half.
  Floats gated(const Floats& both) const {
    const Index inner = config_.inner_width;
    const Floats y = stream_.empty<f32>({both.shape()[0], inner});
    kernels::map(stream_, {both.slice(1, 0, inner), both.slice(1, inner, inner)}, y,
                 [](auto gate, auto up) { return gate / (1 + exp(-gate)) * up; });
    return y;
  }

  Floats attend(const Floats& projected, const Integers& lengths, const Tensor<f16>& cache) const {
    const Index rows = projected.shape()[0], count = rows / texts_;
    const Index heads = config_.heads, key_heads = config_.key_heads, size = config_.head_size;
    const auto by_head = [&](const Floats& x) { return x.reshape({texts_, count, -1, size}); };
    const auto head_major = [&](const Floats& x) {
      return by_head(x).slice(2, 0, heads).permute({0, 2, 1, 3});
    };
    rotate_and_append.launch(stream_, Grid::covering({size / 2, count, texts_}, 32),
                             by_head(projected), lengths, rotations_, cache);
    const Floats result = stream_.empty<f32>({rows, heads * size});
    kernels::attention(stream_, head_major(projected), cache.slice(1, 0, key_heads),
                       cache.slice(1, key_heads, key_heads), head_major(result),
                       {.causal = kernels::Causal::from_end, .key_lengths = lengths});
    return result;
  }

  Stream stream_;
  const Config& config_;
  const Weights& weights_;
  Index texts_;
  Floats rotations_;
  /// One for each layer.
  std::vector<Tensor<f16>> caches_;
};

}  // namespace

common::Model load_model(const Device& device, const Config& config, const Gguf& file) {
  const Model model{device.stream(), config, load_weights(device, config, file)};
  return {device, config.vocabulary,
          [model](Index texts, Index positions) { return Decoder(model, texts, positions); }};
}

}  // namespace llama
