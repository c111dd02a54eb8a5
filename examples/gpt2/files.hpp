#pragma once

// The files of a model's folder, as Hugging Face publishes them. One that is missing or wrong
// throws std::runtime_error, with its path and the problem.

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "common/tokenizer.hpp"

namespace gpt2 {

/// config.json.
struct Config {
  std::int64_t layers = 0;
  std::int64_t heads = 0;
  std::int64_t width = 0;
  /// Of the feed-forward layer.
  std::int64_t inner_width = 0;
  /// The most tokens that a text has.
  std::int64_t positions = 0;
  std::int64_t vocabulary = 0;
  double epsilon = 0;
};

Config read_config(const std::filesystem::path& file);

/// vocab.json and merges.txt.
common::Tokenizer read_tokenizer(const std::filesystem::path& folder);

/// model.safetensors: the length of a JSON table, that table, and the tensors' bytes.
class Safetensors {
 public:
  explicit Safetensors(std::filesystem::path file);

  /// A tensor that must be of f32, and have this shape. Its name may lack "transformer.".
  std::vector<float> read(const std::string& name, const std::vector<std::int64_t>& shape) const;

 private:
  struct Entry {
    std::string type;
    std::vector<std::int64_t> shape;
    /// In the file.
    std::uint64_t offset = 0;
    std::uint64_t bytes = 0;
  };

  std::filesystem::path file_;
  std::map<std::string, Entry> entries_;
};

}  // namespace gpt2
