#pragma once

// A routine that runs from a module has two plans. The *exact* one is the fastest for the call's
// sizes. The *general* one launches the same kernels for all sizes. Nothing here is for users.

#include <functional>

#include "kiln/runtime/queue.hpp"

namespace kiln::detail {

/// Whether this thread follows a general plan, in which no size may shape a kernel.
bool plans_for_any_size();

/// Whether kernels may come from a module, which knows neither the device's workers nor its tuning.
bool plans_for_modules(const Device& device);

/// Whether a general plan is being built. A routine whose number of passes depends on a size then
/// makes those of the other sizes too.
bool builds_for_any_size(const Device& device);

/// While a module is built, adds the general plan of a step that only other calls of the routine
/// take. Otherwise it does nothing.
void also_build(const Queue& queue, const std::function<void()>& launch);

void launch_either_plan(const Queue& queue, const std::function<void()>& launch);

/// Calls `launch`, and if no module has one of its kernels, calls it again for the general plan.
/// A build takes both plans. So until its last kernel, `launch` must not change what it reads.
template <class Launch>
void with_general_plan(const Queue& queue, const Launch& launch) {
  launch_either_plan(queue, std::cref(launch));
}

}  // namespace kiln::detail
