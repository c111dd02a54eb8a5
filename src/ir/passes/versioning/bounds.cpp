// The least and the greatest value of a polynomial, over a span's lanes and trips.
//
// A bound's `low` may wrap, as the polynomial does. Its `width` never does: the factors of each
// product are first required to be below 2^31.

#include "ir/passes/versioning/speculation.hpp"

namespace kiln::ir {
namespace {

constexpr i64 largest_factor = (i64{1} << 31) - 1;
/// The widths of all the terms of a polynomial can be added up.
constexpr i64 largest_term = i64{1} << 56;
/// A range that is known when compiling bounds an index only if it is this short.
constexpr Wide largest_static = Wide{1} << 20;

/// How many checks are of an index that is a polynomial of the value.
size_t checks_that_follow(const Function& kernel, Value value) {
  constexpr size_t most_visited = 64;
  std::set<Value> seen = {value};
  std::set<const Inst*> reports;
  for (Values pending = {value}; !pending.empty() && seen.size() < most_visited;) {
    const Value next = pending.back();
    pending.pop_back();
    for (const Inst* user : kernel.users(next)) {
      if (is_report(user->op) && !user->is_rare()) {
        reports.insert(user);
      } else if ((is_ring_op(user->op) || user->op == Op::cast) &&
                 seen.insert(user->result()).second) {
        pending.push_back(user->result());
      }
    }
  }
  return reports.size();
}

}  // namespace

bool Speculation::require(const Form& form, i64 least, i64 most, Needs& needs) {
  join(needs, form.needs);
  if (form.polynomial.interval(ranges_).within({least, most})) {
    return true;
  }
  auto range = bounds(form);
  if (!range) {
    return false;
  }
  limit_width(*range, largest_tested);
  join(needs, range->needs);
  add({.requirement = {{range->low, range->width, least, most}}}, needs);
  return true;
}

void Speculation::require_point(const Polynomial& point, i64 least, i64 most, Needs& needs) {
  if (!point.interval(ranges_).within({least, most})) {
    add({.requirement = {{point, 0, least, most}}}, needs);
  }
}

void Speculation::limit_width(Bounds& bounds, Wide widest) {
  if (bounds.widest > widest) {
    require_point(bounds.width, 0, i64(widest), bounds.needs);
    bounds.widest = widest;
  }
}

Polynomial Speculation::product(const Polynomial& a, const Polynomial& b) {
  const auto result = a.times(b);
  return result ? *result : atom(b_.make(Op::mul, {emit(a), emit(b)}));
}

void Speculation::scale(Bounds& bounds, const Polynomial& factor) {
  const Interval known = factor.interval(ranges_);
  limit_width(bounds, largest_factor);
  require_point(factor, -largest_factor, largest_factor, bounds.needs);
  const Polynomial negative = known.low >= 0 ? 0
                              : known.high <= 0
                                  ? factor
                                  : atom(b_.make(Op::min, {emit(factor), b_.index(0)}));
  bounds.low = product(bounds.low, factor) + product(bounds.width, negative);
  bounds.width = product(bounds.width, factor - negative * 2);
  bounds.widest *= std::min<Wide>(std::max(known.high, -known.low), largest_factor);
  limit_width(bounds, largest_term);
}

std::optional<Speculation::Bounds> Speculation::bounds(const Form& form) {
  // What multiplies each product of atoms that are not points.
  std::map<Monomial, Polynomial> factors;
  for (const auto& [atoms, coefficient] : form.polynomial.terms()) {
    Monomial points{};
    Monomial others{};
    auto* next_point = points.begin();
    auto* next_other = others.begin();
    for (const Value each : atoms) {
      if (each) {
        *(is_point(each) ? next_point++ : next_other++) = each;
      }
    }
    factors[others].add(points, coefficient);
  }
  Bounds sum = {.needs = form.needs};
  for (const auto& [atoms, factor] : factors) {
    if (!atoms[0]) {
      sum.low = sum.low + factor;
      continue;
    }
    auto term = product_bounds(atoms);
    if (!term) {
      return std::nullopt;
    }
    scale(*term, factor);
    sum.low = sum.low + term->low;
    sum.width = sum.width + term->width;
    sum.widest += term->widest;
    join(sum.needs, term->needs);
    limit_width(sum, largest_tested);
  }
  return sum;
}

std::optional<Speculation::Bounds> Speculation::product_bounds(const Monomial& atoms) {
  auto first = atom_bounds(atoms[0]);
  if (!first || !atoms[1]) {
    return first;
  }
  const auto second = atoms[2] ? std::nullopt : atom_bounds(atoms[1]);
  if (!second) {
    return std::nullopt;
  }
  Bounds both = {.widest = Wide{largest_factor} * largest_factor};
  for (const Bounds& each : {*first, *second}) {
    join(both.needs, each.needs);
    add({.requirement = {{each.low, each.width, 0, largest_factor}}}, both.needs);
  }
  both.low = product(first->low, second->low);
  both.width = product(first->low + first->width, second->low + second->width) - both.low;
  return both;
}

std::optional<Speculation::Bounds> Speculation::atom_bounds(Value value) {
  if (const auto found = bounds_.find(value); found != bounds_.end()) {
    return found->second ? found->second : lane_bounds(value);
  }
  const Inst* inst = kernel_.owner_of(value);
  const Interval known = ranges_.of(value);
  std::optional<Bounds> result;
  if (inst != nullptr && inst->op == Op::for_ && inst->index() == value && is_inside(value)) {
    result = index_bounds(*inst);
  } else if (inst != nullptr && is_pure(inst->op)) {
    ++seeking_ends_;
    const Ends limits = ends_by_op(*inst, 0).value_or(Ends());
    --seeking_ends_;
    Needs needs;
    if (limits.low && limits.high) {
      result = {atom(limits.low), atom(limits.high) - atom(limits.low), largest_factor,
                limits.needs};
      require_point(result->low, -largest_tested, largest_tested, result->needs);
      require_point(result->width, 0, largest_factor, result->needs);
    } else if (known.within({-largest_static, largest_static}) && inst->op != Op::cast &&
               (is_of(inst->op, Family::unit_position) || accept(Confidence::guess, needs))) {
      result = {i64(known.low), i64(known.high - known.low), known.high - known.low, needs};
    }
  }
  bounds_[value] = result;
  return result ? result : lane_bounds(value);
}

/// Bounds that are read off the lanes, for a value such as an index from memory. That costs about
/// as much as two checks.
std::optional<Speculation::Bounds> Speculation::lane_bounds(Value value) {
  if (!context_.lane || seeking_ends_ > 0 || is_lane_free(value) || !is_available(value)) {
    return std::nullopt;
  }
  const auto [known, is_new] = lane_bounds_.try_emplace(value);
  Needs needs;
  if (is_new && kernel_.type(value) != Scalar::u64 && checks_that_follow(kernel_, value) >= 2 &&
      accept(Confidence::guess, needs)) {
    const Polynomial low = atom(b_.make(Op::plane_min, {fetch(value)}));
    const Polynomial high = atom(b_.make(Op::plane_max, {fetch(value)}));
    require_point(low, -largest_tested, largest_tested, needs);
    require_point(high - low, 0, largest_factor, needs);
    known->second = {low, high - low, largest_factor, needs};
  }
  return known->second;
}

std::optional<Speculation::Bounds> Speculation::index_bounds(const Inst& loop) {
  const auto start = number(loop.start());
  const auto end = number(loop.end());
  const auto step = number(loop.step());
  if (!start || !end || !step || !is_point(start->polynomial) || !is_point(end->polynomial) ||
      !is_point(step->polynomial)) {
    return std::nullopt;
  }
  const i64 direction = step->polynomial.is_constant() && step->polynomial.constant() < 0 ? -1 : 1;
  const Polynomial stride = step->polynomial * direction;
  Bounds result = {start->polynomial, (end->polynomial - start->polynomial) * direction - 1};
  for (const Form& each : {*start, *end, *step}) {
    join(result.needs, each.needs);
  }
  result.widest = std::clamp<Wide>(result.width.interval(ranges_).high, 0, largest_factor);
  require_point(stride, 1, largest_tested, result.needs);
  require_point(result.width, 0, largest_factor, result.needs);
  // The last index may be short of the end by up to a step. Dividing by one that is not a constant
  // would cost more than a rare fallback.
  if (stride.is_constant() && stride.constant() > 1) {
    const Value distance = b_.cast(emit(result.width), Scalar::u32);
    const Value length = b_.integer(Scalar::u32, std::min(stride.constant(), largest_factor + 1));
    result.width = atom(b_.make(Op::sub, {distance, b_.make(Op::rem, {distance, length})}));
  }
  result.low = direction < 0 ? result.low - result.width : result.low;
  return result;
}

Speculation::Ends Speculation::ends(Value value, int depth) {
  const Inst* inst = kernel_.definition(value);
  const bool is_widened = inst != nullptr && inst->op == Op::cast &&
                          is_integer(kernel_.type(inst->operands[0]).scalar) &&
                          ranges_.of(inst->operands[0]).fits(kernel_.type(value).scalar);
  if (const auto form = number(value, depth)) {
    if (auto range = bounds(*form)) {
      return {emit(range->low), emit(range->low + range->width), range->needs};
    }
  }
  if (is_widened) {
    return ends(inst->operands[0], depth + 1);
  }
  if (auto found = inst != nullptr ? ends_by_op(*inst, depth + 1) : std::nullopt) {
    return *found;
  }
  const Interval known = ranges_.of(value);
  return {known.low >= -largest_static && known.low <= largest_static ? b_.index(known.low)
                                                                      : Value()};
}

/// The ends that follow from an op's operands, where a program uses it to keep an index in range.
std::optional<Speculation::Ends> Speculation::ends_by_op(const Inst& inst, int depth) {
  constexpr int max_depth = 6;
  constexpr std::array limiting = {Op::min, Op::max, Op::div, Op::shr, Op::rem, Op::and_};
  if (depth > max_depth || std::ranges::count(limiting, inst.op) == 0) {
    return std::nullopt;
  }
  const Value first = inst.operands[0];
  const Value last = inst.operands[1];
  const bool is_clamp = inst.op == Op::min || inst.op == Op::max;
  const bool is_wrap = inst.op == Op::rem || inst.op == Op::and_;
  if (!is_clamp && (!is_point(last) || (is_wrap && kernel_.is_constant(last)))) {
    return std::nullopt;
  }
  const Ends b = ends(last, depth);
  const bool is_unsigned = is_wrap && (inst.op == Op::and_ || ranges_.of(first).low >= 0);
  Ends a = is_unsigned ? Ends{b_.index(0)} : ends(first, depth);
  join(a.needs, b.needs);
  if (!accept(Confidence::border, a.needs) || (!is_clamp && !(a.low && b.low && b.high))) {
    return std::nullopt;
  }
  if (is_clamp) {
    const auto combine = [&](Value x, Value y, bool one_is_enough) {
      return x && y ? b_.make(inst.op, {x, y}) : !one_is_enough ? Value() : x ? x : y;
    };
    return Ends{combine(a.low, b.low, inst.op == Op::max),
                combine(a.high, b.high, inst.op == Op::min), a.needs};
  }
  const i64 least = inst.op == Op::div || inst.op == Op::rem ? 1 : 0;
  const i64 most =
      inst.op == Op::shr ? i64(bit_width(kernel_.type(first).scalar)) - 1 : largest_tested;
  require_point(atom(b.low), least, most, a.needs);
  if (is_wrap) {
    require_point(atom(a.low), 0, largest_tested, a.needs);
    return Ends{b_.index(0), b_.make(Op::sub, {b.high, b_.index(least)}), a.needs};
  }
  return Ends{b_.make(inst.op, {a.low, b.low}),
              a.high ? b_.make(inst.op, {a.high, b.low}) : Value(), a.needs};
}

}  // namespace kiln::ir
