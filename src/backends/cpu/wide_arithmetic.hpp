#pragma once

#include "backends/llvm/emitter.hpp"
#include "kiln/core/target.hpp"

namespace kiln::cpu {

/// Like `emit_lanewise` on vectors, with better code for what x86 would do one lane at a time:
/// integer division, and conversions between floats and 64-bit integers.
llvm::Value* emit_on_vectors(llvm::IRBuilder<>& b, const ir::Function& kernel, const Target& target,
                             const ir::Inst& inst, llvm::ArrayRef<llvm::Value*> operands);

}  // namespace kiln::cpu
