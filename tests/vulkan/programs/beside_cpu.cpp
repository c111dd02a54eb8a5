// Runs a loop of many trips on each device that is named, in that order, and prints its sum.

#include <cstdio>
#include <kiln/kiln.hpp>

using namespace kiln;

int main(int argc, char** argv) try {
  const auto count = kernel("count", [](In<u32> steps, Out<u32> total, Val<i32> trips) {
    Var<u32> sum = 0;
    for (auto i : range(trips)) {
      sum += steps[i & 1];
    }
    total[0] = sum;
  });
  for (const char* name : std::span(argv + 1, argc - 1)) {
    const Device device = Device::open(name);
    const auto total = device.empty<u32>(1);
    count.launch(device, Grid{1, 1}, device.upload(std::vector<u32>{1, 2}), total, 1'000'000);
    std::printf("%s %u\n", name, total.read()[0]);
  }
  return 0;
} catch (const std::exception& error) {
  std::puts(error.what());
  return 1;
}
