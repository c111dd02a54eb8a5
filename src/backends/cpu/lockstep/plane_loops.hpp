#pragma once

// The loops over planes that `cut_at_barriers` makes, and the passing of values between them.

#include <deque>

#include "ir/analyses/uniformity.hpp"
#include "ir/builder.hpp"

namespace kiln::cpu {

/// A value lives at cube level, in one loop over planes, or in a slot of scratch memory. A use
/// elsewhere recomputes it if that is cheap, and otherwise loads it. It is stored only once such a
/// use is found.
class PlaneLoops {
 public:
  PlaneLoops(ir::Function& kernel, const Target& target, const ir::Uniformity& lanes);

  /// Appends to the open loop, after opening one at `cube`'s position if none is.
  ir::Builder inside(ir::Builder& cube);
  /// Inserts before the open loop, or at `cube`'s position if none is open.
  ir::Builder outside(ir::Builder& cube) const;
  bool is_open() const { return open_ != nullptr; }
  void close() { open_ = nullptr; }
  /// The index of the open loop.
  ir::Value plane() const { return open_->loop->index(); }
  ir::Label label() const { return open_->loop->label(); }

  void define_inside(ir::Value value) { homes_[value].loop = open_; }
  /// If an instruction is cheap to compute from positions, takes it out to be recomputed at each
  /// use. Returns whether it did.
  bool defer(ir::InstList& from, ir::InstList::iterator inst);
  /// Gives a cube-level construct's result or argument a place that `assign` writes.
  void define_stored(ir::Builder& cube, ir::Value value);
  /// Assigns `values` to `targets` in parallel. It leaves no loop open.
  void assign(ir::Builder& cube, const ir::Values& targets, const ir::Values& values);

  /// Whether `for_cube` can give the value without closing the open loop.
  bool is_ready_for_cube(ir::Value value) const;
  /// A value that the whole cube agrees on, for use at `outside`.
  ir::Value for_cube(ir::Builder& cube, ir::Value value);
  /// Any value, for use in the open loop.
  ir::Value for_plane(ir::Builder& cube, ir::Value value);

 private:
  struct Loop {
    ir::Inst* loop = nullptr;
    /// This loop's copies of the values that are defined elsewhere.
    std::map<ir::Value, ir::Value> fetched;
  };

  /// All empty for a value at cube level.
  struct Home {
    const Loop* loop = nullptr;
    /// A variable if the cube agrees on the value; else an array in scratch memory.
    ir::Value storage;
    /// For a deferred value, how many instructions recompute it. Otherwise 0.
    size_t cost = 0;
  };

  ir::Value add_scratch(ir::Builder& cube, ir::Type element, u64 count);
  /// Each lane's index into rows that hold one element for each lane.
  ir::Value by_lane(ir::Builder& b, ir::Value row) const;
  ir::Builder end_of(const Loop& loop, const ir::Builder& model) const;
  bool is_cube_uniform(ir::Value value) const;
  ir::Value storage_of(ir::Builder& cube, ir::Value value);
  ir::Value slot_index(ir::Builder& b, ir::Value plane, ir::Value value) const;
  ir::Value lane_offsets(ir::Builder& b, ir::Value value) const;
  void store(ir::Builder b, ir::Value plane, ir::Value home, ir::Value value);
  ir::Value fetch(ir::Builder& cube, ir::Value value);

  ir::Function& kernel_;
  u32 plane_dim_;
  u32 plane_count_;
  const ir::Uniformity& lanes_;
  u64 scratch_bytes_;
  bool has_reports_;
  std::deque<Loop> loops_;
  Loop* open_ = nullptr;
  ir::ValueMap<Home> homes_;
  ir::InstList deferred_;
};

}  // namespace kiln::cpu
