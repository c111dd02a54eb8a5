#pragma once

// A formula's rare case, such as a huge angle, stands in an `if` that the usual case skips.

#include <functional>
#include <vector>

#include "ir/math/expr.hpp"

namespace kiln::ir::math {

/// Whether rarely needed code may stand in an `if`.
enum class Branching : u8 { forbidden, allowed };

/// What `mended` gives if `is_rare` holds in any lane, and otherwise `ordinary`.
///
/// `mended` must give the ordinary values in the lanes that are not rare, because it runs
/// unconditionally where a branch is forbidden or would keep constants from folding. It must add
/// its instructions with the builder that it is given: see `Expr::in`.
std::vector<Expr> mend_if(Expr is_rare, const std::vector<Expr>& ordinary, Branching branching,
                          const std::function<std::vector<Expr>(Builder&)>& mended);

}  // namespace kiln::ir::math
