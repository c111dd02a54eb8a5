#pragma once

// SiLU and both forms of GELU, on lines of f32 or f64. Each is x times a probability, and computes
// the small one of the two tails directly: `1 + erf` and `1 + tanh` would cancel to nothing for a
// negative x.

#include "kiln/kernels/tile.hpp"

namespace kiln::kernels {

/// x times the normal distribution function at x.
Val<TileLine> gelu(const Val<TileLine>& x);
/// The same for one number, in the lambda of a `map`.
Val<Any<4>> gelu_of_number(const Val<Any<4>>& x);
/// x times `(1 + tanh(sqrt(2 / pi) * (x + 0.044715 x^3))) / 2`.
Val<TileLine> gelu_tanh(const Val<TileLine>& x);
/// x times `1 / (1 + exp(-x))`.
Val<TileLine> silu(const Val<TileLine>& x);

}  // namespace kiln::kernels
