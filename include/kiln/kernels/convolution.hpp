#pragma once

// Convolution and pooling of images. docs/library.md has the common rules.
//
// Images have the axes (N, C, H, W), or with `channels_last` (N, H, W, C).

#include <optional>

#include "kiln/kernels/destination.hpp"

namespace kiln::kernels {

/// A number for the rows, and one for the columns.
struct Sides {
  /// One number for both, or one for each.
  Sides(Index both) : rows(both), columns(both) {}
  Sides(Index down, Index across) : rows(down), columns(across) {}

  /// The number for the rows.
  Index rows;
  /// The number for the columns.
  Index columns;
};

/// How many rows and columns are added before an image, and after it.
struct Padding {
  /// The same on all sides; the same at both ends of each axis; or a number for each side.
  Padding(Index all) : before(all), after(all) {}
  Padding(Index rows, Index columns) : before(rows, columns), after(rows, columns) {}
  Padding(Index top, Index left, Index bottom, Index right)
      : before(top, left), after(bottom, right) {}

  /// Above the image, and to its left.
  Sides before;
  /// Below it, and to its right.
  Sides after;
};

/// The options of `conv2d`.
struct ConvOptions {
  /// How far the window moves from one output pixel to the next.
  Sides stride = 1;
  /// Zeros.
  Padding padding = 0;
  /// How far apart the pixels of a window lie.
  Sides dilation = 1;
  /// Each group of the output's channels sees only its own group of the input's.
  Index groups = 1;
  /// Whether the images and the weights have their channels on the last axis.
  bool channels_last = false;
};

/// A convolution as neural networks have it: the weights are not flipped. They have the axes
/// (O, C / groups, KH, KW), or with `channels_last` (O, KH, KW, C / groups).
///
/// The output has O channels, and `(H + padding - dilation * (KH - 1) - 1) / stride + 1` rows. It
/// is a product of matrices, with the types and the orders of `matmul`.
void conv2d(const detail::Queue& queue, const AnyTensor& x, const AnyTensor& weights,
            const Destination& destination, const ConvOptions& options = {});

/// The shape of that output. Throws what `conv2d` would for these arguments.
std::vector<Index> conv2d_shape(const AnyTensor& x, const AnyTensor& weights,
                                const ConvOptions& options = {},
                                detail::Where where = detail::Where::current());

/// What `pool2d` takes of each window.
enum class Pooling : u8 { max, mean };

/// The options of `pool2d`.
struct PoolOptions {
  /// The greatest element, or the mean.
  Pooling kind = Pooling::max;
  /// By default the window's sides.
  std::optional<Sides> stride = {};
  /// No window takes what lies there.
  Padding padding = 0;
  /// How far apart the pixels of a window lie.
  Sides dilation = 1;
  /// Adds a last window that reaches beyond the padding, unless it would start after the image.
  bool rounds_up = false;
  /// Whether a mean counts the padding, as zeros.
  bool counts_padding = false;
  /// Whether the images have their channels on the last axis.
  bool channels_last = false;
};

/// The greatest element of each window, where a NaN wins; or the mean, which takes only floats and
/// adds them row by row. The output has the type of `x`, and its rows are counted as for `conv2d`.
void pool2d(const detail::Queue& queue, const AnyTensor& x, Sides window, const AnyTensor& output,
            const PoolOptions& options = {});

/// The shape of that output. Throws what `pool2d` would for these arguments.
std::vector<Index> pool2d_shape(const AnyTensor& x, Sides window, const PoolOptions& options = {},
                                detail::Where where = detail::Where::current());

}  // namespace kiln::kernels
