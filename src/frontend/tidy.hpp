#pragma once

// The last steps of a recording.

#include "ir/function.hpp"

namespace kiln::detail {

/// Removes each load that nothing used, with its bounds check. `buffer[i]` loads at once, even
/// where it is only stored to.
void drop_unused_loads(ir::Function& function);

/// Logs each `if_` that recorded nothing, since it may hold a `return` meant to end the unit.
/// It is no error: generic code records empty branches too.
void warn_of_empty_branches(const ir::Function& function);

}  // namespace kiln::detail
