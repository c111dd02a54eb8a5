#pragma once

// Reductions and scans. Each has one order, which docs/library.md states. It depends on nothing but
// the length, so the bits are the same in any batch and layout, and on every device.

#include <optional>

#include "kiln/kernels/device_function.hpp"
#include "kiln/runtime/tensor.hpp"

namespace kiln::kernels {

/// The binary operator of a reduction or a scan.
struct Operator {
  /// The library's operators, and `own` for a custom one.
  enum Kind : u8 { sum, product, min, max, own };

  /// One of the library's, such as `Operator::max`.
  Operator(Kind which) : kind(which) {}
  /// A custom operator: `combine` is a lambda on two values of the type of `neutral`, which is its
  /// identity. It must be associative, but need not be commutative.
  template <detail::Number T>
  Operator(T neutral, detail::DeviceFunction combine)
      : kind(own), identity(detail::host_number(neutral)), function(std::move(combine)) {}

  /// For Kiln's own use.
  /// @{
  Kind kind;
  detail::HostNumber identity;
  std::optional<detail::DeviceFunction> function;
  /// @}
};

/// The axes to reduce. A negative one counts from the end.
struct ReducedAxes {
  /// One axis, a list of them, or `all_axes`.
  ReducedAxes(int axis) : list(std::vector{axis}) {}
  ReducedAxes(std::initializer_list<int> axes) : list(axes) {}
  ReducedAxes(std::vector<int> axes) : list(std::move(axes)) {}
  ReducedAxes(std::nullopt_t) {}

  /// Unset for all axes.
  std::optional<std::vector<int>> list;
};

/// Pass it as ReducedAxes to reduce every axis.
inline constexpr std::nullopt_t all_axes = std::nullopt;

// The output has the shape of `x` without those axes, or with an extent of 1 for each.
//
// Floats go to any float type, and are combined in f32, or in f64 if either side has that. Integers
// and booleans go to any integer type, and wrap.

/// Reduces the axes with `combine`. With no elements it gives the identity, but `min` and `max`
/// throw.
void reduce(const detail::Queue& queue, const AnyTensor& x, const ReducedAxes& axes,
            const AnyTensor& output, const Operator& combine);

/// `reduce` by addition.
void sum(const detail::Queue& queue, const AnyTensor& x, const ReducedAxes& axes,
         const AnyTensor& output);
/// The sum divided by the count. It takes only floats.
void mean(const detail::Queue& queue, const AnyTensor& x, const ReducedAxes& axes,
          const AnyTensor& output);
/// `reduce` by multiplication.
void product(const detail::Queue& queue, const AnyTensor& x, const ReducedAxes& axes,
             const AnyTensor& output);

// For these two the output has the type of `x`. A NaN wins, and -0 is below +0.
/// The least.
void min(const detail::Queue& queue, const AnyTensor& x, const ReducedAxes& axes,
         const AnyTensor& output);
/// The greatest.
void max(const detail::Queue& queue, const AnyTensor& x, const ReducedAxes& axes,
         const AnyTensor& output);

// These two give an integer: the position within the reduced axes, with the last one fastest.
// A NaN wins, and of equal values the first.
/// Where the least is.
void argmin(const detail::Queue& queue, const AnyTensor& x, const ReducedAxes& axes,
            const AnyTensor& output);
/// Where the greatest is.
void argmax(const detail::Queue& queue, const AnyTensor& x, const ReducedAxes& axes,
            const AnyTensor& output);

/// The options of `scan`.
struct ScanOptions {
  /// The operator.
  Operator combine = Operator::sum;
  /// Leaves each element out of its own result. The first is then the identity.
  bool exclusive = false;
  /// Goes from the end of the axis.
  bool reverse = false;
};

/// The running sums along an axis. The output has the shape of `x`, and may be `x` itself.
void scan(const detail::Queue& queue, const AnyTensor& x, int axis, const AnyTensor& output,
          const ScanOptions& options = {});

}  // namespace kiln::kernels
