#pragma once

// A Binary as bytes. Numbers are 64-bit and little-endian, and a string or a list follows its
// length.

#include <optional>

#include "core/binary.hpp"

namespace kiln::jit {

std::string encode(const Binary& binary);

/// Nothing unless the bytes are exactly one well-formed Binary.
std::optional<Binary> decode(std::string_view bytes);

}  // namespace kiln::jit
