#pragma once

// Byte-level BPE, as in GPT-2. A text is cut into words, and each word's bytes are joined pair by
// pair.

#include <filesystem>

#include "tokenizer.hpp"

namespace common {

/// GPT-2's words: an English ending; letters, digits or other signs with the space before them; or
/// white space, less a last one that goes to the next word. PCRE2's `\s` would also take U+180E.
inline constexpr std::string_view gpt2_words =
    R"('(?:[stmd]|re|ve|ll)| ?\p{L}+| ?\p{N}+| ?[^\p{White_Space}\p{L}\p{N}]+)"
    R"(|\p{White_Space}+(?!\P{White_Space})|\p{White_Space}+)";

struct BytePairs {
  /// In the order of their numbers, with a visible character for each byte.
  std::vector<std::string> tokens;
  /// Those that are written as plain text instead.
  std::vector<int> special;
  /// Two tokens with a space between them, the first to be joined first.
  std::vector<std::string> merges;
  /// The pattern of a word, which must outlive the tokenizer.
  std::string_view words = gpt2_words;
  /// Whether a word that is a token is taken as that, whatever the merges would make of it.
  bool takes_whole_words = false;
  /// What an error names.
  std::filesystem::path tokens_file;
  std::filesystem::path merges_file;
};

/// It has no start and no ends yet.
Tokenizer byte_pair_tokenizer(const BytePairs& source);

}  // namespace common
