#pragma once

// Kernels whose parameters are known only at run time, and their launches.

#include "binding/arrays.hpp"
#include "kiln/runtime/grid.hpp"

namespace kiln::python {

/// A kernel from a source or from a module.
struct LoadedKernel {
  /// Such as `saxpy(Val<f32>, In<f32>, InOut<f32>)`.
  std::string signature() const;

  std::string name;
  std::vector<detail::ParamInfo> params;
  /// Takes one argument for each parameter, and of its kind.
  std::function<void(const detail::Queue&, const Grid&, std::span<const detail::Argument>)> launch;
};

/// Adds `Grid`, `Kernel` and `Launch`.
void bind_kernels(nb::module_& module);

}  // namespace kiln::python
