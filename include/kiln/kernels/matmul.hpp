#pragma once

// The product of two matrices, or of two batches. docs/matmul.md shows how to call it, and
// docs/tiles.md what it is made of.

#include "kiln/kernels/plan.hpp"
#include "kiln/kernels/stage_loader.hpp"

namespace kiln::kernels {

/// The sizes of a product: m x k times k x n. A size of 0 is left to the plan.
struct MatmulSizes {
  /// The rows of the left factor.
  Index m = 0;
  /// The columns of the right factor.
  Index n = 0;
  /// The length of each sum.
  Index k = 0;
};

/// How planes that share K add their sums.
enum class Accumulation : u8 { slots, cyclic };

/// What is not set is chosen for the target and the operands. With nothing set but `k_parts`, the
/// choice also follows their shapes, and may be the kernel in blocks. Any other option is for the
/// stage loaders, which take neither mixed types nor decoded operands.
struct MatmulOptions {
  /// How both operands are loaded.
  std::shared_ptr<const Strategy> strategy;
  /// Who loads, and how the others wait for it.
  std::optional<MainLoop> main_loop;
  /// How a stage lies in shared memory.
  std::optional<StageLayout> layout;
  /// The buffers of each operand's ring: 2 to 8.
  std::optional<int> stages;
  /// As in StageConfig.
  bool precomputed = false;
  /// Loads with plain loads and stores, and not with async copies.
  bool synchronous = false;

  /// The cube's tile, and the depth of one step along K.
  MatmulSizes stage;
  /// One plane's or group's tile of the stage, in powers of two. If its k is smaller than the
  /// stage's, several planes share K, and add their sums by `accumulation`.
  MatmulSizes tile;
  /// Who multiplies: `plane` or `group`.
  std::optional<Scope> scope;
  /// How planes that share K add their sums.
  Accumulation accumulation = Accumulation::slots;
  /// The number of split-K slices. Unset, `plan_matmul` takes one, and `matmul` more where that
  /// pays.
  std::optional<Index> k_parts;
  /// The most persistent cubes to launch, or 0 for one cube per tile. They need groups and tensor
  /// maps, and do not split K. Unset, a large product gets one for each multiprocessor.
  std::optional<Index> persistent_cubes;
  /// How many persistent cubes share their loads of the right operand.
  std::optional<u32> cluster;
};

/// Plans `left * right`, with sums in f32, or in f64 or i32 for those kinds of input.
///
/// The operands' batches are broadcast to each other. They hold f16, bf16, tf32, f32, f64, e4m3 or
/// e5m2 in any mix, or both i8, or both u8. A packed one is multiplied in the other's type, or if
/// both are packed, in that of the left one's scales. Operands that do not go together are a
/// UsageError. A plan with several split-K slices needs a destination that adds them.
Plan plan_matmul(const Target& target, const Operand& left, const Operand& right,
                 const MatmulOptions& options = {}, detail::Where where = detail::Where::current());

/// Plans and launches. Split-K slices are added in order, unless the destination adds them itself.
/// A refusal is thrown as a UsageError, and so is an output that overlaps an input.
void matmul(const detail::Queue& queue, const Operand& left, const Operand& right,
            const Destination& destination, const MatmulOptions& options = {});

}  // namespace kiln::kernels
