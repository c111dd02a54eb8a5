#pragma once

namespace llvm {
class Function;
}

namespace kiln::cpu {

/// Keeps LLVM from joining a masked store with the truncation of its value, as AVX-512 allows.
///
/// If one lane of such a store turns out to be on, LLVM 22 stores that lane at its width before the
/// truncation, over its neighbours (llvm-project issue 179489). Both the truncation and the
/// constant mask may first appear in instruction selection, so every masked store of integers
/// narrower than 64 bits has its value hidden. That takes no instruction.
///
/// Runs after LLVM's passes, and also without them.
void separate_narrowing_from_stores(llvm::Function& function);

}  // namespace kiln::cpu
