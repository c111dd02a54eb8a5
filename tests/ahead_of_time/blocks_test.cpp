// The module of inputs/blocks.cpp, built for the device of KILN_DEVICE.

#include "ahead_of_time/support.hpp"
#include "kiln/runtime.h"

using namespace test;

namespace {

/// Small whole numbers, so that every order of summing gives the same.
f32 element(Index row, Index column) {
  return f32((3 * row + 5 * column) % 7) - 3;
}

Tensor<f16> matrix(const Device& device, Index rows, Index columns, bool by_columns) {
  const std::vector<Index> strides = {by_columns ? 1 : columns, by_columns ? rows : 1};
  std::vector<f16> values(rows * columns);
  for (Index row = 0; row < rows; ++row) {
    for (Index column = 0; column < columns; ++column) {
      values[row * strides[0] + column * strides[1]] = f16(element(row, column));
    }
  }
  return {device.upload(values), {rows, columns}, strides, 0};
}

/// Checks the product, and gives the log's line about the variant that made it.
std::string multiply(Index m, Index n, Index k, bool b_by_columns, BlockHints hints = {}) {
  const Device device = Device::open();
  const Tensor<f32> c = device.empty<f32>({m, n});
  const std::string variant = loaded_by([&] {
    stored("product").launch(device, Grid::blocks({m, n}, {32, 32}, hints),
                             matrix(device, m, k, false), matrix(device, k, n, b_by_columns), c);
  });
  std::vector<f32> expected(m * n);
  for (Index i = 0; i < m * n; ++i) {
    for (Index step = 0; step < k; ++step) {
      expected[i] += element(i / n, step) * element(step, i % n);
    }
  }
  CHECK(c.storage().as<f32>().read() == expected);
  return variant;
}

}  // namespace

TEST_CASE("a kernel of blocks gets the variant that its tensors' rows allow", "[blocks]") {
  const bool is_gpu = Device::open().target().backend != Backend::cpu;
  const std::string aligned = multiply(33, 40, 48, false);
  CHECK_THAT(aligned, says("cube blocks") && !says("strided"));
  CHECK((aligned.find("align 16 rows") != std::string::npos) == is_gpu);
  CHECK_THAT(multiply(33, 40, 21, false), says("align 16") && !says(" rows") && !says("strided"));
  CHECK_THAT(multiply(33, 40, 48, true), says("strided") && !says(" rows"));
  CHECK(multiply(33, 40, 48, false, {.planes = 1, .stages = 1}) == aligned);
}

TEST_CASE("a kernel of blocks refuses a grid of units", "[blocks]") {
  const Device device = Device::open();
  CHECK_THROWS_WITH(stored("doubled").launch(device, Grid(1, 32), device.empty<i32>(4)),
                    says("is for cubes of blocks, not 32x1x1"));
}

TEST_CASE("in C, a grid with no units is one of blocks", "[blocks]") {
  kiln_stream* stream = nullptr;
  kiln_module* module = nullptr;
  kiln_buffer* x = nullptr;
  std::vector<i32> values = counting<i32>(6);
  REQUIRE(kiln_stream_create(nullptr, &stream) == KILN_OK);
  REQUIRE(kiln_module_load(module_path().c_str(), &module) == KILN_OK);
  REQUIRE(kiln_buffer_create(stream, {KILN_I32, 1, 0}, 6, &x) == KILN_OK);
  REQUIRE(kiln_buffer_write(stream, x, values.data(), 24) == KILN_OK);
  const auto launch = [&](const kiln_grid& grid) {
    const kiln_argument argument = {.buffer = x};
    return kiln_launch(stream, module, "doubled", &grid, &argument, 1);
  };
  CHECK(launch({.cubes = {2, 1, 1}}) == KILN_OK);
  CHECK(kiln_buffer_read(stream, x, values.data(), 24) == KILN_OK);
  CHECK(values == std::vector<i32>{0, 2, 4, 6, 8, 10});
  CHECK(launch({{2, 1, 1}, {0, 1, 1}}) == KILN_USAGE_ERROR);
  CHECK_THAT(kiln_last_error(), says("a cube cannot have 0x1x1 units"));
  kiln_buffer_release(x);
  kiln_module_release(module);
  kiln_stream_release(stream);
}
