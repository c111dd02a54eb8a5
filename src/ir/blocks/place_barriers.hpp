#pragma once

#include <set>

#include "ir/function.hpp"

namespace kiln::ir::blocks {

/// Of the `candidates`, keeps each barrier that stands between two accesses which may conflict, and
/// erases the others. What follows a candidate, up to the next one, must need no barrier in itself.
///
/// Two accesses to one of the `rings` do not count, since their pipeline has barriers of its own.
void place_barriers(Function& kernel, const std::set<const Inst*>& candidates,
                    const std::set<Value>& rings);

}  // namespace kiln::ir::blocks
