#pragma once

// Sorting along an axis. docs/library.md has the common rules.
//
// The keys are integers, or floats of 16 bits or more. Equal keys keep their order, and -0 equals
// +0. NaNs come last in either direction. The axis has fewer than 2^31 elements.

#include <optional>

#include "kiln/frontend/kernel.hpp"
#include "kiln/runtime/tensor.hpp"

namespace kiln::kernels {

/// Values that move with their keys. Both tensors have the keys' shape, and one type.
struct SortedValues {
  /// The values, in the keys' first order.
  AnyTensor from;
  /// It may be `from` itself.
  AnyTensor to;
};

/// The options of `sort` and `argsort`.
struct SortOptions {
  /// Puts the greatest key first.
  bool descending = false;
  /// Integers of the keys' shape, which get the position on the axis that each key came from.
  std::optional<AnyTensor> positions = {};
  /// A second tensor to move with the keys.
  std::optional<SortedValues> values = {};
};

/// The output has the type and the shape of `x`, and may be `x` itself.
void sort(const detail::Queue& queue, const AnyTensor& x, int axis, const AnyTensor& output,
          const SortOptions& options = {});

/// Gives only the positions of `sort`.
void argsort(const detail::Queue& queue, const AnyTensor& x, int axis, const AnyTensor& positions,
             bool descending = false);

/// The options of `top_k`.
struct TopOptions {
  /// Takes the least keys, and not the greatest.
  bool smallest = false;
  /// Integers of the output's shape, which get the position on the axis of each key.
  std::optional<AnyTensor> positions = {};
};

/// The first k keys of a descending `sort`, where k is the output's extent on the axis.
void top_k(const detail::Queue& queue, const AnyTensor& x, int axis, const AnyTensor& output,
           const TopOptions& options = {});

}  // namespace kiln::kernels
