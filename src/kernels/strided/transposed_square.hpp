#pragma once

// For a cube of one plane, as on a CPU, where a GPU would go through shared memory.

#include "kernels/strided/strided.hpp"

namespace kiln::kernels {

/// Transposes in registers: number i of lane j becomes number j of lane i. `square` has as many
/// numbers as the plane has lanes.
Numbers transposed_square(const Numbers& square);

}  // namespace kiln::kernels
