#include "ir/analyses/polynomial.hpp"

namespace kiln::ir {
namespace {

constexpr size_t max_terms = 24;

i64 wrapping_product(i64 a, i64 b) {
  return i64(u64(a) * u64(b));
}

size_t degree(const Monomial& factors) {
  return std::ranges::find(factors, Value()) - factors.begin();
}

}  // namespace

i64 Polynomial::coefficient_of(const Monomial& factors) const {
  const auto found = std::ranges::lower_bound(terms_, factors, {}, &Term::factors);
  return found != terms_.end() && found->factors == factors ? found->coefficient : 0;
}

Polynomial Polynomial::cofactor(Value atom) const {
  Polynomial result;
  for (auto [factors, coefficient] : terms_) {
    if (auto* found = std::ranges::find(factors, atom); found != factors.end()) {
      std::shift_left(found, factors.end(), 1);
      factors.back() = {};
      result.add(factors, coefficient);
    }
  }
  return result;
}

bool Polynomial::has_atom(const std::function<bool(Value)>& test) const {
  return std::ranges::any_of(terms_, [&](const Term& term) {
    return std::ranges::any_of(term.factors, [&](Value atom) { return atom && test(atom); });
  });
}

Interval Polynomial::interval(const Ranges& ranges) const {
  constexpr Wide huge = Wide{1} << 100;
  Interval sum;
  for (const auto& [factors, coefficient] : terms_) {
    Interval product = {coefficient, coefficient};
    for (size_t i = 0; i < degree(factors); ++i) {
      if (!product.fits(Scalar::i64) || !ranges.of(factors.at(i)).fits(Scalar::i64)) {
        return {-huge, huge};
      }
      product = unwrapped_result(Op::mul, Scalar::i64, product, ranges.of(factors.at(i)));
    }
    if (!product.within({-huge, huge})) {
      return {-huge, huge};
    }
    sum = {sum.low + product.low, sum.high + product.high};
  }
  return sum;
}

void Polynomial::add(const Monomial& factors, i64 coefficient) {
  const auto found = std::ranges::lower_bound(terms_, factors, {}, &Term::factors);
  if (found == terms_.end() || found->factors != factors) {
    if (coefficient != 0) {
      terms_.insert(found, {factors, coefficient});
    }
    return;
  }
  found->coefficient = i64(u64(found->coefficient) + u64(coefficient));
  if (found->coefficient == 0) {
    terms_.erase(found);
  }
}

Polynomial operator+(Polynomial a, const Polynomial& b) {
  for (const auto& [factors, coefficient] : b.terms_) {
    a.add(factors, coefficient);
  }
  return a;
}

Polynomial operator-(Polynomial a, const Polynomial& b) {
  for (const auto& [factors, coefficient] : b.terms_) {
    a.add(factors, wrapping_product(coefficient, -1));
  }
  return a;
}

Polynomial operator*(const Polynomial& a, i64 factor) {
  Polynomial result;
  for (const auto& [factors, coefficient] : a.terms_) {
    result.add(factors, wrapping_product(coefficient, factor));
  }
  return result;
}

std::optional<Polynomial> Polynomial::times(const Polynomial& other) const {
  if (terms_.size() * other.terms_.size() > max_terms) {
    return std::nullopt;
  }
  Polynomial result;
  for (const Term& a : terms_) {
    for (const Term& b : other.terms_) {
      Monomial factors{};
      const size_t own = degree(a.factors);
      if (own + degree(b.factors) > factors.size()) {
        return std::nullopt;
      }
      std::ranges::merge(std::span(a.factors).first(own),
                         std::span(b.factors).first(degree(b.factors)), factors.begin());
      result.add(factors, wrapping_product(a.coefficient, b.coefficient));
    }
  }
  return result;
}

bool is_ring_op(Op op) {
  return op == Op::add || op == Op::sub || op == Op::neg || op == Op::mul;
}

std::optional<Polynomial> ring_result(const Inst& inst, const Polynomial& first,
                                      const Polynomial& last) {
  constexpr i64 max_coefficient = i64{1} << 26;
  std::optional<Polynomial> result;
  if (inst.op == Op::add || inst.op == Op::sub) {
    result = inst.op == Op::add ? first + last : first - last;
  } else if (inst.op == Op::neg || inst.op == Op::mul) {
    result = inst.op == Op::neg ? first * -1 : first.times(last);
  }
  const auto is_too_large = [](const Polynomial::Term& term) {
    return term.factors[0] &&
           (term.coefficient > max_coefficient || term.coefficient < -max_coefficient);
  };
  const bool is_useful = result && result->terms().size() <= max_terms &&
                         std::ranges::none_of(result->terms(), is_too_large);
  return is_useful ? result : std::nullopt;
}

Polynomial constant_polynomial(const Function& function, Value constant) {
  const Scalar as_signed = integer_type(bit_width(function.type(constant).scalar), true);
  return i64(integer_value(as_signed, function.bits(constant).value()));
}

const Polynomial& IndexPolynomials::of(Value value, int depth) {
  if (const auto found = known_.find(value.id); found != known_.end()) {
    return found->second;
  }
  Polynomial expanded = expand(value, depth + 1);
  return known_[value.id] = std::move(expanded);
}

Polynomial IndexPolynomials::expand(Value value, int depth) {
  constexpr int max_depth = 200;
  if (function_.is_constant(value)) {
    return constant_polynomial(function_, value);
  }
  const Inst* inst = function_.definition(value);
  if (inst == nullptr || depth > max_depth) {
    return Polynomial(value);
  }
  if (is_ring_op(inst->op)) {
    return ring_result(*inst, of(inst->operands[0], depth), of(inst->operands.back(), depth))
        .value_or(Polynomial(value));
  }
  if (inst->op == Op::cast) {
    const Scalar from = function_.type(inst->operands[0]).scalar;
    if (is_integer(from) && bit_width(from) >= (exact_ ? 64 : 32)) {
      return of(inst->operands[0], depth);
    }
  }
  return Polynomial(value);
}

}  // namespace kiln::ir
