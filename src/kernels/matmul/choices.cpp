#include "kernels/matmul/choices.hpp"

#include <algorithm>

#include "kernels/matmul/staged.hpp"
#include "kernels/messages.hpp"
#include "kernels/numbers.hpp"
#include "kernels/sizes.hpp"
#include "kiln/runtime/reproducible.hpp"

namespace kiln::kernels {
namespace {

/// Up to this many rows, a product is bound by reading its right operand.
constexpr Index skinny_rows = 16;
/// A part of K is at least so long.
constexpr Index shortest_part = 1024;
/// The most parts of K, where their number may not follow the target.
constexpr Index most_on_any_target = 32;

/// How a candidate differs from the default.
struct Variation {
  const char* name = "default";
  /// How often the sides of a box are doubled in turn.
  int larger = 0;
  /// Of a staged kernel's ring. 0 stands for the usual number.
  int stages = 0;
  /// How often the number of parts is doubled.
  int more_parts = 0;
};

constexpr std::array<Variation, 8> variations = {{{},
                                                  {"narrower boxes", -1},
                                                  {"smaller boxes", -2},
                                                  {"wider boxes", 1},
                                                  {"larger boxes", 2},
                                                  {"four stages", 0, 4},
                                                  {"more parts", 0, 0, 2},
                                                  {"fewer parts", 0, 0, -2}}};

/// One row of tiles. Unless the order must be that of other shapes, four planes share K.
MatmulOptions skinny(MatmulOptions options, const Target& target, const Problem& problem) {
  const MatrixShape* unit = problem.instruction(target, Scope::plane);
  const Index least = unit != nullptr ? unit->m : 1;
  const Index rows = std::max<Index>(least, problem.m() <= 1 ? 1 : problem.m() <= 4 ? 4 : 16);
  const Index columns = std::max<Index>(target.plane_dim, 16);
  const Index depth = unit != nullptr ? usual_depth(target, *unit) : 16;
  options.scope = Scope::plane;
  options.tile = {rows, columns, is_reproducible() ? 0 : depth};
  options.stage = {rows, is_reproducible() ? 2 * columns : columns, 4 * options.tile.k};
  return options;
}

/// Groups and planes may round differently, so only the types and the target may choose.
Scope reproducible_scope(const Target& target, const Problem& problem) {
  const bool suits_groups = problem.instruction(target, Scope::group) != nullptr &&
                            bytes_of(problem.input) == 2 && !is_packed(problem.left) &&
                            !is_packed(problem.right);
  return suits_groups ? Scope::group : Scope::plane;
}

/// Blocks of scales that do not suit the stage are dequantised as they are loaded.
Planned plan_either_loader(const Target& target, const Problem& problem, MatmulOptions options,
                           int smaller) {
  Planned plan = plan_staged(target, problem, options, smaller);
  if (plan.index() == 0 || (!is_packed(problem.left) && !is_packed(problem.right))) {
    return plan;
  }
  options.synchronous = true;
  options.scope = Scope::plane;
  return plan_staged(target, problem, options, smaller);
}

/// The reproducible mode takes the one order of the blocks wherever no matrix units multiply.
bool uses_blocks(const Target& target, const Problem& problem) {
  return !sizes_for(target).stages_products || !problem.can_stage ||
         (is_reproducible() && problem.instruction(target, Scope::plane) == nullptr);
}

Planned plan_parts(const Target& target, const Problem& problem, const Variation& variation,
                   Index k_parts) {
  if (uses_blocks(target, problem)) {
    return variation.stages == 0 ? plan_in_blocks(target, problem, k_parts, variation.larger)
                                 : refusal("the matmul in blocks has no ring of stages");
  }
  MatmulOptions options = {.k_parts = k_parts};
  if (problem.stores_by_cubes) {
    options.persistent_cubes = 0;
  }
  if (variation.stages != 0) {
    options.stages = variation.stages;
  }
  if (is_reproducible()) {
    options.scope = reproducible_scope(target, problem);
  }
  if (problem.m() <= skinny_rows && options.scope != Scope::group) {
    if (variation.larger != 0) {
      return refusal("a product of {} rows has one size of box", problem.m());
    }
    Planned plan = plan_either_loader(target, problem, skinny(options, target, problem), 0);
    if (plan.index() == 0) {
      return plan;
    }
  }
  const int smaller = (std::min(problem.m(), problem.n()) <= 64 ? 2 : 0) - variation.larger;
  if (smaller < 0 || smaller > 2) {
    return refusal("there is no such size of box");
  }
  return plan_either_loader(target, problem, options, smaller);
}

/// A power of two, since each number of parts is another kernel.
Index usual_parts(const Target& target, const Problem& problem, Index boxes) {
  // These follow neither M nor the target. They take at most an eighth of the left operand's
  // numbers.
  const Index for_any_rows =
      std::min(most_on_any_target, problem.k() / std::max<Index>(8 * problem.n(), 1));
  const Index wanted = is_reproducible() || (uses_blocks(target, problem) && problem.m() > 1)
                           ? for_any_rows
                           : sizes_for(target).enough_cubes / std::max<Index>(boxes, 1);
  return Index(
      std::bit_floor(u64(std::max<Index>(std::min(wanted, problem.k() / shortest_part), 1))));
}

}  // namespace

std::vector<Candidate> matmul_candidates() {
  std::vector<Candidate> all;
  all.reserve(variations.size());
  for (const Variation& one : variations) {
    all.push_back({one.name, one.more_parts == 0});
  }
  return all;
}

bool is_open(const MatmulOptions& options) {
  const auto is_unset = [](const MatmulSizes& sizes) { return (sizes.m | sizes.n | sizes.k) == 0; };
  return !options.strategy && !options.main_loop && !options.layout && !options.stages &&
         !options.precomputed && !options.synchronous && is_unset(options.stage) &&
         is_unset(options.tile) && !options.scope && !options.persistent_cubes &&
         !options.cluster && options.accumulation == Accumulation::slots;
}

bool has_general_plan(const Target& target, const Problem& problem) {
  return !is_reproducible() || uses_blocks(target, problem);
}

std::vector<Index> general_slices(const Target& target, const Problem& problem,
                                  bool for_all_sizes) {
  if (!is_reproducible() || !for_all_sizes) {
    return {is_reproducible() ? usual_parts(target, problem, 1) : 1};
  }
  std::vector<Index> all;
  for (Index slices = 1; slices <= most_on_any_target; slices *= 2) {
    all.push_back(slices);
  }
  return all;
}

Planned plan_candidate(const Target& target, const Problem& problem, const MatmulOptions& options,
                       size_t candidate) {
  if (options.k_parts.value_or(1) < 1) {
    return refusal("K cannot be shared by {} cubes", *options.k_parts);
  }
  if (!is_open(options)) {
    if (!problem.can_stage) {
      return refusal(
          "the stage loaders, which these options are for, take neither mixed types nor "
          "decoded operands. Set nothing but k_parts");
    }
    MatmulOptions given = options;
    given.k_parts = options.k_parts.value_or(1);
    if (problem.stores_by_cubes) {
      given.persistent_cubes = options.persistent_cubes.value_or(0);
    }
    return plan_staged(target, problem, given);
  }
  const Variation& variation = variations.at(candidate);
  if (options.k_parts) {
    return plan_parts(target, problem, variation, *options.k_parts);
  }
  // The default's boxes decide, so that other boxes have its bits.
  Planned whole = plan_parts(target, problem, {}, 1);
  if (whole.index() != 0) {
    return whole;
  }
  const Index usual = usual_parts(target, problem, std::get<Recipe>(whole).boxes);
  const Index parts = variation.more_parts < 0 ? divide_up(usual, 1 << -variation.more_parts)
                                               : usual << variation.more_parts;
  if (variation.more_parts != 0 && (parts == usual || 2 * problem.k() < parts * shortest_part)) {
    return refusal("a K of {} does not suit {} parts", problem.k(), parts);
  }
  return plan_parts(target, problem, variation, parts);
}

}  // namespace kiln::kernels
