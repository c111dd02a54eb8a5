#pragma once

// Counter-based random numbers. An element depends only on the seed and on its position in the
// output, with the last axis fastest: not on strides, or on the device.

#include "kiln/frontend/kernel.hpp"
#include "kiln/runtime/tensor.hpp"

namespace kiln::kernels {

/// For your own kernels: Philox4x32-10, of Salmon et al., 2011. The key's low half comes first.
Val<Line<u32, 4>> philox(const Val<Line<u32, 4>>& counter, const Val<u64>& key);

/// Element i takes word `(first + i) % 4` of `philox` at the counter `(first + i) / 4`.
struct RandomSequence {
  /// Philox's key.
  u64 seed = 0;
  /// Advance it by an output's size to go on from there.
  u64 first = 0;
};

/// Philox's raw words, as u32.
void random_bits(const detail::Queue& queue, RandomSequence sequence, const AnyTensor& output);
/// Floats in [0, 1), from as many of a word's top bits as the type has digits.
void random_uniform(const detail::Queue& queue, RandomSequence sequence, const AnyTensor& output);
/// Floats of mean 0 and variance 1: the Box-Muller transform of each pair of uniform numbers,
/// which are f64 for that type and else f32.
void random_normal(const detail::Queue& queue, RandomSequence sequence, const AnyTensor& output);

}  // namespace kiln::kernels
