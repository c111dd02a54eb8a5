// A convolution is the product of the weights and the images' patches, into a view of the output.

#include <algorithm>

#include "kernels/images/patches.hpp"
#include "kernels/messages.hpp"
#include "kernels/strided/matrices.hpp"
#include "kernels/strided/strided.hpp"
#include "kernels/tile/epilogue/destination_state.hpp"
#include "kiln/kernels/matmul.hpp"

namespace kiln::kernels {
namespace {

/// The call's tensors, for its messages.
class Convolution {
 public:
  Convolution(detail::Where where, const AnyTensor& x, const AnyTensor& weights)
      : where_(where), x_(x), weights_(weights) {}

  void require(bool holds, std::string_view what) const {
    if (!holds) {
      fail(format("conv2d needs {}, but gets images of {} and weights of {}", what, described(x_),
                  described(weights_)),
           where_);
    }
  }

 private:
  detail::Where where_;
  const AnyTensor& x_;
  const AnyTensor& weights_;
};

/// The view with the axes (N, OH, OW, O).
AnyTensor by_pixels(const AnyTensor& output, bool channels_last) {
  return channels_last ? output : output.permute({0, 2, 3, 1});
}

/// As many as the strides of the output and of its bias allow. The more windows a matrix has, the
/// more often its weights are used once they are loaded.
size_t pixel_axes_for(const DestinationState& state, bool channels_last) {
  const Footprint footprint = state.footprint();
  // A fused destination is promised the image in `batch`.
  size_t count = channels_last && !state.needs_whole_cube() ? 3 : 2;
  for (const std::optional<AnyTensor>& tensor : {footprint.output, footprint.bias}) {
    while (tensor && !can_merge(by_pixels(*tensor, channels_last), 3 - count, count)) {
      --count;
    }
  }
  return count;
}

/// The output, or its bias, as the product has it.
AnyTensor as_product(const AnyTensor& tensor, const PatchLayout& layout) {
  const AnyTensor pixels = by_pixels(tensor, layout.channels_last);
  std::vector<Index> shape = shape_of(pixels);
  const Index channels = shape.back();
  shape.resize(3 - layout.pixel_axes);
  shape.insert(shape.end(), {-1, layout.groups, channels / layout.groups});
  const auto last = int(shape.size()) - 1;
  return moved_axis(pixels.reshape(shape), last - 2, layout.channels_last ? last - 1 : last);
}

Destination product_destination(const Convolution& call, const Destination& destination,
                                const PatchLayout& layout) {
  Footprint footprint = destination.state().footprint();
  if (!footprint.output) {
    call.require(!layout.channels_last || layout.groups == 1,
                 "a tensor, and no custom destination, for groups of channels that come last");
    return destination;
  }
  footprint.output = as_product(*footprint.output, layout);
  if (footprint.bias) {
    footprint.bias = as_product(*footprint.bias, layout);
  }
  const auto state = destination.state().retargeted(footprint);
  call.require(state != nullptr, "no destination that adds split-K slices. It has its own");
  return {state, state->needs_whole_cube()};
}

}  // namespace

std::vector<Index> conv2d_shape(const AnyTensor& x, const AnyTensor& weights,
                                const ConvOptions& options, detail::Where where) {
  const Convolution call(where, x, weights);
  call.require(x.shape().size() == 4 && weights.shape().size() == 4, "tensors of four axes");
  call.require(is_real(type_of(x)) && is_real(type_of(weights)), "floats of 16 bits or more");
  const bool last = options.channels_last;
  const AnyTensor images = with_channels_first(x, last);
  const std::vector<Index> filters = shape_of(with_channels_first(weights, last));
  const Index groups = options.groups;
  if (groups < 1 || images.shape()[1] / groups != filters[1] || images.shape()[1] % groups != 0 ||
      filters[0] % groups != 0) {
    call.require(false, format("channels that make up {} group{}, each with those of the weights",
                               groups, groups == 1 ? "" : "s"));
  }
  const Windows windows =
      windows_of({filters[2], filters[3]}, options.stride, options.dilation, options.padding);
  if (const auto fault = fault_in(windows, images)) {
    call.require(false, *fault);
  }
  call.require(weights.size() / std::max<Index>(filters[0], 1) < Index{1} << 30,
               "fewer than 2^30 weights for a channel of the output");
  return image_shape(images.shape()[0], filters[0], windows[0].count(images.shape()[2]),
                     windows[1].count(images.shape()[3]), last);
}

void conv2d(const detail::Queue& queue, const AnyTensor& x, const AnyTensor& weights,
            const Destination& destination, const ConvOptions& options) {
  const std::vector<Index> shape = conv2d_shape(x, weights, options, queue.where);
  const Footprint footprint = destination.state().footprint();
  if (footprint.output) {
    const Call checks("conv2d", queue, *footprint.output);
    if (!std::ranges::equal(shape, footprint.output->shape())) {
      checks.require(false, x, format("an output of shape {}", listed(shape)));
    }
    checks.reads(x);
    checks.reads(weights);
  }
  check_overlap("conv2d", queue, {x, weights}, footprint);
  if (std::ranges::count(shape, 0) != 0) {
    return;
  }

  const bool last = options.channels_last;
  const std::vector<Index> filters = shape_of(with_channels_first(weights, last));
  const PatchLayout layout = {
      windows_of({filters[2], filters[3]}, options.stride, options.dilation, options.padding),
      options.groups, filters[1], last, pixel_axes_for(destination.state(), last)};
  const Destination product = product_destination({queue.where, x, weights}, destination, layout);
  const std::vector<Index> groups = {options.groups, filters[0] / options.groups,
                                     weights.size() / filters[0]};
  std::vector<Index> batch = {shape[0], shape[last ? 1 : 2]};
  batch.resize(3 - layout.pixel_axes);
  batch.insert(batch.end(), groups.begin(), groups.end());
  const AnyTensor rows = can_merge(weights, 1, 3) ? weights : dense_copy(queue, weights);
  const Operand matrices = rows.reshape(groups).broadcast(batch);
  const Operand patches = patches_of(with_channels_first(x, last), layout, queue.where);
  if (last) {
    matmul(queue, patches, matrices.transposed(), product);
  } else {
    matmul(queue, matrices, patches, product);
  }
}

}  // namespace kiln::kernels
