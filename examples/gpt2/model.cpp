#include "model.hpp"

#include <kiln/kernels.hpp>

#include "common/padding.hpp"

namespace gpt2 {
namespace {

using namespace kiln;
using common::Floats;
using common::Integers;
using common::position_of;
using kernels::Activation;

/// Those of a linear layer, or of a normalisation.
struct Weights {
  Floats weight;
  Floats bias;
};

struct Layer {
  Weights attention_norm;
  /// To the queries, the keys and the values, side by side.
  Weights attention_in;
  Weights attention_out;
  Weights feed_forward_norm;
  Weights feed_forward_in;
  Weights feed_forward_out;
};

struct Model {
  Stream stream;
  Config config;
  /// (vocabulary, width).
  Floats tokens;
  Floats positions;
  std::vector<Layer> layers;
  Weights last_norm;
};

/// x is (texts, tokens, width).
const auto embed =
    kernel("embed", [](TensorIn<i32> tokens, TensorIn<i32> lengths, TensorIn<f32> of_token,
                       TensorIn<f32> of_position, TensorOut<f32> x) {
      auto text = cube_pos_z(), token = cube_pos_y(), i = absolute_pos_x();
      auto position = max(position_of(lengths, text, token, x.extent(1)), 0);
      if_(i < x.extent(2), [&] {
        x[{text, token, i}] = of_token[{tokens[{text, token}], i}] + of_position[{position, i}];
      });
    });

/// Copies new keys or values, (texts, heads, tokens, head size), to their places in a cache.
const auto append =
    kernel("append", [](TensorIn<f32> fresh, TensorIn<i32> lengths, TensorOut<f32> cache) {
      auto text = cube_pos_z(), token = cube_pos_y(), head = cube_pos_x();
      auto position = position_of(lengths, text, token, fresh.extent(2));
      if_(position >= 0, [&] {
        for (auto i : range(unit_pos(), fresh.extent(3), cube_dim()))
          cache[{text, head, position, i}] = fresh[{text, head, token, i}];
      });
    });

/// `count` heads of a dense (texts * tokens, columns), from `first` on, as attention takes them.
Floats heads_of(const Floats& x, Index texts, Index head_size, Index first, Index count) {
  const Floats split = x.reshape({texts, x.shape()[0] / texts, -1, head_size});
  return split.slice(2, first, count).permute({0, 2, 1, 3});
}

Floats linear(const Stream& stream, const Floats& x, const Weights& layer,
              Activation activation = Activation::none) {
  const Floats y = stream.empty<f32>({x.shape()[0], layer.weight.shape()[1]});
  kernels::matmul(stream, x, layer.weight,
                  kernels::Destination::activated(y, layer.bias, activation));
  return y;
}

Floats normalized(const Stream& stream, const Floats& x, const Weights& layer, f64 epsilon) {
  const Floats y = stream.empty<f32>(x.shape());
  kernels::layer_norm(stream, x, y, {layer.weight, layer.bias, epsilon});
  return y;
}

void add_to(const Stream& stream, const Floats& x, const Floats& more) {
  kernels::map(stream, {x, more}, x, [](auto a, auto b) { return a + b; });
}

class Decoder {
 public:
  Decoder(const Model& model, Index texts, Index positions)
      : model_(model), stream_(model.stream), texts_(texts) {
    const Config& config = model.config;
    const std::vector<Index> shape = {texts, config.heads, positions, config.width / config.heads};
    for (Index i = 0; i < config.layers; ++i)
      caches_.push_back({stream_.empty<f32>(shape), stream_.empty<f32>(shape)});
  }

  void operator()(const Integers& tokens, const Integers& lengths, const Floats& logits) const {
    const Config& config = model_.config;
    const Index count = tokens.shape()[1], width = config.width;
    const Floats x = stream_.empty<f32>({texts_ * count, width});
    embed.launch(stream_, Grid::covering({width, count, texts_}, 256), tokens, lengths,
                 model_.tokens, model_.positions, x.reshape({texts_, count, width}));

    for (Index i = 0; i < config.layers; ++i) {
      const Layer& layer = model_.layers[i];
      const Floats attended =
          attend(linear(stream_, normalized(stream_, x, layer.attention_norm, config.epsilon),
                        layer.attention_in),
                 lengths, caches_[i]);
      add_to(stream_, x, linear(stream_, attended, layer.attention_out));
      const Floats inner =
          linear(stream_, normalized(stream_, x, layer.feed_forward_norm, config.epsilon),
                 layer.feed_forward_in, Activation::gelu_tanh);
      add_to(stream_, x, linear(stream_, inner, layer.feed_forward_out));
    }

    const Floats last = x.slice(0, count - 1, texts_, count);
    kernels::matmul(stream_, normalized(stream_, last, model_.last_norm, config.epsilon),
                    model_.tokens.permute({1, 0}), logits);
  }

 private:
  /// A layer's keys and values so far: (texts, heads, positions, head size).
  struct Cache {
    Floats keys;
    Floats values;
  };

  Floats attend(const Floats& projected, const Integers& lengths, const Cache& cache) const {
    const Index heads = model_.config.heads, width = model_.config.width;
    const auto part = [&](const Floats& whole, Index number) {
      return heads_of(whole, texts_, width / heads, number * heads, heads);
    };
    const Grid grid{{heads, projected.shape()[0] / texts_, texts_}, 64};
    append.launch(stream_, grid, part(projected, 1), lengths, cache.keys);
    append.launch(stream_, grid, part(projected, 2), lengths, cache.values);
    const Floats result = stream_.empty<f32>({projected.shape()[0], width});
    kernels::attention(stream_, part(projected, 0), cache.keys, cache.values, part(result, 0),
                       {.causal = kernels::Causal::from_end, .key_lengths = lengths});
    return result;
  }

  const Model& model_;
  Stream stream_;
  Index texts_;
  std::vector<Cache> caches_;
};

}  // namespace

common::Model load_model(const Device& device, const Config& config, const Safetensors& file) {
  const auto tensor = [&](const std::string& name, const std::vector<Index>& shape) {
    return Floats(device.upload(file.read(name, shape)), shape);
  };
  const auto weights = [&](const std::string& name, const std::vector<Index>& shape) {
    return Weights{tensor(name + ".weight", shape), tensor(name + ".bias", {shape.back()})};
  };
  const Index width = config.width, inner = config.inner_width;
  std::vector<Layer> layers;
  for (Index i = 0; i < config.layers; ++i) {
    const std::string layer = "h." + std::to_string(i);
    layers.push_back(
        {weights(layer + ".ln_1", {width}), weights(layer + ".attn.c_attn", {width, 3 * width}),
         weights(layer + ".attn.c_proj", {width, width}), weights(layer + ".ln_2", {width}),
         weights(layer + ".mlp.c_fc", {width, inner}),
         weights(layer + ".mlp.c_proj", {inner, width})});
  }
  const Model model{device.stream(),
                    config,
                    tensor("wte.weight", {config.vocabulary, width}),
                    tensor("wpe.weight", {config.positions, width}),
                    layers,
                    weights("ln_f", {width})};
  return {device, config.vocabulary,
          [model](Index texts, Index positions) { return Decoder(model, texts, positions); }};
}

}  // namespace gpt2
