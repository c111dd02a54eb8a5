// The staged matmul's plan: it fills in what the options leave open, and refuses what does not fit.

#include <algorithm>

#include "kernels/matmul/staged.hpp"
#include "kernels/messages.hpp"
#include "kernels/sizes.hpp"
#include "kiln/kernels/persistent.hpp"

namespace kiln::kernels {
namespace {

/// For barriers, and the padding that aligns a swizzled ring.
constexpr u64 shared_slack = 2048;
/// Beyond this a side is refused before anything is computed from it.
constexpr Index longest_side = 4096;
/// The sums that one unit may hold.
constexpr Index most_sums = 256;
constexpr Index widest_store = 4;
constexpr Index planes_in_group = 4;
/// The columns of the narrowest piece that a group drains.
constexpr Index least_piece = 16;
/// Two groups with 128 sums in each unit, which is as many as leave registers for the rest.
constexpr MatmulSizes persistent_box = {128, 256};
/// With fewer of those boxes, smaller ones fill a GPU better.
constexpr Index least_persistent_boxes = 128;

struct Sizes {
  MatmulSizes stage;
  MatmulSizes tile;
};

/// The target's usual sizes, with the stage's sides halved `smaller` times in turn.
Sizes usual_sizes(const Target& target, const Problem& problem, Scope scope, int smaller) {
  const Index lanes = target.plane_dim;
  const MatrixShape* instruction = problem.instruction(target, scope);
  Sizes sizes;
  if (scope == Scope::group) {
    // A run along k is one row of the widest swizzle.
    sizes = {{128, 128, Index(Swizzle::bytes128) / bytes_of(problem.input)}, {64, 128}};
  } else if (instruction != nullptr) {
    const Index rows = lanes >= 32 ? 64 : 2 * Index(instruction->m);
    // Where groups have the matrix units for fp8, a plane converts it to f16, in more registers.
    const bool converts = bytes_of(problem.input) == 1 && !is_whole_number(problem.input) &&
                          problem.instruction(target, Scope::group) != nullptr;
    const Index columns = lanes < 32 ? 2 * Index(instruction->n) : converts ? 32 : 64;
    sizes = {{2 * rows, 2 * columns, usual_depth(target, *instruction)}, {rows, columns}};
  } else {
    sizes = {sizes_for(target).stages.stage, sizes_for(target).stages.tile};
  }
  for (int i = 0; i < smaller; ++i) {
    Index& side = i % 2 == 0 ? sizes.stage.n : sizes.stage.m;
    Index& part = i % 2 == 0 ? sizes.tile.n : sizes.tile.m;
    side /= 2;
    part = scope == Scope::plane && part > 16 ? part / 2 : part;
  }
  return sizes;
}

Sizes choose_sizes(const MatmulOptions& options, const Sizes& usual) {
  Sizes sizes;
  for (const auto side : {&MatmulSizes::m, &MatmulSizes::n, &MatmulSizes::k}) {
    const Index stage = options.stage.*side;
    const Index tile = options.tile.*side;
    sizes.stage.*side = stage != 0 ? stage : std::max(usual.stage.*side, tile);
    sizes.tile.*side = tile != 0 ? tile : std::gcd(usual.tile.*side, sizes.stage.*side);
  }
  return sizes;
}

std::optional<Refusal> validate(const Sizes& sizes, Index units) {
  const auto [m, n, k] = sizes.tile;
  const MatmulSizes& stage = sizes.stage;
  if (std::min({stage.m, stage.n, stage.k}) < 1 ||
      std::max({stage.m, stage.n, stage.k}) > longest_side) {
    return refusal("a stage has sides of 1 to {}, not {}x{}x{}", longest_side, stage.m, stage.n,
                   stage.k);
  }
  if (!is_power_of_two(m) || !is_power_of_two(n) || !is_power_of_two(k) ||
      std::max({m, n, k}) > longest_side) {
    return refusal("a tile's sides are powers of two up to {}, not {}x{}x{}", longest_side, m, n,
                   k);
  }
  if (m * n < units || m * n > units * most_sums) {
    return refusal("a tile of {}x{} must give each of its {} units 1 to {} sums", m, n, units,
                   most_sums);
  }
  return {};
}

/// Groups read their operands straight from the stages, so those must suit the matrix units.
std::optional<Refusal> refuse_groups(const Target& target, const Problem& problem,
                                     const MatmulDesign& design) {
  const MatrixShape* instruction = problem.instruction(target, Scope::group);
  const MatrixShape& shape = design.shape;
  if (instruction == nullptr) {
    return refusal("{} has no matrix units for a group's product of {}", target.name,
                   name_of_type(problem.input));
  }
  if (shape.m % instruction->m != 0 || shape.n % instruction->n != 0 ||
      shape.k % instruction->k != 0) {
    return refusal("a group's tile of {}x{}x{} is no multiple of {}x{}x{}", shape.m, shape.n,
                   shape.k, instruction->m, instruction->n, instruction->k);
  }
  if (!design.left_stage.synchronous && (is_packed(problem.left) || is_packed(problem.right))) {
    return refusal("a group cannot dequantise, so its packed operands need a synchronous loader");
  }
  const Index run_bytes = design.right_stage.columns * bytes_of(problem.input);
  if (design.left_stage.layout != StageLayout::swizzled ||
      (!design.right.column_major && run_bytes % Index(Swizzle::bytes32) != 0)) {
    return refusal("a group needs swizzled stages, whose runs are multiples of 32 bytes");
  }
  if (bytes_of(problem.input) != 2 && (design.left.column_major || !design.right.column_major)) {
    return refusal("a group needs operands of {} with their runs along k",
                   name_of_type(problem.input));
  }
  return {};
}

/// A group takes its whole tile at once. A plane takes steps of the matrix units' k if they fit its
/// tile, and else of 1, which is a block of multiply-adds in registers.
MatrixShape fragment_shape(const Target& target, const Problem& problem, Scope scope,
                           const MatmulSizes& tile) {
  const MatrixShape* unit = problem.instruction(target, scope);
  const bool fits =
      unit != nullptr && tile.m % unit->m == 0 && tile.n % unit->n == 0 && tile.k % unit->k == 0;
  const u32 k = scope == Scope::group ? u32(tile.k) : fits ? unit->k : 1;
  return {u32(tile.m), u32(tile.n), k, problem.input, problem.sum, scope};
}

Partitioning partition(const Problem& problem, const Sizes& sizes, const MatrixShape& shape,
                       Index k_parts) {
  const Level level = shape.scope == Scope::group ? Level::group : Level::plane;
  Partitioning partitioning(problem.space());
  partitioning.cut(Level::cube, "batch", 1)
      .cut(Level::cube, "m", sizes.stage.m)
      .cut(Level::cube, "n", sizes.stage.n)
      .split("k", k_parts)
      .cut(Level::step, "k", sizes.stage.k)
      .cut(level, "m", sizes.tile.m)
      .cut(level, "n", sizes.tile.n)
      .cut(level, "k", sizes.tile.k)
      .cut(Level::instruction, "k", shape.k);
  return partitioning;
}

/// A second fragment takes as many registers again, so up to four chains' worth is left as one.
Index chain_steps(const Problem& problem, const MatrixShape& shape, Index stage_k, Index k_parts) {
  // An instruction of the matrix units adds 16 or so products for one rounding of the sum.
  const Index chain = shape.k > 1 ? 16384 : 1024;
  const bool is_long = !is_whole_number(problem.sum) && problem.k() / k_parts > 4 * chain;
  return is_long ? divide_up(chain, stage_k) : 0;
}

MainLoop usual_loop(const Target& target, const Strategy& strategy) {
  if (strategy.moves_boxes() && target.has(Feature::box_copies)) {
    return MainLoop::producer;
  }
  return strategy.level() == BarrierLevel::unit ? MainLoop::pipeline : MainLoop::barriers;
}

StageConfig usual_stage(const Target& target, const Problem& problem,
                        const MatmulOptions& options) {
  const StageSizes sizes = sizes_for(target).stages;
  const bool swizzles = problem.instruction(target, Scope::plane) != nullptr
                            ? sizes.swizzles_for_matrices
                            : sizes.swizzles;
  const bool drops_swizzle = !swizzles && options.strategy->layout() == StageLayout::swizzled;
  return {.strategy = options.strategy,
          .stages = options.stages.value_or(target.has(Feature::async_copies) ? 3 : 2),
          .layout = options.layout.value_or(drops_swizzle ? StageLayout::strided
                                                          : options.strategy->layout()),
          .precomputed = options.precomputed,
          .synchronous = options.synchronous ? std::optional(problem.input) : std::nullopt};
}

StageConfig with_sides(StageConfig config, Index rows, Index columns, Index tile_rows,
                       Index tile_columns) {
  config.rows = rows;
  config.columns = columns;
  config.tile_rows = tile_rows;
  config.tile_columns = tile_columns;
  return config;
}

std::optional<Refusal> validate(const Target& target, const Problem& problem,
                                const MatmulDesign& design) {
  if (auto found = design.partitioning.validate(target)) {
    return found;
  }
  if (auto found = validate(design.main_loop, design.left_stage, target)) {
    return found;
  }
  const Index planes =
      design.main_loop == MainLoop::producer ? 1 : design.partitioning.working_planes();
  const Index units = planes * target.plane_dim;
  if (const auto found = StageLoader::validate(problem.left, design.left_stage, units, target)) {
    return Refusal{"for the left operand, " + found->reason};
  }
  if (const auto found = StageLoader::validate(problem.right, design.right_stage, units, target)) {
    return Refusal{"for the right operand, " + found->reason};
  }
  return design.shape.scope == Scope::group ? refuse_groups(target, problem, design) : std::nullopt;
}

OutputPlan output_of(const Target& target, const Problem& problem, const MatmulSizes& stage,
                     Index parts, u64 shared_bytes) {
  const Index width =
      std::gcd(std::gcd(usable_width(widest_store, target), stage.n), problem.output.back());
  return {problem.output, line_of(problem.sum, width), stage.m, stage.n, parts, shared_bytes};
}

/// The design's key spells all that its kernel reads, unless it has a strategy of the caller's.
KernelOptions options_for(const MatmulDesign& design) {
  using namespace strategies;
  const Strategy& used = *design.left_stage.strategy;
  const auto is_used = [&](const auto& make) {
    const std::shared_ptr<const Strategy> made = make();
    const Strategy& own = *made;
    return typeid(own) == typeid(used);
  };
  return {.checked = false,
          .cluster = design.right_stage.cluster,
          .reads_host_state = std::ranges::none_of(
              std::array{cooperative, cyclic, longest_slices, most_units, tensor_map}, is_used)};
}

/// `rings` is the shared memory of the design's loaders. The groups' drains get what is left.
Planned plan_persistent(const Target& target, const Problem& problem, MatmulDesign design,
                        const Sizes& sizes, Index most_cubes, u64 rings) {
  const auto& [stage, tile] = sizes;
  if (design.shape.scope != Scope::group || design.main_loop != MainLoop::producer ||
      !design.left_stage.strategy->moves_boxes() || tile.k != stage.k || tile.n < least_piece) {
    return refusal(
        "persistent cubes need a producer of boxes, and groups that each take all of K "
        "and {} columns or more",
        least_piece);
  }
  const u32 cluster = design.right_stage.cluster;
  const BoxWalk walk(design.partitioning, "m", "n", cluster);
  if (auto found = walk.validate(target)) {
    return *found;
  }
  const u64 groups = design.partitioning.working_planes() / planes_in_group;
  const u64 least = tile.m * least_piece * sizeof(f64);
  if (rings + groups * least + shared_slack > target.max_shared_bytes) {
    return refusal(
        "{} stages of {}x{}x{} need {} bytes of shared memory, the drains {} and "
        "barriers and padding {}, and {} allows {}",
        design.left_stage.stages, stage.m, stage.n, stage.k, rings, groups * least, shared_slack,
        target.name, target.max_shared_bytes);
  }
  design.drain_bytes = std::bit_floor((target.max_shared_bytes - rings - shared_slack) / groups);
  OutputPlan output = output_of(target, problem, stage, 1, rings + groups * design.drain_bytes);
  output.is_drained_by_groups = true;
  return persistent_recipe(
      {"matmul", design.key(), target, walk.grid(target, most_cubes), output, options_for(design)},
      design);
}

/// The plan for options that name a strategy and a scope.
Planned plan_with(const Target& target, const Problem& problem, const MatmulOptions& options,
                  int smaller) {
  const Scope scope = *options.scope;
  const Index most_cubes = options.persistent_cubes.value_or(0);
  Sizes usual = usual_sizes(target, problem, scope, smaller);
  if (most_cubes > 0 && scope == Scope::group) {
    usual.stage.n = usual.tile.n = persistent_box.n;
  }
  const Sizes sizes = choose_sizes(options, usual);
  const auto& [stage, tile] = sizes;
  if (auto found =
          validate(sizes, target.plane_dim * (scope == Scope::group ? planes_in_group : 1))) {
    return *found;
  }
  const MatrixShape shape = fragment_shape(target, problem, scope, tile);
  const StageConfig config = usual_stage(target, problem, options);
  MatmulDesign design = {partition(problem, sizes, shape, *options.k_parts),
                         problem.left.facts(),
                         problem.right.facts(),
                         with_sides(config, stage.m, stage.k, tile.m, tile.k),
                         with_sides(config, stage.k, stage.n, tile.k, tile.n),
                         options.main_loop.value_or(usual_loop(target, *options.strategy)),
                         shape,
                         options.accumulation};
  design.chain_steps = chain_steps(problem, shape, stage.k, *options.k_parts);
  design.right_stage.cluster =
      options.cluster.value_or(most_cubes > 1 && target.has(Feature::clusters) ? 2 : 1);
  if (design.main_loop == MainLoop::producer) {
    design.partitioning.add_producer();
  }
  if (auto found = validate(target, problem, design)) {
    return *found;
  }

  const Grid grid = design.partitioning.grid(target);
  const u64 rings = StageLoader::shared_bytes(design.left, design.left_stage) +
                    StageLoader::shared_bytes(design.right, design.right_stage);
  if (most_cubes > 0) {
    return plan_persistent(target, problem, design, sizes, most_cubes, rings);
  }
  const Index boxes = options.accumulation == Accumulation::slots ? stage.k / tile.k : 1;
  const u64 sums = boxes * stage.m * stage.n * bytes_of(problem.sum);
  const bool has_unit_barriers =
      design.main_loop == MainLoop::barriers && options.strategy->level() == BarrierLevel::unit;
  const u64 rest =
      shared_slack + (has_unit_barriers ? sizeof(u64) * config.stages * grid.units()[0] : 0);
  if (rings + sums + rest > target.max_shared_bytes) {
    const bool can_shrink = options.stage.m == 0 && options.stage.n == 0 && options.tile.m == 0 &&
                            options.tile.n == 0 && smaller < 3;
    return can_shrink ? plan_with(target, problem, options, smaller + 1)
                      : refusal(
                            "{} stages of {}x{}x{} need {} bytes of shared memory, the sums {} and "
                            "barriers and padding {}, and {} allows {}",
                            config.stages, stage.m, stage.n, stage.k, rings, sums, rest,
                            target.name, target.max_shared_bytes);
  }
  const OutputPlan output =
      output_of(target, problem, stage, *options.k_parts, rings + sums + rest);
  return staged_recipe({"matmul", design.key(), target, grid, output, options_for(design)}, design);
}

/// Whether persistent cubes are the choice, where the options leave that open.
bool suits_persistence(const Problem& problem, const MatmulOptions& options) {
  const Index boxes = problem.batches() * divide_up(problem.m(), persistent_box.m) *
                      divide_up(problem.n(), persistent_box.n);
  const bool has_sides = (options.stage.m | options.stage.n | options.tile.m | options.tile.n) != 0;
  return options.k_parts == 1 && !has_sides && problem.m() > persistent_box.m &&
         problem.n() >= persistent_box.n && boxes >= least_persistent_boxes;
}

}  // namespace

Index usual_depth(const Target& target, const MatrixShape& instruction) {
  // Narrow planes are Intel's, which have 128 registers, and spill with a second instruction.
  return target.plane_dim >= 32 ? 2 * Index{instruction.k} : std::max<Index>(instruction.k, 16);
}

std::string MatmulDesign::key() const {
  return format("{} {} {} '{}' {} {} {} {} {} {} {} {} {} {}", partitioning.key(), left.key(),
                right.key(), left_stage.strategy->name(), left_stage.stages,
                int(*left_stage.layout), left_stage.precomputed, left_stage.synchronous.has_value(),
                int(main_loop), int(shape.input), int(shape.scope), int(accumulation), drain_bytes,
                chain_steps);
}

Planned plan_staged(const Target& target, const Problem& problem, const MatmulOptions& options,
                    int smaller) {
  if (options.scope && options.scope != Scope::plane && options.scope != Scope::group) {
    return refusal("a plane or a group multiplies, and no other scope");
  }
  const Index most_cubes = options.persistent_cubes.value_or(0);
  if (most_cubes < 0 || (options.cluster.value_or(1) != 1 && most_cubes == 0)) {
    return refusal("a cluster needs persistent cubes, and those a count from 1 on");
  }
  MatmulOptions chosen = options;
  // Boxes and groups come first, where the target has both and they fit.
  if (target.has(Feature::box_copies) && problem.instruction(target, Scope::group) != nullptr &&
      options.scope != Scope::plane && (!options.strategy || options.strategy->moves_boxes())) {
    chosen.strategy = options.strategy ? options.strategy : strategies::tensor_map();
    chosen.scope = Scope::group;
    if (!options.persistent_cubes && smaller == 0 && suits_persistence(problem, options)) {
      MatmulOptions persistent = chosen;
      persistent.persistent_cubes = target.multiprocessors;
      if (Planned plan = plan_with(target, problem, persistent, 0); plan.index() == 0) {
        return plan;
      }
    }
    if (Planned plan = plan_with(target, problem, chosen, smaller);
        plan.index() == 0 || most_cubes > 0) {
      return plan;
    }
  }
  chosen.strategy = options.strategy ? options.strategy : strategies::cyclic();
  chosen.scope = options.scope.value_or(Scope::plane);
  return plan_with(target, problem, chosen, smaller);
}

}  // namespace kiln::kernels
