#pragma once

// Greedy decoding of several texts at once, with any model.

#include <functional>
#include <kiln/runtime/device.hpp>
#include <kiln/runtime/tensor.hpp>

namespace common {

using kiln::Index;
using Floats = kiln::Tensor<float>;
using Integers = kiln::Tensor<int>;

/// Takes the last tokens of each text, (texts, tokens), through a model, keeps their keys and
/// values, and writes the logits that follow, (texts, vocabulary). `lengths` counts each text's
/// tokens, these included, so a text that has fewer starts with padding.
///
/// It only queues work on the device's default stream, so that a call can be recorded.
using Decoder =
    std::function<void(const Integers& tokens, const Integers& lengths, const Floats& logits)>;

struct Model {
  kiln::Device device;
  Index vocabulary = 0;
  /// A decoder with empty caches for that many texts and positions. The model must outlive it.
  std::function<Decoder(Index texts, Index positions)> start;
};

/// Texts that grow side by side, each by its likeliest token.
class Batch {
 public:
  /// Reads the prompts, `chunk` tokens at a time, and keeps room for `more` tokens after each.
  Batch(const Model& model, std::span<const std::vector<int>> prompts, Index chunk, Index more);

  /// Each text's next token.
  std::vector<int> chosen() const { return chosen_.read(); }
  /// (texts, vocabulary): what they were chosen by.
  std::vector<float> logits() const { return logits_.read(); }
  /// Appends those tokens, and chooses the next.
  void advance();

 private:
  kiln::Stream stream_;
  Decoder decoder_;
  /// The tokens of each text so far.
  Integers lengths_;
  Floats logits_;
  Integers chosen_;
  std::optional<kiln::Sequence> step_;
};

}  // namespace common
