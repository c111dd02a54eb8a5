#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>

#include "api.hpp"

namespace emulator {

/// Thrown inside the emulator. An entry point returns its code and keeps its text.
struct Failure {
  CUresult code;
  std::string text;
};

struct Hex {
  std::uint64_t value;
};

/// A part of a message. It borrows its text, so it lives only as an argument.
struct Piece {
  Piece(const char* words) : text(words) {}
  Piece(std::string_view words) : text(words) {}
  Piece(const std::string& words) : text(words) {}
  Piece(std::integral auto value) : number(static_cast<std::int64_t>(value)), base(10) {}
  Piece(Hex hex) : number(static_cast<std::int64_t>(hex.value)), base(16) {}

  std::string_view text;
  std::int64_t number = 0;
  int base = 0;
};

using Message = std::initializer_list<Piece>;

std::string join(Message message);

[[noreturn]] void fail(CUresult code, Message message);

}  // namespace emulator
