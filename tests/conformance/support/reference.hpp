#pragma once

// What each operation must give, in plain C++. It shares no code with the compiler's evaluator,
// so that a fault in that one cannot hide.

#include <string_view>

#include "conformance/support/numbers.hpp"

namespace conformance {

/// An operation on two values of one type. Those of one operand ignore the second, and
/// comparisons give 0 or 1 in the operands' type.
// clang-format off
enum class Operation {
  add, sub, mul, div, rem, shl, shr, and_, or_, xor_, min, max,
  eq, ne, lt, le, gt, ge, select_lesser, fma,
  neg, abs, not_, sqrt,
};
// clang-format on

std::string_view name_of(Operation operation);

inline bool is_unary(Operation operation) {
  return operation >= Operation::neg;
}

/// Those that the type has.
std::vector<Operation> operations_on(Scalar type);

/// `select_lesser` is `a < b ? a : b`, and `fma` is `fma(a, b, -a)`.
u64 expected(Operation operation, Scalar type, u64 a, u64 b);

u64 expected_cast(Scalar from, Scalar to, u64 bits);

/// An integer, as `cast` would bring it to the type.
inline u64 from_integer(Scalar type, i64 value) {
  return expected_cast(Scalar::i64, type, u64(value));
}

}  // namespace conformance
