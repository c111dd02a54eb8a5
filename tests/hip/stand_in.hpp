#pragma once

// What tests may ask of the stand-in HIP library. Its devices are a gfx90a, a gfx942, a gfx1100, a
// gfx1200 and a gfx803.

#include <cstdint>
#include <vector>

namespace stand_in {

/// The arguments of the last launch, read at the offsets that the code object's metadata gives.
const std::vector<std::uint64_t>& last_arguments();
int launch_count();

}  // namespace stand_in

// NOLINTBEGIN(readability-identifier-naming)
extern "C" int hipGetDevice(int* device);
extern "C" int hipSetDevice(int device);
// NOLINTEND(readability-identifier-naming)
