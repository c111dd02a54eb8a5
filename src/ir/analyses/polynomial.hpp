#pragma once

// Integer values as polynomials of other values, which shows how two indices differ and how one
// moves with a lane or a loop.

#include <unordered_map>

#include "ir/analyses/ranges.hpp"

namespace kiln::ir {

/// A product of values, in order of their ids, and then no values. The empty product is 1.
using Monomial = std::array<Value, 4>;

/// A sum of products of *atoms*, modulo 2^64. An atom is a value of any integer type, and stands
/// for its number.
class Polynomial {
 public:
  struct Term {
    friend auto operator<=>(const Term&, const Term&) = default;

    Monomial factors;
    i64 coefficient;
  };

  Polynomial(i64 constant = 0) { add({}, constant); }
  explicit Polynomial(Value atom) { add({atom}, 1); }

  /// In order of their factors, so a constant comes first. No coefficient is 0.
  const std::vector<Term>& terms() const { return terms_; }
  i64 constant() const { return coefficient_of({}); }
  bool is_constant() const { return terms_.size() == size_t(constant() != 0); }
  i64 coefficient_of(const Monomial& factors) const;
  /// What multiplies `atom` in the terms that have it.
  Polynomial cofactor(Value atom) const;
  /// Whether `test` holds for some atom.
  bool has_atom(const std::function<bool(Value)>& test) const;
  /// What the sum can be before it wraps. A bound beyond 2^100 is given as that.
  Interval interval(const Ranges& ranges) const;

  void add(const Monomial& factors, i64 coefficient);
  friend Polynomial operator+(Polynomial a, const Polynomial& b);
  friend Polynomial operator-(Polynomial a, const Polynomial& b);
  friend Polynomial operator*(const Polynomial& a, i64 factor);
  /// Nothing if the product has too many terms, or too high a degree.
  std::optional<Polynomial> times(const Polynomial& other) const;
  friend auto operator<=>(const Polynomial&, const Polynomial&) = default;

 private:
  std::vector<Term> terms_;
};

/// The result of an `add`, `sub`, `neg` or `mul`, modulo its type's size, from those of its
/// operands. Nothing for any other op, for a result too long to be of use, and for a product with a
/// constant so large that it is meant to wrap.
std::optional<Polynomial> ring_result(const Inst& inst, const Polynomial& first,
                                      const Polynomial& last);

bool is_ring_op(Op op);

/// The polynomial of a constant, modulo its type's size: the nearest to 0.
Polynomial constant_polynomial(const Function& function, Value constant);

/// Expands indices modulo 2^32, where a cast between types of 32 bits or more changes nothing. Two
/// indices below 2^31 whose polynomials differ by a small constant differ by just that.
class IndexPolynomials {
 public:
  /// With `exact` they hold modulo 2^64, and a cast from a narrower type is an atom.
  IndexPolynomials(const Function& function, bool exact) : function_(function), exact_(exact) {}

  const Polynomial& of(Value value, int depth = 0);

 private:
  Polynomial expand(Value value, int depth);

  const Function& function_;
  bool exact_;
  std::unordered_map<u32, Polynomial> known_;
};

}  // namespace kiln::ir
