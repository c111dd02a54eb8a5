#include "ir/folding/algebra.hpp"
#include "ir/folding/evaluate.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

namespace kiln::ir {
namespace {

/// The instruction that is about to be added, with shorthands for matching it against a rule.
struct Match {
  Builder& b;
  const Function& f;
  Op op;
  Type type;
  const Values& all;
  const Attribute& attribute;
  Value x = !all.empty() ? all[0] : Value{};
  Value y = all.size() > 1 ? all[1] : Value{};
  Value z = all.size() > 2 ? all[2] : Value{};

  bool is(Value value, Wide number) const { return f.integer(value) == number; }
  bool is_ones(Value value) const { return f.bits(value) == all_ones(f.type(value).scalar); }
  bool is_real(Value value, f64 number) const {
    return is_float(type.scalar) && f.bits(value) == float_bits(type.scalar, number);
  }
  /// Whether the operands are integers or bools, for which algebra is exact.
  bool exact() const { return !is_float(f.type(x).scalar); }
  /// The operand of `value`, if `wanted` made it.
  Value inside(Value value, Op wanted, size_t operand = 0) const {
    const Inst* inst = f.defined_by(value, wanted);
    return inst != nullptr ? inst->operands[operand] : Value{};
  }
  bool opposed() const { return inside(x, Op::not_) == y || inside(y, Op::not_) == x; }
  Value zero() const { return b.zero(type); }
  Value ones() const { return b.integer(type, -1); }
};

Value when(bool condition, Value value) {
  return condition ? value : Value{};
}

Value fold(const Match& m) {
  const auto meaning = meaning_of(m.op);
  if (meaning == nullptr ||
      !std::ranges::all_of(m.all, [&](Value v) { return m.f.is_constant(v); })) {
    return {};
  }
  const auto bits = [&](Value value) { return m.f.bits(value).value_or(0); };
  const Scalar type = m.f.type(m.all.back()).scalar;
  return m.b.function().constant(m.type,
                                 meaning({type, m.type.scalar, bits(m.x), bits(m.y), bits(m.z)}));
}

/// (v op c1) op c2 becomes v op (c1 op c2).
Value gather_constants(const Match& m) {
  const Value inner = m.inside(m.x, m.op, 1);
  if (!m.exact() || !inner || !m.f.is_constant(inner) || !m.f.is_constant(m.y)) {
    return {};
  }
  return m.b.make(m.op, {m.inside(m.x, m.op), m.b.make(m.op, {inner, m.y})});
}

/// x op (x op v) is x op v for `and` and `or`, whichever way round.
Value absorb(const Match& m) {
  const auto holds = [&](Value outer, Value part) {
    return m.inside(outer, m.op, 0) == part || m.inside(outer, m.op, 1) == part;
  };
  return m.x == m.y || holds(m.x, m.y) ? m.x : when(holds(m.y, m.x), m.y);
}

Value subtract(const Match& m) {
  if (!m.exact()) {
    return when(m.is_real(m.y, 0.0), m.x);
  }
  if (m.f.is_constant(m.y)) {
    return m.b.make(Op::add, {m.x, m.b.make(Op::neg, {m.y})});
  }
  if (m.inside(m.x, Op::add, 0) == m.y) {
    return m.inside(m.x, Op::add, 1);
  }
  return m.inside(m.x, Op::add, 1) == m.y ? m.inside(m.x, Op::add, 0) : when(m.x == m.y, m.zero());
}

/// Dividing by a power of two is multiplying by its reciprocal, where that is a normal number.
Value divide_float(const Match& m) {
  if (m.exact() || !m.f.is_constant(m.y)) {
    return {};
  }
  const f64 divisor = float_value(m.type.scalar, *m.f.bits(m.y));
  int exponent = 0;
  const int widest = m.type.scalar == Scalar::f16 ? 13 : 100;
  if (std::abs(std::frexp(divisor, &exponent)) != 0.5 || std::abs(exponent) > widest) {
    return {};
  }
  return m.b.make(Op::mul, {m.x, m.b.real(m.type, 1 / divisor)});
}

Value shift(const Match& m) {
  if (!m.f.is_constant(m.y)) {
    return {};
  }
  const u64 count = *m.f.bits(m.y) % bit_width(m.type.scalar);
  if (count == 0) {
    return m.x;
  }
  // A left shift becomes a product, so that the analyses need to know only one form.
  if (m.op == Op::shl) {
    return m.b.make(Op::mul, {m.x, m.b.integer(m.type, Wide{1} << count)});
  }
  return m.is(m.y, count) ? Value{} : m.b.make(Op::shr, {m.x, m.b.integer(m.type, count)});
}

Value invert(const Match& m) {
  const Inst* inner = m.f.definition(m.x);
  if (inner == nullptr || !is_comparison(inner->op)) {
    return m.inside(m.x, Op::not_);
  }
  const Value left = inner->operands[0];
  const Value right = inner->operands[1];
  if (inner->op == Op::eq || inner->op == Op::ne) {
    return m.b.make(inner->op == Op::eq ? Op::ne : Op::eq, {left, right});
  }
  if (is_float(m.f.type(left).scalar)) {
    return {};
  }
  return m.b.make(inner->op == Op::lt ? Op::le : Op::lt, {right, left});
}

Value choose(const Match& m) {
  if (m.f.is_constant(m.x) || m.y == m.z) {
    return m.is(m.x, 0) ? m.z : m.y;
  }
  if (const Value inverse = m.inside(m.x, Op::not_)) {
    return m.b.select(inverse, m.z, m.y);
  }
  if (m.type != m.f.type(m.x)) {
    return {};
  }
  if (m.f.is_constant(m.z)) {
    return m.is(m.z, 0) ? m.b.both(m.x, m.y) : m.b.either(m.b.negate(m.x), m.y);
  }
  if (m.f.is_constant(m.y)) {
    return m.is(m.y, 0) ? m.b.both(m.b.negate(m.x), m.z) : m.b.either(m.x, m.z);
  }
  return {};
}

Value convert(const Match& m) {
  if (m.f.type(m.x) == m.type) {
    return m.x;
  }
  const Value source = m.inside(m.x, m.op);
  if (!source) {
    return {};
  }
  const Scalar from = m.f.type(source).scalar;
  const Scalar via = m.f.type(m.x).scalar;
  const bool integral = !is_float(from) && is_integer(via);
  const bool keeps_value = integral && lowest(via) <= lowest(from) && highest(via) >= highest(from);
  const bool keeps_low_bits =
      integral && is_integer(m.type.scalar) && bit_width(via) >= bit_width(m.type.scalar);
  const bool direct = m.op == Op::bit_cast || keeps_value || keeps_low_bits;
  return direct ? m.b.make(m.op, m.type, {source}) : Value{};
}

/// Whether the low `bits` of a value can be computed from narrow operands alone, with no cast left.
bool narrows(const Function& f, Value value, unsigned bits, int depth) {
  const Inst* inst = f.definition(value);
  if (inst == nullptr || depth == 0) {
    return f.is_constant(value);
  }
  if (inst->op == Op::cast || inst->op == Op::splat) {
    const Scalar source = f.type(inst->operands[0]).scalar;
    return is_integer(source) &&
           (bit_width(source) <= bits ||
            (inst->op == Op::splat && narrows(f, inst->operands[0], bits, depth - 1)));
  }
  constexpr std::array keep_low_bits = {Op::add,  Op::sub, Op::mul,  Op::neg,
                                        Op::and_, Op::or_, Op::xor_, Op::not_};
  return std::ranges::count(keep_low_bits, inst->op) != 0 &&
         std::ranges::all_of(inst->operands,
                             [&](Value v) { return narrows(f, v, bits, depth - 1); });
}

/// Undoes C++'s promotion of 8- and 16-bit integers, where only the low bits are kept.
Value compute_narrowly(const Match& m) {
  const Inst* wide = m.f.definition(m.x);
  const Scalar type = m.type.scalar;
  if (wide == nullptr || wide->op == Op::cast || !is_integer(type) || bit_width(type) > 16 ||
      !is_integer(m.f.type(m.x).scalar) || bit_width(m.f.type(m.x).scalar) <= bit_width(type) ||
      !narrows(m.f, m.x, bit_width(type), 8)) {
    return {};
  }
  Values operands;
  for (const Value operand : wide->operands) {
    operands.push_back(m.b.cast(operand, type));
  }
  return m.b.make(wide->op, m.type, operands);
}

Value join_lanes(const Match& m) {
  if (std::ranges::count(m.all, m.x) == std::ssize(m.all)) {
    return m.b.make(Op::splat, m.type, {m.x});
  }
  const Value source = m.inside(m.x, Op::extract);
  for (size_t lane = 0; lane < m.all.size(); ++lane) {
    const Inst* part = m.f.defined_by(m.all[lane], Op::extract);
    if (part == nullptr || part->number() != lane || part->operands[0] != source) {
      return {};
    }
  }
  return when(m.f.type(source) == m.type, source);
}

Value lane_of_made_line(const Match& m) {
  return m.inside(m.x, Op::make_line, std::get<Number>(m.attribute).value);
}

Value length(const Match& m) {
  const Inst* made = m.f.definition(m.x);
  if (made == nullptr) {
    return {};
  }
  if (made->op == Op::reinterpret) {
    const Value source = made->operands[0];
    const size_t from = size_of(m.f.type(source).element());
    const size_t to = size_of(m.f.type(m.x).element());
    const Value count = m.b.make(Op::length, {source});
    return from >= to ? m.b.make(Op::mul, {count, m.b.index(from / to)})
                      : m.b.make(Op::shr, {count, m.b.index(std::countr_zero(to / from))});
  }
  return made->op == Op::slice ? made->operands[2] : m.b.index(made->as<Allocation>().length);
}

struct Rule {
  Op op;
  Value (*apply)(const Match&);
};

// Constants stand on the right of commutative ops by the time that these run.
// clang-format off
constexpr Rule rules[] = {
    {Op::add, [](const Match& m) { return when(m.is(m.y, 0) || m.is_real(m.y, -0.0), m.x); }},
    {Op::add, gather_constants},
    {Op::sub, subtract},
    {Op::mul, [](const Match& m) { return when(m.is(m.y, 1) || m.is_real(m.y, 1.0), m.x); }},
    {Op::mul, [](const Match& m) { return when(m.is(m.y, 0), m.y); }},
    {Op::mul, gather_constants},
    {Op::div, [](const Match& m) { return m.is(m.y, 1) ? m.x : when(m.is(m.y, 0), m.y); }},
    {Op::div, divide_float},
    {Op::rem, [](const Match& m) { return m.is(m.y, 1) ? m.zero() : when(m.is(m.y, 0), m.x); }},
    {Op::neg, [](const Match& m) { return m.inside(m.x, Op::neg); }},
    {Op::min, [](const Match& m) { return when(m.x == m.y, m.x); }},
    {Op::max, [](const Match& m) { return when(m.x == m.y, m.x); }},
    {Op::and_, [](const Match& m) { return when(m.is_ones(m.y), m.x); }},
    {Op::and_, [](const Match& m) { return m.is(m.y, 0) || m.opposed() ? m.zero() : Value{}; }},
    {Op::and_, absorb},
    {Op::and_, gather_constants},
    {Op::or_, [](const Match& m) { return when(m.is(m.y, 0), m.x); }},
    {Op::or_, [](const Match& m) { return m.is_ones(m.y) || m.opposed() ? m.ones() : Value{}; }},
    {Op::or_, absorb},
    {Op::xor_, [](const Match& m) { return m.x == m.y ? m.zero() : when(m.is(m.y, 0), m.x); }},
    {Op::xor_, [](const Match& m) { return m.is_ones(m.y) ? m.b.negate(m.x) : Value{}; }},
    {Op::not_, invert},
    {Op::shl, shift},
    {Op::shr, shift},
    {Op::eq, [](const Match& m) { return m.exact() && m.x == m.y ? m.ones() : Value{}; }},
    {Op::le, [](const Match& m) { return m.exact() && m.x == m.y ? m.ones() : Value{}; }},
    {Op::ne, [](const Match& m) { return m.exact() && m.x == m.y ? m.zero() : Value{}; }},
    {Op::lt, [](const Match& m) { return m.x == m.y ? m.zero() : Value{}; }},
    {Op::select, choose},
    {Op::cast, convert},
    {Op::cast, compute_narrowly},
    {Op::bit_cast, convert},
    {Op::make_line, join_lanes},
    {Op::extract, [](const Match& m) { return m.inside(m.x, Op::splat); }},
    {Op::extract, lane_of_made_line},
    {Op::in_lane, [](const Match& m) { return when(m.f.is_constant(m.x), m.x); }},
    {Op::in_lane, [](const Match& m) { return when(m.f.defined_by(m.x, Op::lane_pos) != nullptr, m.y); }},
    {Op::length, length},
    {Op::reinterpret, [](const Match& m) { return when(m.f.type(m.x) == m.type, m.x); }},
    {Op::load, [](const Match& m) { return m.is(m.z, 0) ? m.zero() : Value{}; }},
    {Op::check, [](const Match& m) { return when(m.is(m.all.back(), 0), m.all.back()); }},
    {Op::plane_any, [](const Match& m) { return when(m.f.is_constant(m.x), m.x); }},
    {Op::plane_all, [](const Match& m) { return when(m.f.is_constant(m.x), m.x); }},
    {Op::cube_any, [](const Match& m) { return when(m.f.is_constant(m.x), m.x); }},
    {Op::plane_shuffle, [](const Match& m) { return when(m.f.is_constant(m.x), m.x); }},
};
// clang-format on

}  // namespace

Value simplified(Builder& builder, Op op, Type result, const Values& operands,
                 const Attribute& attribute) {
  const Match match{builder, builder.function(), op, result, operands, attribute};
  if (const Value folded = fold(match)) {
    return folded;
  }
  if (is_commutative(op) && match.f.is_constant(match.x)) {
    return builder.make(op, result, {match.y, match.x});
  }
  for (const Rule& rule : rules) {
    if (rule.op == op) {
      if (const Value value = rule.apply(match)) {
        return value;
      }
    }
  }
  return {};
}

}  // namespace kiln::ir
