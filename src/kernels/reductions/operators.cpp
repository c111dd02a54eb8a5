#include "kernels/reductions/operators.hpp"

#include <algorithm>
#include <limits>

#include "kernels/numbers.hpp"
#include "kiln/runtime/inspection.hpp"

namespace kiln::kernels {
namespace {

detail::HostNumber identity_of(const Operator& combine, Scalar limits) {
  if (combine.kind == Operator::own) {
    return combine.identity;
  }
  if (combine.kind == Operator::sum || combine.kind == Operator::product) {
    return detail::host_number(combine.kind == Operator::sum ? 0 : 1);
  }
  const bool is_high = combine.kind == Operator::min;
  if (limits >= Scalar::f32) {
    return detail::host_number(std::numeric_limits<f64>::infinity() * (is_high ? 1 : -1));
  }
  const bool has_sign = is_signed_integer(limits);
  const Index bits = limits == Scalar::boolean ? 1 : 8 * bytes_of(limits) - (has_sign ? 1 : 0);
  const u64 highest = ~u64{0} >> (64 - bits);
  return is_high ? detail::host_number(highest) : detail::host_number(has_sign ? i64(~highest) : 0);
}

}  // namespace

TypedOperator TypedOperator::of(const Operator& combine, Scalar type, Scalar limits) {
  const detail::HostNumber identity = identity_of(combine, limits);
  return {combine.kind, type, detail::bits_as(type, identity).value_or(0),
          combine.function ? LambdaRef(*combine.function) : LambdaRef()};
}

TypedOperator TypedOperator::of(const Call& call, const Operator& combine, const AnyTensor& x,
                                const AnyTensor& output) {
  const Scalar from = type_of(x);
  const Scalar to = type_of(output);
  if (combine.function) {
    const auto is_identitys = [&](detail::TypePattern parameter) {
      return parameter.marker >= 0 || parameter.scalar == combine.identity.type;
    };
    call.require(combine.function->parameters.size() == 2 &&
                     std::ranges::all_of(combine.function->parameters, is_identitys),
                 x, "a lambda on two values of its identity's type");
    call.require(widens(from, combine.identity.type), x,
                 "an identity whose type holds the input's values");
    return of(combine, combine.identity.type, from);
  }
  call.require(combine.kind != Operator::own, x, "a lambda for the caller's own operator");
  if (combine.kind == Operator::min || combine.kind == Operator::max) {
    call.require(from == to, x, "an output of its input's type");
    return of(combine, widened(from), from);
  }
  call.require(from >= Scalar::f32 ? is_real(to) : is_whole_number(to), x,
               "floats on both sides, or integers");
  return of(combine, from == Scalar::f64 ? from : widened(to), from);
}

Number TypedOperator::identity() const {
  return Number(detail::record::constant({type, identity_bits}, detail::pattern<Working>(),
                                         detail::Where::current()));
}

Number TypedOperator::operator()(const Number& first, const Number& second) const {
  if (kind == Operator::own) {
    const detail::TypedHandle result = record(std::array{first.handle(), second.handle()});
    const Choice<Any<5>> given({result.type});
    return cast<Working>(Val<Any<5>>(result.handle));
  }
  if (kind == Operator::sum || kind == Operator::product) {
    return kind == Operator::sum ? first + second : first * second;
  }
  if (tracks_position) {
    return select(replaces(second, first), second, first);
  }
  const Number extreme =
      kind == Operator::min ? kiln::min(first, second) : kiln::max(first, second);
  // NOLINTNEXTLINE(misc-redundant-expression): it finds a NaN.
  return select(first != first, first, select(second != second, second, extreme));
}

Val<bool> TypedOperator::replaces(const Number& later, const Number& earlier) const {
  // NOLINTNEXTLINE(misc-redundant-expression): it finds a NaN.
  return (earlier == earlier) & !(kind == Operator::min ? later >= earlier : later <= earlier);
}

}  // namespace kiln::kernels
