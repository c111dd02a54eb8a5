#pragma once

#include "backends/cpu/schedule/schedule.hpp"
#include "backends/llvm/emitter.hpp"

namespace kiln::cpu {

/// The loop of an entry over its range of cubes, a cube or a strip at a time.
///
/// A granule of the schedule belongs to the range that has its first cube, so the ranges of a grid
/// may be cut anywhere.
class CubeLoop {
 public:
  /// Starts at the builder's position, and leaves it where the body begins.
  CubeLoop(llvm::IRBuilder<>& builder, const Schedule& schedule, std::array<llvm::Value*, 3> counts,
           llvm::Value* first, llvm::Value* end);

  /// The value of a `cube_pos`, a `cube_count` or a `strip_cubes`.
  llvm::Value* position(const ir::Inst& inst);
  llvm::Value* flat_position() const { return position_[3]; }
  /// Ends the body. The builder then stands after the loop.
  void finish();

 private:
  llvm::Value* least(llvm::Value* a, llvm::Value* b);
  llvm::Value* round_up_to_granule(llvm::Value* number, u32 granule);
  llvm::Value* number_in_bands(llvm::Value* number);
  std::array<llvm::Value*, 4> split(llvm::Value* number);

  llvm::IRBuilder<>& b_;
  std::array<llvm::Value*, 3> counts_;
  llvm::Value* end_;
  llvm::BasicBlock* done_;
  /// On each GridAxis. They count on from trip to trip, since a division takes as long as a cube.
  std::array<llvm::PHINode*, 4> counters_{};
  std::array<llvm::Value*, 4> position_{};
  llvm::Value* cubes_;
};

}  // namespace kiln::cpu
