#include "backends/cpu/memory/lane_loops.hpp"

namespace kiln::cpu {

using llvm::Value;

Value* StackSlots::get(llvm::Type* type, unsigned number) {
  Value*& slot = slots_[{type, number}];
  if (slot == nullptr) {
    llvm::BasicBlock& entry = b_.GetInsertBlock()->getParent()->getEntryBlock();
    llvm::AllocaInst* made = llvm::IRBuilder<>(&entry, entry.begin()).CreateAlloca(type);
    made->setAlignment(std::min(made->getAlign(), llvm::Align(16)));
    slot = made;
  }
  return slot;
}

Value* StackSlots::holding(Value* value, unsigned number) {
  Value* slot = get(value->getType(), number);
  b_.CreateAlignedStore(value, slot, llvm::Align(1));
  return slot;
}

void for_each_lane(llvm::IRBuilder<>& b, Value* bits, llvm::function_ref<void(Value*)> body) {
  llvm::BasicBlock* before = b.GetInsertBlock();
  llvm::BasicBlock* top = add_block(b, "lane");
  llvm::BasicBlock* after = add_block(b, "lanes_done");
  b.CreateCondBr(b.CreateIsNull(bits), after, top);
  b.SetInsertPoint(top);
  llvm::PHINode* left = b.CreatePHI(bits->getType(), 2);
  body(b.CreateZExt(b.CreateBinaryIntrinsic(llvm::Intrinsic::cttz, left, b.getTrue()),
                    b.getInt64Ty()));
  Value* rest = b.CreateAnd(left, b.CreateSub(left, b.getInt32(1)));
  left->addIncoming(bits, before);
  left->addIncoming(rest, b.GetInsertBlock());
  b.CreateCondBr(b.CreateIsNull(rest), after, top);
  b.SetInsertPoint(after);
}

llvm::Function* add_cold_function(llvm::IRBuilder<>& b, const char* name,
                                  llvm::ArrayRef<llvm::Type*> parameters) {
  llvm::Function* caller = b.GetInsertBlock()->getParent();
  auto* function =
      llvm::Function::Create(llvm::FunctionType::get(b.getVoidTy(), parameters, false),
                             llvm::Function::InternalLinkage, name, caller->getParent());
  function->addFnAttrs(llvm::AttrBuilder(b.getContext(), caller->getAttributes().getFnAttrs()));
  function->setCallingConv(llvm::CallingConv::PreserveMost);
  function->setWillReturn();
  llvm::BasicBlock::Create(b.getContext(), "entry", function);
  return function;
}

void call_cold(llvm::IRBuilder<>& b, llvm::Function* function, llvm::ArrayRef<Value*> arguments) {
  b.CreateCall(function, arguments)->setCallingConv(function->getCallingConv());
}

llvm::Function* add_shared_access(llvm::IRBuilder<>& caller, const SharedAccess& kind) {
  llvm::Type* pointer = caller.getPtrTy();
  llvm::Function* function = add_cold_function(caller, kind.loads ? "load_lanes" : "store_lanes",
                                               {pointer, pointer, pointer, caller.getInt32Ty()});
  llvm::IRBuilder<> b(&function->getEntryBlock());
  const llvm::Align any(1);
  llvm::Type* index_type = b.getIntNTy(kind.index_bits);
  const auto index_address = [&](Value* lane) {
    return b.CreateGEP(index_type, function->getArg(1), lane);
  };
  const auto move = [&](Value* lane, u64 count) {
    Value* index = b.CreateAlignedLoad(index_type, index_address(lane), any);
    Value* far =
        b.CreateGEP(llvm::ArrayType::get(b.getInt8Ty(), kind.pitch), function->getArg(0), index);
    Value* near = b.CreateGEP(llvm::ArrayType::get(b.getInt8Ty(), kind.element_bytes),
                              function->getArg(2), lane);
    const auto bytes = unsigned(count * kind.element_bytes);
    llvm::Type* moved =
        bytes <= 8
            ? b.getIntNTy(8 * bytes)
            : static_cast<llvm::Type*>(llvm::FixedVectorType::get(b.getInt64Ty(), bytes / 8));
    b.CreateAlignedStore(b.CreateAlignedLoad(moved, kind.loads ? far : near, any),
                         kind.loads ? near : far, any);
  };
  const unsigned group = std::min(kind.lanes, 8U);
  Value* left = function->getArg(3);
  for (unsigned first = 0;
       kind.pitch == kind.element_bytes && kind.element_bytes <= 8 && first < kind.lanes;
       first += group) {
    llvm::SmallVector<llvm::Constant*> steps;
    for (unsigned i = 0; i < group; ++i) {
      steps.push_back(llvm::ConstantInt::get(index_type, i));
    }
    Value* ramp = llvm::ConstantVector::get(steps);
    Value* indices = b.CreateAlignedLoad(ramp->getType(), index_address(b.getInt64(first)), any);
    Value* wanted =
        b.CreateAdd(b.CreateVectorSplat(group, b.CreateExtractElement(indices, u64{0})), ramp);
    Value* in_line = b.CreateZExt(
        b.CreateBitCast(b.CreateICmpEQ(indices, wanted), b.getIntNTy(group)), b.getInt32Ty());
    const u32 all = (1U << group) - 1;
    Value* is_whole =
        b.CreateICmpEQ(b.CreateAnd(in_line, b.CreateLShr(left, first)), b.getInt32(all));
    left = emit_if(
        b, is_whole, Odds::even,
        [&] {
          move(b.getInt64(first), group);
          return b.CreateAnd(left, ~(all << first));
        },
        [&] { return left; });
  }
  for_each_lane(b, left, [&](Value* lane) { move(lane, 1); });
  b.CreateRetVoid();
  return function;
}

}  // namespace kiln::cpu
