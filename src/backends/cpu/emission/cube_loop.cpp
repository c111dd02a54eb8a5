#include "backends/cpu/emission/cube_loop.hpp"

namespace kiln::cpu {

using llvm::Value;

CubeLoop::CubeLoop(llvm::IRBuilder<>& builder, const Schedule& schedule,
                   std::array<Value*, 3> counts, Value* first, Value* end)
    : b_(builder),
      counts_(counts),
      end_(round_up_to_granule(end, schedule.granule)),
      done_(add_block(b_, "return")),
      cubes_(b_.getInt64(1)) {
  const std::array start = split(round_up_to_granule(first, schedule.granule));
  llvm::BasicBlock* before = b_.GetInsertBlock();
  llvm::BasicBlock* each = add_block(b_, "cube");
  b_.CreateCondBr(b_.CreateICmpSLT(start[3], end_), each, done_);
  b_.SetInsertPoint(each);
  for (size_t axis = 0; axis < 4; ++axis) {
    position_.at(axis) = counters_.at(axis) = b_.CreatePHI(b_.getInt64Ty(), 2);
    counters_.at(axis)->addIncoming(start.at(axis), before);
  }
  if (schedule.in_bands) {
    position_ = split(number_in_bands(counters_[3]));
  } else if (schedule.strip_cubes > 1) {
    cubes_ = least(least(b_.CreateSub(end_, position_[3]), b_.CreateSub(counts_[0], position_[0])),
                   b_.getInt64(schedule.strip_cubes));
  }
}

Value* CubeLoop::least(Value* a, Value* b) {
  return b_.CreateBinaryIntrinsic(llvm::Intrinsic::umin, a, b);
}

Value* CubeLoop::round_up_to_granule(Value* number, u32 granule) {
  if (granule == 1) {
    return number;
  }
  Value* x = b_.CreateURem(number, counts_[0]);
  Value* beyond = b_.CreateAdd(x, b_.getInt64(granule - 1));
  Value* rounded = b_.CreateSub(beyond, b_.CreateURem(beyond, b_.getInt64(granule)));
  return b_.CreateAdd(b_.CreateSub(number, x), least(rounded, counts_[0]));
}

/// The cube to run as the `number`th. The last band may have fewer rows, and a band may span
/// several z.
Value* CubeLoop::number_in_bands(Value* number) {
  const auto [x, y, z] = counts_;
  Value* top = b_.CreateAnd(b_.CreateUDiv(number, x), ~(band_height - 1));
  Value* height = least(b_.getInt64(band_height), b_.CreateSub(b_.CreateMul(y, z), top));
  Value* in_band = b_.CreateSub(number, b_.CreateMul(top, x));
  Value* row = b_.CreateAdd(top, b_.CreateURem(in_band, height));
  return b_.CreateAdd(b_.CreateMul(row, x), b_.CreateUDiv(in_band, height));
}

std::array<Value*, 4> CubeLoop::split(Value* number) {
  Value* row = b_.CreateUDiv(number, counts_[0]);
  return {b_.CreateURem(number, counts_[0]), b_.CreateURem(row, counts_[1]),
          b_.CreateUDiv(row, counts_[1]), number};
}

Value* CubeLoop::position(const ir::Inst& inst) {
  if (inst.op == ir::Op::strip_cubes) {
    return cubes_;
  }
  const auto axis = size_t(inst.as<ir::GridAxis>());
  if (inst.op == ir::Op::cube_pos) {
    return position_.at(axis);
  }
  return axis < 3 ? counts_.at(axis)
                  : b_.CreateMul(b_.CreateMul(counts_[0], counts_[1]), counts_[2]);
}

void CubeLoop::finish() {
  Value* carry = cubes_;
  for (size_t axis = 0; axis < 3; ++axis) {
    Value* next = b_.CreateAdd(counters_.at(axis), carry);
    Value* wraps = b_.CreateICmpEQ(next, counts_.at(axis));
    counters_.at(axis)->addIncoming(b_.CreateSelect(wraps, b_.getInt64(0), next),
                                    b_.GetInsertBlock());
    carry = b_.CreateZExt(wraps, b_.getInt64Ty());
  }
  Value* next = b_.CreateAdd(counters_[3], cubes_);
  counters_[3]->addIncoming(next, b_.GetInsertBlock());
  b_.CreateCondBr(b_.CreateICmpSLT(next, end_), counters_[3]->getParent(), done_);
  done_->moveAfter(b_.GetInsertBlock());
  b_.SetInsertPoint(done_);
}

}  // namespace kiln::cpu
