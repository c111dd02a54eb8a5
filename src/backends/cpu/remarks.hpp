#pragma once

#include "backends/cpu/schedule/schedule.hpp"
#include "backends/remarks.hpp"

namespace kiln::cpu {

/// The cost model's choices, for the kernel that they were made for.
void remark_on_schedule(const ir::Function& kernel, const Target& target, const Schedule& schedule,
                        Remarks& remarks);

/// The gathers and scatters of a kernel in lockstep.
void remark_on_accesses(ir::Function& kernel, const Schedule& schedule, Remarks& remarks);

}  // namespace kiln::cpu
