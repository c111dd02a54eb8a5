#pragma once

// The kernel's C++ lines as LLVM's debug information, for debuggers and profilers.

#include "core/diagnostics/location.hpp"

namespace llvm {
class IRBuilderBase;
class Module;
}  // namespace llvm

namespace kiln {

/// Makes `mark_line` take effect in this module. `kernel` is where the kernel is defined.
void keep_source_lines(llvm::Module& module, Location kernel);

/// Gives that line to what the builder emits next, if its module keeps lines.
void mark_line(llvm::IRBuilderBase& b, Location location);

}  // namespace kiln
