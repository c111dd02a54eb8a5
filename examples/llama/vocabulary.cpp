#include "vocabulary.hpp"

#include <algorithm>
#include <array>
#include <charconv>

#include "common/byte_pairs.hpp"
#include "common/files.hpp"
#include "sentence_pieces.hpp"

namespace llama {
namespace {

using common::in_quotes;
using common::Tokenizer;
using Strings = std::vector<std::string>;

/// The values of tokenizer.ggml.token_type.
enum class Kind { normal = 1, unknown, control, user_defined, unused, byte };

// The patterns of words, as the models' own tokenizers have them.

/// GPT-2's, in a text that was first cut around each digit.
constexpr std::string_view smollm_words =
    R"('(?:[stmd]|re|ve|ll)| ?\p{L}+|\p{N}| ?[^\p{White_Space}\p{L}\p{N}]+)"
    R"(|\p{White_Space}+(?![^\p{White_Space}\p{N}])|\p{White_Space}+)";

/// Letters take any one sign before them, digits go in threes, and line ends stay together.
constexpr std::string_view llama3_words =
    R"('(?i:[stmd]|re|ve|ll)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3})"
    R"(| ?[^\p{White_Space}\p{L}\p{N}]+[\r\n]*|\p{White_Space}*[\r\n]+)"
    R"(|\p{White_Space}+(?!\P{White_Space})|\p{White_Space}+)";

/// Mistral's. A capital after a small letter starts a word, and each digit is one.
constexpr std::string_view tekken_words =
    R"([^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+)"
    R"(|[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*|\p{N})"
    R"(| ?[^\p{White_Space}\p{L}\p{N}]+[\r\n/]*|\p{White_Space}*[\r\n]+)"
    R"(|\p{White_Space}+(?!\P{White_Space})|\p{White_Space}+)";

/// What tokenizer.ggml.pre stands for.
struct PreTokenizer {
  std::string_view name;
  std::string_view words;
  bool takes_whole_words = false;
  /// Unless the file says.
  bool always_starts = false;
};

constexpr std::array<PreTokenizer, 6> pre_tokenizers = {{{"gpt-2", common::gpt2_words},
                                                         {"smollm", smollm_words},
                                                         {"llama-bpe", llama3_words, true, true},
                                                         {"llama-v3", llama3_words, true, true},
                                                         {"llama3", llama3_words, true, true},
                                                         {"tekken", tekken_words, true, true}}};

/// A chat model may end its turn with one of these, although the metadata names another end.
constexpr std::array<std::string_view, 5> usual_ends = {"<|endoftext|>", "<|end_of_text|>",
                                                        "<|eot_id|>", "<|eom_id|>", "<|im_end|>"};

const Strings& tokens_of(const Gguf& file) {
  return file.get<Strings>("tokenizer.ggml.tokens");
}

template <class T>
const std::vector<T>& one_for_each_token(const Gguf& file, const std::string& key) {
  const auto& values = file.get<std::vector<T>>(key);
  if (values.size() != tokens_of(file).size())
    file.fail(key + " has " + std::to_string(values.size()) + " entries for " +
              std::to_string(tokens_of(file).size()) + " tokens");
  return values;
}

std::vector<int> tokens_of_kind(const Gguf& file, std::initializer_list<Kind> wanted) {
  const auto& kinds = one_for_each_token<std::int32_t>(file, "tokenizer.ggml.token_type");
  std::vector<int> tokens;
  for (int token = 0; token < std::ssize(kinds); ++token) {
    if (std::ranges::count(wanted, Kind(kinds[token])) > 0)
      tokens.push_back(token);
  }
  return tokens;
}

std::vector<int> special_tokens(const Gguf& file) {
  return tokens_of_kind(file, {Kind::unknown, Kind::control, Kind::user_defined});
}

std::optional<int> find_token(const Gguf& file, const std::string& role) {
  const std::string key = "tokenizer.ggml." + role + "_token_id";
  const auto* token = file.find<std::int64_t>(key);
  if (token == nullptr)
    return std::nullopt;
  if (*token < 0 || *token >= std::ssize(tokens_of(file)))
    file.fail(key + " is " + std::to_string(*token) + ", and there are " +
              std::to_string(tokens_of(file).size()) + " tokens");
  return int(*token);
}

Tokenizer read_byte_pairs(const Gguf& file) {
  const auto& name = file.get<std::string>("tokenizer.ggml.pre");
  const auto* pre = std::ranges::find(pre_tokenizers, name, &PreTokenizer::name);
  if (pre == pre_tokenizers.end()) {
    std::string known;
    for (const PreTokenizer& each : pre_tokenizers)
      known += " " + in_quotes(each.name);
    file.fail("its pre-tokenizer is " + in_quotes(name) +
              ", and only these are supported:" + known);
  }
  Tokenizer tokenizer =
      common::byte_pair_tokenizer({.tokens = tokens_of(file),
                                   .special = special_tokens(file),
                                   .merges = file.get<Strings>("tokenizer.ggml.merges"),
                                   .words = pre->words,
                                   .takes_whole_words = pre->takes_whole_words,
                                   .tokens_file = file.path(),
                                   .merges_file = file.path()});
  tokenizer.always_starts = pre->always_starts;
  return tokenizer;
}

/// Of a token such as `<0x0A>`.
char byte_of(const Gguf& file, const std::string& token) {
  unsigned char byte = 0;
  if (token.size() != 6 || !token.starts_with("<0x") ||
      std::from_chars(&token[3], &token[5], byte, 16).ptr != &token[5])
    file.fail("the token " + in_quotes(token) + " is marked as a byte, and names none");
  return char(byte);
}

Tokenizer read_sentence_pieces(const Gguf& file) {
  const Strings& tokens = tokens_of(file);
  const auto& scores = one_for_each_token<float>(file, "tokenizer.ggml.scores");
  Tokenizer tokenizer{.special = special_tokens(file), .always_starts = true};
  std::ranges::transform(tokens, std::back_inserter(tokenizer.bytes), plain_text);
  SentencePieces encoder{.adds_space = file.get_or("tokenizer.ggml.add_space_prefix", true)};
  for (const int token : tokens_of_kind(file, {Kind::normal}))
    encoder.pieces.emplace(tokenizer.bytes[token], SentencePieces::Piece{token, scores[token]});
  for (const int token : tokens_of_kind(file, {Kind::byte})) {
    const char byte = byte_of(file, tokens[token]);
    encoder.byte_tokens[byte] = token;
    tokenizer.bytes[token] = byte;
  }
  tokenizer.encode_plain = std::move(encoder);
  return tokenizer;
}

}  // namespace

Tokenizer read_tokenizer(const Gguf& file) {
  const auto& kind = file.get<std::string>("tokenizer.ggml.model");
  if (kind != "gpt2" && kind != "llama")
    file.fail("its tokenizer is " + in_quotes(kind) +
              ", and only 'gpt2' and 'llama' are supported");
  Tokenizer tokenizer = kind == "gpt2" ? read_byte_pairs(file) : read_sentence_pieces(file);

  tokenizer.start = find_token(file, "bos");
  tokenizer.always_starts = file.get_or("tokenizer.ggml.add_bos_token", tokenizer.always_starts);
  if (tokenizer.always_starts && !tokenizer.start)
    file.fail("its texts start with a token, and it has no tokenizer.ggml.bos_token_id");
  for (const char* role : {"eos", "eot", "eom"}) {
    if (const std::optional<int> token = find_token(file, role))
      tokenizer.ends.push_back(*token);
  }
  for (const int token : tokenizer.special) {
    if (std::ranges::count(usual_ends, tokenizer.bytes[token]) > 0)
      tokenizer.ends.push_back(token);
  }
  return tokenizer;
}

}  // namespace llama
