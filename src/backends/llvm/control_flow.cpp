#include <llvm/IR/MDBuilder.h>

#include "backends/llvm/emitter.hpp"
#include "backends/llvm/source_lines.hpp"

namespace kiln {

using ir::Inst;
using ir::Op;

llvm::BasicBlock* add_block(llvm::IRBuilder<>& b, const char* name) {
  return llvm::BasicBlock::Create(b.getContext(), name, b.GetInsertBlock()->getParent());
}

llvm::Value* emit_if(llvm::IRBuilder<>& b, llvm::Value* condition, Odds odds,
                     llvm::function_ref<llvm::Value*()> when_true,
                     llvm::function_ref<llvm::Value*()> when_false) {
  if (const auto* known = llvm::dyn_cast<llvm::ConstantInt>(condition)) {
    return known->isOne() ? when_true() : when_false();
  }
  const std::array arms = {add_block(b, "then"), add_block(b, "else")};
  llvm::BasicBlock* after = add_block(b, "after");
  llvm::MDBuilder metadata(b.getContext());
  b.CreateCondBr(condition, arms[0], arms[1],
                 odds == Odds::likely     ? metadata.createLikelyBranchWeights()
                 : odds == Odds::unlikely ? metadata.createUnlikelyBranchWeights()
                                          : nullptr);
  llvm::PHINode* joined = nullptr;
  for (llvm::BasicBlock* arm : arms) {
    b.SetInsertPoint(arm);
    if (llvm::Value* value = arm == arms[0] ? when_true() : when_false()) {
      joined = joined != nullptr ? joined : llvm::PHINode::Create(value->getType(), 2, "", after);
      joined->addIncoming(value, b.GetInsertBlock());
    }
    b.CreateBr(after);
  }
  after->moveAfter(b.GetInsertBlock());
  b.SetInsertPoint(after);
  return joined;
}

void emit_when(llvm::IRBuilder<>& b, llvm::Value* condition, Odds odds,
               llvm::function_ref<void()> body) {
  const auto run = [&]() -> llvm::Value* {
    body();
    return nullptr;
  };
  emit_if(b, condition, odds, run, []() -> llvm::Value* { return nullptr; });
}

LlvmEmitter::LlvmEmitter(const ir::Function& kernel, llvm::Module& module, size_t longest)
    : kernel_(kernel),
      b_(module.getContext()),
      makes_pieces_(
          ir::instruction_count(kernel.body) > longest &&
          !ir::contains(kernel.body, [](const Inst& inst) { return inst.op == Op::suspend; })) {}

void LlvmEmitter::emit_body() {
  const ir::Values nothing;
  mark_line(b_, kernel_.location);
  end_ = make_join(nothing, "end");
  emit_region(kernel_.body, end_);
  enter(end_);
  mark_line(b_, kernel_.location);
}

LlvmEmitter::Join LlvmEmitter::make_join(const ir::Values& values, const char* name) {
  const Join join{add_block(b_, name), &values};
  for (const ir::Value value : values) {
    llvm::PHINode::Create(carried_type(value), 2, "", join.block);
  }
  return join;
}

void LlvmEmitter::go_to(const Join& join, const ir::Values& operands) {
  size_t i = 0;
  for (llvm::PHINode& phi : join.block->phis()) {
    phi.addIncoming(carried_as(operands[i], (*join.values)[i]), b_.GetInsertBlock());
    ++i;
  }
  b_.CreateBr(join.block);
}

void LlvmEmitter::enter(const Join& join) {
  join.block->moveAfter(b_.GetInsertBlock());
  b_.SetInsertPoint(join.block);
  const llvm::SmallVector<llvm::PHINode*> phis(llvm::make_pointer_range(join.block->phis()));
  for (size_t i = 0; i < phis.size(); ++i) {
    llvm::Value* carried = phis[i];
    // Nothing leads here, and a phi must have an entry.
    if (phis[i]->getNumIncomingValues() == 0) {
      carried = llvm::Constant::getNullValue(phis[i]->getType());
      phis[i]->eraseFromParent();
    }
    receive((*join.values)[i], carried);
  }
}

void LlvmEmitter::emit_statement(const Inst& inst) {
  mark_line(b_, inst.location);
  if (ir::is_branch(inst.op)) {
    emit_branch(inst);
  } else if (inst.op == Op::loop) {
    emit_loop(inst);
  } else {
    emit(inst);
  }
}

void LlvmEmitter::emit_region(const ir::Region& region, const Join& yield) {
  const Inst& last = region.terminator();
  for (auto inst = region.insts.begin(); &*inst != &last;) {
    if (const auto next = makes_pieces_ ? emit_piece(inst) : inst; next != inst) {
      inst = next;
    } else {
      emit_statement(*inst++);
    }
  }
  if (last.op == Op::yield || last.op == Op::exit) {
    go_to(last.op == Op::yield ? yield : end_, last.operands);
  } else {
    const LoopJoins& loop = loops_.at(last.label());
    go_to(last.op == Op::break_ ? loop.after : loop.continuing, last.operands);
  }
}

void LlvmEmitter::emit_branch(const Inst& branch) {
  llvm::Value* chosen = selector(branch.operands[0]);
  std::vector<llvm::BasicBlock*> arms(branch.regions.size());
  std::ranges::generate(arms, [&] { return add_block(b_, "arm"); });
  if (branch.op == Op::if_) {
    // A common fallback is laid out like any other code.
    b_.CreateCondBr(chosen, arms[0], arms[1],
                    branch.fallback() == ir::Fallback::rare
                        ? llvm::MDBuilder(b_.getContext()).createLikelyBranchWeights()
                        : nullptr);
  } else {
    llvm::SwitchInst* cases = b_.CreateSwitch(chosen, arms.back());
    for (size_t i = 1; i < branch.operands.size(); ++i) {
      cases->addCase(llvm::cast<llvm::ConstantInt>(selector(branch.operands[i])), arms[i - 1]);
    }
  }
  const Join after = make_join(branch.results, "after");
  for (size_t i = 0; i < arms.size(); ++i) {
    arms[i]->moveAfter(b_.GetInsertBlock());
    b_.SetInsertPoint(arms[i]);
    emit_region(branch.regions[i], after);
  }
  enter(after);
}

void LlvmEmitter::emit_loop(const Inst& loop) {
  const Join body = make_join(loop.body().args, "body");
  const LoopJoins joins = loops_[loop.label()] = {make_join(loop.continuing().args, "continuing"),
                                                  make_join(loop.results, "done")};
  go_to(body, loop.operands);
  enter(body);
  emit_region(loop.body(), {});
  enter(joins.continuing);
  emit_region(loop.continuing(), body);
  // A GPU's assembler would unroll it, and give the whole kernel the registers for that.
  if (loop.is_rare()) {
    llvm::LLVMContext& context = b_.getContext();
    llvm::Metadata* hint =
        llvm::MDNode::get(context, llvm::MDString::get(context, "llvm.loop.unroll.disable"));
    llvm::MDNode* hints = llvm::MDNode::getDistinct(context, {nullptr, hint});
    hints->replaceOperandWith(0, hints);
    b_.GetInsertBlock()->getTerminator()->setMetadata(llvm::LLVMContext::MD_loop, hints);
  }
  enter(joins.after);
}

}  // namespace kiln
