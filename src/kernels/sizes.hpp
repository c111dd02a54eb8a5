#pragma once

// All that the library's kernels do differently from one target to the next.

#include "kiln/kernels/matmul.hpp"

namespace kiln::kernels {

struct TargetSizes {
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
  /// The columns of those tiles are multiples of this, unless they are fewer.
  Index column_multiple;
  Index matmul_units;
};

inline TargetSizes sizes_for(const Target& target) {
  const Index lanes = target.plane_dim;
  if (target.backend == Backend::cpu) {
    return {.enough_cubes = 16,
            .attention_queries = 64,
            .stages_products = false,
            // Six rows of sums fill AVX2's registers.
            .many_rows = {264, 128, 64},
            .few_rows = {16, 1024, 16},
            .wide_row = {{1, lanes, 64}, {1, 2048, 4}},
            .narrow_row = {{1, 2 * lanes, 64}, {1, 256, 32}},
            .column_multiple = 2 * lanes,
            .matmul_units = lanes};
  }
  return {.enough_cubes = 128,
          .attention_queries = 64,
          .stages_products = true,
          .many_rows = {64, 64, 32},
          .wide_row = {{1, 64, 64}, {1, 128, 32}},
          .narrow_row = {{1, 64, 64}, {1, 128, 32}},
          .column_multiple = 32,
          .matmul_units = 128};
}

}  // namespace kiln::kernels
