#pragma once

// SentencePiece's BPE, as in Llama 2. A text's characters are joined pair by pair, the piece with
// the best score first, and a character that is no piece is spelled in bytes.

#include <map>
#include <unordered_map>

#include "common/tokenizer.hpp"

namespace llama {

struct SentencePieces {
  struct Piece {
    int token = 0;
    float score = 0;
  };

  /// Encodes a text that has no special token.
  std::vector<int> operator()(std::string_view text) const;

  /// By their text, as `plain_text` gives it.
  std::unordered_map<std::string, Piece> pieces;
  std::map<char, int> byte_tokens;
  /// Whether a text gets a space in front, so that its first word is like the others.
  bool adds_space = true;
};

/// With a space for each U+2581, which is how a vocabulary writes one.
std::string plain_text(std::string_view piece);

}  // namespace llama
