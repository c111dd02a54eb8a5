#pragma once

#include "gguf.hpp"

namespace llama {

/// The sizes of a model. None is above 2^24, so no product of two overflows.
struct Config {
  std::int64_t layers = 0;
  std::int64_t width = 0;
  /// Of the feed-forward layer.
  std::int64_t inner_width = 0;
  std::int64_t heads = 0;
  /// Each serves `heads / key_heads` neighbouring heads of queries.
  std::int64_t key_heads = 0;
  std::int64_t head_size = 0;
  /// The most tokens that a text has.
  std::int64_t positions = 0;
  std::int64_t vocabulary = 0;
  double epsilon = 0;
  /// Pair i of a head is rotated by `position / rope_scale * rope_base^(-2i / head_size)`.
  double rope_base = 0;
  double rope_scale = 0;
};

/// Refuses, by name, any architecture but `llama` and what the example does not compute.
Config read_config(const Gguf& file);

}  // namespace llama
