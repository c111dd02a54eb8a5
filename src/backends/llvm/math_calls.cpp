// The math functions that `expand_math` has left: a module has one copy for each type of operand.

#include "backends/llvm/emitter.hpp"
#include "core/format.hpp"
#include "ir/math/math.hpp"

namespace kiln {
namespace {

using ir::Op;
using llvm::Value;

/// Emits a formula on scalars, or on every lane of vectors.
class FormulaEmitter {
 public:
  FormulaEmitter(const ir::Function& formula, llvm::Function& function, unsigned lanes)
      : formula_(formula),
        lanes_(lanes),
        b_(llvm::BasicBlock::Create(function.getContext(), "entry", &function)) {
    for (llvm::Argument& argument : function.args()) {
      values_[formula.params[argument.getArgNo()].value] = &argument;
    }
  }

  /// Gives what the region yields.
  llvm::SmallVector<Value*> emit(const ir::Region& region) {
    llvm::SmallVector<Value*> operands;
    for (const ir::Inst& inst : region.insts) {
      operands.clear();
      for (const ir::Value operand : inst.operands) {
        const auto bits = formula_.bits(operand);
        operands.push_back(
            bits ? llvm_constant(b_.getContext(), formula_.type(operand).scalar, *bits, lanes_)
                 : values_.at(operand));
      }
      if (inst.op == Op::store) {
        b_.CreateRet(operands[2]);
      } else if (inst.op == Op::if_) {
        emit_branch(inst, operands[0]);
      } else if (!ir::is_terminator(inst.op)) {
        values_[inst.result()] = emit_lanewise(b_, formula_, inst, operands);
      }
    }
    return operands;
  }

 private:
  /// Each arm runs if some lane takes it.
  void emit_branch(const ir::Inst& branch, Value* condition) {
    std::array<llvm::SmallVector<Value*>, 2> yielded;
    for (size_t arm = 0; arm < 2; ++arm) {
      Value* takes = arm == 0 ? condition : b_.CreateNot(condition);
      llvm::BasicBlock* before = b_.GetInsertBlock();
      llvm::BasicBlock* inside = add_block(b_, "arm");
      llvm::BasicBlock* after = add_block(b_, "after");
      b_.CreateCondBr(lanes_ == 1 ? takes : b_.CreateOrReduce(takes), inside, after);
      b_.SetInsertPoint(inside);
      yielded.at(arm) = emit(branch.regions[arm]);
      llvm::BasicBlock* end = b_.GetInsertBlock();
      b_.CreateBr(after);
      b_.SetInsertPoint(after);
      for (Value*& value : yielded.at(arm)) {
        llvm::PHINode* phi = b_.CreatePHI(value->getType(), 2);
        phi->addIncoming(value, end);
        phi->addIncoming(llvm::Constant::getNullValue(value->getType()), before);
        value = phi;
      }
    }
    for (size_t i = 0; i < branch.results.size(); ++i) {
      values_[branch.results[i]] = b_.CreateSelect(condition, yielded[0][i], yielded[1][i]);
    }
  }

  const ir::Function& formula_;
  unsigned lanes_;
  llvm::IRBuilder<> b_;
  ir::ValueMap<Value*> values_;
};

}  // namespace

Value* emit_math_call(llvm::IRBuilder<>& b, const ir::Function& kernel, const ir::Inst& inst,
                      llvm::ArrayRef<Value*> operands) {
  llvm::Type* type = operands[0]->getType();
  const auto* vector = llvm::dyn_cast<llvm::FixedVectorType>(type);
  const unsigned lanes = vector != nullptr ? vector->getNumElements() : 1;
  const Scalar scalar = kernel.type(inst.result()).scalar;
  const std::string name = format("math_{}_{}x{}", ir::info(inst.op).name, name_of(scalar), lanes);
  llvm::Function* caller = b.GetInsertBlock()->getParent();
  llvm::Function* function = caller->getParent()->getFunction(name);
  if (function == nullptr) {
    const std::vector<llvm::Type*> parameters(operands.size(), type);
    function = llvm::Function::Create(llvm::FunctionType::get(type, parameters, false),
                                      llvm::Function::InternalLinkage, name, caller->getParent());
    if (caller->getParent()->getTargetTriple().isX86()) {
      function->addFnAttrs(llvm::AttrBuilder(b.getContext(), caller->getAttributes().getFnAttrs()));
    }
    function->setDoesNotAccessMemory();
    function->setDoesNotThrow();
    function->setWillReturn();
    const ir::Function formula = ir::math_function(inst.op, scalar, Target::named(kernel.target));
    FormulaEmitter(formula, *function, lanes).emit(formula.body);
  }
  return b.CreateCall(function, operands);
}

}  // namespace kiln
