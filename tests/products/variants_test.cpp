// What a language model's calls compile, as its prompts and its cache grow.

#include "products/support.hpp"
#include "runtime/jit/stand_in.hpp"

namespace products {
namespace {

TEST_CASE("after one prompt and one decoded token, no length or scale compiles a kernel",
          "[host]") {
  const Target target = Target::named(GENERATE("cpu-avx2", "cpu-avx512", "sm_80"));
  jit::StandIn& stand_in = jit::StandIn::open(target);
  const Device on = stand_in.device();
  const Tensor<f16> cache = on.empty<f16>({3, 8192, 64});
  const std::array weights = {
      kernels::gguf_operand(on.empty<u8>({576, 324}), kernels::GgufFormat::q4_0),
      Operand(on.empty<f16>({576, 576}))};
  const auto layer = [&](Index tokens, Index keys) {
    const Tensor<f32> x = on.empty<f32>({tokens, 576});
    const Tensor<f32> y = on.empty<f32>({tokens, 576});
    kernels::rms_norm(on, x, y);
    for (const Operand& each : weights) {
      kernels::matmul(on, y, each.transposed(), Destination::activated(x, x));
    }
    const auto heads = [](const Tensor<f32>& rows) {
      return rows.reshape({-1, 9, 64}).permute({1, 0, 2});
    };
    kernels::attention(on, heads(x), cache.slice(1, 0, keys), cache.slice(1, 0, keys), heads(y),
                       {.scale = 1 / f64(keys), .causal = Causal::from_end});
    on.wait();
    return stand_in.take_kernels().size();
  };
  CHECK(layer(7, 7) >= 5);
  CHECK(layer(1, 8) >= 4);
  for (const Index length : {2, 3, 4, 5, 8, 16, 17, 33, 64, 65, 128, 200, 512, 1000, 5000}) {
    CAPTURE(target.name, length);
    CHECK(layer(length, length) == 0);
    CHECK(layer(1, length + 1) == 0);
  }
}

}  // namespace
}  // namespace products
