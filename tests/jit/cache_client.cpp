// A program for the cache's tests: it multiplies [1, 2, 3, 4] by each factor, and prints the
// results.
//
// Usage: cache_client WIDTH FACTOR...
// The factor reaches the kernel through a helper, so only the recorded IR tells the kernels apart.

#include <cstdio>
#include <kiln/kiln.hpp>
#include <string>

using namespace kiln;

int main(int argc, char** argv) try {
  const auto device = Device::open();
  for (int i = 2; i < argc; ++i) {
    const auto helper = [factor = std::stof(argv[i])](const auto& value) { return value * factor; };
    const auto scale = compose_kernel("scale", [=](In<Lines<f32>> x, Out<Lines<f32>> y) {
      auto position = absolute_pos();
      if_(position < x.size(), [&] { y[position] = helper(x[position]); });
    });
    const int width = std::stoi(argv[1]);
    const auto x = device.upload(std::vector<f32>{1, 2, 3, 4});
    const auto y = device.upload(std::vector<f32>(4, 77));
    scale.launch(device, Grid{1, 4}, x.lines(width), y.lines(width));
    const std::vector<f32> result = y.read();
    std::printf("[%g %g %g %g]\n", result[0], result[1], result[2], result[3]);
  }
} catch (const std::exception& error) {
  std::puts(error.what());
  return 1;
}
