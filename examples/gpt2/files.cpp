#include "files.hpp"

#include <algorithm>
#include <cstring>
#include <nlohmann/json.hpp>

#include "common/byte_pairs.hpp"
#include "common/files.hpp"

namespace gpt2 {
namespace {

using common::fail;
using common::open;
using nlohmann::json;
using Path = std::filesystem::path;

/// The format's own limit.
constexpr std::uint64_t longest_table = 100'000'000;
/// Of any size in config.json, so that no product of them overflows.
constexpr std::int64_t largest_size = 1 << 24;

/// Calls `use` with the JSON object of a stream or a string, and names the file in any error.
template <class Source, class Use>
auto with_object(const Path& file, Source&& source, const Use& use) {
  const auto check_depth = [&](int depth, json::parse_event_t, json&) {
    if (depth > 32)
      fail(file, "its JSON is nested too deeply");
    return true;
  };
  try {
    const json object = json::parse(std::forward<Source>(source), check_depth);
    if (!object.is_object())
      fail(file, "its JSON is not an object");
    return use(object);
  } catch (const json::exception& error) {
    // Without the "[json.exception...] " before it.
    fail(file, std::string("its JSON is wrong: ") + (std::strchr(error.what(), ']') + 2));
  }
}

/// In the order of their numbers.
std::vector<std::string> read_vocabulary(const Path& file) {
  return with_object(file, open(file), [&](const json& numbers) {
    std::vector<std::string> tokens(numbers.size());
    std::vector<bool> taken(numbers.size());
    for (const auto& [token, number] : numbers.items()) {
      if (!number.is_number_unsigned() || number >= taken.size() || taken[number])
        fail(file, "the tokens are not numbered from 0 on: '" + token + "' has " + number.dump());
      taken[number] = true;
      tokens[number] = token;
    }
    return tokens;
  });
}

std::vector<std::string> read_merges(const Path& file) {
  std::ifstream in = open(file);
  std::vector<std::string> merges;
  int number = 0;
  for (std::string line; std::getline(in, line);) {
    if (line.ends_with('\r'))
      line.pop_back();
    if (++number == 1 && line.starts_with("#version"))
      continue;
    if (std::ranges::count(line, ' ') == 1)
      merges.push_back(line);
    else if (!line.empty())
      fail(file, "line " + std::to_string(number) + " is not two tokens");
  }
  return merges;
}

}  // namespace

Config read_config(const Path& file) {
  return with_object(file, open(file), [&](const json& config) {
    const auto size = [&](const std::string& key) {
      const json value = config.value(key, json());
      if (!value.is_number_integer() || value < 1 || value > largest_size)
        fail(file, key + " must be a number from 1 to " + std::to_string(largest_size));
      return value.get<std::int64_t>();
    };
    const json expected = {{"model_type", "gpt2"},
                           {"activation_function", "gelu_new"},
                           {"scale_attn_weights", true},
                           {"scale_attn_by_inverse_layer_idx", false},
                           {"tie_word_embeddings", true}};
    for (const auto& [key, value] : expected.items()) {
      if (config.value(key, value) != value)
        fail(file, key + " is " + config.at(key).dump() + ", where GPT-2 has " + value.dump());
    }
    if (size("n_embd") % size("n_head") != 0)
      fail(file, "n_head does not divide n_embd");
    return Config{.layers = size("n_layer"),
                  .heads = size("n_head"),
                  .width = size("n_embd"),
                  .inner_width = config.value("n_inner", json()).is_null() ? 4 * size("n_embd")
                                                                           : size("n_inner"),
                  .positions = size("n_positions"),
                  .vocabulary = size("vocab_size"),
                  .epsilon = config.value("layer_norm_epsilon", 1e-5)};
  });
}

common::Tokenizer read_tokenizer(const Path& folder) {
  common::BytePairs source{.tokens_file = folder / "vocab.json",
                           .merges_file = folder / "merges.txt"};
  source.tokens = read_vocabulary(source.tokens_file);
  const int end = int(std::ranges::find(source.tokens, "<|endoftext|>") - source.tokens.begin());
  if (end == std::ssize(source.tokens))
    fail(source.tokens_file, "the vocabulary has no token '<|endoftext|>'");
  source.special = {end};
  source.merges = read_merges(source.merges_file);
  common::Tokenizer tokenizer = common::byte_pair_tokenizer(source);
  tokenizer.start = end;
  tokenizer.ends = {end};
  return tokenizer;
}

Safetensors::Safetensors(Path file) : file_(std::move(file)) {
  std::ifstream in = open(file_);
  const std::uint64_t size = std::filesystem::file_size(file_);
  std::uint64_t length = 0;
  in.read(reinterpret_cast<char*>(&length), sizeof length);
  if (!in || length > longest_table || length > size - sizeof length)
    fail(file_, "it is no safetensors file, or is cut short");
  std::string table(length, ' ');
  in.read(table.data(), std::streamsize(length));
  const std::uint64_t start = sizeof length + length;
  with_object(file_, table, [&](const json& tensors) {
    for (const auto& [name, tensor] : tensors.items()) {
      if (name == "__metadata__")
        continue;
      const auto [begin, end] = tensor.at("data_offsets").get<std::array<std::uint64_t, 2>>();
      if (begin > end || end > size - start)
        fail(file_, "it is cut short, or the tensor '" + name + "' lies outside it");
      entries_[name] = {tensor.at("dtype"), tensor.at("shape"), start + begin, end - begin};
    }
  });
}

std::vector<float> Safetensors::read(const std::string& name,
                                     const std::vector<std::int64_t>& shape) const {
  const auto found = entries_.find(entries_.contains(name) ? name : "transformer." + name);
  if (found == entries_.end())
    fail(file_, "it has no tensor '" + name + "'");
  const Entry& entry = found->second;
  const std::string subject = "the tensor '" + name + "' ";
  if (entry.type != "F32")
    fail(file_, subject + "holds " + entry.type + ", not F32");
  if (entry.shape != shape)
    fail(file_, subject + "has the shape " + json(entry.shape).dump() +
                    ", and config.json asks for " + json(shape).dump());
  std::uint64_t count = 1;
  for (const std::int64_t extent : shape)
    count *= extent;
  if (entry.bytes != count * sizeof(float))
    fail(file_, subject + "has " + std::to_string(entry.bytes) + " bytes, which is not its size");

  std::vector<float> values(count);
  std::ifstream in = open(file_);
  in.seekg(std::streamoff(entry.offset));
  if (!in.read(reinterpret_cast<char*>(values.data()), std::streamsize(entry.bytes)))
    fail(file_, subject + "cannot be read");
  return values;
}

}  // namespace gpt2
