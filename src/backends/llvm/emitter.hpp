#pragma once

// The LLVM lowering that backends share: structured control flow, and the lane-wise ops.

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>

#include "ir/function.hpp"

namespace kiln {

/// Turns regions into blocks and their results into phis. A backend emits the other instructions.
class LlvmEmitter {
 public:
  /// A kernel of more than `longest` instructions is cut into functions, since some of LLVM's
  /// passes take time that grows with the square of a function's length.
  LlvmEmitter(const ir::Function& kernel, llvm::Module& module, size_t longest);
  LlvmEmitter(const LlvmEmitter&) = delete;
  LlvmEmitter& operator=(const LlvmEmitter&) = delete;
  virtual ~LlvmEmitter() = default;

 protected:
  /// Emits the kernel's body at the builder's position, and leaves the builder after its end.
  void emit_body();
  /// Once the function is complete, moves the pieces of a long kernel to functions of their own.
  void outline_pieces();

  /// An instruction that neither holds a region nor ends one.
  virtual void emit(const ir::Inst& inst) = 0;
  /// The type that holds a result or an argument of a region.
  virtual llvm::Type* carried_type(ir::Value value) = 0;
  /// `value` in the form that `receiver` is carried in.
  virtual llvm::Value* carried_as(ir::Value value, ir::Value receiver) = 0;
  virtual void receive(ir::Value receiver, llvm::Value* carried) = 0;
  /// A branch's condition or selector, as a scalar.
  virtual llvm::Value* selector(ir::Value value) = 0;

  const ir::Function& kernel_;
  llvm::IRBuilder<> b_;

 private:
  /// A block with a phi for each of `values`.
  struct Join {
    llvm::BasicBlock* block = nullptr;
    const ir::Values* values = nullptr;
  };

  struct LoopJoins {
    Join continuing;
    Join after;
  };

  /// The blocks from `first` up to `after`, which nothing else enters or leaves.
  struct Piece {
    llvm::BasicBlock* first = nullptr;
    llvm::BasicBlock* after = nullptr;
  };

  /// Emits instructions from `first` on as a piece, if enough of them can be one. Gives the next.
  ir::InstList::const_iterator emit_piece(ir::InstList::const_iterator first);
  void emit_statement(const ir::Inst& inst);
  Join make_join(const ir::Values& values, const char* name);
  void go_to(const Join& join, const ir::Values& operands);
  void enter(const Join& join);
  void emit_region(const ir::Region& region, const Join& yield);
  void emit_branch(const ir::Inst& branch);
  void emit_loop(const ir::Inst& loop);

  std::map<ir::Label, LoopJoins> loops_;
  Join end_;
  bool makes_pieces_;
  std::vector<Piece> pieces_;
};

/// A scalar if `lanes` is 1, else a vector. A bool is an i1, and a float type that LLVM lacks is an
/// integer.
llvm::Type* llvm_type(llvm::LLVMContext& context, Scalar scalar, unsigned lanes = 1);
/// Like `llvm_type` for a value in memory, where a bool is an i8.
llvm::Type* stored_type(llvm::LLVMContext& context, Scalar scalar, unsigned lanes = 1);
llvm::Value* to_stored(llvm::IRBuilder<>& b, llvm::Value* value);
llvm::Value* from_stored(llvm::IRBuilder<>& b, llvm::Value* stored, Scalar scalar);

/// A constant of the IR, in each of `lanes`.
llvm::Constant* llvm_constant(llvm::LLVMContext& context, Scalar scalar, u64 bits,
                              unsigned lanes = 1);

/// Emits a lane-wise op, on scalars or on vectors of one length. The result is defined for all
/// operands, even where LLVM's own instructions would give poison.
llvm::Value* emit_lanewise(llvm::IRBuilder<>& b, const ir::Function& kernel, const ir::Inst& inst,
                           llvm::ArrayRef<llvm::Value*> operands);

/// Calls a math function, on scalars or on vectors.
llvm::Value* emit_math_call(llvm::IRBuilder<>& b, const ir::Function& kernel, const ir::Inst& inst,
                            llvm::ArrayRef<llvm::Value*> operands);

/// Calls a device function, and gives its results. The first call declares it, with the types of
/// its arguments.
llvm::SmallVector<llvm::Value*> emit_call(llvm::IRBuilder<>& b, size_t number,
                                          llvm::ArrayRef<llvm::Value*> arguments,
                                          llvm::ArrayRef<llvm::Type*> results);

/// The declaration that calls have made for a device function, or null if there was no call.
llvm::Function* called_function(llvm::Module& module, size_t number);

/// Ends a device function. `results` is empty too where it never ends.
void emit_return(llvm::IRBuilder<>& b, llvm::ArrayRef<llvm::Value*> results);

/// The address of a constant table, which has `margin` bytes that may be read on each side.
llvm::Value* emit_table(llvm::IRBuilder<>& b, const ir::Function& kernel, const ir::Inst& table,
                        unsigned address_space, size_t margin);

/// Like `emit_lanewise` on one unit's values. The op may also be `splat`, `make_line` or `extract`.
llvm::Value* emit_on_values(llvm::IRBuilder<>& b, const ir::Function& kernel, const ir::Inst& inst,
                            llvm::ArrayRef<llvm::Value*> operands);

/// One unit's atomic op. `values` are those between its index and its mask. Returns the old value.
llvm::Value* emit_atomic(llvm::IRBuilder<>& b, const ir::Function& kernel, const ir::Inst& inst,
                         llvm::Value* address, llvm::ArrayRef<llvm::Value*> values,
                         llvm::SyncScope::ID scope);

void emit_fence(llvm::IRBuilder<>& b, const ir::Inst& fence, llvm::SyncScope::ID scope);

/// The known alignment of an access's address.
llvm::Align access_alignment(const ir::Function& kernel, const ir::Inst& access);

/// Stores all of a FaultRecord but its tag. Each part is an i64.
void fill_fault_record(llvm::IRBuilder<>& b, llvm::Value* record, llvm::Value* site,
                       llvm::Value* index, llvm::Value* size, llvm::Value* cube, llvm::Value* unit);

enum class Odds { even, likely, unlikely };

/// Emits `when_true` and `when_false` as the arms of a branch, and joins their values unless they
/// give null. A constant condition emits one arm only.
llvm::Value* emit_if(llvm::IRBuilder<>& b, llvm::Value* condition, Odds odds,
                     llvm::function_ref<llvm::Value*()> when_true,
                     llvm::function_ref<llvm::Value*()> when_false);

/// Emits `body` to run only if the condition holds.
void emit_when(llvm::IRBuilder<>& b, llvm::Value* condition, Odds odds,
               llvm::function_ref<void()> body);

llvm::BasicBlock* add_block(llvm::IRBuilder<>& b, const char* name);

}  // namespace kiln
