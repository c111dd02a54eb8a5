#include "ir/checks/legality.hpp"

#include <algorithm>

#include "core/format.hpp"
#include "ir/analyses/known_values.hpp"
#include "ir/analyses/reference.hpp"
#include "ir/calls/calls.hpp"
#include "ir/fragments/fragments.hpp"

namespace kiln::ir {
namespace {

bool needs_whole_cube(const Inst& inst) {
  return inst.op == Op::barrier || (inst.op == Op::barrier_wait && inst.scope() == Scope::cube);
}

bool needs_whole_scope(const Inst& inst) {
  return needs_whole_cube(inst) || (is_plane_op(inst.op) && !is_of(inst.op, Family::plane_vote)) ||
         inst.op == Op::sync_plane || (is_fragment_op(inst.op) && inst.op != Op::fragment);
}

/// Follows which units may reach each instruction.
class Reach {
 public:
  Reach(const Function& kernel, u32 plane_dim) : kernel_(kernel), plane_dim_(plane_dim) {}

  void run() { visit(kernel_.body, Units(kernel_.cube_dim(), true)); }

 private:
  using Units = std::vector<bool>;

  Units nobody() const { return Units(kernel_.cube_dim(), false); }

  static void include(Units& all, const Units& more) {
    std::transform(all.begin(), all.end(), more.begin(), all.begin(), std::logical_or());
  }

  /// Returns the units that may reach the region's yield.
  Units visit(const Region& region, Units here) {
    for (const Inst& inst : region.insts) {
      if (needs_whole_scope(inst)) {
        require_whole(inst, here);
      } else if (inst.op == Op::break_) {
        include(left_[inst.label()], here);
      } else if (is_loop(inst.op)) {
        left_[inst.label()] = inst.op == Op::for_ ? here : nobody();
        visit(inst.body(), here);
        here = left_[inst.label()];
      } else if (is_branch(inst.op) && contains(inst, [](const Inst& each) {
                   return needs_whole_scope(each) || is_jump(each.op);
                 })) {
        here = visit_branch(inst, here);
      }
    }
    return region.terminator().op == Op::yield ? here : nobody();
  }

  Units visit_branch(const Inst& branch, const Units& here) {
    std::vector<Units> entering(branch.regions.size(), here);
    for (u32 unit = 0; unit < here.size(); ++unit) {
      KnownValues known(kernel_);
      known.give_unit(unit, plane_dim_);
      if (const auto selector = here[unit] ? known(branch.operands[0]) : std::nullopt) {
        size_t taken = branch.op == Op::if_ ? size_t(*selector == 0) : 0;
        while (branch.op == Op::switch_ && taken + 1 < branch.operands.size() &&
               kernel_.bits(branch.operands[taken + 1]) != selector) {
          ++taken;
        }
        for (size_t arm = 0; arm < entering.size(); ++arm) {
          entering[arm][unit] = arm == taken;
        }
      }
    }
    Units after = nobody();
    for (size_t arm = 0; arm < entering.size(); ++arm) {
      include(after, visit(branch.regions[arm], entering[arm]));
    }
    return after;
  }

  void require_whole(const Inst& inst, const Units& here) const {
    const bool is_barrier = needs_whole_cube(inst);
    for (u32 unit = 1; unit < here.size(); ++unit) {
      if (here[unit] != here[unit - 1] && (is_barrier || unit % plane_dim_ != 0)) {
        fail_at(
            inst.location,
            format("in kernel '{}', unit {} can reach this {}() and unit {} cannot. The whole {} "
                   "must reach it: move it out of the branch, or before the exit_unit().",
                   kernel_.name, here[unit] ? unit : unit - 1,
                   inst.op != Op::barrier        ? info(inst.op).name
                   : inst.scope() == Scope::cube ? "sync_cube"
                                                 : "sync_cluster",
                   here[unit] ? unit - 1 : unit, is_barrier ? "cube" : "plane"));
      }
    }
  }

