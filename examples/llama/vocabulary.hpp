#pragma once

#include "common/tokenizer.hpp"
#include "gguf.hpp"

namespace llama {

/// The tokenizer that the metadata describes. A kind that is not supported is refused by name.
common::Tokenizer read_tokenizer(const Gguf& file);

}  // namespace llama
