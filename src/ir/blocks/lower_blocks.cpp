// Chooses the cube, and tries ever more modest lowerings until one fits the shared memory.

#include <bit>

#include "core/format.hpp"
#include "ir/blocks/blocks.hpp"
#include "ir/blocks/registers/register_lowering.hpp"
#include "ir/blocks/vectors/vector_lowering.hpp"
#include "ir/checks/legality.hpp"
#include "ir/passes/passes.hpp"

namespace kiln::ir {
namespace {

using namespace blocks;

u32 choose_units(const Function& kernel, const Target& target, BlockHints hints) {
  if (has_vectors(target)) {
    return target.plane_dim;
  }
  // A unit holds about so many sums of matrix units, sums of multiply-adds, or other elements.
  constexpr Wide matrix_sums = 128;
  constexpr Wide plain_sums = 64;
  constexpr Wide elements = 16;
  constexpr Wide tile_rows = 16;
  constexpr Wide least_for_products = 128;
  constexpr Wide most_for_elements = 512;
  Wide for_products = 0;
  Wide for_elements = 0;
  Wide one_for_each_tile_row = 0;
  std::map<const Inst*, Wide> in_construct;
  bool is_crowded = false;
  walk(kernel.body, [&](const Inst& inst) {
    for (const Value operand : inst.operands) {
      for_elements = std::max(for_elements, kernel.type(operand).shape.count() / elements);
    }
    is_crowded |= inst.op == Op::reduce || (inst.op == Op::map && !is_total(inst)) ||
                  (inst.op == Op::load_block && inst.as<TensorRows>() != TensorRows::aligned);
    if (inst.op == Op::dot) {
      const Scalar input = kernel.type(inst.operands[0]).scalar;
      const bool has_units =
          matrix_granule(target, input) != 0 && input == kernel.type(inst.operands[1]).scalar;
      const Type sums = kernel.type(inst.result());
      const Wide words = sums.shape.count() * ((size_of(sums.element()) + 3) / 4);
      // The products of one loop are live together.
      const Wide own = words / (has_units ? matrix_sums : plain_sums);
      one_for_each_tile_row = std::max<Wide>(
          one_for_each_tile_row, sides_of(sums.shape)[row_axis] / tile_rows * target.plane_dim);
      const Wide live = inst.parent() == nullptr ? own : in_construct[inst.parent()] += own;
      for_products = std::max<Wide>({for_products, live, 1});
    }
  });
  // Reductions, gathers and narrow loads need registers beside the sums.
  if (is_crowded && 2 * for_products <= std::min(one_for_each_tile_row, most_for_elements)) {
    for_products *= 2;
  }
  const Wide wanted = hints.planes != 0  ? Wide{hints.planes} * target.plane_dim
                      : for_products > 0 ? std::max(for_products, least_for_products)
                                         : std::min(for_elements, most_for_elements);
  const u32 most = std::bit_floor(std::min(target.max_cube_dim, 1024U));
  return std::bit_ceil(u32(std::clamp<Wide>(wanted, target.plane_dim, most)));
}

struct Attempt {
  Plan::Policy policy;
  u64 shared_bytes;
  Index stages = 1;
  bool has_short_chunks = false;
};

enum class Machine : u8 { vectors, registers, memory };

Machine machine_for(const Function& kernel, const Target& target) {
  const u32 units = kernel.cube_dim();
  if (units < target.plane_dim || !target.has(Feature::plane_ops)) {
    return Machine::memory;
  }
  return has_vectors(target)          ? Machine::vectors
         : std::has_single_bit(units) ? Machine::registers
                                      : Machine::memory;
}

std::vector<Attempt> attempts_for(const Function& kernel, const Target& target, Index stages) {
  const u64 all = target.max_shared_bytes;
  const Machine machine = machine_for(kernel, target);
  if (machine != Machine::registers) {
    std::vector<Attempt> attempts;
    for (const u64 share : {4, 16, 64}) {
      attempts.push_back(
          {{Index(all / share), BlockShape::max_count, machine == Machine::vectors}, all});
    }
    return attempts;
  }
  Plan::Policy policy = {std::numeric_limits<Index>::max(), most_own_elements * kernel.cube_dim(),
                         false, true};
  std::vector<Attempt> attempts;
  if (stages == 0 && target.has(Feature::async_copies)) {
    // A third stage is not worth fewer cubes on a multiprocessor.
    attempts.push_back({policy, all / (target.has(Feature::box_copies) ? 2 : 4), 3});
  }
  for (stages = !target.has(Feature::async_copies) ? 1
                : stages == 0                      ? 2
                                                   : stages;
       stages > 0; --stages) {
    attempts.push_back({policy, all, stages});
  }
  policy.stores_factors = false;
  attempts.push_back({policy, all});
  // A chunk that just fits leaves no room for what is exchanged while it is filled.
  attempts.push_back({policy, all, 1, true});
  return attempts;
}

Function lowered_copy(Function& source, const Target& target, const Attempt& attempt,
                      bool is_one_thread) {
  Function lowered = source.clone();
  lowered.body.insts.clear();
  lowered.notes.clear();
  const Task task = {source,         lowered,
                     target,         attempt.policy,
                     is_one_thread,  attempt.shared_bytes,
                     attempt.stages, attempt.has_short_chunks};
  switch (machine_for(source, target)) {
    case Machine::vectors:
      VectorLowering(task).run();
      break;
    case Machine::registers:
      RegisterLowering(task).run();
      break;
    case Machine::memory:
      Lowering(task).run();
      break;
  }
  return lowered;
}

Function lowered_to_fit(Function& source, const Target& target, std::optional<BlockHints> hints) {
  std::optional<DoesNotFit> failure;
  for (const Attempt& attempt : attempts_for(source, target, hints.value_or(BlockHints()).stages)) {
    try {
      return lowered_copy(source, target, attempt, hints.has_value());
    } catch (const DoesNotFit& too_large) {
      failure = too_large;
    }
  }
  fail_at(
      failure->where,
      format("in kernel '{}', a block here takes {} bytes of shared memory, which makes {} with "
             "the others, and {} allows {}. Use smaller blocks.",
             source.name, failure->own_bytes, failure->bytes, target.name,
             target.max_shared_bytes));
}

/// The lanes of one plane on a CPU are in lockstep, so they need no barrier.
void weaken_barriers(Function& kernel) {
  walk(kernel.body, [](Inst& inst) {
    if (inst.op == Op::barrier) {
      inst.op = Op::sync_plane;
      inst.attribute = None();
    }
  });
}

}  // namespace

void lower_blocks(Function& kernel, const Target& target, PassLog& log) {
  log.run("remove_dead_code", kernel, remove_dead_code);
  require_uniform_blocks(kernel, target);
  const std::optional<BlockHints> hints = kernel.blocks;
  if (hints) {
    log.run("run_scalar_code_once", kernel, run_scalar_code_once,
            choose_units(kernel, target, *hints));
  }
  pack_shared_memory(kernel);
  Function lowered = lowered_to_fit(kernel, target, hints);
  log.finished("placing the blocks", kernel, false);
  log.run("lower_blocks", kernel, [&](Function& result) {
    result = std::move(lowered);
    if (has_vectors(target) && result.cube_dim() == target.plane_dim) {
      weaken_barriers(result);
    }
    promote_locals(result);
    remove_dead_code(result);
  });
}

}  // namespace kiln::ir
