#include "blocks/side.hpp"

#include "blocks/programs.hpp"

namespace bench::blocks {
namespace {

/// Without its batch axis, which has one position.
AnyTensor heads_of(const AnyTensor& tensor) {
  return {tensor.storage(), {tensor.shape().begin() + 1, tensor.shape().end()}};
}

void launch_attention(const Device& device, const std::vector<AnyTensor>& t, bool is_tuned) {
  static const TunedKernel tuned(
      sized_attention, {{64, 1, 64}, {128, 1, 64}, {96, 1, 48}, {128, 1, 128}, {48, 1, 48}});
  const Extent work = {t[0].shape()[2], t[0].shape()[1]};
  const Index d = t[0].shape()[3];
  const f32 scale = 1 / std::sqrt(f32(d));
  const AnyTensor q = heads_of(t[0]), k = heads_of(t[1]), v = heads_of(t[2]), out = heads_of(t[3]);
  if (is_tuned) {
    tuned.launch(device, work, {q, k, v, out}, scale, d);
  } else {
    causal_attention.launch(device, Grid::blocks(work, {64, 1}), q, k, v, out, scale, d);
  }
}

}  // namespace

void launch(const Device& device, std::string_view operation, const std::vector<AnyTensor>& t,
            bool is_tuned) {
  static const TunedKernel tuned_product(
      sized_product,
      {{128, 128, 64}, {256, 256, 64}, {252, 256, 128}, {126, 256, 128}, {252, 128, 128}});
  static const TunedKernel tuned_softmax(sized_softmax, {{1}, {2}, {4}});
  static const TunedKernel tuned_swiglu(
      sized_swiglu, {{128, 64, 64}, {256, 128, 64}, {256, 128, 128}, {128, 128, 128}});
  const Extent work = {t.back().shape()[0], t.back().shape()[1]};
  if (operation == "attention") {
    launch_attention(device, t, is_tuned);
  } else if (operation == "softmax") {
    is_tuned ? tuned_softmax.launch(device, work.x, t[0], t[1], work.y)
             : row_softmax.launch(device, Grid::blocks(work.x, 1), t[0], t[1], work.y);
  } else if (operation == "swiglu") {
    is_tuned ? tuned_swiglu.launch(device, work, t[0], t[1], t[2], t[3])
             : swiglu.launch(device, Grid::blocks(work, {128, 64}), t[0], t[1], t[2], t[3]);
  } else {
    is_tuned ? tuned_product.launch(device, work, t[0], t[1], t[2])
             : product.launch(device, Grid::blocks(work, {128, 128}), t[0], t[1], t[2]);
  }
}

}  // namespace bench::blocks
