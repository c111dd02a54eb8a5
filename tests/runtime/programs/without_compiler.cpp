// Links only core/ and runtime/ less jit/: the runtime for kernels that were compiled elsewhere.

#include <kiln/runtime/device.hpp>

int main() {
  const kiln::Stream stream = kiln::Device::open().new_stream();
  const auto buffer = stream.upload(std::vector<int>{1, 2, 3});
  stream.fill(buffer.slice(1, 1), 7);
  return buffer.read() == std::vector<int>{1, 7, 3} ? 0 : 1;
}
