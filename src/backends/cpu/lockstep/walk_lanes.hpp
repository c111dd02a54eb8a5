#pragma once

#include "ir/analyses/uniformity.hpp"
#include "ir/builder.hpp"

namespace kiln::cpu {

/// Appends a loop over the lanes of `mask`, in which each runs a copy of `loop` by itself, from
/// `first_values`. Every value in the copy is uniform, so it is scalar code.
///
/// `variation` tells of the values from outside. Gives the results, in the lanes of `mask`.
ir::Values walk_lanes(ir::Builder& b, const ir::Inst& loop, const ir::Values& first_values,
                      ir::Value mask, const std::function<ir::Variation(ir::Value)>& variation,
                      u32 plane_dim);

}  // namespace kiln::cpu
