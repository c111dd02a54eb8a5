#include "backends/cpu/memory/private_totals.hpp"

namespace kiln::cpu {

using ir::Op;
using llvm::Value;

PrivateTotals::PrivateTotals(llvm::IRBuilder<>& builder, const ir::Function& kernel,
                             const ir::Inst& update, Value* buffer, Value* length, Value* units,
                             Value* table)
    : b_(builder),
      kernel_(kernel),
      update_(update),
      buffer_(buffer),
      length_(length),
      table_(table) {
  const Scalar type = kernel.type(update.result()).scalar;
  const Wide identity = update.op == Op::atomic_min   ? highest(type)
                        : update.op == Op::atomic_max ? lowest(type)
                        : update.op == Op::atomic_and ? -1
                                                      : 0;
  identity_ = llvm_constant(b_.getContext(), type, integer_bits(type, identity));
  // An empty buffer wraps to a long one.
  is_used_ = b_.CreateICmpULT(
      b_.CreateSub(length, b_.getInt64(1)),
      b_.CreateBinaryIntrinsic(llvm::Intrinsic::umin, units, b_.getInt64(max_length)));
  for_each_element([&](Value* index) {
    b_.CreateStore(identity_, b_.CreateGEP(identity_->getType(), table_, index));
  });
}

void PrivateTotals::for_each_element(llvm::function_ref<void(Value*)> body) {
  emit_when(b_, is_used_, Odds::even, [&] {
    llvm::BasicBlock* before = b_.GetInsertBlock();
    llvm::BasicBlock* each = add_block(b_, "total");
    b_.CreateBr(each);
    b_.SetInsertPoint(each);
    llvm::PHINode* index = b_.CreatePHI(b_.getInt64Ty(), 2);
    body(index);
    Value* next = b_.CreateAdd(index, b_.getInt64(1));
    index->addIncoming(b_.getInt64(0), before);
    index->addIncoming(next, b_.GetInsertBlock());
    llvm::BasicBlock* after = add_block(b_, "totals_done");
    b_.CreateCondBr(b_.CreateICmpULT(next, length_), each, after);
    b_.SetInsertPoint(after);
  });
}

Value* PrivateTotals::copy_of(Value* address) const {
  return b_.CreatePtrAdd(table_, b_.CreateSub(b_.CreatePtrToInt(address, b_.getInt64Ty()),
                                              b_.CreatePtrToInt(buffer_, b_.getInt64Ty())));
}

void PrivateTotals::flush() {
  for_each_element([&](Value* index) {
    llvm::Type* type = identity_->getType();
    Value* own = b_.CreateLoad(type, b_.CreateGEP(type, table_, index));
    emit_when(b_, b_.CreateICmpNE(own, identity_), Odds::even, [&] {
      emit_atomic(b_, kernel_, update_, b_.CreateGEP(type, buffer_, index), {own},
                  llvm::SyncScope::System);
    });
  });
}

}  // namespace kiln::cpu
