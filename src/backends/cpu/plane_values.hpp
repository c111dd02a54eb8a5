#pragma once

// How the values of a lockstep kernel are held in LLVM.

#include "backends/llvm/emitter.hpp"
#include "ir/analyses/uniformity.hpp"
#include "kiln/core/target.hpp"

namespace kiln::cpu {

/// A shuffle's mask of `count` elements.
template <class Function>
llvm::SmallVector<int> pattern(unsigned count, Function source) {
  llvm::SmallVector<int> mask;
  for (unsigned i = 0; i < count; ++i) {
    mask.push_back(int(source(i)));
  }
  return mask;
}

/// A value with a lane stride is held as its first lane, so a uniform one is a scalar or one line.
/// Any other is a vector over the plane, with the lanes of each unit's line side by side.
///
/// Vectors of values with strides, and of the masks that compare them, are made anew at each use.
/// Most are needed only where a scalar test has failed, and so cost nothing on the fast path.
class PlaneValues {
 public:
  /// The target's `plane_dim` is the schedule's width.
  PlaneValues(ir::Function& kernel, const Target& target, llvm::IRBuilder<>& builder)
      : kernel_(kernel),
        target_(target),
        plane_dim_(target.plane_dim),
        lanes_(kernel, plane_dim_, true),
        b_(builder) {}

  const ir::Uniformity& lanes() const { return lanes_; }
  u32 plane_dim() const { return plane_dim_; }
  ir::Variation variation(ir::Value value) const { return lanes_.of(value); }
  bool is_uniform(ir::Value value) const { return variation(value).is_uniform(); }
  /// The type in which `define` takes the value.
  llvm::Type* type(ir::Value value) const;

  /// Gives a value its first lane if it has a stride, and else its vector.
  void define(ir::Value value, llvm::Value* held) { held_[value] = {held}; }
  /// Emits a lane-wise op, or one that makes or takes apart a line.
  void compute(const ir::Inst& inst);

  /// The value in lane 0.
  llvm::Value* first(ir::Value value);
  /// The value in every lane, as a vector.
  llvm::Value* vector(ir::Value value);
  /// The value in one lane, which is an i64.
  llvm::Value* in_lane(ir::Value value, llvm::Value* lane);
  /// The low 32 bits of every lane of a 64-bit integer.
  llvm::Value* low_halves(ir::Value value);
  /// Whether a value's stride holds for this plane.
  llvm::Value* stride_holds(ir::Value value);
  /// Whether a value's low 32 bits always have its stride.
  bool has_stride_in_32_bits(ir::Value value) const {
    return variation(value).stride && !held_.at(value).is_from_narrow;
  }
  /// A bit for each lane of a mask, as an i32.
  llvm::Value* bits(ir::Value mask);

  /// Whether a mask is on in every lane if `on`, and else whether it is off in every lane.
  llvm::Value* all(ir::Value mask, bool on);
  /// A scalar test that implies `all(mask, on)`, or null if there is none.
  llvm::Value* surely_all(ir::Value mask, bool on, int depth = 0);

  /// A scalar or a line, in every lane.
  llvm::Value* broadcast(llvm::Value* one);
  /// Repeats each element of a vector `times` over.
  llvm::Value* stretch(llvm::Value* vector, unsigned times);

 private:
  struct Held {
    llvm::Value* value = nullptr;
    /// For a guarded stride: whether it holds.
    llvm::Value* guard = nullptr;
    /// If the vector is recomputed at each use, how many instructions that takes. Otherwise 0.
    size_t remake_cost = 0;
    /// For a guarded stride that is not remade: its vector.
    llvm::Value* vector = nullptr;
    /// For a guarded stride: a value of fewer than 32 bits was widened.
    bool is_from_narrow = false;
  };

  llvm::Value* compute_first(const ir::Inst& inst);
  llvm::Value* compute_vector(const ir::Inst& inst);
  llvm::Value* compare_in_32_bits(const ir::Inst& comparison);
  llvm::Value* compute_guard(const ir::Inst& inst);
  size_t remake_cost(const ir::Inst& inst) const;
  bool is_scalar_comparison(const ir::Inst& inst) const;
  llvm::Value* ramp(llvm::Value* first, i64 stride);
  llvm::Value* last(ir::Value value);
  llvm::Value* does_not_wrap(ir::Value value);
  llvm::Value* compare_ends(const ir::Inst& comparison, bool on);

  const ir::Function& kernel_;
  const Target& target_;
  u32 plane_dim_;
  ir::Uniformity lanes_;
  llvm::IRBuilder<>& b_;
  ir::ValueMap<Held> held_;
};

}  // namespace kiln::cpu
