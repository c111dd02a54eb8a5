#include "backends/cpu/schedule/schedule.hpp"

#include "backends/cpu/schedule/costs.hpp"
#include "backends/cpu/schedule/positions.hpp"
#include "ir/analyses/control.hpp"
#include "ir/calls/calls.hpp"
#include "ir/lowering/counted_loops.hpp"
#include "ir/passes/passes.hpp"

namespace kiln::cpu {
namespace {

using namespace ir;

/// Masks are at most this wide.
constexpr u32 widest = 32;
constexpr u32 widest_gather = 16;
/// With fewer lanes in a row, a plane had better span rows.
constexpr u32 narrowest = 4;
/// In units. A row of such a strip is a few pages of each buffer.
constexpr u32 long_strip = 4096;

bool sees_planes(const Inst& inst) {
  return inst.op == Op::lane_pos || inst.op == Op::plane_pos || inst.op == Op::suspend ||
         inst.op == Op::sync_plane || is_plane_op(inst.op);
}

bool reads_atomic(const Function& function, const Inst& inst) {
  return is_access(inst.op) && has_effect(inst.op, atomic) && !inst.results.empty() &&
         inst.op != Op::atomic_compare_exchange && function.is_used(inst.result());
}

/// A loop that reads an atomic may wait for an earlier cube, which must then have run.
bool may_wait(const Function& kernel) {
  const auto waits = [&](const Inst& loop) {
    return loop.op == Op::loop &&
           contains(loop, [&](const Inst& inst) { return reads_atomic(kernel, inst); });
  };
  return contains(kernel.body, waits) || functions_contain(kernel, reads_atomic);
}

class Scheduler {
 public:
  Scheduler(Function& kernel, const Target& target, u32 lanes)
      : kernel_(kernel), target_(target), costs_(kernel, target, lanes) {}

  /// Finds the divergent loops that scalar code may run faster, outermost first.
  void choose_walks(const Region& region, Walks& walks) {
    for (const Inst& inst : region.insts) {
      if (may_walk(inst)) {
        const f64 lanes = costs_.in_lockstep(inst.body()) / costs_.in_scalar(inst.body());
        // Lanes are seldom all in a divergent loop, so a walk wins well before a full plane would.
        if (lanes >= 0.5 * target_.plane_dim) {
          walks.lanes[inst.label()] = widest;
          continue;
        }
        // The change to a walk costs more than idle lanes do, unless each is a gather's load.
        const auto gathers = [&](const Inst& each) {
          return is_access(each.op) && (has_effect(each.op, atomic) || costs_.is_scattered(each));
        };
        if (lanes >= 1.5 && contains(inst, gathers)) {
          walks.lanes[inst.label()] = u32(2 * lanes);
        }
      }
      for (const Region& nested : inst.regions) {
        choose_walks(nested, walks);
      }
    }
  }

  /// How many of the target's planes to run as one. They hide each other's latency and share the
  /// scalar work, until their values no longer fit the registers.
  u32 planes_together(const Walks& walks) {
    constexpr size_t most_instructions = 1000;
    u32 most = widest / target_.plane_dim;
    limit_by_work(kernel_.body, walks, most);
    size_t size = 0;
    walk(kernel_.body, [&](const Inst& inst) {
      size += !inst.results.empty() && kernel_.type(inst.result()) != Scalar::boolean &&
                      costs_.registers(inst.result()) > 0
                  ? 1
                  : 0;
    });
    const f64 pressure = costs_.pressure(kernel_.body, walks);
    while (most > 1 &&
           (size * most > most_instructions || pressure * most > 1.5 * target_.vector_registers)) {
      most /= 2;
    }
    return most;
  }

  /// How the accesses to buffers move from one column of the grid to the next.
  struct Motion {
    /// One moves by a row of memory, and by less than that from row to row of the grid.
    bool transposes = false;
    /// The rows of a cube are likely to touch the same cache lines, but for their neighbours'.
    bool rows_share = false;
  };

