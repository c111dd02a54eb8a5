#include "ir/analyses/uniformity.hpp"
#include "ir/folding/evaluate.hpp"

#include <bit>

namespace kiln::ir {
namespace {

/// The variation of a value that is `a` for a whole plane or `b` for a whole plane.
Variation meet(const Variation& a, const Variation& b) {
  if (a.stride != b.stride || !a.stride) {
    return {};
  }
  return {std::min(a.scope, b.scope), a.stride, a.guarded || b.guarded, std::min(a.zeros, b.zeros)};
}

}  // namespace

Uniformity::Uniformity(Function& function, u32 plane_dim, bool lockstep)
    : function_(function),
      plane_dim_(plane_dim),
      lockstep_(lockstep),
      ranges_(function, plane_dim) {
  for (const Param& param : function.params) {
    if (function.is_called && !function.type(param.value).is_reference()) {
      variations_[param.value] = {param.lane_stride == 0 ? Scope::plane : Scope::unit,
                                  param.lane_stride};
    }
  }
  // An optimistic fixed point: every value starts out uniform, and can only become less so.
  do {
    changed_ = false;
    visit(function.body);
  } while (changed_);
}

Variation Uniformity::of(Value value) const {
  const auto bits = function_.bits(value);
  return variations_.at(value).value_or(
      Variation::uniform(Scope::device, bits ? u8(std::countr_zero(*bits)) : 0));
}

Scope Uniformity::jump_scope(Label label) const {
  const auto found = jump_scopes_.find(label);
  return found != jump_scopes_.end() ? found->second : Scope::device;
}

void Uniformity::update(Value value, Variation variation) {
  std::optional<Variation>& known = variations_[value];
  const Variation next = known ? meet(*known, variation) : variation;
  changed_ |= known != next;
  known = next;
}

void Uniformity::flow(std::span<const Value> from, std::span<const Value> to, Scope control) {
  for (size_t i = 0; i < to.size(); ++i) {
    Variation variation = of(from[i]);
    variation.scope = std::min(variation.scope, control);
    update(to[i], control == Scope::unit || variation.guarded ? Variation() : variation);
  }
}

void Uniformity::visit(const Region& region) {
  for (const Inst& inst : region.insts) {
    if (is_block_op(inst.op)) {
      // The cube holds a block as one value.
      for (const Value result : inst.results) {
        update(result, Variation::uniform(Scope::cube));
      }
      continue;
    }
    if (inst.op == Op::loop) {
      flow(inst.operands, inst.body().args, Scope::device);
    } else if (inst.op == Op::for_) {
      visit_for(inst);
    } else if (inst.op == Op::yield) {
      const Inst& owner = *region.owner();
      if (owner.op == Op::loop) {
        flow(inst.operands, owner.body().args, Scope::device);
      } else {
        flow(inst.operands, owner.results, of(owner.operands[0]).scope);
      }
    } else if (is_jump(inst.op)) {
      visit_jump(inst);
    } else if (inst.op == Op::call) {
      std::ranges::for_each(inst.results, [&](Value result) { update(result, {}); });
    } else if (inst.regions.empty() && !inst.results.empty()) {
      update(inst.result(), compute(inst));
    }
    for (const Region& nested : inst.regions) {
      visit(nested);
    }
  }
}

void Uniformity::narrow_jump_scope(Label label, Scope scope) {
  if (scope < jump_scope(label)) {
    jump_scopes_[label] = scope;
    changed_ = true;
  }
}

/// An index that differs between lanes has no stride, since it stops in the lanes that have left
/// the loop.
void Uniformity::visit_for(const Inst& loop) {
  const Variation start = of(loop.start());
  const Variation step = of(loop.step());
  const Scope scope = std::min(start.scope, step.scope);
  update(loop.index(), scope == Scope::unit
                           ? Variation()
                           : Variation::uniform(scope, std::min(start.zeros, step.zeros)));
  narrow_jump_scope(loop.label(), std::min(scope, of(loop.end()).scope));
  flow(loop.first_values(), loop.carried(), Scope::device);
  flow(loop.carried(), loop.results, loop_scope(loop));
}

void Uniformity::visit_jump(const Inst& jump) {
  const Label target = jump.op == Op::exit ? exit_label : jump.label();
  std::vector<Label> left = {target};
  Scope scope = Scope::device;
  const Inst* loop = jump.parent();
  for (; loop != nullptr && !(is_loop(loop->op) && loop->label() == target);
       loop = loop->parent()) {
    if (is_loop(loop->op)) {
      scope = std::min(scope, loop_scope(*loop));
      left.push_back(loop->label());
    } else {
      scope = std::min(scope, of(loop->operands[0]).scope);
    }
  }
  for (const Label label : left) {
    narrow_jump_scope(label, scope);
  }
  if (loop == nullptr) {
    return;
  }
  if (jump.op == Op::break_) {
    flow(jump.operands, loop->results, loop_scope(*loop));
  } else {
    // Units that have left do not count, so only an early `continue` mixes values here.
    const bool at_end = &jump == &loop->body().terminator();
    flow(jump.operands, loop->op == Op::for_ ? loop->carried() : loop->continuing().args,
         at_end ? Scope::device : loop_scope(*loop));
  }
}

Variation Uniformity::compute(const Inst& inst) const {
  const auto plane_zeros = u8(std::countr_zero(plane_dim_));
  if (inst.op == Op::unit_pos || inst.op == Op::lane_pos) {
    return {Scope::unit, 1, false, inst.op == Op::unit_pos ? plane_zeros : u8(64)};
  }
  if (inst.op == Op::cube_pos || inst.op == Op::strip_cubes || inst.op == Op::cube_any) {
    return Variation::uniform(Scope::cube);
  }
  if (inst.op == Op::in_lane || (is_access(inst.op) && inst.as<MemoryAccess>().once)) {
    return Variation::uniform(Scope::plane);
  }
  if (inst.op == Op::plane_shuffle && !of(inst.operands[0]).is_uniform()) {
    // A shuffle from a lane that does not exist gives each unit its own value.
    const Interval lane = ranges_.of(inst.operands[1]);
    const u32 last_plane = (function_.cube_dim() - 1) % plane_dim_ + 1;
    const bool one_source =
        of(inst.operands[1]).is_uniform() && (lockstep_ || lane.within({0, last_plane - 1}));
    return one_source ? Variation::uniform(Scope::plane) : Variation();
  }
  if (is_plane_scan(inst.op) || inst.op == Op::fragment_get || inst.op == Op::native) {
    return {};
  }
  if (inst.op == Op::plane_pos || is_plane_op(inst.op)) {
    return Variation::uniform(Scope::plane);
  }

  Scope scope = Scope::device;
  for (const Value operand : inst.operands) {
    scope = std::min(scope, of(operand).scope);
  }
  if (has_effect(inst.op, reads)) {
    const bool own =
        has_effect(inst.op, atomic) || function_.type(inst.operands[0]).space == Space::local;
    scope = own ? Scope::unit : std::min(scope, Scope::cube);
  }
  const Type type = function_.type(inst.result());
  if (inst.op == Op::select && of(inst.operands[0]).is_uniform()) {
    Variation either = meet(of(inst.operands[1]), of(inst.operands[2]));
    either.scope = scope;
    return either;
  }
  if (meaning_of(inst.op) != nullptr && is_integer(type.scalar) && !type.is_line() &&
      function_.type(inst.operands[0]) == function_.type(inst.operands[0]).scalar &&
      is_integer(function_.type(inst.operands[0]).scalar)) {
    return integer_result(inst, scope);
  }
  return scope == Scope::unit ? Variation() : Variation::uniform(scope);
}

}  // namespace kiln::ir
