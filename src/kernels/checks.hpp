#pragma once

// What every library kernel checks before it queues anything.

#include "kiln/core/float_mode.hpp"
#include "kiln/frontend/kernel.hpp"
#include "kiln/runtime/tensor.hpp"

namespace kiln::kernels {

inline Scalar type_of(const AnyTensor& tensor) {
  return tensor.storage().element_type().scalar;
}

/// Such as `f32 of shape (3, 4)`.
std::string described(const AnyTensor& tensor);

/// Whether some byte belongs to an element of each. If that is too hard to tell, it says yes.
bool may_overlap(const AnyTensor& first, const AnyTensor& second);
/// Whether two of its own elements may share a byte.
bool may_overlap_itself(const AnyTensor& tensor);

/// One call of a routine. Each check throws UsageError with the caller's line and both shapes.
/// While it lives, the host's own arithmetic is free of the caller's rounding mode and traps.
class Call {
 public:
  /// Checks that the output holds numbers, is on the queue's device, and does not overlap itself.
  Call(std::string_view routine, const detail::Queue& queue, const AnyTensor& output);

  const AnyTensor& output() const { return output_; }

  /// Checks that an input holds numbers, is on the queue's device, and does not overlap the output.
  /// If `may_be_output`, it may have exactly the output's elements.
  void reads(const AnyTensor& input, bool may_be_output = false) const;
  /// The same for memory of any element type.
  void reads_memory(const AnyTensor& input, bool may_be_output = false) const;

  /// Unless `holds`, throws "ROUTINE needs WHAT, but gets INPUT for an output of OUTPUT".
  void require(bool holds, const AnyTensor& input, std::string_view what) const;
  /// The same for the output alone.
  void require(bool holds, std::string_view what) const;

  /// Checks a further output as the constructor does the first, and that the two do not overlap.
  void writes(const AnyTensor& other) const;
  /// Checks that `output` is of an integer type that holds `greatest`.
  void require_positions(const AnyTensor& output, Index greatest, const AnyTensor& input) const;

  /// Checks an axis of the input, which may count from the end, and returns it counted from 0.
  int axis_of(const AnyTensor& input, int axis) const;
  /// The input, broadcast to the output's shape.
  AnyTensor broadcast(const AnyTensor& input, std::string_view name = "an input") const;

 private:
  detail::IeeeFloatMode mode_;
  std::string_view routine_;
  const detail::Queue& queue_;
  const AnyTensor& output_;
};

}  // namespace kiln::kernels
