#pragma once

namespace llvm {
class Function;
}

namespace kiln::cpu {

/// Keeps `*p = select(mask, x, *p)` a blend and a plain store. LLVM's instruction selector would
/// make it AVX2's masked store, which is many times slower on AMD.
///
/// Runs after LLVM's passes.
void keep_whole_stores(llvm::Function& function);

}  // namespace kiln::cpu
