#include "tokenizer.hpp"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <array>
#include <cstdio>
#include <map>
#include <memory>
#include <queue>
#include <stdexcept>

namespace common {
namespace {

PCRE2_SPTR pointer(std::string_view text) {
  return reinterpret_cast<PCRE2_SPTR>(text.data());
}

[[noreturn]] void fail_to_split(int error) {
  std::array<PCRE2_UCHAR, 256> message{};
  pcre2_get_error_message(error, message.data(), message.size());
  throw std::runtime_error("the text cannot be split into words: " +
                           std::string(reinterpret_cast<const char*>(message.data())) + ".");
}

/// Two neighbours that may be joined, in the order of their turns.
struct Candidate {
  friend auto operator<=>(const Candidate&, const Candidate&) = default;

  double rank = 0;
  std::size_t left = 0;
  /// Of both. It tells whether either has been joined to another since.
  std::size_t size = 0;
};

}  // namespace

std::vector<int> Tokenizer::encode(std::string_view text) const {
  std::map<char, std::vector<int>> special_by_initial;
  for (const int token : special) {
    if (!bytes[token].empty())
      special_by_initial[bytes[token][0]].push_back(token);
  }
  const auto longest_special_at = [&](std::size_t place) {
    std::optional<int> longest;
    for (const int token : special_by_initial[text[place]]) {
      if (text.substr(place).starts_with(bytes[token]) &&
          (!longest || bytes[token].size() > bytes[*longest].size()))
        longest = token;
    }
    return longest;
  };

  std::vector<int> tokens;
  if (always_starts)
    tokens.push_back(start.value());
  while (!text.empty()) {
    std::size_t end = 0;
    std::optional<int> found;
    for (; end < text.size(); ++end) {
      found = longest_special_at(end);
      if (found)
        break;
    }
    if (end > 0) {
      const std::vector<int> plain = encode_plain(text.substr(0, end));
      tokens.insert(tokens.end(), plain.begin(), plain.end());
    }
    if (found)
      tokens.push_back(*found);
    text.remove_prefix(end + (found ? bytes[*found].size() : 0));
  }
  return tokens;
}

std::vector<std::string_view> split(std::string_view text, std::string_view pattern) {
  int error = 0;
  PCRE2_SIZE place = 0;
  const std::unique_ptr<pcre2_code, decltype(&pcre2_code_free)> code(
      pcre2_compile(pointer(pattern), pattern.size(), PCRE2_UTF | PCRE2_ANCHORED, &error, &place,
                    nullptr),
      pcre2_code_free);
  if (!code)
    fail_to_split(error);
  const std::unique_ptr<pcre2_match_data, decltype(&pcre2_match_data_free)> match(
      pcre2_match_data_create(1, nullptr), pcre2_match_data_free);

  std::vector<std::string_view> words;
  for (std::size_t start = 0; start < text.size(); start += words.back().size()) {
    // The first match checks the whole text.
    const int result = pcre2_match(code.get(), pointer(text), text.size(), start,
                                   start == 0 ? 0 : PCRE2_NO_UTF_CHECK, match.get(), nullptr);
    if (result < 0)
      fail_to_split(result);
    words.push_back(text.substr(start, pcre2_get_ovector_pointer(match.get())[1] - start));
  }
  return words;
}

// The pieces form a linked list, in which one that was joined to its left neighbour is empty.
std::vector<std::string_view> join_pairs(std::vector<std::string_view> pieces, const Rank& rank) {
  const std::size_t none = pieces.size();
  std::vector<std::size_t> before(pieces.size()), after(pieces.size());
  std::priority_queue<Candidate, std::vector<Candidate>, std::greater<>> candidates;
  const auto link = [&](std::size_t left, std::size_t right) {
    if (left != none)
      after[left] = right;
    if (right != none)
      before[right] = left;
    if (left == none || right == none)
      return;
    if (const std::optional<double> found = rank(pieces[left], pieces[right]))
      candidates.push({*found, left, pieces[left].size() + pieces[right].size()});
  };
  link(none, 0);
  for (std::size_t i = 0; i < pieces.size(); ++i)
    link(i, i + 1);

  while (!candidates.empty()) {
    const Candidate best = candidates.top();
    candidates.pop();
    const std::size_t left = best.left, right = after[left];
    if (pieces[left].empty() || right == none ||
        pieces[left].size() + pieces[right].size() != best.size)
      continue;
    pieces[left] = {pieces[left].begin(), pieces[right].end()};
    pieces[right] = {};
    link(before[left], left);
    link(left, after[right]);
  }
  std::erase(pieces, std::string_view());
  return pieces;
}

void fail_to_spell(char byte) {
  std::array<char, 3> digits{};
  std::snprintf(digits.data(), digits.size(), "%02X", static_cast<unsigned char>(byte));
  throw std::runtime_error("the text has the byte 0x" + std::string(digits.data()) +
                           ", for which the vocabulary has no token.");
}

}  // namespace common
