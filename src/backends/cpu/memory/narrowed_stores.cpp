#include "backends/cpu/memory/narrowed_stores.hpp"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>

namespace kiln::cpu {

void separate_narrowing_from_stores(llvm::Function& function) {
  for (llvm::Instruction& inst : llvm::instructions(function)) {
    auto* store = llvm::dyn_cast<llvm::IntrinsicInst>(&inst);
    if (store == nullptr || store->getIntrinsicID() != llvm::Intrinsic::masked_store) {
      continue;
    }
    llvm::Value* value = store->getArgOperand(0);
    llvm::Type* type = value->getType();
    const auto words = unsigned(type->getPrimitiveSizeInBits() / 32);
    // Less than a word is one unit's line, whose lanes are all on or all off.
    if (!type->isIntOrIntVectorTy() || type->getScalarSizeInBits() == 64 || words == 0) {
      continue;
    }
    // LLVM's fence takes only floats.
    llvm::IRBuilder<> b(store);
    llvm::Type* floats = llvm::FixedVectorType::get(b.getFloatTy(), words);
    llvm::Value* fenced = b.CreateArithmeticFence(b.CreateBitCast(value, floats), floats);
    store->setArgOperand(0, b.CreateBitCast(fenced, type));
  }
}

}  // namespace kiln::cpu
