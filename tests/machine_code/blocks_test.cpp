// What ptxas makes of kernels in blocks.

#include <numeric>

#include "blocks/programs.hpp"
#include "machine_code/listing.hpp"
#include "runtime/jit/compile.hpp"
#include "runtime/jit/stand_in.hpp"
#include "support/catch.hpp"

namespace machine_code {
namespace {

using namespace bench::blocks;
using test::says;

/// The PTX of what `launch` queues. It gets a function that makes tensors.
template <class Launch>
std::string ptx_of(const Target& target, const Launch& launch) {
  jit::StandIn& stand_in = jit::StandIn::open(target);
  const Device device = stand_in.device();
  launch(device, [&](Scalar type, const std::vector<Index>& shape) {
    return AnyTensor(
        device.empty({type}, std::reduce(shape.begin(), shape.end(), Index{1}, std::multiplies())),
        shape);
  });
  return jit::compile(std::move(stand_in.take_kernels().at(0)), target).code;
}

TEST_CASE("the product and attention are pipelined on matrix units, and spill nothing",
          "[nvidia]") {
  const Target target = Target::named(GENERATE("sm_80", "sm_90a"));
  const Index head_size = GENERATE(0, 96, 128);
  const std::string ptx = ptx_of(target, [&](const Device& device, const auto& tensor) {
    const AnyTensor square = tensor(Scalar::bf16, {512, 512});
    const AnyTensor heads = tensor(Scalar::bf16, {2, 512, head_size});
    if (head_size == 0) {
      product.launch(device, Grid::blocks(4, 1), square, square, tensor(Scalar::f32, {512, 512}));
    } else {
      causal_attention.launch(device, Grid::blocks(4, 1), heads, heads, heads,
                              tensor(Scalar::bf16, {2, 512, head_size}), 1.0f, head_size);
    }
  });
  CAPTURE(target.name, head_size);
  CHECK_THAT(assemble(ptx, target).output, says(" 0 bytes spill stores") && !says("serialized"));
  if (target.name == "sm_80") {
    // The scores reach the second product without passing through shared memory.
    CHECK_THAT(ptx, says("cp.async.cg") && says("mma.sync") && !says("st.shared"));
  } else {
    CHECK_THAT(ptx, says("cp.async.bulk.tensor") && says("wgmma") && !says("mma.sync"));
  }
}

TEST_CASE("a small product, or one of a single row, spills nothing", "[nvidia]") {
  const Target target = Target::named("sm_80");
  const Scalar type = GENERATE(Scalar::f32, Scalar::f16);
  const BlockSizes sizes =
      GENERATE(BlockSizes{8, 8, 256}, BlockSizes{1, 256, 64}, BlockSizes{128, 128, 64});
  const std::string ptx = ptx_of(target, [&](const Device& device, const auto& tensor) {
    const AnyTensor square = tensor(type, {512, 512});
    sized_product.launch(device, Grid::blocks(4, 1), square, square,
                         tensor(Scalar::f32, {512, 512}), sizes);
  });
  CAPTURE(sizes.m, sizes.n, sizes.k);
  CHECK_THAT(assemble(ptx, target).output, says(" 0 bytes spill stores"));
}

}  // namespace
}  // namespace machine_code
