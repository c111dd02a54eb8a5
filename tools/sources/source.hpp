#pragma once

// SOURCE on the command line: a C++ file, a shared object, a `.kir` file or `saxpy`.

#include "commands.hpp"
#include "frontend/kernel_state.hpp"

namespace kiln::cli {

struct NamedKernel {
  /// Unique in its source: the name, with the parameters and then `#N` if those are needed to tell
  /// it apart.
  std::string label;
  detail::KernelState* state = nullptr;
};

class Source {
 public:
  /// Loads the source, which runs the initialisers of its globals but not its `main`. Code stays
  /// loaded until the process ends. An empty source stands for the built-in kernel.
  explicit Source(const KernelChoice& choice);
  /// The same for a C++ file that the caller has compiled into `object`.
  Source(std::string path, const std::string& object);

  /// Never empty.
  const std::vector<NamedKernel>& kernels() const { return kernels_; }

  /// By label, by `name<types>`, or with no name if there is only one.
  detail::KernelState& choose(const std::optional<std::string>& name) const;

  /// What a `.kir` file has fixed already. Nothing for any other source.
  const std::optional<ir::Header>& recorded() const { return recorded_; }

 private:
  std::vector<detail::KernelState*> load(const Words& compiler_flags);

  std::string path_;
  std::vector<NamedKernel> kernels_;
  std::optional<ir::Header> recorded_;
  std::shared_ptr<detail::KernelState> from_ir_;
};

/// Whether a path is named as one that `kiln build` writes.
bool is_module(const std::string& path);

/// Such as `saxpy(Val<f32>, In<f32>, InOut<f32>)`.
std::string signature(const detail::KernelState& kernel);

}  // namespace kiln::cli
