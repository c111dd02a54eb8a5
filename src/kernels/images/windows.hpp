#pragma once

// What convolution and pooling share: where the windows lie in an image.

#include "kernels/checks.hpp"
#include "kiln/kernels/convolution.hpp"

namespace kiln::kernels {

/// The windows along the rows, or along the columns.
struct WindowAxis {
  friend bool operator==(const WindowAxis&, const WindowAxis&) = default;

  /// From a window's first pixel to its last.
  Index reach() const { return dilation * (taps - 1) + 1; }
  /// How many windows an image of this extent has.
  Index count(Index extent, bool rounds_up = false) const;

  /// The pixels of a window.
  Index taps;
  Index stride;
  Index dilation;
  /// The padding.
  Index before;
  Index after;
};

/// For the rows, and then the columns.
using Windows = std::array<WindowAxis, 2>;

Windows windows_of(Sides taps, Sides stride, Sides dilation, const Padding& padding);

/// What is wrong with these windows on images of the axes (N, C, H, W), as words to follow "needs".
std::optional<std::string> fault_in(const Windows& windows, const AnyTensor& images);

/// The view with the axes (N, C, H, W).
AnyTensor with_channels_first(const AnyTensor& images, bool channels_last);

/// The shape of images, in the order of the option.
std::vector<Index> image_shape(Index count, Index channels, Index rows, Index columns,
                               bool channels_last);

}  // namespace kiln::kernels
