#include "sentence_pieces.hpp"

namespace llama {

std::string plain_text(std::string_view piece) {
  constexpr std::string_view mark = "\u2581";
  std::string text;
  while (!piece.empty()) {
    const bool is_space = piece.starts_with(mark);
    text += is_space ? ' ' : piece[0];
    piece.remove_prefix(is_space ? mark.size() : 1);
  }
  return text;
}

std::vector<int> SentencePieces::operator()(std::string_view text) const {
  const auto rank = [&](std::string_view left, std::string_view right) -> std::optional<double> {
    const auto found = pieces.find(std::string(left).append(right));
    return found == pieces.end() ? std::nullopt : std::optional(-double(found->second.score));
  };
  const std::string spaced = (adds_space ? " " : "") + plain_text(text);
  std::vector<int> tokens;
  for (const std::string_view piece : common::join_pairs(common::split(spaced, "(?s)."), rank)) {
    if (const auto found = pieces.find(std::string(piece)); found != pieces.end()) {
      tokens.push_back(found->second.token);
      continue;
    }
    for (const char byte : piece) {
      if (!byte_tokens.contains(byte))
        common::fail_to_spell(byte);
      tokens.push_back(byte_tokens.at(byte));
    }
  }
  return tokens;
}

}  // namespace llama
