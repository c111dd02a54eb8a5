#include "kernels/images/windows.hpp"

#include <algorithm>

#include "kernels/messages.hpp"

namespace kiln::kernels {

Index WindowAxis::count(Index extent, bool rounds_up) const {
  const Index room = extent + before + after - reach();
  const Index whole = room / stride + 1;
  return whole + Index(rounds_up && room % stride != 0 && whole * stride < extent + before);
}

Windows windows_of(Sides taps, Sides stride, Sides dilation, const Padding& padding) {
  return {{{taps.rows, stride.rows, dilation.rows, padding.before.rows, padding.after.rows},
           {taps.columns, stride.columns, dilation.columns, padding.before.columns,
            padding.after.columns}}};
}

std::optional<std::string> fault_in(const Windows& windows, const AnyTensor& images) {
  // Every coordinate then fits an i32.
  constexpr Index largest = Index{1} << 28;
  for (size_t i = 0; const WindowAxis& axis : windows) {
    const Index extent = images.shape()[2 + i++];
    if (std::min({axis.taps, axis.stride, axis.dilation}) < 1 ||
        std::min(axis.before, axis.after) < 0) {
      return "a window, a stride and a dilation of 1 or more, and padding of 0 or more";
    }
    if (std::max({axis.taps, axis.stride, axis.dilation, axis.before, axis.after, extent}) >
        largest) {
      return "sides and steps of at most 2^28";
    }
    if (axis.reach() > extent + axis.before + axis.after) {
      return format("images that hold a window, which with its dilation spans {} {}", axis.reach(),
                    i == 1 ? "rows" : "columns");
    }
  }
  return std::nullopt;
}

AnyTensor with_channels_first(const AnyTensor& images, bool channels_last) {
  return channels_last ? images.permute({0, 3, 1, 2}) : images;
}

std::vector<Index> image_shape(Index count, Index channels, Index rows, Index columns,
                               bool channels_last) {
  return channels_last ? std::vector{count, rows, columns, channels}
                       : std::vector{count, channels, rows, columns};
}

}  // namespace kiln::kernels
