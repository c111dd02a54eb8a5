#pragma once

// All that the library's kernels do differently from one target to the next.

#include "kernels/numbers.hpp"
#include "kiln/kernels/matmul.hpp"

namespace kiln::kernels {

/// For maps, gathers and copies.
struct ElementSizes {
  /// In elements. On a CPU it is 1, since a plane is already a vector.
  Index widest_line;
  /// How many elements each unit takes of a long row, unless its line has more.
  Index in_unit;
  /// The planes of a cube whose planes work on their own.
  Index planes;
  /// Of the square that a cube transposes.
  Index transposed_side;
};

/// For reductions, scans and normalisations.
struct SegmentSizes {
  /// Where segments are adjacent in memory: how many a cube takes, and the most bytes of its
  /// blocks.
  Index adjacent_segments;
  Index block_bytes;
  /// How many elements each unit loads before it waits for the first.
  Index elements_in_flight;
  /// A row of up to so many steps is read once, and kept in registers.
  Index held_steps;
  /// So many planes may share a row of a normalisation.
  Index planes_in_row;
  /// Whether softmax keeps a longer row's exponentials in the output, or computes them twice.
  bool keeps_exponentials;
};

/// For the matmul with stage loaders.
struct StageSizes {
  /// Without matrix units: a cube's stage, and a plane's tile.
  MatmulSizes stage;
  MatmulSizes tile;
  /// Whether a swizzled stage pays without matrix units, and with them.
  bool swizzles;
  bool swizzles_for_matrices;
  /// Whether a ragged tile is copied in loops that stop at its edge, and not under masks.
  bool stops_at_edges;
};

/// For the radix sort. A cube of so many units takes a tile of so many keys.
struct SortSizes {
  Index units;
  Index tile;
};

/// A cube makes so many Fourier transforms side by side, of up to so many points, with so many
/// units for each.
struct FourierSizes {
  Index transforms;
  Index points;
  Index units;
};

struct TargetSizes {
  ElementSizes elements;
  SegmentSizes segments;
  StageSizes stages;
  SortSizes sort;
  FourierSizes fourier;
  /// So many cubes keep the device busy. It does not follow the workers or the multiprocessors, so
  /// that the bits do not.
  Index enough_cubes;
  /// Of a cube, where there is more than one.
  Index attention_queries;
  /// Whether matmul uses the stage loaders where they take its operands, and not blocks.
  bool stages_products;
  /// The largest tiles of the matmul in blocks follow.
  MatmulSizes many_rows;
  /// Unless it is empty, the same kernel takes this tile where its rows are enough, for a right
  /// operand of at least its columns that is streamed across K.
  MatmulSizes few_rows;
  /// By whether the right operand is dense along K.
  struct Tiles {
    MatmulSizes along_k;
    MatmulSizes across_k;
  };
  /// For one row, where the right operand is streamed as it is, and where it must be unpacked or
  /// transposed in narrow elements. The first are bound by memory, which likes few, long streams.
  Tiles wide_row;
  Tiles narrow_row;
  /// For one row and a right operand of narrow floats that is dense along K, where the order is
  /// free: the tile, whose `m` is the number of partial accumulators that share K.
  MatmulSizes shared_k;
  /// The columns of those tiles are multiples of this, unless they are fewer.
  Index column_multiple;
  Index matmul_units;
};

inline TargetSizes sizes_for(const Target& target) {
  const Index lanes = target.plane_dim;
  if (target.backend == Backend::cpu) {
    return {.elements = {.widest_line = 1, .in_unit = 256, .planes = 1, .transposed_side = 128},
            .segments = {.adjacent_segments = 512,
                         .block_bytes = 262144,
                         .elements_in_flight = 0,
                         .held_steps = 1,
                         .planes_in_row = 1,
                         .keeps_exponentials = true},
            // Sixteen sums where there are 32 vector registers, and else eight. There are no banks,
            // and vector loads want whole rows.
            .stages = {.stage = {32, 64, 32},
                       .tile = {4, (lanes >= 16 ? 4 : 2) * lanes},
                       .stops_at_edges = true},
            // One unit is scalar code, which counts faster than vectors do.
            .sort = {1, 16384},
            .fourier = {lanes, 2048, 1},
            .enough_cubes = 16,
            .attention_queries = 64,
            .stages_products = false,
            // Six rows of sums fill AVX2's registers.
            .many_rows = {264, 128, 64},
            .few_rows = {16, 1024, 16},
            .wide_row = {{1, lanes, 64}, {1, 2048, 4}},
            .narrow_row = {{1, 2 * lanes, 64}, {1, 256, 32}},
            .shared_k = {2 * lanes, 16, 64},
            .column_multiple = 2 * lanes,
            .matmul_units = lanes};
  }
  return {.elements = {.widest_line = max_access_bytes,
                       .in_unit = 4,
                       .planes = 256 / lanes,
                       .transposed_side = 32},
          .segments = {.adjacent_segments = 16,
                       .block_bytes = 16384,
                       .elements_in_flight = 16,
                       .held_steps = 8,
                       .planes_in_row = 8},
          // Vulkan's matrices take no swizzle without another copy.
          .stages = {.stage = {2 * lanes, 64, 16},
                     .tile = {lanes, 32},
                     .swizzles = true,
                     .swizzles_for_matrices = target.backend != Backend::spirv},
          .sort = {target.has(Feature::plane_ops) ? lanes : 1, 64 * lanes},
          .fourier = {16, 256, 8},
          .enough_cubes = 256,
          .attention_queries = 64,
          .stages_products = true,
          .many_rows = {64, 64, 32},
          .wide_row = {{1, 64, 64}, {1, 128, 32}},
          .narrow_row = {{1, 64, 64}, {1, 128, 32}},
          .shared_k = {32, 4, 256},
          .column_multiple = 32,
          .matmul_units = 128};
}

/// The line width to use on the target.
inline Index usable_width(Index width, const Target& target) {
  return std::min(width, sizes_for(target).elements.widest_line);
}

}  // namespace kiln::kernels
