#include <algorithm>
#include <bit>

#include "backends/cpu/lockstep.hpp"
#include "ir/analyses/control.hpp"
#include "ir/rewrite.hpp"

namespace kiln::cpu {
namespace {

using namespace ir;

/// With fewer, the outer loop costs what it saves.
constexpr u32 least_planes_in_row = 4;

class RowSplitter {
 public:
  RowSplitter(Function& kernel, u32 plane_dim)
      : kernel_(kernel), plane_dim_(plane_dim), row_dim_(kernel.cube[0]) {}

  void visit(Region& region) {
    for (auto inst = region.insts.begin(); inst != region.insts.end(); ++inst) {
      if (inst->op == Op::loop && is_over_all_planes(*inst)) {
        inst = split(region, inst);
        continue;
      }
      for (Region& nested : inst->regions) {
        visit(nested);
      }
    }
  }

 private:
  /// Whether `value` is `op` of `left` and that number.
  bool is(Value value, Op op, Value left, Wide right) const {
    const Inst* inst = kernel_.defined_by(value, op);
    return inst != nullptr && inst->operands[0] == left &&
           kernel_.integer(inst->operands[1]) == right;
  }

  /// Whether the instruction is `op` of the unit's position and that number.
  bool takes_unit(const Inst& inst, Op op, Wide right, Value plane) const {
    const Inst* unit = inst.op == op ? kernel_.defined_by(inst.operands[0], Op::add) : nullptr;
    return unit != nullptr && kernel_.integer(inst.operands[1]) == right &&
           is(unit->operands[0], Op::mul, plane, plane_dim_) &&
           kernel_.defined_by(unit->operands[1], Op::lane_pos) != nullptr;
  }

  bool finds_row(const Inst& inst, Value plane) const {
    return takes_unit(inst, Op::shr, std::countr_zero(row_dim_), plane);
  }

  bool is_over_all_planes(const Inst& loop) const {
    const auto guard = sole_guard_of(loop);
    if (!guard || !guard->stays_if || loop.operands.size() != 1 || !loop.results.empty()) {
      return false;
    }
    const Value plane = loop.body().args[0];
    return kernel_.integer(loop.operands[0]) == 0 &&
           is(guard->condition, Op::lt, plane, kernel_.cube_dim() / plane_dim_) &&
           is(loop.continuing().terminator().operands[0], Op::add, plane, 1) &&
           contains(loop, [&](const Inst& inst) { return finds_row(inst, plane); });
  }

  /// Returns the new loop over rows.
  InstList::iterator split(Region& region, InstList::iterator planes) {
    const u32 in_row = row_dim_ / plane_dim_;
    Builder before(kernel_, region, planes, planes->location);
    Inst& rows = before.add_loop({before.index(0)});
    const auto made = std::prev(planes);
    const Value row = rows.body().args[0];
    Builder next = before.at_end(rows.continuing());
    next.finish(Op::yield, {next.make(Op::add, {row, next.index(1)})});
    Builder body = before.at_end(rows.body());
    body.break_unless(body.make(Op::lt, {row, body.index(kernel_.cube_dim() / row_dim_)}),
                      rows.imm);
    body.take(region.insts, planes);
    body.finish(Op::continue_, {}, rows.imm);

    // The old argument now counts within a row.
    const Value step = planes->body().args[0];
    const LoopGuard guard = guard_of(*planes).value();
    Builder inside = before.before(planes->body(), planes->body().insts.begin());
    const Value test = inside.make(Op::lt, {step, inside.index(in_row)});
    const Value plane =
        inside.make(Op::add, {inside.make(Op::mul, {row, inside.index(in_row)}), step});
    const Value column = inside.make(
        Op::add,
        {inside.make(Op::mul, {step, inside.index(plane_dim_)}), inside.make(Op::lane_pos, {})});
    const auto old = std::next(std::ranges::find(planes->body().insts, kernel_.definition(column),
                                                 [](Inst& inst) { return &inst; }));
    Substitution substitution;
    substitution.set(step, plane);
    walk(planes->body(), [&](const Inst& inst) {
      if (finds_row(inst, step) || takes_unit(inst, Op::and_, row_dim_ - 1, step)) {
        substitution.set(inst.result(), inst.op == Op::shr ? row : column);
      }
    });
    std::for_each(old, planes->body().insts.end(), [&](Inst& top) {
      walk_inst(top, [&](Inst& inst) { substitution.apply(inst); });
    });
    planes->body().insts.erase(guard.branch, guard.branch)->operands[0] = test;
    return made;
  }

  Function& kernel_;
  u32 plane_dim_;
  u32 row_dim_;
};

}  // namespace

void split_into_rows(Function& kernel, const Target& target) {
  const u32 row_dim = kernel.cube[0];
  if (std::has_single_bit(row_dim) && row_dim >= least_planes_in_row * target.plane_dim &&
      row_dim < kernel.cube_dim()) {
    RowSplitter(kernel, target.plane_dim).visit(kernel.body);
  }
}

}  // namespace kiln::cpu
