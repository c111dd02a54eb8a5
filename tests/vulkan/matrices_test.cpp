#include "backends/spirv/matrices.hpp"
#include "frontend/kernel_state.hpp"
#include "kiln/kiln.hpp"
#include "runtime/jit/compile.hpp"
#include "support/catch.hpp"
#include "vulkan/spirv_code.hpp"

namespace {

using namespace kiln;

/// Products that share a block count once. lavapipe would be slow to compile them.
int count_blocks_with_products(detail::KernelState& kernel, const Target& target) {
  int count = 0;
  bool is_counted = false;
  for (const spv::Op op :
       test::ops_of(jit::compile(kernel.record(kernel.specializations().at(0)), target))) {
    if (op == spv::Op::OpLabel) {
      is_counted = false;
    } else if (op == spirv::op_matrix_multiply_add && !is_counted) {
      is_counted = true;
      ++count;
    }
  }
  return count;
}

TEST_CASE("lavapipe's cooperative matrices are used where shared memory has room") {
  const Device device = Device::open("vulkan");
  REQUIRE(std::ranges::count(device.target().matrix_shapes, MatrixShape{8, 8, 8}) == 1);
  for (const bool has_room : {true, false}) {
    const Index length = has_room ? 256 : Index(device.target().max_shared_bytes) / 2;
    const auto square = compose_kernel("square", [length](In<f16> x, Out<f32> y) {
      constexpr MatrixShape shape = {16, 8, 8};
      const auto staged = shared<f16>(length);
      for (const auto i : range(unit_pos(), 128, cube_dim())) {
        staged[i] = x[i];
      }
      sync_cube();
      const Fragment<f16> left(MatrixRole::left, shape);
      const Fragment<f16> right(MatrixRole::right, shape);
      const Fragment<f32> sum(MatrixRole::accumulator, shape);
      left.load(MatrixView(staged, 0, 8));
      right.fill(f16(2));
      multiply_add(sum, left, right);
      sum.store(MatrixView(y, 0, 8));
    });
    const auto y = device.empty<f32>(128);
    square.launch(device, Grid{1, 8}, device.upload(std::vector<f16>(128, f16(3))), y);
    CHECK(y.read() == std::vector<f32>(128, 48));
    CHECK(count_blocks_with_products(square.state(), device.target()) == (has_room ? 2 : 0));
  }
}

}  // namespace
