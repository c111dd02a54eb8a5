#pragma once

#include "runtime/device_state.hpp"

namespace kiln::detail {

/// The CPU as KILN_CPU_ISA and KILN_CPU_THREADS describe it now: one device for each such pair.
DeviceState& open_cpu_device();

}  // namespace kiln::detail
