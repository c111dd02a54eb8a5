#pragma once

namespace llvm {
class Function;
}

namespace kiln::cpu {

/// For a processor without mask registers: holds each mask as a comparison leaves it, in whole
/// registers with all the bits of a lane set. LLVM would pack it into bytes and unpack it again,
/// wherever it crosses a block or is tested.
///
/// Runs after LLVM's passes, which would undo it.
void widen_masks(llvm::Function& function, unsigned register_bits);

}  // namespace kiln::cpu
