#include "backends/cpu/schedule/costs.hpp"

#include <set>

#include "ir/analyses/control.hpp"
#include "ir/analyses/reference.hpp"

namespace kiln::cpu {
namespace {

using namespace ir;

/// How many trips a nested loop is taken to make.
constexpr f64 usual_trips = 8;
/// An atomic on an element that all threads update.
constexpr f64 contended_atomic = 40;
constexpr int max_depth = 6;

/// A loop with no `continue` only serves to leave early, as `returning` does.
bool repeats(const Inst& construct) {
  return is_loop(construct.op) && !jumps_to(construct, Op::continue_).empty();
}

}  // namespace

bool Costs::follows_positions(Value value, int depth) const {
  const Inst* inst = kernel_.owner_of(value);
  if (lanes_.of(value).stride) {
    return true;
  }
  if (inst == nullptr || depth > max_depth || is_float(kernel_.type(value).scalar)) {
    return false;
  }
  const auto follows = [&](Value operand) { return follows_positions(operand, depth + 1); };
  // A loop's counter, which starts at a clamped position.
  if (inst->op == Op::loop && kernel_.definition(value) == nullptr) {
    const size_t position = std::ranges::find(inst->carried(), value) - inst->carried().begin();
    return position < inst->carried().size() && !lanes_.of(inst->operands[position]).is_uniform() &&
           follows(inst->operands[position]);
  }
  return is_pure(inst->op) && inst->op != Op::mul && std::ranges::all_of(inst->operands, follows);
}

bool Costs::is_scattered(const Inst& access) {
  constexpr i64 widest_stride = 4;
  if (const auto stride = lanes_.of(access.operands[1]).stride) {
    return std::abs(*stride) > widest_stride;
  }
  return std::ranges::any_of(index_of(access).terms(), [&](const Polynomial::Term& term) {
    return std::ranges::any_of(term.factors, [&](Value atom) {
      if (lanes_.of(atom).is_uniform()) {
        return false;
      }
      // A quotient of positions is mostly the same in a whole plane.
      const bool is_row = kernel_.defined_by(atom, Op::div) != nullptr;
      const bool is_scaled = term.factors[1] || std::abs(term.coefficient) > widest_stride;
      return !follows_positions(atom) || (is_scaled && !is_row);
    });
  });
}

bool Costs::is_contended(const Inst& atomic) const {
  return kernel_.param(atomic.operands[0]) != nullptr &&
         lanes_.of(atomic.operands[1]).is_uniform() && !totals_.contains(atomic.operands[0]);
}

f64 Costs::registers(Value value) const {
  const Type type = kernel_.type(value);
  if (type.is_reference() || lanes_.of(value).stride) {
    return 0;
  }
  if (type.scalar == Scalar::boolean) {
    return target_.mask_registers ? 0 : type.width;
  }
  const bool narrows = !is_float(type.scalar) && bit_width(type.scalar) == 64 &&
                       (follows_positions(value) || lanes_.ranges().of(value).fits(Scalar::i32));
  return narrows
             ? 0
             : f64(8 * size_of(type.element()) * target_.plane_dim) / target_.vector_register_bits;
}

f64 Costs::read_from_outside(const Inst& loop) const {
  std::set<Value> read;
  f64 sum = 0;
  walk(loop.body(), [&](const Inst& inst) {
    for (const Value operand : inst.operands) {
      sum += !kernel_.is_defined_in(operand, loop) && read.insert(operand).second
                 ? registers(operand)
                 : 0;
    }
  });
  return sum;
}

f64 Costs::pressure(const Region& region, const Walks& walks) const {
  // Backwards, so that a value is live from its last use up to its definition.
  std::set<Value> live;
  f64 now = 0;
  f64 most = 0;
  for (auto inst = region.insts.end(); inst != region.insts.begin();) {
    --inst;
    for (const Value result : inst->results) {
      now -= live.erase(result) != 0 ? registers(result) : 0;
    }
    walk_inst(*inst, [&](const Inst& each) {
      for (const Value operand : each.operands) {
        const Inst* owner = kernel_.owner_of(operand);
        const bool is_own =
            owner != nullptr && (kernel_.definition(operand) != nullptr ? owner->region() == &region
                                                                        : owner == region.owner());
        now +=
            is_own && each.op != Op::report && live.insert(operand).second ? registers(operand) : 0;
      }
    });
    most = std::max(most, now);
    if (is_loop(inst->op) && walks.from(inst->label()) >= target_.plane_dim) {
      continue;
    }
    // What only passes a loop by is spilled once, and what it reads may be an operand in memory.
    f64 outer = now / 2;
    if (is_loop(inst->op)) {
      outer = read_from_outside(*inst) / 2;
      for (const Value result : inst->results) {
        outer += lanes_.loop_scope(*inst) < Scope::plane ? registers(result) : 0;
      }
    }
    for (const Region& nested : inst->regions) {
      most = std::max(most, pressure(nested, walks) + outer);
    }
  }
  return most;
}

f64 Costs::in_lockstep(const Region& region) {
  f64 sum = 0;
  for (const Inst& inst : region.insts) {
    sum += in_lockstep(inst);
  }
  return sum;
}

f64 Costs::in_lockstep(const Inst& inst) {
  const f64 lanes = target_.plane_dim;
  if (!inst.regions.empty()) {
    f64 sum = 4 + f64(inst.results.size());
    for (const Region& nested : inst.regions) {
      // A divergent loop goes on until its last lane is done.
      const f64 trips = !repeats(inst)                           ? 1
                        : lanes_.loop_scope(inst) < Scope::plane ? 2 * usual_trips
                                                                 : usual_trips;
      sum += in_lockstep(nested) * trips;
    }
    return sum;
  }
  if (is_access(inst.op)) {
    const bool is_wide = size_of(accessed_type(kernel_, inst).element()) >= 4;
    const f64 gather = target_.mask_registers && is_wide ? 1.5 : 3;
    // An atomic is a loop over the lanes that are on, whose work scalar code would do too.
    return has_effect(inst.op, atomic) ? 6
           : !is_scattered(inst)       ? 2
                                       : lanes * (inst.op == Op::load ? gather : 4);
  }
  if (inst.op == Op::report) {
    return 2;
  }
  return inst.results.empty() ? 0 : std::max(registers(inst.result()), 0.5);
}

/// Whether a value depends on a load of the same loop, or of its last trip.
bool Costs::follows_load(Value value, const Inst& loop, int depth) const {
  const Inst* inst = kernel_.definition(value);
  if (depth > max_depth || !kernel_.is_defined_in(value, loop)) {
    return false;
  }
  const auto follows = [&](Value operand) { return follows_load(operand, loop, depth + 1); };
  return inst != nullptr && (!is_pure(inst->op) || std::ranges::any_of(inst->operands, follows));
}

/// Whether a trip must wait for a load of the one before, as in a search or a chase of pointers.
bool Costs::waits_for_loads(const Inst& loop) {
  for (size_t i = 0; i < loop.carried().size(); ++i) {
    const Value carried = loop.carried()[i];
    const auto is_in_index = [&](Value atom) {
      return atom == carried ||
             (kernel_.is_defined_in(atom, loop) && kernel_.definition(atom) != nullptr &&
              kernel_.defined_by(atom, Op::load) == nullptr);
    };
    const auto steers = [&](const Inst& inst) {
      return inst.op == Op::load && index_of(inst).has_atom(is_in_index);
    };
    if (is_integer(kernel_.type(carried).scalar) && follows_load(next_value(loop, i), loop) &&
        contains(loop, steers)) {
      return true;
    }
  }
  // A scan along a row finds its next element in the cache, and a probe of a table does not.
  const auto jumps_about = [&](Value atom) {
    const size_t position = std::ranges::find(loop.carried(), atom) - loop.carried().begin();
    return position < loop.carried().size()
               ? !(indices_.of(next_value(loop, position)) - indices_.of(atom)).is_constant()
               : kernel_.is_defined_in(atom, loop);
  };
  const auto probes = [&](const Inst& inst) {
    return inst.op == Op::load && index_of(inst).has_atom(jumps_about);
  };
  return contains(loop, probes) &&
         std::ranges::any_of(jumps_to(loop, Op::break_), [&](const Inst* jump) {
           return jump->parent() != &loop && follows_load(jump->parent()->operands[0], loop);
         });
}

f64 Costs::in_scalar(const Region& region) {
  // Lanes wait for their loads together.
  constexpr f64 load_latency = 12;
  const Inst* owner = region.owner();
  f64 sum = owner->op == Op::loop && !region.is_continuing() && waits_for_loads(*owner)
                ? load_latency
                : 0;
  for (const Inst& inst : region.insts) {
    sum += in_scalar(inst);
  }
  return sum;
}

f64 Costs::in_scalar(const Inst& inst) {
  constexpr f64 misprediction = 5;
  if (!inst.regions.empty()) {
    const bool is_guard = inst.regions[0].insts.size() + inst.regions.back().insts.size() == 2;
    f64 sum = is_guard ? 1 : misprediction;
    for (const Region& nested : inst.regions) {
      sum += in_scalar(nested) * (repeats(inst) ? usual_trips : 1);
    }
    return sum;
  }
  if (is_access(inst.op)) {
    if (has_effect(inst.op, atomic)) {
      return is_contended(inst) ? contended_atomic : 1;
    }
    // Where lanes lie side by side, each unit by itself takes a new cache line on every trip.
    const bool is_spread = kernel_.param(inst.operands[0]) != nullptr && !is_scattered(inst) &&
                           !lanes_.of(inst.operands[1]).is_uniform();
    return is_spread ? 8 : 1;
  }
  if (inst.results.empty() || inst.op == Op::cast ||
      kernel_.type(inst.result()) == Scalar::boolean) {
    return inst.op == Op::report ? 1 : 0;
  }
  return inst.op == Op::div || inst.op == Op::sqrt      ? 8
         : is_float(kernel_.type(inst.result()).scalar) ? 1.5
                                                        : 1;
}

}  // namespace kiln::cpu
