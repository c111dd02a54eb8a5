#pragma once

// A model's weights on a device, in the formats and the (outputs, inputs) layout of their file.

#include <kiln/kernels/operand.hpp>
#include <kiln/runtime/device.hpp>

#include "config.hpp"

namespace llama {

using kiln::kernels::Operand;

/// Matrices that take the same input, and whose outputs go side by side. Neighbours of one format
/// are one operand, and so one launch.
using Stacked = std::vector<Operand>;

struct Layer {
  kiln::AnyTensor attention_norm;
  /// To the queries, the keys and the values.
  Stacked attention_in;
  Operand attention_out;
  kiln::AnyTensor feed_forward_norm;
  /// To the gates, and to what they multiply.
  Stacked feed_forward_in;
  Operand feed_forward_out;
};

struct Weights {
  Operand tokens;
  std::vector<Layer> layers;
  kiln::AnyTensor last_norm;
  /// It is `tokens` unless the file has one of its own.
  Operand output;
  /// For each pair of a head, its angle at position 1.
  std::vector<double> frequencies;
};

/// Checks every tensor's shape, format and place before it reads any.
Weights load_weights(const kiln::Device& device, const Config& config, const Gguf& file);

}  // namespace llama
