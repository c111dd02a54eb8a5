#pragma once

// The device's side of the operations in reference.hpp.

#include <stdexcept>

#include "conformance/support/reference.hpp"
#include "kiln/kiln.hpp"

namespace conformance {

/// T is an integer type, or is chosen at launch.
template <class T>
Val<T> applied(Operation operation, const Val<T>& a, const Val<T>& b) {
  switch (operation) {
    case Operation::add:
      return a + b;
    case Operation::sub:
      return a - b;
    case Operation::mul:
      return a * b;
    case Operation::div:
      return a / b;
    case Operation::rem:
      return a % b;
    case Operation::shl:
      return a << b;
    case Operation::shr:
      return a >> b;
    case Operation::and_:
      return a & b;
    case Operation::or_:
      return a | b;
    case Operation::xor_:
      return a ^ b;
    case Operation::min:
      return min(a, b);
    case Operation::max:
      return max(a, b);
    case Operation::eq:
      return cast<T>(a == b);
    case Operation::ne:
      return cast<T>(a != b);
    case Operation::lt:
      return cast<T>(a < b);
    case Operation::le:
      return cast<T>(a <= b);
    case Operation::gt:
      return cast<T>(a > b);
    case Operation::ge:
      return cast<T>(a >= b);
    case Operation::select_lesser:
      return select(a < b, a, b);
    case Operation::neg:
      return -a;
    case Operation::abs:
      return abs(a);
    case Operation::not_:
      return ~a;
    case Operation::fma:
    case Operation::sqrt:
      if constexpr (!std::integral<T>) {
        return operation == Operation::fma ? fma(a, b, -a) : sqrt(a);
      }
  }
  throw std::logic_error("the type has no such operation");
}

/// A constant of the type that the launch has chosen for T, which must be `type`.
template <class T>
Val<T> constant(Scalar type, u64 bits) {
  if (is_floating(type)) {
    return type == Scalar::f32 ? cast<T>(from_bits<f32>(bits)) : cast<T>(from_bits<f64>(bits));
  }
  return is_signed_integer(type) ? cast<T>(i64(expected_cast(type, Scalar::i64, bits)))
                                 : cast<T>(bits);
}

}  // namespace conformance
