#pragma once

// Estimates of what a kernel costs on a target, before it is made lockstep.

#include "backends/cpu/schedule/schedule.hpp"
#include "ir/analyses/polynomial.hpp"
#include "ir/analyses/uniformity.hpp"

namespace kiln::cpu {

/// The kernel must have no `for`, so that the indices of its loops show their strides.
class Costs {
 public:
  /// `lanes` is the widest plane that lies along one row of the cube.
  Costs(ir::Function& kernel, const Target& target, u32 lanes)
      : kernel_(kernel),
        target_(target),
        lanes_(kernel, lanes),
        indices_(kernel, false),
        totals_(find_totals(kernel)) {}

  const ir::Uniformity& lanes() const { return lanes_; }
  const ir::Polynomial& index_of(const ir::Inst& access) { return indices_.of(access.operands[1]); }

  /// Whether each lane of an access will need an address of its own, away from any border.
  bool is_scattered(const ir::Inst& access);

  /// About how many micro-operations one run of a region takes, for one of the target's planes.
  f64 in_lockstep(const ir::Region& region);
  /// The same for one unit in scalar code, with the stalls that it cannot hide.
  f64 in_scalar(const ir::Region& region);

  /// How many vector registers one of the target's planes takes for a value.
  f64 registers(ir::Value value) const;
  /// The most registers that are in use at once in a region, for values that it defines.
  f64 pressure(const ir::Region& region, const Walks& walks) const;

 private:
  bool is_contended(const ir::Inst& atomic) const;
  bool follows_positions(ir::Value value, int depth = 0) const;
  bool follows_load(ir::Value value, const ir::Inst& loop, int depth = 0) const;
  bool waits_for_loads(const ir::Inst& loop);
  f64 read_from_outside(const ir::Inst& loop) const;
  f64 in_lockstep(const ir::Inst& inst);
  f64 in_scalar(const ir::Inst& inst);

  ir::Function& kernel_;
  const Target& target_;
  ir::Uniformity lanes_;
  ir::IndexPolynomials indices_;
  std::map<ir::Value, const ir::Inst*> totals_;
};

}  // namespace kiln::cpu
