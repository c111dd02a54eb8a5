#pragma once

// Discrete Fourier transforms of any length up to 2^28, with NumPy's signs and scales.
//
// A *complex* tensor has a last axis of 2, for the real and the imaginary part. `axis` counts among
// the other axes, so -1 is the one before it. The rest are a batch.

#include "kiln/frontend/kernel.hpp"
#include "kiln/runtime/tensor.hpp"

namespace kiln::kernels {

/// `output[k] = sum of x[j] exp(-2 pi i j k / n)`. Both are complex, of one shape, and the output
/// may be `x` itself.
void fft(const detail::Queue& queue, const AnyTensor& x, int axis, const AnyTensor& output);
/// The inverse, which divides by n.
void ifft(const detail::Queue& queue, const AnyTensor& x, int axis, const AnyTensor& output);

/// The first n / 2 + 1 results of `fft` for n real numbers. The others are their conjugates.
void rfft(const detail::Queue& queue, const AnyTensor& x, int axis, const AnyTensor& output);
/// The inverse of `rfft`. The real output's extent on the axis gives n.
void irfft(const detail::Queue& queue, const AnyTensor& x, int axis, const AnyTensor& output);

}  // namespace kiln::kernels
