#pragma once

// Blocks on a GPU. Most are in registers. The factors of a `dot` are *staged* in shared memory, and
// in a loop their loads run some trips ahead.

#include "ir/blocks/lowering/lowering.hpp"
#include "ir/blocks/registers/registers.hpp"

namespace kiln::ir::blocks {

class RegisterLowering : public Lowering {
 public:
  /// The cube has a power of two of whole planes.
  explicit RegisterLowering(const Task& task)
      : Lowering(task),
        layouts_(source_, plan_, target_),
        stages_(task.stages),
        has_short_chunks_(task.has_short_chunks) {}

 private:
  /// The loads of one loop that run ahead, each into a ring of stages.
  struct Pipeline {
    std::vector<std::pair<const Inst*, std::shared_ptr<Memory>>> rings;
    /// A variable: the stage that this trip reads.
    Value stage;
    /// For TMA: a barrier for each stage, and a variable with the parity of this trip's phase.
    Value barriers;
    Value parity;
  };

  /// A factor in shared memory, and where on its `k_axis` the current chunk starts.
  struct Factor {
    Memory memory;
    size_t k_axis;
    Offset first;
  };

  // register_lowering.cpp
  Home make_home(Value block, bool is_variable) override;
  void for_each(const Work& work, const Body& body) override;
  void lower_reduce(const Reduction& given) override;
  /// One round, whose pairs are in one unit or in one plane. `sites` become those of the results.
  void reduce_own(const Reduction& reduction, Sites& sites, Elements& held, Index apart);
  void reduce_lanes(const Reduction& reduction, Sites& sites, Elements& held, Index apart);

  // register_exchange.cpp
  /// Gives each unit the elements of other planes that differ from its own in `bits` of the axis.
  void gather_planes(const Reduction& reduction, Sites& sites, Elements& held, Index bits,
                     Index remaining);

  // register_scan.cpp
  std::optional<Values> read_from_lanes(Value block, const Sites& sites) override;
  void lower_scan(const Inst& scan) override;
  /// For each of a unit's own elements, the last of the even-numbered run that it is in or follows.
  Elements last_of_runs(const Inst& scan, const Sites& sites, const Elements& held, Index run);
  Elements last_of_runs_in_memory(const Inst& scan, const Sites& sites, const Elements& held,
                                  Index run);

  // register_dot.cpp
  void lower_dot(const Inst& dot, Storage& result) override;
  Geometry staged_geometry(Scalar type, Point shape, size_t dense_axis) const;
  /// Of a chunk of a factor, whose values of k are on `k_axis`.
  Geometry staged_geometry(Value factor, size_t k_axis, Index depth) const;
  /// Whether the factor is a load that was staged where it stands, or a transpose of one.
  bool is_staged(Value factor) const;
  /// Like `assign`, with zeros in the memory's padding.
  void fill_padded(Memory& to, Work work, const Reader& source);
  Memory stage(Value factor, size_t k_axis, const Span& depth);
  /// Without `left`, the left factor is in registers.
  void multiply_tiles(const Inst& dot, const Accumulators& sums, const std::optional<Factor>& left,
                      const Factor& right, Index depth);
  Value left_from_registers(const Inst& dot, const Point& first);
  /// The memory, offset and stride of a tile of a factor, for this unit's plane or group.
  std::pair<Values, MatrixLayout> tile_in(const Factor& factor, const Tiling& tiling, Point first);

  // pipelines.cpp
  void lower_stored(const Inst& inst) override;
  void enter_loop(const Inst& loop) override;
  void start_trip(const Inst& loop) override;
  void leave_loop(const Inst& loop) override;
  bool can_copy_async(const Inst& load) const;
  bool can_copy_boxes(const Inst& load) const;
  void copy_async(const TensorBlock& from, const Memory& to);
  void copy_boxes(const TensorBlock& from, const Memory& to, Value barriers, Value stage);
  void add_stage_barriers(Pipeline& pipeline);
  Value stage_index(Value stage);
  Value later_stage(Value stage, Index ahead);
  /// Starts the loads of the trip that is `ahead` of the one with this index and stage.
  void fill(const Inst& loop, Value index, Value stage, Index ahead);

  Layouts layouts_;
  Index stages_;
  bool has_short_chunks_;
  std::map<const Inst*, Pipeline> pipelines_;
};

}  // namespace kiln::ir::blocks