  const Function& kernel_;
  u32 plane_dim_;
  /// For each loop, the units that may come out of it.
  std::map<Label, Units> left_;
};

void require_features(const Function& kernel, const Target& target, const Inst& inst) {
  const auto require = [&](Feature feature, std::string_view use) {
    if (!target.has(feature)) {
      fail_at(inst.location, format("kernel '{}' uses {}, which this {} device lacks.", kernel.name,
                                    use, target.name));
    }
  };
  for (const Values* values : {&inst.operands.values(), &inst.results.values()}) {
    for (const Value value : *values) {
      const Scalar type = kernel.type(value).scalar;
      if (bit_width(type) == 8 || bit_width(type) == 16 || type == Scalar::f64) {
        require(type == Scalar::f64    ? Feature::float64
                : bit_width(type) == 8 ? Feature::int8
                                       : Feature::int16,
                name_of(type));
      }
    }
  }
  const Type memory = is_access(inst.op) ? kernel.type(inst.operands[0]) : Type(Scalar::u32);
  if (memory.scalar == Scalar::boolean) {
    require(Feature::int8, "bool in memory, and so 8-bit integers");
  }
  if (has_effect(inst.op, atomic) && bit_width(memory.scalar) == 64) {
    require(memory.space == Space::shared ? Feature::int64_shared_atomics : Feature::int64_atomics,
            memory.space == Space::shared ? "64-bit atomics on a shared array" : "64-bit atomics");
  }
  if (inst.op == Op::barrier_wait && inst.scope() == Scope::plane) {
    require(Feature::plane_waits, "planes that wait for each other");
  }
  if (is_plane_op(inst.op) || inst.op == Op::sync_plane || is_fragment_op(inst.op)) {
    require(Feature::plane_ops, "plane operations");
  }
}

}  // namespace

void require_fits(const Function& kernel, const Target& target) {
  if (!kernel.target.empty() && kernel.target != target.name) {
    fail_at(kernel.location, format("kernel '{}' was made for {}, so it cannot be compiled for {}.",
                                    kernel.name, kernel.target, target.name));
  }
  if (kernel.cube_dim() > target.max_cube_dim) {
    fail_at(kernel.location,
            format("kernel '{}' has cubes of {} units, and {} allows {}.", kernel.name,
                   kernel.cube_dim(), target.name, target.max_cube_dim));
  }
  if (kernel.cluster_dim > 1 && !target.has(Feature::clusters)) {
    fail_at(kernel.location, format("kernel '{}' uses clusters, which this {} device lacks.",
                                    kernel.name, target.name));
  }
  if (!kernel.is_called) {
    require_sound_calls(kernel);
  }
  u64 local_bytes = 0;
  walk(kernel.body, [&](const Inst& inst) {
    const Space space = inst.op == Op::array ? kernel.type(inst.result()).space : Space::none;
    if (is_lowered(inst.op) || space == Space::scratch ||
        ((is_access(inst.op) || inst.op == Op::prefetch) && inst.pitch() != 0)) {
      fail_at(inst.location,
              format("kernel '{}' is already lowered, so it cannot be compiled again. "
                     "Use the IR from before that, as recorded or optimised.",
                     kernel.name));
    }
    require_features(kernel, target, inst);
    if (const auto problem = check_fragment_use(kernel, target, inst)) {
      fail_at(inst.location, format("in kernel '{}', {}.", kernel.name, *problem));
    }
    local_bytes += space == Space::local ? array_bytes(kernel, inst) : 0;
    if (local_bytes > target.max_local_bytes) {
      fail_at(inst.location, format("kernel '{}' needs {} bytes of local arrays, and {} allows {}.",
                                    kernel.name, local_bytes, target.name, target.max_local_bytes));
    }
  });
}

void require_shared_fits(const Function& kernel, const Target& target) {
  for (const Inst& inst : kernel.body.insts) {
    if (inst.op != Op::array || kernel.type(inst.result()).space != Space::shared) {
      continue;
    }
    if (offset_of(inst) % 16 != 0) {
      fail_at(inst.location, "a shared array must be placed at a multiple of 16.");
    }
    if (offset_of(inst) + array_bytes(kernel, inst) > target.max_shared_bytes) {
      fail_at(inst.location,
              format("kernel '{}' needs {} bytes of shared memory, and {} allows {}.", kernel.name,
                     placed_bytes(kernel, Space::shared), target.name, target.max_shared_bytes));
    }
  }
}

void require_convergence(const Function& kernel, const Target& target) {
  if (contains(kernel.body, needs_whole_scope)) {
    Reach(kernel, target.plane_dim).run();
  }
}

u64 placed_bytes(const Function& kernel, Space space) {
  u64 end = 0;
  for (const Inst& inst : kernel.body.insts) {
    if (inst.op == Op::array && kernel.type(inst.result()).space == space) {
      end = std::max(end, offset_of(inst) + array_bytes(kernel, inst));
    }
  }
  return end;
}

}  // namespace kiln::ir
