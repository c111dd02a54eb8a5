#include "config.hpp"

#include <algorithm>
#include <cmath>

#include "common/files.hpp"

namespace llama {
namespace {

using std::int64_t;

constexpr int64_t largest_size = 1 << 24;

int64_t read_size(const Gguf& file, const std::string& key, std::optional<int64_t> fallback = {}) {
  const int64_t size = fallback ? file.get_or(key, *fallback) : file.get<int64_t>(key);
  if (size < 1 || size > largest_size)
    file.fail(key + " is " + std::to_string(size) + ", and must be from 1 to " +
              std::to_string(largest_size));
  return size;
}

double read_positive(const Gguf& file, const std::string& key,
                     std::optional<double> fallback = {}) {
  const double value = fallback ? file.get_or(key, *fallback) : file.get<double>(key);
  if (!std::isfinite(value) || value <= 0)
    file.fail(key + " must be positive and finite");
  return value;
}

void check_kind(const Gguf& file) {
  if (const auto parts = file.get_or<int64_t>("split.count", 1); parts > 1)
    file.fail("it is one of " + std::to_string(parts) +
              " parts. Join them with llama-gguf-split --merge");
  if (const auto& name = file.get<std::string>("general.architecture"); name != "llama")
    file.fail("its architecture is " + common::in_quotes(name) + ", and only 'llama' is supported");
  if (file.get_or<int64_t>("llama.expert_count", 0) != 0)
    file.fail("it is a mixture of experts, which is not supported");
}

double read_rope_scale(const Gguf& file) {
  const auto kind = file.get_or<std::string>("llama.rope.scaling.type", "linear");
  if (kind == "none")
    return 1;
  if (kind != "linear")
    file.fail("it scales RoPE by " + common::in_quotes(kind) + ", and only 'linear' is supported");
  // Older files have the second key. In both, 0 stands for no scaling.
  for (const char* key : {"llama.rope.scaling.factor", "llama.rope.scale_linear"}) {
    if (file.get_or(key, 0.0) != 0)
      return read_positive(file, key);
  }
  return 1;
}

}  // namespace

Config read_config(const Gguf& file) {
  check_kind(file);
  Config config{
      .layers = read_size(file, "llama.block_count"),
      .width = read_size(file, "llama.embedding_length"),
      .inner_width = read_size(file, "llama.feed_forward_length"),
      .heads = read_size(file, "llama.attention.head_count"),
      .positions = read_size(file, "llama.context_length"),
      .vocabulary = std::ssize(file.get<std::vector<std::string>>("tokenizer.ggml.tokens")),
      .epsilon = read_positive(file, "llama.attention.layer_norm_rms_epsilon"),
      .rope_base = read_positive(file, "llama.rope.freq_base", 10000),
      .rope_scale = read_rope_scale(file)};

  config.key_heads = read_size(file, "llama.attention.head_count_kv", config.heads);
  if (config.heads % config.key_heads != 0)
    file.fail("its " + std::to_string(config.key_heads) + " key heads do not divide its " +
              std::to_string(config.heads) + " heads");
  config.head_size = read_size(file, "llama.attention.key_length", config.width / config.heads);
  const std::string heads = "its heads have a size of " + std::to_string(config.head_size);
  if (config.head_size % 2 != 0)
    file.fail(heads + ", and RoPE needs pairs");
  if (config.heads * config.head_size > largest_size)
    file.fail(heads + ", which is too large for " + std::to_string(config.heads) + " of them");
  for (const char* key : {"llama.attention.value_length", "llama.rope.dimension_count"}) {
    if (read_size(file, key, config.head_size) != config.head_size)
      file.fail(heads + ", and another " + key + " is not supported");
  }
  // A sliding window changes nothing while the text fits in it.
  if (const auto window = file.get_or<int64_t>("llama.attention.sliding_window", 0); window > 0)
    config.positions = std::min(config.positions, window);
  return config;
}

}  // namespace llama
