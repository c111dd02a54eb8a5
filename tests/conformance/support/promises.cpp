#include "conformance/support/promises.hpp"

#include <cmath>
#include <cstdio>
#include <mutex>

#include "conformance/support/harness.hpp"

namespace conformance {
namespace {

bool may_flush(Scalar type, u64 bits) {
  const Target& target = device().target();
  return type == Scalar::f32 ? !target.has(Feature::f32_subnormals) &&
                                   std::fpclassify(from_bits<f32>(bits)) == FP_SUBNORMAL
                             : type == Scalar::f64 && !target.has(Feature::f64_subnormals) &&
                                   std::fpclassify(from_bits<f64>(bits)) == FP_SUBNORMAL;
}

f64 value_of(Scalar type, u64 bits) {
  return type == Scalar::f32 ? from_bits<f32>(bits) : from_bits<f64>(bits);
}

}  // namespace

Numbers within_promises(Numbers inputs) {
  for (u64& bits : inputs.bits) {
    if (may_flush(inputs.type, bits)) {
      static std::once_flag once;
      std::call_once(once,
                     [] { std::puts("SKIPPED: subnormal inputs: the device may flush them"); });
      bits |= u64{60} << (inputs.type == Scalar::f32 ? 23 : 52);
    }
  }
  return inputs;
}

bool is_flushed(Scalar type, u64 got, u64 wanted) {
  // The least normal number may have been rounded up from a subnormal one.
  return (may_flush(type, wanted) || may_flush(type, wanted - 1)) && value_of(type, got) == 0;
}

bool is_let_off(Operation operation, Scalar type, u64 a, u64 b, u64 got) {
  const Target& target = device().target();
  if (!is_floating(type)) {
    return false;
  }
  if (operation == Operation::fma && !target.has(Feature::fused_fma)) {
    return same_number(type, got,
                       expected(Operation::sub, type, expected(Operation::mul, type, a, b), a));
  }
  if ((operation != Operation::div && operation != Operation::sqrt) ||
      target.has(Feature::exact_division)) {
    return false;
  }
  // Vulkan's bounds are in ulp of f32 for both types, and anything for a divisor beyond 2^126.
  const f64 wanted = value_of(type, expected(operation, type, a, b));
  const f64 divisor = std::abs(value_of(type, b));
  return (operation == Operation::div && std::isfinite(divisor) && divisor > 0x1p126) ||
         (std::isnormal(wanted) && std::abs(value_of(type, got) / wanted - 1) <=
                                       (operation == Operation::div ? 0x2.8p-23 : 0x4.8p-23));
}

}  // namespace conformance
