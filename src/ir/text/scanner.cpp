#include "ir/text/scanner.hpp"

#include <algorithm>

#include "core/format.hpp"
#include "core/scalar.hpp"

namespace kiln::ir {
namespace {

bool is_word_char(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') ||
         std::string_view("_.+-").find(c) != std::string_view::npos;
}

}  // namespace

Scanner::Scanner(std::string_view text, std::string_view path)
    : rest_(text), path_(intern_file(path)) {
  constexpr std::string_view utf8_mark = "\xef\xbb\xbf";
  if (rest_.starts_with(utf8_mark)) {
    rest_.remove_prefix(utf8_mark.size());
  }
  if (rest_.starts_with("\xff\xfe") || rest_.starts_with("\xfe\xff")) {
    fail("the file is UTF-16. Save it as UTF-8.");
  }
}

void Scanner::fail_expecting(std::string_view what) {
  const std::string_view next = peek_word().substr(0, 40);
  const auto byte = u8(peek());
  const std::string found = at_end()                   ? "the end of the file"
                            : byte == '\n'             ? "the end of the line"
                            : !next.empty()            ? format("'{}'", next)
                            : byte < ' ' || byte > '~' ? format("the byte {:#04x}", byte)
                                                       : format("'{}'", char(byte));
  fail(format("expected {}, but found {}.", what, found));
}

bool Scanner::at_end() {
  peek();
  return rest_.empty();
}

char Scanner::peek() {
  rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r"), rest_.size()));
  if (rest_.starts_with("//")) {
    rest_.remove_prefix(std::min(rest_.find('\n'), rest_.size()));
  }
  return rest_.empty() ? '\n' : rest_.front();
}

bool Scanner::accept(char punctuation) {
  if (at_end() || peek() != punctuation) {
    return false;
  }
  rest_.remove_prefix(1);
  line_ += punctuation == '\n' ? 1 : 0;
  return true;
}

void Scanner::expect(char punctuation) {
  if (!accept(punctuation)) {
    fail_expecting(format("'{}'", punctuation));
  }
}

void Scanner::skip_empty_lines() {
  while (accept('\n')) {
  }
}

void Scanner::expect_line_end() {
  if (peek() != '\n') {
    fail_expecting("the end of the line");
  }
  skip_empty_lines();
}

std::string_view Scanner::peek_word() {
  peek();
  return rest_.substr(0, std::ranges::find_if_not(rest_, is_word_char) - rest_.begin());
}

std::string_view Scanner::word(std::string_view what) {
  const std::string_view next = peek_word();
  if (next.empty()) {
    fail_expecting(what);
  }
  rest_.remove_prefix(next.size());
  return next;
}

bool Scanner::accept_word(std::string_view wanted) {
  if (peek_word() != wanted) {
    return false;
  }
  rest_.remove_prefix(wanted.size());
  return true;
}

void Scanner::expect_word(std::string_view wanted) {
  one_of(std::span(&wanted, 1));
}

size_t Scanner::one_of(std::span<const std::string_view> choices) {
  for (size_t i = 0; i < choices.size(); ++i) {
    if (accept_word(choices[i])) {
      return i;
    }
  }
  std::string list;
  for (const std::string_view choice : choices) {
    list += format("{}'{}'", list.empty() ? "" : " or ", choice);
  }
  fail_expecting(list);
}

u64 Scanner::number(u64 most) {
  const auto value = parse_number(Scalar::u64, peek_word());
  if (!value || *value > most) {
    fail_expecting(value ? format("a number up to {}", most) : "a whole number");
  }
  word("a number");
  return *value;
}

std::string Scanner::string() {
  expect('"');
  std::string result;
  while (!rest_.starts_with('"')) {
    if (rest_.empty() || rest_.front() == '\n') {
      fail("a string is not closed.");
    }
    if (rest_.front() != '\\') {
      result += rest_.front();
      rest_.remove_prefix(1);
      continue;
    }
    const auto byte = parse_number(Scalar::u8, format("0x{}", rest_.substr(1, 2)));
    if (!byte || rest_.size() < 3) {
      fail("a backslash in a string takes two hex digits.");
    }
    result += char(*byte);
    rest_.remove_prefix(3);
  }
  rest_.remove_prefix(1);
  return result;
}

}  // namespace kiln::ir
