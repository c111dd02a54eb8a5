#pragma once

// What a device is let off, where its Target does not promise a rule. Only Vulkan's do not.

#include "conformance/support/reference.hpp"

namespace conformance {

/// On a device that may flush subnormals, replaces each with a small normal number.
Numbers within_promises(Numbers inputs);

/// Whether `wanted` is a subnormal that the device may flush, and `got` is a zero.
bool is_flushed(Scalar type, u64 got, u64 wanted);

/// Whether a division, square root or fma on these operands may give `got` on this device.
bool is_let_off(Operation operation, Scalar type, u64 a, u64 b, u64 got);

}  // namespace conformance
