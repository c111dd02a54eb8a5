#pragma once

#include "backends/cpu/plane_values.hpp"
#include "backends/cpu/schedule/schedule.hpp"

namespace kiln::cpu {

/// Keeps a worker's first fault, in one function that all checks call.
///
/// Which is first does not depend on the schedule. It is the one that the lowest cube would reach
/// first, if it ran the target's planes one after another from barrier to barrier, each in
/// lockstep.
class FaultKeeper {
 public:
  /// `plane_dim` is the target's own. `record` and `tag` are the launch's.
  FaultKeeper(llvm::IRBuilder<>& builder, const ir::Function& kernel, const Schedule& schedule,
              u32 plane_dim, llvm::Value* record, llvm::Value* tag);

  /// For a device function, which is passed the `state` of its kernel's keeper.
  FaultKeeper(llvm::IRBuilder<>& builder, const FaultKeeper& kernels, llvm::Value* state);

  llvm::Value* state() const { return state_; }

  /// Emits a `report`, a `report_at`, a `start_phase` or a `start_walk`.
  void emit(const ir::Inst& inst, PlaneValues& values);
  /// A fault of a whole cube.
  void keep(u64 site, llvm::Value* cube);

 private:
  /// The state on the stack, in words.
  enum Word : unsigned {
    record_word,
    tag_word,
    /// Nonzero if the kept fault is from the phase that is running.
    is_open_word,
    /// The order of the kept fault, if it is from the walk that is running. Otherwise 0.
    order_word,
    /// The first of a new fault's order, index, size, cube and unit. As arguments they would take
    /// registers from the code around each check.
    new_fault_word,
    word_count = new_fault_word + 5,
  };

  static llvm::Value* word(llvm::IRBuilder<>& b, llvm::Value* state, unsigned which);
  void call(llvm::ArrayRef<llvm::Value*> fault);
  llvm::Function* function();

  llvm::IRBuilder<>& b_;
  const ir::Function& kernel_;
  const Schedule& schedule_;
  u32 plane_dim_;
  llvm::Value* state_;
};

}  // namespace kiln::cpu
