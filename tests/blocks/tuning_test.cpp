// The tuner's choice among block sizes.

#include "blocks/support.hpp"

namespace blocks {
namespace {

TEST_CASE("the tuner keeps the fastest sizes, and passes over those that do not fit", "[host]") {
  // The clock advances by the side of the blocks that were launched last.
  Index last_side = 0;
  const auto scaling =
      kernel("scaling", [&](TensorInOut<f32> x, In<f32> factor, Const<BlockSizes> sizes) {
        last_side = sizes->m;
        const auto first = cube_pos() * sizes->m;
        x.store({first}, x.load({first}, {sizes->m}) * factor[0]);
      });
  const TunedKernel tuned(scaling, {{64}, {1 << 24}, {8, 1, 1, {.planes = 2}}, {32}});
  std::vector<f32> counting(100);
  std::iota(counting.begin(), counting.end(), 0.0f);
  const Tensor x(device().upload(counting), {100});
  const auto factor = device().upload(std::vector<f32>{3});
  tuned.launch(device(), 100, x, factor);
  CHECK(last_side == 64);
  {
    const Tuning tuning({.seconds = 1e9, .clock = [&, now = 0.0]() mutable {
                           return now += 1e-3 * f64(last_side);
                         }});
    tuned.launch(device(), 100, x, factor);
  }
  tuned.launch(device(), 100, x, factor);
  CHECK(last_side == 8);
  std::ranges::for_each(counting, [](f32& each) { each *= 27; });
  CHECK(x.read() == counting);
}

}  // namespace
}  // namespace blocks
