#pragma once

#include <llvm/IR/IRBuilder.h>

namespace kiln::amdgpu {

/// The i32 `word` of `lane`, in a plane of 64 on RDNA 2. `unit` is the caller's place in its cube.
///
/// There `ds_bpermute` stays within each half of the plane, and no instruction swaps the halves.
/// So each lane that is wanted from the other half is read through a scalar register, in a loop.
/// LLVM 22 crashes on its own `wave.shuffle` for that target.
llvm::Value* shuffle_across_halves(llvm::IRBuilder<>& b, llvm::Value* word, llvm::Value* lane,
                                   llvm::Value* unit);

}  // namespace kiln::amdgpu
