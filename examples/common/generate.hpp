#pragma once

#include "batch.hpp"
#include "options.hpp"
#include "tokenizer.hpp"

namespace common {

/// Prints the prompts with what the model adds to them, and writes the files that the options name.
///
/// A text may have up to `positions` tokens. `load` is called once the prompts are known to fit,
/// and only if new tokens are wanted.
void continue_prompts(const Options& options, const Tokenizer& tokenizer, Index positions,
                      const std::function<Model(const kiln::Device&)>& load);

}  // namespace common
