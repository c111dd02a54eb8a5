#pragma once

// The processor that this process runs on.

#include <string>

#include "kiln/core/target.hpp"

namespace kiln {

#ifdef __x86_64__
inline constexpr Architecture host_architecture = Architecture::x86_64;
#else
inline constexpr Architecture host_architecture = Architecture::aarch64;
#endif

/// As `Target::generation`. On x86-64 it is the highest microarchitecture level whose features are
/// all present and enabled by the operating system: 2 to 4, or 0 below v2.
u32 host_generation();

/// The processor's brand string, without the spaces that pad it, or on Arm its part number. Stored
/// tuning results are keyed by it, so its spelling must not change.
std::string host_processor_name();

}  // namespace kiln
