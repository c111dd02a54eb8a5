#pragma once

#include <llvm/IR/Module.h>

#include "backends/cpu/schedule/schedule.hpp"
#include "core/binary.hpp"

namespace kiln::cpu {

/// Emits a lockstep kernel as one function that runs a range of cubes, and its device functions as
/// ones that run a plane. Sets the memory that the Binary needs.
///
/// `target` has the schedule's width, and `plane_dim` is the processor's own.
void emit_kernel(ir::Function& kernel, const Target& target, u32 plane_dim,
                 const Schedule& schedule, llvm::Module& module, Binary& binary);

}  // namespace kiln::cpu
