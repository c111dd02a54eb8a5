#pragma once

// Runs the planes of a cube in time slices, each until it must wait for another.

#include "backends/llvm/emitter.hpp"

namespace kiln::cpu {

/// Each plane is a coroutine, and the body is emitted once. A `suspend` saves its resume point and
/// goes to the next plane, and a switch on that point resumes it. Values that live across a
/// `suspend` are kept in the plane's *frame*.
class TimeSlices {
 public:
  /// Starts at the builder's position, and leaves it where a plane's body begins.
  TimeSlices(llvm::IRBuilder<>& builder, u32 plane_count);

  llvm::Value* plane() const { return plane_; }
  /// `has_moved` says whether the plane has done anything since it was last suspended.
  void suspend(llvm::Value* has_moved);
  /// Ends the body. The builder then stands after the last slice. Gives whether all planes ended,
  /// which they fail to do only in a deadlock.
  llvm::Value* finish();
  /// Once the function is complete, puts the frames `offset` bytes into `memory`. Gives their end.
  u64 place_frames(llvm::Value* memory, u64 offset);

 private:
  llvm::Value* variable(llvm::Type* type);
  void leave(u32 place);

  llvm::IRBuilder<>& b_;
  u32 plane_count_;
  // Variables on the stack.
  llvm::Value* places_;
  llvm::Value* running_;
  llvm::Value* moved_;
  llvm::BasicBlock* round_;
  llvm::BasicBlock* next_;
  llvm::PHINode* plane_;
  llvm::SwitchInst* resume_;
};

}  // namespace kiln::cpu
