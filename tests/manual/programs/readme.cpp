// README's kernels. test_readme.py checks the second one, through README's Python.

// clang-format off
// NOLINTBEGIN(readability-braces-around-statements)
#include "README_1.inc"
#include "README_2.inc"
// NOLINTEND(readability-braces-around-statements)
// clang-format on

int main() {
  const Device device = Device::open();
  const Tensor a(device.upload(std::vector<f32>{1, 2, 3, 4, 5, 6}), {2, 3});
  const Tensor c = device.empty<f32>({2, 2});
  product.launch(device, Grid::blocks({2, 2}, {128, 128}), a, a.permute({1, 0}), c);
  return c.read() == std::vector<f32>{14, 32, 32, 77} ? 0 : 1;
}
