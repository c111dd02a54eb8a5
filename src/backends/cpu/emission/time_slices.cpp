#include "backends/cpu/emission/time_slices.hpp"

#include <llvm/IR/Dominators.h>
#include <llvm/IR/InstIterator.h>

namespace kiln::cpu {

using llvm::Value;

TimeSlices::TimeSlices(llvm::IRBuilder<>& builder, u32 plane_count)
    : b_(builder),
      plane_count_(plane_count),
      places_(variable(llvm::ArrayType::get(b_.getInt32Ty(), plane_count))),
      running_(variable(b_.getInt32Ty())),
      moved_(variable(b_.getInt1Ty())),
      round_(add_block(b_, "round")),
      next_(add_block(b_, "next_plane")) {
  b_.CreateMemSet(places_, b_.getInt8(0), plane_count * sizeof(u32), llvm::Align(sizeof(u32)));
  b_.CreateStore(b_.getInt32(plane_count), running_);
  b_.CreateBr(round_);

  b_.SetInsertPoint(round_);
  b_.CreateStore(b_.getFalse(), moved_);
  llvm::BasicBlock* slice = add_block(b_, "slice");
  b_.CreateBr(slice);

  b_.SetInsertPoint(slice);
  plane_ = b_.CreatePHI(b_.getInt64Ty(), 2);
  plane_->addIncoming(b_.getInt64(0), round_);
  Value* place = b_.CreateLoad(b_.getInt32Ty(), b_.CreateGEP(b_.getInt32Ty(), places_, plane_));
  resume_ = b_.CreateSwitch(place, next_);
  llvm::BasicBlock* start = add_block(b_, "start");
  resume_->addCase(b_.getInt32(0), start);
  b_.SetInsertPoint(start);
}

Value* TimeSlices::variable(llvm::Type* type) {
  llvm::BasicBlock& entry = b_.GetInsertBlock()->getParent()->getEntryBlock();
  return llvm::IRBuilder<>(&entry, entry.begin()).CreateAlloca(type);
}

void TimeSlices::leave(u32 place) {
  b_.CreateStore(b_.getInt32(place), b_.CreateGEP(b_.getInt32Ty(), places_, plane_));
  b_.CreateBr(next_);
}

void TimeSlices::suspend(Value* has_moved) {
  const u32 place = resume_->getNumCases();
  b_.CreateStore(b_.CreateOr(b_.CreateLoad(b_.getInt1Ty(), moved_), has_moved), moved_);
  leave(place);
  llvm::BasicBlock* again = add_block(b_, "resume");
  resume_->addCase(b_.getInt32(place), again);
  b_.SetInsertPoint(again);
}

Value* TimeSlices::finish() {
  b_.CreateStore(b_.CreateSub(b_.CreateLoad(b_.getInt32Ty(), running_), b_.getInt32(1)), running_);
  b_.CreateStore(b_.getTrue(), moved_);
  leave(~0U);

  b_.SetInsertPoint(next_);
  Value* following = b_.CreateAdd(plane_, b_.getInt64(1));
  plane_->addIncoming(following, next_);
  llvm::BasicBlock* round_done = add_block(b_, "round_done");
  b_.CreateCondBr(b_.CreateICmpULT(following, b_.getInt64(plane_count_)), plane_->getParent(),
                  round_done);

  b_.SetInsertPoint(round_done);
  Value* all_ended = b_.CreateIsNull(b_.CreateLoad(b_.getInt32Ty(), running_));
  Value* has_moved = b_.CreateLoad(b_.getInt1Ty(), moved_);
  llvm::BasicBlock* done = add_block(b_, "slices_done");
  b_.CreateCondBr(b_.CreateAnd(has_moved, b_.CreateNot(all_ended)), round_, done);
  b_.SetInsertPoint(done);
  return all_ended;
}

// A use that its definition no longer dominates lies across a suspension.
u64 TimeSlices::place_frames(Value* memory, u64 offset) {
  llvm::Function& function = *round_->getParent();
  const llvm::DominatorTree dominators(function);
  std::vector<std::pair<llvm::Instruction*, std::vector<llvm::Use*>>> kept;
  for (llvm::Instruction& inst : llvm::instructions(function)) {
    std::vector<llvm::Use*> late;
    for (llvm::Use& use : inst.uses()) {
      if (!dominators.dominates(&inst, use)) {
        late.push_back(&use);
      }
    }
    if (!late.empty()) {
      kept.emplace_back(&inst, std::move(late));
    }
  }

  const llvm::Align alignment(8);
  llvm::IRBuilder<> at(resume_);
  u64 bytes = llvm::alignTo(offset, alignment);
  for (const auto& [inst, late] : kept) {
    const u64 size =
        llvm::alignTo(function.getDataLayout().getTypeAllocSize(inst->getType()), alignment);
    // Each value has a row of slots, one for each plane.
    const auto slot = [&] {
      return at.CreateGEP(llvm::ArrayType::get(at.getInt8Ty(), size),
                          at.CreateConstGEP1_64(at.getInt8Ty(), memory, bytes), plane_);
    };
    at.SetInsertPoint(*inst->getInsertionPointAfterDef());
    at.CreateAlignedStore(inst, slot(), alignment);
    std::map<llvm::Instruction*, Value*> loaded;
    for (llvm::Use* use : late) {
      auto* user = llvm::cast<llvm::Instruction>(use->getUser());
      if (auto* phi = llvm::dyn_cast<llvm::PHINode>(user)) {
        user = phi->getIncomingBlock(*use)->getTerminator();
      }
      at.SetInsertPoint(user);
      Value*& value = loaded[user];
      value = value != nullptr ? value : at.CreateAlignedLoad(inst->getType(), slot(), alignment);
      use->set(value);
    }
    bytes += size * plane_count_;
  }
  return bytes;
}

}  // namespace kiln::cpu
