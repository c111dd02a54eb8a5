#pragma once

#include "ir/function.hpp"
#include "kiln/core/target.hpp"

namespace kiln::ir {

enum class MathMode : u8 {
  exact,
  /// Shorter formulas, for a kernel that asked for fast math.
  fast,
  /// Fast math on a GPU, where the formulas and division may use `approximate`.
  fast_on_gpu,
};

/// Replaces each op for which `is_math_function` holds with lane-wise arithmetic.
///
/// The exact expansions are the definitions of these ops, so every target with `fused_fma` and
/// `exact_division` gives the same bits, with contraction or without. Other targets get longer
/// steps where those rules matter. An op on constants becomes a constant. An expansion has no loop,
/// and at most one branch: for a huge angle, a long remainder, or the gamma of a negative number.
/// docs/math.md has the errors.
///
/// With `may_call`, a long function that is used many times stays an op on f32 or f64, for the
/// emitter to call.
void expand_math(Function& kernel, const Target& target, MathMode mode = MathMode::exact,
                 bool may_call = false);

/// The exact formula of one op on f32 or f64. Its first parameters are the operands, and it stores
/// the result through the last. It has only pure instructions and `if`s besides.
Function math_function(Op op, Scalar type, const Target& target);

}  // namespace kiln::ir
