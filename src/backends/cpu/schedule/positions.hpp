#pragma once

// The forms in which a kernel computes its unit's position on each axis.

#include "ir/function.hpp"

namespace kiln::cpu {

/// Whether this is a `cube_pos` that changes from one cube to the next on x.
bool is_along_strip(const ir::Inst& inst);

/// Whether this gives the unit's place on x in its cube.
bool is_column(const ir::Function& kernel, const ir::Inst& inst);

/// If this divides `unit_pos` by some number of the cube's rows, that number.
std::optional<Wide> rows_in_divisor(const ir::Function& kernel, const ir::Inst& inst);

/// If this is the cube's position times its side on x, plus the unit's column: the position's axis.
std::optional<ir::GridAxis> absolute_axis(const ir::Function& kernel, const ir::Inst& inst);

/// Whether the kernel learns its place on x only in that form, so that a plane keeps its strides
/// when it spans cubes.
bool has_only_absolute_columns(const ir::Function& kernel);

}  // namespace kiln::cpu