  Motion motion() {
    constexpr i64 least_row = 256;
    Motion found;
    const auto is_on = [&](GridAxis axis) {
      return [&, axis](Value atom) {
        const Inst* cube = kernel_.defined_by(atom, Op::cube_pos);
        return cube != nullptr && cube->as<GridAxis>() == axis;
      };
    };
    walk(kernel_.body, [&](const Inst& inst) {
      if (!is_access(inst.op) || kernel_.param(inst.operands[0]) == nullptr) {
        return;
      }
      const Polynomial& index = costs_.index_of(inst);
      const bool has_rows = index.has_atom(is_on(GridAxis::y));
      const bool strides = std::ranges::any_of(index.terms(), [&](const Polynomial::Term& term) {
        return std::ranges::any_of(term.factors, is_on(GridAxis::x)) &&
               (term.factors[1] || std::abs(term.coefficient) >= least_row * kernel_.cube[0]);
      });
      const bool repeats = index.has_atom([&](Value atom) {
        return kernel_.definition(atom) == nullptr && kernel_.owner_of(atom) != nullptr;
      });
      found.transposes |= strides && has_rows;
      found.rows_share |= strides || (repeats && !has_rows && index.has_atom(is_on(GridAxis::x)));
    });
    return found;
  }

 private:
  /// Whether a value is integer arithmetic on positions, uniform values and the counters of loops.
  bool is_by_position(Value value, int depth = 0) const {
    constexpr int max_depth = 12;
    if (costs_.lanes().of(value).stride) {
      return true;
    }
    if (kernel_.owner_of(value) == nullptr || depth > max_depth ||
        is_float(kernel_.type(value).scalar)) {
      return false;
    }
    const Inst& inst = *kernel_.owner_of(value);
    if (inst.op == Op::loop && kernel_.definition(value) == nullptr) {
      const size_t position = std::ranges::find(inst.carried(), value) - inst.carried().begin();
      const Inst* step = position < inst.carried().size()
                             ? kernel_.defined_by(next_value(inst, position), Op::add)
                             : nullptr;
      return step != nullptr && step->operands[0] == value &&
             costs_.lanes().of(step->operands[1]).is_uniform() &&
             is_by_position(inst.operands[position], depth + 1);
    }
    return is_pure(inst.op) && inst.op != Op::xor_ &&
           std::ranges::all_of(inst.operands,
                               [&](Value operand) { return is_by_position(operand, depth + 1); });
  }

  /// The lanes of such a loop, as of one with a grid stride or over a window, all leave at about
  /// the same trip.
  bool ends_by_position(const Inst& loop) const {
    const auto guard = guard_of(loop);
    return guard && jumps_to(loop, Op::break_).size() == 1 && is_by_position(guard->condition);
  }

  bool may_walk(const Inst& inst) const {
    return inst.op == Op::loop && costs_.lanes().loop_scope(inst) < Scope::plane &&
           !jumps_to(inst, Op::continue_).empty() && !ends_by_position(inst) && !jumps_out(inst) &&
           !contains(
               inst,
               [](const Inst& each) {
                 return has_effect(each.op, collective) || each.op == Op::suspend ||
                        each.op == Op::call;
               });
  }

  void limit_by_work(const Region& region, const Walks& walks, u32& most) {
    for (const Inst& inst : region.insts) {
      if (is_loop(inst.op) && walks.from(inst.label()) >= widest) {
        continue;
      }
      // The more lanes, the longer the last of them keeps a loop going.
      const bool diverges = is_loop(inst.op) && costs_.lanes().loop_scope(inst) < Scope::plane;
      if (diverges || inst.op == Op::barrier) {
        most = std::min(most, 2U);
      }
      // A function is long, and its values would not fit the registers.
      if (inst.op == Op::call) {
        most = 1;
      }
      // Each lane is an instruction and a stream of memory, so many of them gain nothing.
      if (is_access(inst.op) && costs_.is_scattered(inst)) {
        most = std::min(most, std::max(widest_gather / target_.plane_dim, 1U));
      }
      for (const Region& nested : inst.regions) {
        limit_by_work(nested, walks, most);
      }
    }
  }

