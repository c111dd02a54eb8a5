#include "ir/passes/pipeline.hpp"

#include "core/format.hpp"
#include "ir/blocks/blocks.hpp"
#include "ir/calls/calls.hpp"
#include "ir/checks/legality.hpp"
#include "ir/checks/verifier.hpp"
#include "ir/lowering/lowering.hpp"
#include "ir/math/math.hpp"
#include "ir/passes/passes.hpp"
#include "ir/text/text.hpp"
#include "kiln/core/error.hpp"

namespace kiln::ir {
namespace {

/// In instructions: enough for the 16 steps of a tile's inner product, or a cube's tree reduction.
constexpr size_t unroll_budget = 400;

void use_ranges(Function& kernel, const Target& target, PassLog& log) {
  log.run("apply_ranges", kernel, apply_ranges, target);
  log.run("remove_proven_checks", kernel, remove_proven_checks, target);
  clean_up(kernel, log);
}

}  // namespace

void PassLog::finished(std::string_view name, const Function& kernel, bool verifies) const {
  if (observer) {
    observer(name, kernel);
  }
  if (const auto violation = verifies ? verify(kernel) : std::nullopt) {
    const Location place = violation->inst != nullptr ? violation->inst->location : kernel.location;
    throw CompilerBug(message_at(place, format("a bug in Kiln: after {}, {}. The IR:\n{}", name,
                                               violation->message, print(kernel))));
  }
}

void clean_up(Function& kernel, PassLog& log) {
  log.run("simplify", kernel, simplify);
  log.run("reuse_common_subexpressions", kernel, reuse_common_subexpressions);
}

void optimize(Function& kernel, const Target& target, bool fully, PassLog& log) {
  require_fits(kernel, target);
  kernel.target = target.name;
  if (!kernel.functions.empty()) {
    if (uses_blocks(kernel)) {
      log.run("inline_all_functions", kernel, inline_all_functions);
    } else if (fully) {
      log.run("inline_short_functions", kernel, inline_short_functions);
    }
  }
  log.run("promote_locals", kernel, promote_locals);
  // The loops of blocks on a CPU come unrolled as far as that pays.
  const bool is_unrolled = uses_blocks(kernel) && has_vectors(target);
  if (uses_blocks(kernel)) {
    lower_blocks(kernel, target, log);
  }
  // Before anything is optimised away, so that the same kernels are refused with optimisation and
  // without.
  require_convergence(kernel, target);
  require_no_certain_race(kernel, target);
  if (fully) {
    log.run("simplify", kernel, simplify);
    log.run("flatten_branches", kernel, flatten_branches);
    log.run("split_loop_tests", kernel, split_loop_tests);
    clean_up(kernel, log);
    // Before `use_ranges`: the analysis knows a `loop`'s bound only if it is computed outside the
    // loop.
    log.run("hoist_invariants", kernel, hoist_invariants);
    use_ranges(kernel, target, log);
    log.run("unroll_loops", kernel, unroll_loops, is_unrolled ? unroll_budget / 8 : unroll_budget);
    clean_up(kernel, log);
    use_ranges(kernel, target, log);
    // After unrolling, which makes indices constant, and once their checks are gone.
    log.run("promote_arrays", kernel, promote_arrays);
    log.run("flatten_branches", kernel, flatten_branches);
    log.run("hoist_invariants", kernel, hoist_invariants);
    clean_up(kernel, log);
  }
  log.run("pack_shared_memory", kernel, pack_shared_memory);
  require_shared_fits(kernel, target);
  if (fully) {
    log.run("remove_idle_barriers", kernel, remove_idle_barriers);
    log.run("remove_dead_code", kernel, remove_dead_code);
  }
  require_enough_registers(kernel, target);
  remove_unused_functions(kernel);
  for (Function& function : kernel.functions) {
    optimize(function, target, fully, log);
  }
}

void lower_operations(Function& kernel, const Target& target, const NativeSupport& native,
                      PassLog& log) {
  if (kernel.contract && target.fast_fma) {
    log.run("contract_products", kernel, contract_products, native);
  }
  log.run("expand_math", kernel, expand_math, target,
          !kernel.fast_math       ? MathMode::exact
          : native.approximations ? MathMode::fast_on_gpu
                                  : MathMode::fast,
          native.math_calls);
  log.run("drop_hints", kernel, drop_hints, native);
  log.run("lower_async", kernel, lower_async, target, native);
  log.run("lower_fragments", kernel, lower_fragments, target, native);
  log.run("lower_plane_ops", kernel, lower_plane_ops, target, native);
  log.run("lower_prints", kernel, lower_prints);
  log.run("lower_checks", kernel, lower_checks);
}

void lower_types(Function& kernel, const NativeSupport& native, PassLog& log) {
  log.run("lower_references", kernel, lower_references);
  log.run("lower_atomics", kernel, lower_atomics, native);
  log.run("lower_narrow_floats", kernel, lower_narrow_floats, native);
}

void polish(Function& kernel, const Target& target, const NativeSupport& native, PassLog& log) {
  clean_up(kernel, log);
  log.run("apply_ranges", kernel, apply_ranges, target);
  log.run("simplify", kernel, simplify);
  log.run("narrow_integers", kernel, narrow_integers, target, native.lockstep);
  log.run("hoist_invariants", kernel, hoist_invariants);
  clean_up(kernel, log);
}

}  // namespace kiln::ir
