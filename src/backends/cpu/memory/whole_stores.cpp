#include "backends/cpu/memory/whole_stores.hpp"

#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Instructions.h>

namespace kiln::cpu {

void keep_whole_stores(llvm::Function& function) {
  for (llvm::Instruction& inst : llvm::instructions(function)) {
    auto* store = llvm::dyn_cast<llvm::StoreInst>(&inst);
    auto* choice =
        store != nullptr ? llvm::dyn_cast<llvm::SelectInst>(store->getValueOperand()) : nullptr;
    if (choice == nullptr || !choice->getCondition()->getType()->isVectorTy()) {
      continue;
    }
    for (llvm::Value* arm : {choice->getTrueValue(), choice->getFalseValue()}) {
      auto* old = llvm::dyn_cast<llvm::LoadInst>(arm);
      if (old != nullptr && old->getPointerOperand() == store->getPointerOperand()) {
        store->setVolatile(true);
      }
    }
  }
}

}  // namespace kiln::cpu