  Function& kernel_;
  const Target& target_;
  Costs costs_;
};

}  // namespace

bool needs_time_slices(const Function& kernel) {
  return contains(kernel.body, [](const Inst& inst) { return inst.op == Op::suspend; });
}

std::map<Value, const Inst*> find_totals(const Function& kernel) {
  std::map<Value, const Inst*> totals;
  const auto orders = [](const Function&, const Inst& inst) {
    return inst.order() != Order::relaxed || inst.op == Op::fence;
  };
  if (!kernel.distinct || may_wait(kernel) || functions_contain(kernel, orders) ||
      contains(kernel.body, [&](const Inst& inst) { return orders(kernel, inst); })) {
    return totals;
  }
  for (const Param& param : kernel.params) {
    std::vector<Inst*> users = kernel.users(param.value);
    std::erase_if(users, [](const Inst* user) { return user->op == Op::length; });
    const auto is_update = [&](const Inst* user) {
      return user->op == users[0]->op && is_atomic_update(user->op) && combining_op(user->op) &&
             !kernel.is_used(user->result()) && is_integer(kernel.type(user->result()).scalar) &&
             kernel.type(user->result()) == kernel.type(param.value).element();
    };
    if (!users.empty() && std::ranges::all_of(users, is_update)) {
      totals[param.value] = users[0];
    }
  }
  return totals;
}

Schedule schedule_function(const Function& original, const Target& target, u32 width) {
  Function function = original.clone();
  expand_for_lockstep(function, target, [](const Inst&) { return true; });
  simplify(function);
  reuse_common_subexpressions(function);
  Schedule schedule = {.width = width};
  Scheduler(function, target, width).choose_walks(function.body, schedule.walks);
  return schedule;
}

Schedule choose_schedule(const Function& original, const Target& target) {
  Function kernel = original.clone();
  const bool keeps_order = may_wait(kernel);
  expand_for_lockstep(kernel, target, [](const Inst&) { return true; });
  simplify(kernel);
  reuse_common_subexpressions(kernel);
  const u32 row_dim = kernel.cube[0];
  const bool is_free =
      !keeps_order && !contains(kernel.body, sees_planes) && kernel.cube_dim() >= target.plane_dim;
  const bool units_meet = contains(kernel.body, [&](const Inst& inst) {
    return inst.op == Op::barrier ||
           (inst.op == Op::array && kernel.type(inst.result()).space == Space::shared);
  });
  const u32 in_row = row_dim & -row_dim;
  // Across flat cubes that end in part of a plane, the planes that order faults would be cut up.
  const bool is_ragged = row_dim == kernel.cube_dim() && row_dim % target.plane_dim != 0;
  const bool may_span_cubes =
      is_free && !units_meet && !is_ragged && has_only_absolute_columns(kernel);
  const bool may_narrow = is_free && row_dim < kernel.cube_dim() && in_row >= narrowest;

  Scheduler scheduler(
      kernel, target,
      may_span_cubes || may_narrow ? std::min(in_row, target.plane_dim) : target.plane_dim);
  Schedule schedule = {.width = target.plane_dim};
  if (!needs_time_slices(kernel)) {
    scheduler.choose_walks(kernel.body, schedule.walks);
  }
  const Scheduler::Motion motion = scheduler.motion();
  schedule.in_bands = motion.transposes && !keeps_order;
  if (!is_free) {
    return schedule;
  }
  const bool spans_cubes = may_span_cubes && !schedule.in_bands;
  schedule.width *= scheduler.planes_together(schedule.walks);
  const u32 least = may_narrow ? narrowest : target.plane_dim;
  while (schedule.width > least &&
         (spans_cubes ? schedule.width > kernel.cube_dim() : schedule.width > in_row)) {
    schedule.width /= 2;
  }
  // They were found for two planes, and the work of a trip grows with the width.
  for (auto& [loop, lanes] : schedule.walks.lanes) {
    lanes = lanes == widest ? widest : lanes * schedule.width / (2 * target.plane_dim);
  }
  if (!units_meet && (spans_cubes || row_dim % schedule.width == 0)) {
    schedule.granule = (schedule.width + row_dim - 1) / row_dim;
    const bool is_short = schedule.in_bands || (motion.rows_share && row_dim < kernel.cube_dim());
    schedule.strip_cubes =
        schedule.granule * (is_short ? 1 : long_strip / (schedule.granule * row_dim));
  }
  return schedule;
}

}  // namespace kiln::cpu
