#include "backends/amdgpu/shuffle_across_halves.hpp"

#include <llvm/IR/IntrinsicsAMDGPU.h>

#include "backends/llvm/emitter.hpp"

namespace kiln::amdgpu {
namespace {

using llvm::Value;
namespace intrinsic = llvm::Intrinsic;

Value* ballot(llvm::IRBuilder<>& b, Value* condition) {
  return b.CreateIntrinsic(intrinsic::amdgcn_ballot, {b.getInt64Ty()}, {condition});
}

Value* read_lane(llvm::IRBuilder<>& b, Value* word, Value* lane) {
  return b.CreateIntrinsic(intrinsic::amdgcn_readlane, {word->getType()}, {word, lane});
}

/// Each trip serves all that want the same lane as the first of `waiting`, a mask that is not 0.
/// Every lane takes every trip, since one that had left could have its `word` overwritten.
Value* serve_in_turn(llvm::IRBuilder<>& b, Value* word, Value* lane, Value* waiting,
                     Value* result) {
  llvm::BasicBlock* before = b.GetInsertBlock();
  auto* loop = llvm::BasicBlock::Create(b.getContext(), "shuffle", before->getParent());
  auto* after = llvm::BasicBlock::Create(b.getContext(), "shuffled", before->getParent());
  b.CreateBr(loop);
  b.SetInsertPoint(loop);
  llvm::PHINode* left = b.CreatePHI(waiting->getType(), 2);
  llvm::PHINode* so_far = b.CreatePHI(result->getType(), 2);
  Value* first = b.CreateBinaryIntrinsic(intrinsic::cttz, left, b.getTrue());
  Value* source = read_lane(b, lane, b.CreateTrunc(first, b.getInt32Ty()));
  Value* is_served = b.CreateICmpEQ(lane, source);
  Value* next = b.CreateSelect(is_served, read_lane(b, word, source), so_far);
  Value* still_left = b.CreateAnd(left, b.CreateNot(ballot(b, is_served)));
  left->addIncoming(waiting, before);
  left->addIncoming(still_left, loop);
  so_far->addIncoming(result, before);
  so_far->addIncoming(next, loop);
  b.CreateCondBr(b.CreateIsNotNull(still_left), loop, after);
  b.SetInsertPoint(after);
  return next;
}

}  // namespace

Value* shuffle_across_halves(llvm::IRBuilder<>& b, Value* word, Value* lane, Value* unit) {
  Value* from_own_half =
      b.CreateIntrinsic(intrinsic::amdgcn_ds_bpermute, {b.CreateShl(lane, 2), word});
  Value* crossing = ballot(b, b.CreateIsNotNull(b.CreateAnd(b.CreateXor(lane, unit), 32)));
  return emit_if(
      b, b.CreateIsNotNull(crossing), Odds::even,
      [&] { return serve_in_turn(b, word, lane, crossing, from_own_half); },
      [&] { return from_own_half; });
}

}  // namespace kiln::amdgpu
