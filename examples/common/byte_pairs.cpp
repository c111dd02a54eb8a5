#include "byte_pairs.hpp"

#include <algorithm>
#include <cstdint>
#include <unordered_map>

#include "files.hpp"

namespace common {
namespace {

/// The files spell a byte as the Latin-1 character that it is, if that is visible. The other bytes
/// are the characters from U+0100 on, in their order.
std::unordered_map<std::string, char> bytes_by_spelling() {
  std::unordered_map<std::string, char> bytes;
  int spare = 0x100;
  for (int byte = 0; byte < 256; ++byte) {
    const bool is_visible = (byte > 0x20 && byte < 0x7f) || (byte > 0xa0 && byte != 0xad);
    const int code = is_visible ? byte : spare++;
    bytes[code < 0x80 ? std::string{char(code)}
                      : std::string{char(0xc0 | code >> 6), char(0x80 | (code & 0x3f))}] =
        char(byte);
  }
  return bytes;
}

std::string bytes_of(const std::string& token, const std::filesystem::path& file) {
  static const auto bytes = bytes_by_spelling();
  std::string result;
  for (std::size_t i = 0; i < token.size();) {
    const auto found = bytes.find(token.substr(i, (token[i] & 0x80) != 0 ? 2 : 1));
    if (found == bytes.end())
      fail(file, "the token " + in_quotes(token) + " spells no bytes");
    result += found->second;
    i += found->first.size();
  }
  return result;
}

class Encoder {
 public:
  /// `numbers` has each token by its bytes.
  Encoder(const BytePairs& source, std::unordered_map<std::string, int> numbers)
      : words_(source.words),
        takes_whole_words_(source.takes_whole_words),
        numbers_(std::move(numbers)) {
    for (const std::string& merge : source.merges) {
      if (std::ranges::count(merge, ' ') != 1)
        fail(source.merges_file, "the merge " + in_quotes(merge) + " is not two tokens");
      const std::size_t space = merge.find(' ');
      const std::string left = merge.substr(0, space), joined = left + merge.substr(space + 1);
      const auto found = numbers_.find(bytes_of(joined, source.merges_file));
      if (found == numbers_.end())
        fail(source.merges_file, "the vocabulary has no token " + in_quotes(joined));
      ranks_.emplace(key_of(found->second, bytes_of(left, source.merges_file)), ranks_.size());
    }
  }

  std::vector<int> operator()(std::string_view text) const {
    std::vector<int> tokens;
    for (const std::string_view word : split(text, words_)) {
      for (const std::string_view piece : pieces_of(word)) {
        const auto found = numbers_.find(std::string(piece));
        if (found == numbers_.end())
          fail_to_spell(piece[0]);
        tokens.push_back(found->second);
      }
    }
    return tokens;
  }

 private:
  /// A merge is known by the token that it makes, and the place of its seam.
  static std::uint64_t key_of(int joined, std::string_view left) {
    return std::uint64_t(joined) << 32 | left.size();
  }

  std::optional<double> rank_of(std::string_view left, std::string_view right) const {
    const auto joined = numbers_.find(std::string(left).append(right));
    const auto found =
        joined == numbers_.end() ? ranks_.end() : ranks_.find(key_of(joined->second, left));
    return found == ranks_.end() ? std::nullopt : std::optional(double(found->second));
  }

  std::vector<std::string_view> pieces_of(std::string_view word) const {
    if (takes_whole_words_ && numbers_.contains(std::string(word)))
      return {word};
    std::vector<std::string_view> bytes(word.size());
    for (std::size_t i = 0; i < word.size(); ++i)
      bytes[i] = word.substr(i, 1);
    return join_pairs(std::move(bytes), std::bind_front(&Encoder::rank_of, this));
  }

  std::string_view words_;
  bool takes_whole_words_;
  std::unordered_map<std::string, int> numbers_;
  std::unordered_map<std::uint64_t, std::size_t> ranks_;
};

}  // namespace

Tokenizer byte_pair_tokenizer(const BytePairs& source) {
  Tokenizer tokenizer{.bytes = source.tokens, .special = source.special};
  std::vector<bool> is_special(source.tokens.size());
  for (const int token : source.special)
    is_special.at(token) = true;
  std::unordered_map<std::string, int> numbers;
  for (int token = 0; token < std::ssize(source.tokens); ++token) {
    if (!is_special[token])
      tokenizer.bytes[token] = bytes_of(source.tokens[token], source.tokens_file);
    numbers.emplace(tokenizer.bytes[token], token);
  }
  tokenizer.encode_plain = Encoder(source, std::move(numbers));
  return tokenizer;
}

}  // namespace common
