#include "core/format.hpp"
#include "ir/analyses/control.hpp"
#include "ir/analyses/reference.hpp"
#include "ir/analyses/uniformity.hpp"
#include "ir/checks/legality.hpp"

namespace kiln::ir {
namespace {

/// Walks the code that several units of a cube are sure to reach together.
class RaceSearch {
 public:
  RaceSearch(Function& kernel, u32 plane_dim) : kernel_(kernel), lanes_(kernel, plane_dim) {}

  /// `is_guarded` says that only the units below some bound get here, as in `if_(i < n, ...)`. If
  /// the region is a loop's body, `loop_test` is the branch at which the whole cube leaves it.
  void visit(const Region& region, bool is_guarded, const Inst* loop_test = nullptr) const {
    for (const Inst& inst : region.insts) {
      if (inst.op == Op::store) {
        check(inst, is_guarded);
      } else if (is_loop(inst.op) && lanes_.loop_scope(inst) >= Scope::cube) {
        const auto guard = guard_of(inst);
        visit(inst.body(), is_guarded, guard ? guard->branch : nullptr);
      }
      if (const auto arm = is_guarded ? std::nullopt : arm_below_bound(inst)) {
        visit(inst.regions[*arm], true);
        // After `if_(i >= n, exit_unit)`, the same units go on.
        if (is_jump(inst.regions[1 - *arm].terminator().op) && !jumps_from(inst.regions[*arm])) {
          is_guarded = true;
          continue;
        }
      }
      if (!inst.regions.empty() && &inst != loop_test && jumps_out(inst)) {
        return;
      }
    }
  }

 private:
  bool is_cube_uniform(Value value) const { return lanes_.of(value).scope >= Scope::cube; }

  static bool jumps_from(const Region& region) {
    return contains(region, [](const Inst& inst) { return is_jump(inst.op); });
  }

  /// If this is an `if` that compares a position with a bound from the launch, the arm that the
  /// units below the bound take.
  std::optional<size_t> arm_below_bound(const Inst& inst) const {
    const Inst* test = inst.op == Op::if_ ? kernel_.definition(inst.operands[0]) : nullptr;
    if (test == nullptr || (test->op != Op::lt && test->op != Op::le)) {
      return std::nullopt;
    }
    for (const size_t side : {0, 1}) {
      const Value bound = test->operands[1 - side];
      const Interval range = lanes_.ranges().of(bound);
      if (lanes_.of(test->operands[side]).stride == 1 && lanes_.of(bound).scope == Scope::device &&
          !range.is_point() && (test->op == Op::lt) == (side == 0)) {
        return side;
      }
    }
    return std::nullopt;
  }

  bool comes_from_element(Value value, const Inst& store, int depth) const {
    const Inst* inst = kernel_.definition(value);
    if (inst == nullptr || depth == 0) {
      return false;
    }
    if (inst->op == Op::load) {
      return inst->operands[0] == store.operands[0] && inst->operands[1] == store.operands[1];
    }
    return is_pure(inst->op) && std::ranges::any_of(inst->operands, [&](Value operand) {
             return comes_from_element(operand, store, depth - 1);
           });
  }

  /// Whether a value is computed from a unit's position, or loaded by it. Others, such as what a
  /// shuffle or a local array gives, can be the same in every unit without the analysis knowing.
  bool comes_from_position(Value value, int depth) const {
    const Inst* inst = kernel_.definition(value);
    const Variation variation = lanes_.of(value);
    if (inst == nullptr || depth == 0 || variation.scope != Scope::unit) {
      return false;
    }
    if (variation.stride || inst->operands.empty()) {
      return inst->regions.empty();
    }
    if (inst->op == Op::load) {
      return comes_from_position(inst->operands[1], depth - 1);
    }
    return is_pure(inst->op) && !is_plane_op(inst->op) &&
           std::ranges::any_of(inst->operands, [&](Value operand) {
             return comes_from_position(operand, depth - 1);
           });
  }

  void check(const Inst& store, bool is_guarded) const {
    const Value reference = store.operands[0];
    if (kernel_.type(reference).space == Space::local || !is_cube_uniform(reference) ||
        !is_cube_uniform(store.operands[1]) || !is_cube_uniform(store.mask())) {
      return;
    }
    const Value value = store.operands[2];
    const bool updates = comes_from_element(value, store, 4);
    const bool differs = !is_guarded && comes_from_position(value, 8);
    if (updates || differs) {
      fail_at(
          store.location,
          format("in kernel '{}', {} of a cube {} the same element of {}, so they race. {}",
                 kernel_.name, is_guarded ? "several units" : "all the units",
                 updates ? "update" : "store values of their own to", describe(kernel_, reference),
                 updates ? "Use atomic_add or one of its kin, or give each unit its own element."
                         : "Give each its own element, or store under if_(unit_pos() == 0, ...)."));
    }
  }

  const Function& kernel_;
  Uniformity lanes_;
};

}  // namespace

void require_no_certain_race(Function& kernel, const Target& target) {
  // A function may be called by one unit alone.
  if (kernel.cube_dim() > 1 && !kernel.is_called) {
    RaceSearch(kernel, target.plane_dim).visit(kernel.body, false);
  }
}

}  // namespace kiln::ir
