#include "ir/analyses/reference.hpp"

#include <algorithm>
#include <bit>

#include "core/format.hpp"

namespace kiln::ir {
namespace {

/// The size of the widest line.
constexpr u32 max_alignment = 128;

/// A power of two, at most `max_alignment`, that an integer is a multiple of.
u32 known_factor(const Function& function, Value value, int depth = 0) {
  if (const auto bits = function.bits(value)) {
    return u32{1} << std::countr_zero(*bits | max_alignment);
  }
  const Inst* inst = function.definition(value);
  if (inst == nullptr || depth > 6) {
    return 1;
  }
  const auto of = [&](size_t i) { return known_factor(function, inst->operands[i], depth + 1); };
  if (inst->op == Op::mul) {
    return std::min(of(0) * of(1), max_alignment);
  }
  if (inst->op == Op::add || inst->op == Op::sub) {
    return std::min(of(0), of(1));
  }
  if (inst->op == Op::select) {
    return std::min(of(1), of(2));
  }
  return inst->op == Op::cast && is_integer(function.type(inst->operands[0]).scalar) ? of(0) : 1;
}

bool is_placed(const Inst& declaration) {
  return declaration.op == Op::array && declaration.as<Allocation>().offset;
}

bool is_derived(const Inst* inst) {
  return inst != nullptr && (inst->op == Op::slice || inst->op == Op::reinterpret);
}

}  // namespace

Value root_of(const Function& function, Value reference) {
  while (is_derived(function.definition(reference))) {
    reference = function.definition(reference)->operands[0];
  }
  return reference;
}

u32 root_alignment(const Function& function, Value root) {
  const Param* param = function.param(root);
  return param != nullptr ? param->alignment : 16;
}

u32 offset_alignment(const Function& function, Value reference) {
  u32 alignment = max_alignment;
  for (const Inst* step = function.definition(reference); is_derived(step);
       step = function.definition(step->operands[0])) {
    if (step->op == Op::slice) {
      const auto size = u32(size_of(function.type(step->result()).element()));
      alignment = std::min(alignment, size * known_factor(function, step->operands[1]));
    }
  }
  return alignment;
}

u64 array_bytes(const Function& function, const Inst& array) {
  return array.as<Allocation>().length * size_of(function.type(array.result()).element());
}

const std::string& table_bytes(const Function& function, const Inst& table) {
  return function.texts.at(size_t(table.as<Allocation>().contents.value()));
}

bool has_small_index(const Function& function, const Inst& access) {
  const Value root = access.operands[0];
  return function.param(root) == nullptr ||
         (function.small && access.pitch() >= size_of(function.type(root).element()));
}

BoxMove::BoxMove(const Inst& inst)
    : box(inst.as<BoxTransfer>().box), is_for_cluster(inst.as<BoxTransfer>().is_for_cluster) {
  const Values& all = inst.operands;
  const bool loads = inst.op == Op::load_box;
  shared = all[loads ? 0 : 1];
  at = all[loads ? 1 : 2];
  tensor = all[loads ? 2 : 0];
  if (loads) {
    barriers = all[3];
    barrier = all[4];
  }
  const std::span axes = std::span(all).subspan(fixed_operands(inst.op));
  const size_t rank = axes.size() / 3;
  offset = all[fixed_operands(inst.op) - 1];
  start = axes.first(rank);
  extents = axes.subspan(rank, rank);
  strides = axes.last(rank);
}

bool may_alias(const Function& function, Value a, Value b) {
  const Space space = function.type(a).space;
  if (a == b || space != function.type(b).space) {
    return a == b;
  }
  if (space == Space::global) {
    return !function.distinct;
  }
  const Inst& first = *function.definition(a);
  const Inst& second = *function.definition(b);
  return is_placed(first) && is_placed(second) &&
         offset_of(first) < offset_of(second) + array_bytes(function, second) &&
         offset_of(second) < offset_of(first) + array_bytes(function, first);
}

std::string describe(const Function& function, Value reference) {
  const Value root = root_of(function, reference);
  const std::string_view prefix = root == reference                           ? ""
                                  : function.defined_by(reference, Op::slice) ? "a slice of "
                                                                              : "a view of ";
  if (const Param* param = function.param(root)) {
    return format("{}argument {}", prefix, param->position);
  }
  const Space space = function.type(root).space;
  return format("{}the {} {} of line {}", prefix, space_names[size_t(space)],
                space == Space::constant ? "table" : "array",
                function.definition(root)->location.line);
}

std::string describe_checked(const Function& function, const Inst& check) {
  const auto axis = check.as<BoundsCheck>().axis;
  return (axis ? format("axis {} of ", *axis) : "") + describe(function, check.operands[0]);
}

void Effects::add(const Function& function, const Inst& inst) {
  walk_inst(inst, [&](const Inst& each) {
    if (each.op == Op::call) {
      add_call(function, each);
      return;
    }
    if (has_effect(each.op, reads)) {
      read.insert(root_of(function, each.operands[0]));
    }
    if (has_effect(each.op, writes)) {
      written.insert(root_of(function, each.operands[0]));
    }
    // Taking an address counts as a read, since what `native` ops do through it is not known.
    const bool takes_address = each.op == Op::address || each.op == Op::tensor_map;
    for (size_t i = takes_address ? 0 : 1; i < each.operands.size(); ++i) {
      if (function.type(each.operands[i]).is_reference()) {
        read.insert(root_of(function, each.operands[i]));
      }
    }
    if (each.op == Op::tensor_map && each.number() < function.boxed_tensors.size() &&
        function.boxed_tensors[each.number()].stores) {
      written.insert(each.operands[0]);
    }
    has_barrier |= each.op == Op::barrier;
    has_atomic |= has_effect(each.op, atomic);
  });
}

/// A function may do to each of its buffers whatever the kernel may.
void Effects::add_call(const Function& function, const Inst& call) {
  for (const Value operand : call.operands) {
    const Param* buffer = function.type(operand).is_reference() ? function.param(operand) : nullptr;
    if (buffer != nullptr && buffer->access != Access::out) {
      read.insert(operand);
    }
    if (buffer != nullptr && buffer->access != Access::in) {
      written.insert(operand);
    }
  }
  has_atomic = true;
}

void Effects::add(const Effects& other) {
  read.insert(other.read.begin(), other.read.end());
  written.insert(other.written.begin(), other.written.end());
  has_barrier |= other.has_barrier;
  has_atomic |= other.has_atomic;
}

bool Effects::may_change(const Function& function, Value root) const {
  const Space space = function.type(root).space;
  const Param* param = function.param(root);
  const bool is_constant = param != nullptr && param->access == Access::in && function.distinct;
  if ((has_barrier || has_atomic) && !is_constant &&
      (space == Space::global || space == Space::shared)) {
    return true;
  }
  return std::ranges::any_of(written,
                             [&](Value other) { return may_alias(function, root, other); });
}

Effects effects_of(const Function& function, const Inst& inst) {
  Effects effects;
  effects.add(function, inst);
  return effects;
}

Effects effects_of(const Function& function) {
  Effects effects;
  for (const Inst& inst : function.body.insts) {
    effects.add(function, inst);
  }
  return effects;
}

}  // namespace kiln::ir
