// The code of the pages on the runtime and the library, with the names that it takes for granted.

#include <kiln/kernels/blocks.hpp>

#include "manual/support.hpp"

namespace manual {
namespace {

const auto saxpy = kernel("saxpy", [](Val<f32> a, In<f32> x, InOut<f32> y) {
  if_(absolute_pos() < y.size(), [&] { y[absolute_pos()] += a * x[absolute_pos()]; });
});

const auto square = kernel("square", [](In<f32> x, Out<f32> y) {
  if_(absolute_pos() < y.size(),
      [&] { y[absolute_pos()] = x[absolute_pos()] * x[absolute_pos()]; });
});

TEST_CASE("copies on a stream of their own", "[device]") {
  const std::vector<f32> host_x = {1, 2};
  const std::vector<f32> host_y = {10, 20};
  const std::vector<f32> host_next = {3, 4};
#include "runtime_1.inc"
  CHECK(values == std::vector<f32>{12, 24});
  CHECK(next_x.read() == host_next);
}

TEST_CASE("a sequence", "[device]") {
  const auto blur = kernel("blur", [](In<i32> from, Out<i32> to) { to[0] = from[0] + 1; });
  const Stream stream = Device::open().stream();
  const Grid grid = {1, 1};
  const auto image = stream.upload(std::vector<i32>{0});
  const auto scratch = stream.empty<i32>(1);
#include "runtime_2.inc"
  CHECK(image.read()[0] == 100);
}

TEST_CASE("a map, a softmax and an argmax", "[cpu]") {
  const Device device = Device::open();
  std::vector<f32> values(Index{64} * 4096, -1);
  for (Index row = 0; row < 64; ++row) {
    values[row * 4096 + row] = 1;
  }
#include "library_1.inc"
  CHECK(best.read() == counting<i64>(64));
}

TEST_CASE("sorts and scatters", "[cpu]") {
  const Device device = Device::open();
  const Tensor keys(device.upload(std::vector<f32>{2, 7, 4}), {3});
  const auto sorted = filled({3}, 0);
  const auto best = filled({2}, 0);
  const auto order = device.empty<i32>({3});
#include "arrays_1.inc"
  CHECK(sorted.read() == std::vector<f32>{7, 4, 2});
  CHECK(order.read() == std::vector<i32>{1, 2, 0});
  CHECK(best.read() == std::vector<f32>{7, 4});
  const auto rows = keys.reshape({3, 1});
  const Tensor keep(device.upload(std::vector<bool>{true, false, true}), {3});
  const Tensor indices(device.upload(std::vector<i32>{1, 0, 1}), {3, 1});
  const auto kept = filled({3, 1}, 0);
  const auto totals = filled({2, 1}, 1);
  const auto count = device.empty<i32>({1});
#include "arrays_2.inc"
  CHECK(kept.read() == std::vector<f32>{2, 4, 0});
  CHECK(count.read()[0] == 2);
  CHECK(totals.read() == std::vector<f32>{8, 7});
}

TEST_CASE("a convolution, a pool and a Fourier transform", "[cpu]") {
  const Device device = Device::open();
  const auto images = filled({1, 2, 2, 3}, 1);
  const auto weights = filled({2, 3, 3, 3}, 1);
  const auto bias = filled({2}, 1);
  const auto features = filled({1, 2, 2, 2}, 0);
  const auto pooled = filled({1, 1, 1, 2}, 0);
#include "arrays_3.inc"
  CHECK(pooled.read() == std::vector<f32>{13, 13});
  const auto signal = filled({4}, 1);
  const auto spectrum = filled({3, 2}, 9);
#include "arrays_4.inc"
  CHECK(spectrum.read() == std::vector<f32>{4, 0, 0, 0, 0, 0});
  CHECK(signal.read() == std::vector<f32>(4, 1));
}

TEST_CASE("products, a quantised one too", "[cpu]") {
  const Device device = Device::open();
  const auto a = filled({2, 3}, 1);
  const auto b = filled({3, 2}, 2);
  const auto c = filled({2, 2}, 0);
  const auto x = filled({1, 32}, 1);
  const auto w = filled({32, 32}, 7);
  const auto y = filled({1, 32}, 0);
  const auto bias = filled({32}, 1);
  const auto approximate = filled({32, 32}, 0);
#include "matmul_1.inc"
  CHECK(c.read() == std::vector<f32>(4, 6));
  CHECK(y.read() == std::vector<f32>(32, 225));
#include "matmul_2.inc"
  CHECK(c.read() == std::vector<f32>{12, 0, 12, 18});

  // Each row has a scale of 2, and values of 1.
  std::vector<u8> file(size_t{32} * 34, 1);
  for (size_t row = 0; row < 32; ++row) {
    file[34 * row] = 0;
    file[34 * row + 1] = 0x40;
  }
  const Tensor bytes(device.upload(file), {32, 34});
  const Tensor tokens(device.upload(std::vector<i32>{5}), {1});
  const auto embeddings = filled({1, 32}, 0);
#include "matmul_3.inc"
  CHECK(y.read() == std::vector<f32>(32, 64));
  CHECK(embeddings.read() == std::vector<f32>(32, 2));
  const Tensor codes(device.upload(std::vector<i8>(1024, -3)), {32, 32});
  const auto row_scales = filled({32, 1}, 0.5);
#include "matmul_4.inc"
  CHECK(y.read() == std::vector<f32>(32, -48));
#include "matmul_5.inc"
  CHECK(y.read() == std::vector<f32>(32, 224));
  CHECK(approximate.read() == w.read());

  const auto q = filled({2, 8}, 1);
  const auto k = filled({4, 8}, 1);
  const auto v = filled({4, 8}, 3);
  const auto out = filled({2, 8}, 0);
#include "attention_1.inc"
  check_near(out.read(), std::vector<f32>(16, 3));
  const auto slopes = device.upload(std::vector<f32>{0.5});
  kernels::copy(device, filled({1}, 0), out);
#include "attention_2.inc"
  check_near(out.read(), std::vector<f32>(16, 3));
}

TEST_CASE("tuning a routine, and a kernel of one's own", "[cpu]") {
  const Device device = Device::open();
  const auto a = filled({2, 3}, 1);
  const auto b = filled({3, 2}, 2);
  const auto c = filled({2, 2}, 0);
#include "tuning_1.inc"
  CHECK(c.read() == std::vector<f32>(4, 6));

  const Stream stream = device.stream();
  const auto x = filled({5}, 1);
// The kernel's parameter has the tensor's name.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wshadow"
#include "tuning_2.inc"
#pragma GCC diagnostic pop
  CHECK(!refusal);
  CHECK(x.read() == std::vector<f32>(5, 2));
}

// NOLINTBEGIN(readability-identifier-naming): NCCL's names, for an all-reduce over one rank.
using cudaStream_t = void*;
constexpr int ncclFloat = 7;
constexpr int ncclSum = 0;
void ncclAllReduce(const void* from, void* to, Index, int, int, int, cudaStream_t) {
  CHECK(from == to);
}
// NOLINTEND(readability-identifier-naming)

TEST_CASE("the caller's stream and pointer", "[cuda]") {
  const Device device = Device::open();
  const Index count = 3;
  const int comm = 0;
  const auto theirs = device.upload(std::vector<f32>{1, 2, 3});
  device.wait();
  void* my_cuda_stream = native_stream(device.stream());
  f32* my_device_pointer = native_address(theirs);
#include "interop_1.inc"
  CHECK(sums == std::vector<f32>{1, 4, 9});
}

TEST_CASE("DLPack in and out", "[cpu]") {
  const Stream stream = Device::open().stream();
  const auto y = filled({2, 3}, 1);
  DLManagedTensorVersioned* managed = to_dlpack(stream, y);
#include "interop_2.inc"
  CHECK(native_address(x.storage()) == native_address(y.storage()));
  CHECK(from_dlpack(stream, out).size() == 6);
}

}  // namespace
}  // namespace manual
