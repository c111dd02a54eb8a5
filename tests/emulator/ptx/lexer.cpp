#include "ptx/lexer.hpp"

#include <algorithm>

namespace emulator {
namespace {

bool is_digit(char c) {
  return c >= '0' && c <= '9';
}

bool is_word_part(char c) {
  return is_digit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || c == '$';
}

std::size_t word_length(std::string_view text) {
  std::size_t length = 1;
  while (length < text.size()) {
    if (is_word_part(text[length])) {
      ++length;
    } else if (text.substr(length).starts_with("::")) {
      length += 2;
    } else {
      break;
    }
  }
  return length;
}

std::size_t number_length(std::string_view text) {
  std::size_t length = 1;
  bool decimal = false;
  for (; length < text.size(); ++length) {
    const char c = text[length];
    decimal |= c == '.';
    const bool exponent_sign = decimal && (c == '+' || c == '-') && (text[length - 1] | 32) == 'e';
    if (!is_word_part(c) && c != '.' && !exponent_sign) {
      break;
    }
  }
  return length;
}

std::size_t length_through(std::string_view text, std::size_t from, std::string_view closer,
                           int line) {
  const std::size_t end = text.find(closer, from);
  if (end == std::string_view::npos) {
    reject(line, {"missing ", closer});
  }
  return end + closer.size();
}

Token scan(std::string_view text, int line) {
  const char c = text[0];
  if (is_digit(c)) {
    return {Token::number, text.substr(0, number_length(text)), line};
  }
  if (c == '.' || c == '%' || is_word_part(c)) {
    return {c == '.' ? Token::directive : Token::name, text.substr(0, word_length(text)), line};
  }
  if (c == '"') {
    return {Token::string, text.substr(0, length_through(text, 1, "\"", line)), line};
  }
  return {Token::punctuation, text.substr(0, 1), line};
}

}  // namespace

void reject(int line, Message message) {
  fail(CUDA_ERROR_INVALID_PTX, {"PTX line ", line, ": ", join(message)});
}

Lexer::Lexer(std::string_view source) {
  int line = 1;
  while (!source.empty()) {
    std::size_t length = 1;
    if (static_cast<unsigned char>(source[0]) > 127) {
      reject(line, {"a character outside ASCII"});
    } else if (source.starts_with("//")) {
      length = std::min(source.find('\n'), source.size());
    } else if (source.starts_with("/*")) {
      length = length_through(source, 2, "*/", line);
    } else if (source[0] > ' ') {
      length = tokens_.emplace_back(scan(source, line)).text.size();
    }
    line += static_cast<int>(std::count(source.begin(), source.begin() + length, '\n'));
    source.remove_prefix(length);
  }
  tokens_.push_back({Token::end, "the end of the text", line});
}

const Token& Lexer::next() {
  if (peek().kind == Token::end) {
    reject(peek().line, {"the text ends early"});
  }
  return tokens_[position_++];
}

bool Lexer::accept(std::string_view text) {
  const bool found = peek().text == text;
  position_ += found ? 1 : 0;
  return found;
}

void Lexer::expect(std::string_view text) {
  if (!accept(text)) {
    reject(peek().line, {"expected '", text, "', found '", peek().text, "'"});
  }
}

std::string_view Lexer::expect(Token::Kind kind, const char* what) {
  if (peek().kind != kind) {
    reject(peek().line, {"expected ", what, ", found '", peek().text, "'"});
  }
  return next().text;
}

void Lexer::skip_line(int line) {
  while (peek().kind != Token::end && peek().line == line) {
    ++position_;
  }
}

}  // namespace emulator
