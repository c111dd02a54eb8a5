#pragma once

#include <vector>

#include "kiln/frontend/kernel.hpp"

namespace kiln::cli {

/// The kernels that a command can name in place of a file.
std::vector<detail::KernelState*> builtin_kernels();

}  // namespace kiln::cli
