#include "builtins.hpp"

#include <kiln/kiln.hpp>

namespace kiln::cli {

std::vector<detail::KernelState*> builtin_kernels() {
  static const auto saxpy = kernel("saxpy", [](Val<f32> a, In<f32> x, InOut<f32> y) {
    auto i = absolute_pos();
    if_(i < y.size(), [&] { y[i] += a * x[i]; });
  });
  return {&saxpy.state()};
}

}  // namespace kiln::cli
