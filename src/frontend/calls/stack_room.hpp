#pragma once

namespace kiln::detail {

/// Whether this thread has so little stack left that a recursion must be stopped now. On a stack
/// that is not the thread's own, such as a fiber's, it is false.
bool is_stack_nearly_full();

}  // namespace kiln::detail
