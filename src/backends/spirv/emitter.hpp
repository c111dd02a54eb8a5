#pragma once

// Writes a lowered kernel as SPIR-V, region by region.
//
// - A line is one id for each lane: a GPU computes on scalars, and SPIR-V's vectors end at four.
//   Only loads and stores use vectors.
// - A buffer is a device address, so there are no descriptors and no limit on its size.
// - A kernel with plane ops runs on whole planes. Each padding lane *mirrors* the last unit: it
//   takes that unit's position, writes nothing, and gets what it loads from that unit. So it takes
//   every branch that the unit takes, and reaches each barrier, which Vulkan demands.

#include <functional>

#include "backends/spirv/module.hpp"
#include "ir/analyses/reference.hpp"
#include "ir/function.hpp"
#include "kiln/core/target.hpp"

namespace kiln::spirv {

class Emitter {
 public:
  /// The kernel has been through the passes of passes.hpp. `guards_barriers` puts each barrier
  /// in a branch that lavapipe skips when no lane is active.
  Emitter(const ir::Function& kernel, const Target& target, bool guards_barriers,
          bool source_lines);

  /// Gives the module. It also sets the Binary's cube size and the launch words that it reads.
  Words run(Binary& binary);
  bool uses_planes() const { return uses_planes_; }

 private:
  /// A block, and for each block that goes to it, the lanes of the values that it brings.
  struct Join {
    Id label = 0;
    std::vector<std::pair<Id, Words>> incoming;
  };

  struct LoopJoins {
    Join continuing;
    Join after;
  };

  // emitter.cpp
  Words lanes(ir::Value value);
  Id scalar(ir::Value value) { return lanes(value).front(); }
  Words all_lanes(const ir::Values& values);
  void emit(const ir::Inst& inst);
  Words compute(const ir::Inst& inst);
  Words collective(const ir::Inst& inst);
  void barrier();
  Id shuffle(Id value, Scalar type, Id lane);
  Id scope(spv::Scope which) { return m_.word(u32(which)); }

  // hidden_operands.cpp
  bool crashes_on_halves() const;
  bool must_hide(const ir::Inst& inst, ir::Value operand) const;
  Id hidden(Id value, Scalar type);

  // interface.cpp
  Id launch_word(unsigned word);
  unsigned first_word(ir::Value param) const;
  void read_parameters();
  void load_launch_words(Binary& binary);
  void find_unit();
  Id position(const ir::Inst& inst);
  void set_modes(u32 cube_dim);

  // control_flow.cpp
  void emit_region(const ir::Region& region, Join* yield);
  void go_to(Join& join, const ir::Values& operands);
  /// False if nothing goes to the block, which is then left open and empty.
  bool enter(const Join& join, const ir::Values& receivers);
  bool emit_branch(const ir::Inst& branch);
  bool emit_loop(const ir::Inst& loop);
  /// Runs `act` only if the condition holds. It gives lanes of `type`, which are otherwise 0.
  Words when(Id condition, Scalar type, const std::function<Words()>& act);

  // matrices.cpp
  Words use_matrix(const ir::Inst& inst);
  Id matrix_type(const FragmentKind& kind);
  Id load_matrix(ir::Value matrix);
  void move_matrix(const ir::Inst& inst);

  // memory.cpp
  Id declare_array(const ir::Inst& array);
  Words access(const ir::Inst& inst);
  Words load_or_store(const ir::Inst& inst, ir::Type type);
  Words atomic(const ir::Inst& inst, ir::Type type);
  Id locate(const ir::Inst& access, ir::Type part, u64 byte_offset);
  Id pointer_to(Id address, u64 byte_offset, ir::Type pointee);
  bool others_may_write(ir::Value root) const;
  bool orders_cubes() const;
  Id semantics(bool acquires, bool releases);
  void fence(const ir::Inst& inst);
  void report(const ir::Inst& inst);
  Id unless_padding(Id mask);

  const ir::Function& kernel_;
  const Target& target_;
  const ir::Effects effects_;
  const std::vector<unsigned> parameter_words_;
  const bool uses_planes_;
  const bool guards_barriers_;
  Module m_;
  ir::ValueMap<Words> values_;
  /// The launch words that have been asked for, and the id of each.
  std::map<unsigned, Id> launch_words_;
  /// The loops that are being emitted, with the innermost last.
  std::vector<LoopJoins*> loops_;
  /// The unit's position, as a u32.
  Id unit_ = 0;
  /// Only where there is padding: whether this lane is a unit, and the lane of `unit_`.
  Id is_unit_ = 0;
  Id mirrored_lane_ = 0;
};

}  // namespace kiln::spirv
