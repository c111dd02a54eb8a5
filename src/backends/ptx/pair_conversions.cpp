#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/PatternMatch.h>

#include "backends/ptx/passes.hpp"

namespace kiln::ptx {

void pair_conversions(llvm::Function& function) {
  using namespace llvm::PatternMatch;
  for (llvm::Instruction& word : llvm::instructions(function)) {
    llvm::Value* low = nullptr;
    llvm::Value* high = nullptr;
    const auto widened = [](llvm::Value*& narrow) { return m_ZExt(m_BitCast(m_Value(narrow))); };
    if (!word.getType()->isIntegerTy(32) ||
        !match(&word, m_c_Or(widened(low), m_Shl(widened(high), m_SpecificInt(16))))) {
      continue;
    }
    const auto is_rounded = [](llvm::Value* half) {
      auto* cast = llvm::dyn_cast<llvm::FPTruncInst>(half);
      return cast != nullptr && cast->getSrcTy()->isFloatTy();
    };
    if (!is_rounded(low) || !is_rounded(high) || low->getType() != high->getType()) {
      continue;
    }
    llvm::IRBuilder<> b(&word);
    llvm::Value* pair = llvm::PoisonValue::get(llvm::FixedVectorType::get(b.getFloatTy(), 2));
    for (u64 i = 0; llvm::Value* half : {low, high}) {
      pair = b.CreateInsertElement(pair, llvm::cast<llvm::FPTruncInst>(half)->getOperand(0), i++);
    }
    pair = b.CreateFPTrunc(pair, llvm::FixedVectorType::get(low->getType(), 2));
    word.replaceAllUsesWith(b.CreateBitCast(pair, word.getType()));
  }
}

}  // namespace kiln::ptx
