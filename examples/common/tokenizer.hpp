#pragma once

// From a text to its tokens and back, and the steps that the kinds of tokenizer share.

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace common {

struct Tokenizer {
  /// Throws std::runtime_error unless the text is UTF-8, and the vocabulary can spell it.
  std::vector<int> encode(std::string_view text) const;

  /// What each token stands for. That may be part of a character.
  std::vector<std::string> bytes;
  /// Encodes a stretch of text that has no special token.
  std::function<std::vector<int>(std::string_view)> encode_plain;
  /// Tokens such as `<|endoftext|>`, which are taken wherever a text spells them.
  std::vector<int> special;
  /// The token before a text's first. Unless `always_starts`, only an empty prompt is given it.
  std::optional<int> start;
  bool always_starts = false;
  /// The tokens with which a model ends a text.
  std::vector<int> ends;
};

/// Cuts a text into the matches of a PCRE2 pattern, which must take at least one character at any
/// place. Throws std::runtime_error unless the text is UTF-8.
std::vector<std::string_view> split(std::string_view text, std::string_view pattern);

/// How early two neighbours are joined, the lowest first; nothing if they never are.
using Rank = std::function<std::optional<double>(std::string_view left, std::string_view right)>;

/// Joins the neighbours of lowest rank, the leftmost among equals, until none have one. The pieces
/// lie one after the other in one string.
std::vector<std::string_view> join_pairs(std::vector<std::string_view> pieces, const Rank& rank);

/// The error for a byte of a text that has no token.
[[noreturn]] void fail_to_spell(char byte);

}  // namespace common
