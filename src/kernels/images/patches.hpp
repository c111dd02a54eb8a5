#pragma once

// The windows of images as a matrix that `matmul` decodes as it goes, and that is never in memory.

#include "kernels/images/windows.hpp"
#include "kiln/kernels/operand.hpp"

namespace kiln::kernels {

/// The matrix has a row for each window. Its batch is the *pixel axes* of the output, N, OH and OW,
/// that its rows do not cover, and then the groups.
struct PatchLayout {
  Windows windows;
  Index groups;
  /// Of one group.
  Index channels;
  /// Whether a row has the order (KH, KW, C), and not (C, KH, KW).
  bool channels_last;
  /// How many of the last pixel axes the rows cover.
  size_t pixel_axes;
};

/// `images` has the axes (N, C, H, W). Without `channels_last` the matrix is transposed.
Operand patches_of(const AnyTensor& images, const PatchLayout& layout, detail::Where where);

}  // namespace kiln::kernels
