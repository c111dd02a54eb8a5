#include "ir/passes/versioning/speculation.hpp"

#include <bit>

#include "ir/folding/evaluate.hpp"

namespace kiln::ir {
namespace {

constexpr int max_depth = 64;

bool is_whole_number(Type type) {
  return !type.is_reference() && !type.is_line() && is_integer(type.scalar);
}

}  // namespace

Speculation::Speculation(SpanContext& context, const Inst& first, Scope scope, Confidence boldest)
    : context_(context),
      kernel_(context.kernel),
      ranges_(context.lanes.ranges()),
      b_(kernel_, first),
      scope_(scope),
      boldest_(boldest) {}

bool Speculation::is_inside(Value value) const {
  const Inst* inst = kernel_.owner_of(value);
  while (inst != nullptr && !span_.contains(inst)) {
    inst = inst->parent();
  }
  return inst != nullptr;
}

bool Speculation::is_available(Value value, int depth) {
  if (const auto found = available_.find(value); found != available_.end()) {
    return found->second;
  }
  const Inst* inst = kernel_.definition(value);
  const auto has = [&](Value operand) { return is_available(operand, depth + 1); };
  const bool can =
      !is_inside(value) || (inst != nullptr && is_pure(inst->op) && depth < max_depth &&
                            std::ranges::all_of(inst->operands, has));
  return available_[value] = can;
}

Value Speculation::fetch(Value value) {
  if (!is_inside(value)) {
    return value;
  }
  if (!fetched_.contains(value)) {
    const Inst& inst = *kernel_.definition(value);
    Values operands = inst.operands;
    for (Value& operand : operands) {
      operand = fetch(operand);
    }
    fetched_[value] = b_.make(inst.op, kernel_.type(value), operands, inst.attribute);
  }
  return fetched_[value];
}

bool Speculation::moves_with_grid(Value value, int depth) {
  const Inst* inst = kernel_.owner_of(value);
  if (inst == nullptr || depth > max_depth) {
    return false;
  }
  if (!moves_with_grid_.contains(value)) {
    const auto moves = [&](Value operand) { return moves_with_grid(operand, depth + 1); };
    moves_with_grid_[value] =
        inst->op == Op::cube_pos ||
        ((is_pure(inst->op) || is_loop(inst->op)) && std::ranges::any_of(inst->operands, moves));
  }
  return moves_with_grid_[value];
}

bool Speculation::is_point(Value value) {
  return context_.lanes.of(value).scope >= scope_ && is_available(value);
}

bool Speculation::is_point(const Polynomial& polynomial) {
  return !polynomial.has_atom([&](Value atom) { return !is_point(atom); });
}

bool Speculation::is_lane_free(Value atom) const {
  return context_.lanes.of(atom).is_uniform() || lane_free_.contains(atom);
}

bool Speculation::is_lane_free(const Polynomial& polynomial) const {
  return !polynomial.has_atom([&](Value atom) { return !is_lane_free(atom); });
}

bool Speculation::is_affine(const Polynomial& polynomial) const {
  return std::ranges::all_of(polynomial.terms(), [&](const Polynomial::Term& term) {
    return (!term.factors[1] && context_.lanes.of(term.factors[0]).is_affine()) ||
           std::ranges::all_of(term.factors, [&](Value atom) { return is_lane_free(atom); });
  });
}

Value Speculation::emit(const Polynomial& polynomial, Scalar type) {
  return emit_polynomial(b_, polynomial, type, context_.levels,
                         [&](Value value) { return fetch(value); });
}

Polynomial Speculation::atom(Value value) const {
  const auto known = kernel_.integer(value);
  return known ? Polynomial(i64(*known)) : Polynomial(value);
}

void Speculation::add(Assumption assumption, Needs& needs) {
  needs.insert(assumptions_.size());
  assumptions_.push_back(std::move(assumption));
}

bool Speculation::accept(Confidence confidence, Needs& needs) {
  add({confidence}, needs);
  return confidence <= boldest_;
}

Form Speculation::exact(Value value, int depth) {
  if (kernel_.is_constant(value)) {
    return {atom(value)};
  }
  if (const auto found = exact_.find(value); found != exact_.end()) {
    return found->second;
  }
  const Scalar type = kernel_.type(value).scalar;
  Form form = wrapped(value, depth);
  if (bit_width(type) < 64 && !form.polynomial.interval(ranges_).fits(type)) {
    if (!is_point(value) && is_point(form.polynomial)) {
      form.polynomial = atom(emit(form.polynomial, type));
    } else if (is_point(value) ||
               !require(form, i64(lowest(type)), i64(highest(type)), form.needs)) {
      form = {atom(value)};
    }
  }
  return exact_[value] = form;
}

std::optional<Form> Speculation::number(Value value, int depth) {
  const Scalar type = kernel_.type(value).scalar;
  Form form = exact(value, depth);
  const bool fits = bit_width(type) < 64 || require(form, is_signed(type) ? -largest_tested : 0,
                                                    largest_tested, form.needs);
  return fits ? std::optional(form) : std::nullopt;
}

Form Speculation::wrapped(Value value, int depth) {
  if (kernel_.is_constant(value)) {
    return {constant_polynomial(kernel_, value)};
  }
  if (const auto found = wrapped_.find(value); found != wrapped_.end()) {
    return found->second;
  }
  const Inst* inst = kernel_.definition(value);
  std::optional<Form> form;
  if (inst != nullptr && depth < max_depth && meaning_of(inst->op) != nullptr) {
    form = expand(*inst, depth + 1);
  }
  const Variation how = context_.lanes.of(value);
  if (!form && context_.lane && how.is_affine() && !how.is_uniform() && is_available(value)) {
    const Value first = b_.make(Op::in_lane, {fetch(value), b_.index(0)});
    form = {atom(first) + atom(context_.lane) * *how.stride};
  }
  return wrapped_[value] = form.value_or(Form{atom(value)});
}

std::optional<Form> Speculation::expand(const Inst& inst, int depth) {
  if (is_ring_op(inst.op)) {
    Form first = wrapped(inst.operands[0], depth);
    const Form last = wrapped(inst.operands.back(), depth);
    join(first.needs, last.needs);
    const auto result = ring_result(inst, first.polynomial, last.polynomial);
    return result ? std::optional(Form{*result, first.needs}) : std::nullopt;
  }
  if (!is_whole_number(kernel_.type(inst.operands.back()))) {
    return std::nullopt;
  }
  if (inst.op == Op::cast) {
    return expand_cast(inst, depth);
  }
  const Variation how = context_.lanes.of(inst.result());
  if (!context_.lane || how.is_affine()) {
    return std::nullopt;
  }
  std::optional<Form> form = expand_lane_free(inst, depth);
  form = form ? form : expand_piecewise(inst, depth);
  if (form && form->polynomial != atom(inst.result())) {
    add({.value = inst.result(), .polynomial = form->polynomial}, form->needs);
  }
  return form;
}

std::optional<Form> Speculation::expand_cast(const Inst& inst, int depth) {
  const Value source = inst.operands[0];
  const Scalar type = kernel_.type(inst.result()).scalar;
  if (bit_width(type) > bit_width(kernel_.type(source).scalar)) {
    return exact(source, depth);
  }
  // Such a cast may be meant to wrap, so it stays an atom unless it cannot.
  const bool may_be_meant = bit_width(type) < 32 || (bit_width(type) < 64 && is_point(source));
  Form form = wrapped(source, depth);
  return may_be_meant && !form.polynomial.interval(ranges_).fits(type) ? std::nullopt
                                                                       : std::optional(form);
}

/// An op whose operands no longer differ between lanes, under what is assumed of them.
std::optional<Form> Speculation::expand_lane_free(const Inst& inst, int depth) {
  if (inst.op == Op::select) {
    return std::nullopt;
  }
  Form form = {atom(inst.result())};
  std::vector<Polynomial> operands;
  for (const Value operand : inst.operands) {
    const Form each = wrapped(operand, depth);
    if (!is_lane_free(each.polynomial)) {
      return std::nullopt;
    }
    join(form.needs, each.needs);
    operands.push_back(each.polynomial);
  }
  if (!std::ranges::all_of(operands, [&](const Polynomial& each) { return is_point(each); })) {
    lane_free_.insert(inst.result());
    return form;
  }
  Values points;
  for (const Polynomial& each : operands) {
    points.push_back(emit(each, kernel_.type(inst.operands[0]).scalar));
  }
  form.polynomial = atom(b_.make(inst.op, kernel_.type(inst.result()), points));
  return form;
}

/// An op that is linear in a position except at some places, where few planes lie.
std::optional<Form> Speculation::expand_piecewise(const Inst& inst, int depth) {
  if (inst.op == Op::and_ || inst.op == Op::or_ || inst.op == Op::xor_ || inst.op == Op::shr) {
    if (auto form = expand_bits(inst)) {
      return form;
    }
  }
  if (!moves_with_grid(inst.result())) {
    return std::nullopt;
  }
  if (inst.op == Op::min || inst.op == Op::max || inst.op == Op::abs) {
    return expand_clamp(inst, depth);
  }
  return inst.op == Op::select ? expand_select(inst, depth) : expand_division(inst, depth);
}

/// Assumes that the operand that differs between lanes is the one that is chosen.
std::optional<Form> Speculation::expand_clamp(const Inst& inst, int depth) {
  auto moving = number(inst.operands[0], depth);
  auto limit = inst.op == Op::abs ? Form() : number(inst.operands[1], depth);
  if (moving && limit && is_lane_free(moving->polynomial)) {
    std::swap(moving, limit);
  }
  if (!moving || !limit || !is_affine(moving->polynomial) || !is_lane_free(limit->polynomial)) {
    return std::nullopt;
  }
  const Polynomial room = (moving->polynomial - limit->polynomial) * (inst.op == Op::min ? -1 : 1);
  const bool holds = require({room, limit->needs}, 0, largest_tested, moving->needs) &&
                     accept(Confidence::border, moving->needs);
  return holds ? moving : std::nullopt;
}

/// A clamp, a wrap or a mirror that is written as a choice. The usual arm is the only one that
/// differs between lanes, or else the one for a position away from the borders.
std::optional<Form> Speculation::expand_select(const Inst& inst, int depth) {
  const Inst* test = kernel_.definition(inst.operands[0]);
  if (test == nullptr || !is_comparison(test->op) ||
      !is_whole_number(kernel_.type(test->operands[0]))) {
    return std::nullopt;
  }
  const Form taken = wrapped(inst.operands[1], depth);
  const Form other = wrapped(inst.operands[2], depth);
  const bool truth = is_lane_free(taken.polynomial) != is_lane_free(other.polynomial)
                         ? is_lane_free(other.polynomial)
                     : test->op == Op::eq || test->op == Op::ne ? test->op == Op::ne
                                                                : is_usually_below(*test);
  Form usual = truth ? taken : other;
  const bool holds = is_affine(usual.polynomial) && assume(*test, truth, usual.needs) &&
                     accept(Confidence::guess, usual.needs);
  return holds ? std::optional(usual) : std::nullopt;
}

/// Whether the first operand is below the second, away from the borders. A position there lies
/// above a small constant, and below a size.
bool Speculation::is_usually_below(const Inst& comparison) {
  constexpr Wide widest_border = 15;
  const bool first_moves = moves_with_grid(comparison.operands[0]);
  const auto bound = kernel_.integer(comparison.operands[first_moves ? 1 : 0]);
  return first_moves != (bound && *bound <= widest_border);
}

/// Assumes that all lanes have the same quotient. A mask or a shift is such a division.
std::optional<Form> Speculation::expand_division(const Inst& inst, int depth) {
  const auto constant = kernel_.integer(inst.operands.back());
  const Inst* less_one = kernel_.defined_by(inst.operands.back(), Op::add);
  std::optional<Form> divisor;
  if (inst.op == Op::div || inst.op == Op::rem) {
    divisor = number(inst.operands[1], depth);
  } else if (inst.op == Op::shr && constant && *constant > 0 && *constant < 31) {
    divisor = {i64{1} << *constant};
  } else if (inst.op == Op::and_ &&
             (constant || (less_one && kernel_.integer(less_one->operands[1])))) {
    divisor = number(inst.operands[1], depth);
    if (!divisor || !is_point(divisor->polynomial)) {
      return std::nullopt;
    }
    const Value mask = emit(divisor->polynomial);
    divisor->polynomial = divisor->polynomial + 1;
    const Polynomial holes = atom(b_.both(mask, emit(divisor->polynomial)));
    if (holes.is_constant() && holes != 0) {
      return std::nullopt;
    }
    require_point(holes, 0, 0, divisor->needs);
  }
  auto form =
      divisor && is_point(divisor->polynomial) ? number(inst.operands[0], depth) : std::nullopt;
  const auto range = form && is_affine(form->polynomial) ? bounds(*form) : std::nullopt;
  if (!range) {
    return std::nullopt;
  }
  const Polynomial by = divisor->polynomial;
  const i64 span = std::abs(form->polynomial.coefficient_of({context_.lane})) * context_.plane_dim;
  if (by.is_constant() && by.constant() < 2 * span) {
    return std::nullopt;
  }
  const auto [known, is_new] = quotients_.try_emplace({range->low, by});
  if (is_new) {
    known->second = atom(b_.make(Op::div, {emit(range->low), emit(by)}));
  }
  const Polynomial quotient = known->second;
  const Polynomial remainder = form->polynomial - product(quotient, by);
  Needs needs = divisor->needs;
  require_point(by, 1, largest_tested, needs);
  if (!require(*form, 0, largest_tested, needs) ||
      !require({by - 1 - remainder}, 0, largest_tested, needs) ||
      !accept(Confidence::guess, needs)) {
    return std::nullopt;
  }
  return Form{inst.op == Op::div || inst.op == Op::shr ? quotient : remainder, needs};
}

/// A bitwise op of an aligned plane of numbers, such as `i ^ distance`. Assumes that the other
/// operand has none of the bits that number the lanes, or for a shift, that it drops them all.
std::optional<Form> Speculation::expand_bits(const Inst& inst) {
  Value aligned = inst.operands[0];
  Value other = inst.operands[1];
  if (is_commutative(inst.op) && context_.lanes.of(aligned).is_uniform()) {
    std::swap(aligned, other);
  }
  const Variation how = context_.lanes.of(aligned);
  const int lane_bits = std::countr_zero(context_.plane_dim);
  const bool is_mask = inst.op == Op::and_ && kernel_.defined_by(other, Op::add) != nullptr;
  if (!how.is_affine() || how.stride != 1 || how.zeros < lane_bits || !is_available(aligned) ||
      !is_point(other) || is_mask) {
    return std::nullopt;
  }
  const Type type = kernel_.type(other);
  const Value bits = b_.both(
      fetch(other),
      b_.integer(type, (inst.op == Op::shr ? bit_width(type.scalar) : context_.plane_dim) - 1));
  const Interval wanted = inst.op == Op::shr ? Interval{lane_bits, 63} : Interval{0, 0};
  if (const auto known = kernel_.integer(bits); known && !Interval{*known, *known}.within(wanted)) {
    return std::nullopt;
  }
  const Value first = b_.make(Op::in_lane, {fetch(aligned), b_.index(0)});
  Form form = {atom(b_.make(inst.op, {first, fetch(other)}))};
  if (inst.op == Op::or_ || inst.op == Op::xor_) {
    form.polynomial = form.polynomial + atom(context_.lane);
  }
  require_point(atom(bits), i64(wanted.low), i64(wanted.high), form.needs);
  const Confidence confidence = kernel_.is_constant(bits) ? Confidence::sure : Confidence::guess;
  return accept(confidence, form.needs) ? std::optional(form) : std::nullopt;
}

bool Speculation::assume(const Inst& comparison, bool truth, Needs& needs) {
  if (!is_whole_number(kernel_.type(comparison.operands[0]))) {
    return false;
  }
  auto low = number(comparison.operands[0]);
  auto high = number(comparison.operands[1]);
  if (!low || !high || comparison.op == (truth ? Op::eq : Op::ne)) {
    return false;
  }
  bool is_strict = (comparison.op == Op::lt) == truth;
  bool swaps = !truth;
  if (comparison.op == Op::eq || comparison.op == Op::ne) {
    is_strict = true;
    swaps = !is_usually_below(comparison);
  }
  if (swaps) {
    std::swap(low, high);
  }
  join(high->needs, low->needs);
  add({.value = comparison.result(), .polynomial = i64{truth}}, needs);
  return require({high->polynomial - low->polynomial - i64{is_strict}, high->needs}, 0,
                 largest_tested, needs);
}

}  // namespace kiln::ir
