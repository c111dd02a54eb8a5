#pragma once

// Blocks on a CPU. One plane does all the work, with its lanes along the dense axis. Stored blocks
// are in shared arrays, which there are the worker's own cached memory.

#include "ir/blocks/lowering/lowering.hpp"

namespace kiln::ir::blocks {

class VectorLowering : public Lowering {
 public:
  /// The cube has at least one whole plane.
  explicit VectorLowering(const Task& task)
      : Lowering(task),
        lanes_(task.target.plane_dim),
        has_products_(contains(source_.body, [](const Inst& inst) { return inst.op == Op::dot; })) {
  }

 private:
  struct Product;
  struct Prefetch;

  // vector_lowering.cpp
  Geometry geometry_for(Scalar type, const Point& shape, size_t dense_axis) const override;
  Geometry transposing_geometry(Scalar type, const Point& shape, size_t dense_axis) const override {
    return geometry_for(type, shape, dense_axis);
  }
  void step(const std::function<void()>& fill) override;
  void for_each(const Work& given, const Body& body) override;
  void lower_stored(const Inst& inst) override;
  void lower_store(const Inst& store) override;
  /// Builds `fill` twice if the work touches tensors: once for blocks that lie inside them.
  void in_versions(const Work& work, const std::function<void(bool is_common)>& fill);
  /// Loops over each axis, a position at a time. If `rows` is set, it leaves out those from there
  /// on.
  void over_axes(const Point& shape, const Sites& sites, const Body& body, Value rows = {},
                 size_t axis = 0);
  /// How many rows of a result must be computed, or null for all. Later steps may still read the
  /// others, so unless its place holds an earlier block, this adds a step that zeroes that.
  Value rows_to_compute(Value result, Storage& home, bool is_written);
  /// If the work is a store: the position on an axis at which the tensor ends. Else null.
  Value stored_length(const Work& work, size_t axis);
  /// A loop over the vectors that start before `length`, and before `most`.
  void in_vectors(Value length, Index most, const std::function<void(const Span&)>& body);
  /// The vectors that cover a span of an axis.
  Sites vectors(const Sites& sites, size_t axis, const Span& span);
  Index unrolled_vectors(const Work& work) const;
  /// Where the work's loops over an axis start and end, so that each stays on one side of a `join`.
  std::set<Index> cuts(const Work& work, size_t axis, Index multiple) const;
  /// Whether vectors along the axis would be half empty, and another axis is longer.
  bool is_short(const Point& shape, size_t axis) const;

  // prefetches.cpp
  void accessed(const Inst& access, const Sites& sites) override;
  /// The stored `map` that prefetches the next block of a load, if there is one.
  const Inst* prefetcher_of(const Inst& load) const;
  std::vector<const Inst*> loads_to_prefetch(const Inst& stored) const;
  /// Whether a block is so large that its next rows are prefetched, and not the next block.
  bool is_tall(const Inst& access) const;
  /// Whether an earlier loop has passed over the same part of the access's tensor.
  bool is_later_pass(const Inst& access) const;
  TensorBlock in_next_cube_of(const Inst& access);
  /// What an access in a loop takes a few trips from now, which may be in the next cube.
  TensorBlock trips_ahead(const Inst& access);
  /// What is worth prefetching while the access's own block is worked on.
  TensorBlock ahead_of(const Inst& access);
  /// The cache lines at these sites.
  void prefetch(const TensorBlock& block, const Sites& sites);

  // vector_reductions.cpp
  void lower_reduce(const Reduction& whole) override;
  void lower_scan(const Inst& scan) override;
  Values scan_lanes(const Inst& scan, const Sites& vector, size_t axis);
  /// Combines the lower elements of a scan's blocks into the upper.
  void combine_into(const Inst& scan, const std::vector<Home>& blocks, const Sites& lower,
                    const Sites& upper);

  // vector_dot.cpp
  void lower_dot(const Inst& dot, Storage& result) override;
  /// Whether a read of the block goes through a reshape.
  bool is_reshaped(Value block) const;
  void multiply_chunk(const Product& product, const Sites& batch, const Span& depth);
  Reader pack_left(const Product& product, const Sites& batch, const Span& depth);
  std::shared_ptr<Memory> pack_right(const Product& product, const Sites& batch, const Span& depth);
  /// For the loads behind both factors. So many tiles are computed, and at most `most_tiles`.
  std::vector<Prefetch> plan_prefetches(const Product& product, Index most_tiles, Value tiles);
  void prefetch_line(const Prefetch& what, Value number);
  void prefetch_for_tile(const std::vector<Prefetch>& all, Value tile);
  void prefetch_for_trip(const std::vector<Prefetch>& all, Value tile, Value trip, Index trips);

  Index lanes_;
  bool has_products_;
  /// What the current step prefetches, at the sites that it visits.
  std::vector<const Inst*> prefetched_;
};

}  // namespace kiln::ir::blocks
