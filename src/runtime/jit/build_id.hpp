#pragma once

#include <string>

namespace kiln::jit {

/// The linker's hash of the file that holds this compiler, LLVM included. Empty if it wrote none.
const std::string& build_id();

}  // namespace kiln::jit
