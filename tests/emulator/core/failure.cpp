#include "core/failure.hpp"

#include <charconv>

namespace emulator {

std::string join(Message message) {
  std::string text;
  for (const Piece& piece : message) {
    if (piece.base == 16) {
      char digits[16];
      const auto value = static_cast<std::uint64_t>(piece.number);
      text.append("0x").append(digits, std::to_chars(digits, digits + 16, value, 16).ptr);
    } else if (piece.base == 10) {
      text += std::to_string(piece.number);
    } else {
      text += piece.text;
    }
  }
  return text;
}

void fail(CUresult code, Message message) {
  throw Failure{code, join(message)};
}

}  // namespace emulator
