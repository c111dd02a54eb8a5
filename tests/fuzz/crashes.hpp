#pragma once

#include <string>

#include "fuzz/generator.hpp"

namespace fuzz {

/// Prints the kernel of that seed, shrunk for as long as it ends its process with the same signal.
/// Call it before any device is open, since each try opens one in a forked child. Returns the
/// program's exit status, which is 0 if the kernel does not crash. With `plants_fault`, any kernel
/// that uses an `add_sat` aborts.
int shrink_crash(u64 seed, const std::string& device, bool plants_fault);

}  // namespace fuzz
