#include "backends/cpu/lockstep/lockstep.hpp"

#include "ir/analyses/control.hpp"
#include "ir/analyses/uniformity.hpp"
#include "ir/lowering/counted_loops.hpp"
#include "ir/passes/passes.hpp"
#include "ir/passes/versioning/versioning.hpp"

namespace kiln::cpu {
namespace {

using namespace ir;

/// In instructions: enough for the loops over planes that do very little.
constexpr size_t plane_unroll_budget = 128;

/// Runs `change`, and adds the labels of the `for`s that it makes to `added`.
void note_new_loops(Function& kernel, std::set<Label>& added, const std::function<void()>& change) {
  const Label first = kernel.new_label();
  change();
  walk(kernel.body, [&](const Inst& inst) {
    if (inst.op == Op::for_ && inst.label() > first) {
      added.insert(inst.label());
    }
  });
}

}  // namespace

void expand_divergent_loops(Function& kernel, const Target& target, const Walks& walks) {
  // An expanded loop may show another's bounds in a new light.
  for (bool again = true; again;) {
    const Uniformity lanes(kernel, target.plane_dim);
    const auto is_scalar = [&](const Inst* inst) {
      for (; inst != nullptr; inst = inst->parent()) {
        if (is_loop(inst->op) && walks.from(inst->label()) >= target.plane_dim &&
            lanes.loop_scope(*inst) < Scope::plane) {
          return true;
        }
      }
      return false;
    };
    again = expand_for_lockstep(kernel, target, [&](const Inst& loop) {
      const auto agrees = [&](Value bound) { return lanes.of(bound).is_uniform(); };
      const bool is_counted = agrees(loop.start()) && agrees(loop.end()) && agrees(loop.step());
      return has_barrier(loop) ||
             (!is_scalar(&loop) && (!is_counted || walks.from(loop.label()) > 0));
    });
  }
}

void make_lockstep(Function& kernel, const Target& target, const Schedule& schedule, bool optimize,
                   PassLog& log) {
  std::set<Label> plane_loops;
  const bool loops_over_planes = schedule.strip_cubes == 0 && !kernel.is_called;
  log.run("place_local_arrays", kernel, place_local_arrays, target);
  if (schedule.strip_cubes > 0) {
    note_new_loops(kernel, plane_loops,
                   [&] { log.run("run_in_strips", kernel, run_in_strips, target, schedule); });
  }
  if (optimize) {
    clean_up(kernel, log);
    log.run("interchange_grid_stride", kernel, interchange_grid_stride, target, plane_loops);
  }
  log.run("expand_divergent_loops", kernel, expand_divergent_loops, target, schedule.walks);
  if (optimize) {
    log.run("peel_full_trips", kernel, peel_full_trips, target);
  }
  log.run("mask_divergence", kernel, mask_divergence, target, schedule.walks);
  log.run("promote_locals", kernel, promote_locals);
  // Even without optimisation: each needless argument would cost a slot of scratch memory.
  log.run("simplify", kernel, simplify);
  if (needs_time_slices(kernel)) {
    log.run("number_planes", kernel, number_planes, target);
  } else if (loops_over_planes) {
    note_new_loops(kernel, plane_loops,
                   [&] { log.run("cut_at_barriers", kernel, cut_at_barriers, target); });
    log.run("promote_locals", kernel, promote_locals);
  }
  if (!optimize) {
    return;
  }
  clean_up(kernel, log);
  if (loops_over_planes) {
    log.run("skip_idle_planes", kernel, skip_idle_planes, target);
    log.run("unroll_loops", kernel, unroll_loops, plane_unroll_budget);
    clean_up(kernel, log);
  }
  log.run("version_planes", kernel, version_planes, target, plane_loops);
  log.run("unroll_row_loops", kernel, unroll_row_loops, target);
  if (loops_over_planes && !schedule.in_bands && kernel.cube[0] < kernel.cube_dim()) {
    log.run("prefetch_next_cubes", kernel, prefetch_next_cubes, target);
  }
}

}  // namespace kiln::cpu
