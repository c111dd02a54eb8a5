#pragma once

#include "ir/analyses/polynomial.hpp"
#include "ir/builder.hpp"

namespace kiln::ir {

/// No number that a test compares is larger, so that sums of a few of them cannot wrap.
inline constexpr i64 largest_tested = i64{1} << 59;

/// Says that all of `low` to `low + width` lies from `least` to `most`. `width` is known to be from
/// 0 to `largest_tested`, and the polynomials mean their values as an i64.
struct Requirement {
  Polynomial low;
  Polynomial width;
  i64 least = -largest_tested;
  i64 most = largest_tested;
};

/// How often values change: 0 for once in a launch, 1 for once in a cube, and one more for each
/// loop. Arithmetic that goes in order of level leaves the most for `hoist_invariants`.
class Levels {
 public:
  explicit Levels(const Function& function) : function_(function) {}

  unsigned of(Value value, int depth = 0);
  unsigned of(const Monomial& factors);
  unsigned of(const Polynomial& polynomial);

 private:
  const Function& function_;
  std::unordered_map<u32, unsigned> known_;
};

/// Gives an atom's value at the builder's position.
using FetchAtom = std::function<Value(Value)>;

/// Emits a polynomial in an integer type: the terms by level, and the constant last.
Value emit_polynomial(Builder& builder, const Polynomial& polynomial, Scalar type, Levels& levels,
                      const FetchAtom& fetch);

/// Emits the test that all the requirements hold. Those that differ only in terms of a lower level
/// share one comparison at each end, so `x[i - 1]`, `x[i + n]` and `y[i]` cost two in all.
Value emit_test(Builder& builder, const std::vector<Requirement>& requirements,
                const Ranges& ranges, Levels& levels, const FetchAtom& fetch);

}  // namespace kiln::ir
