#pragma once

#include <string_view>
#include <vector>

#include "core/failure.hpp"

namespace emulator {

/// Refuses the module for what stands at `line`.
[[noreturn]] void reject(int line, Message message);

struct Token {
  /// A `directive` is any word with a leading dot, so each modifier of an opcode is one.
  enum Kind { name, directive, number, string, punctuation, end };

  Kind kind;
  std::string_view text;
  int line;
};

/// The tokens of a PTX text, which they point into.
class Lexer {
 public:
  explicit Lexer(std::string_view source);

  const Token& peek() const { return tokens_[position_]; }
  /// Rejects the module at the end of the text.
  const Token& next();
  bool accept(std::string_view text);
  void expect(std::string_view text);
  std::string_view expect(Token::Kind kind, const char* what);
  /// For the few directives that end with their line.
  void skip_line(int line);

 private:
  std::vector<Token> tokens_;
  std::size_t position_ = 0;
};

}  // namespace emulator
