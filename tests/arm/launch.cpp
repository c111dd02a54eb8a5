// launch MODULE: runs each kernel of kernels.cpp on the CPU, and prints every word or the error.

#include <iostream>

#include "kiln/core/error.hpp"
#include "kiln/runtime.hpp"

using namespace kiln;

namespace {

void launch_all(const char* path) {
  const Device device = Device::open("cpu");
  std::cerr << "The target is " << device.target().name << ".\n";
  // Zeros, infinities, a NaN, a subnormal and the limits of integers come first.
  std::vector<u32> words = {0, 0x80000000, 0x7f800000, 0xff800000, 0x7fa00000,
                            1, 0x3f800000, 0x7fffffff, 0xffffffff};
  for (u32 state = 1; words.size() < 300;) {
    words.push_back(state = state * 1664525 + 1013904223);
  }
  const Module module = Module::load(path);
  for (const char* name : {"floats", "integers", "branches", "together", "beyond"}) {
    const auto out = device.upload(std::vector<u32>(words.size()));
    module.kernel(name).launch(device, Grid{10, 30}, device.upload(words), out);
    for (const u32 word : out.read()) {
      std::cout << name << ' ' << word << '\n';
    }
  }
}

}  // namespace

int main(int count, char** arguments) {
  try {
    launch_all(count == 2 ? arguments[1] : "");
  } catch (const std::exception& error) {
    std::cout << error.what() << '\n';
  }
}
