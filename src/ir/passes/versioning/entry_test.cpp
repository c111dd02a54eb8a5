#include "ir/passes/versioning/entry_test.hpp"

#include <utility>

namespace kiln::ir {
namespace {

constexpr Interval testable = {-largest_tested, largest_tested};

/// The limits on one side of a value, negated for the upper side so that the greatest counts. Each
/// is kept as its constant, under the rest of its terms.
using Limits = std::map<Polynomial, i64>;

class TestEmitter {
 public:
  TestEmitter(Builder& builder, const Ranges& ranges, Levels& levels, const FetchAtom& fetch)
      : b_(builder), ranges_(ranges), levels_(levels), fetch_(fetch) {}

  void add(const Requirement& needed) {
    Polynomial moving = terms_from(needed.low, levels_.of(needed.low));
    // What stays behind would need a test of its own, which had better be the launch's.
    if (!(needed.low - moving).interval(ranges_).within(testable) && levels_.of(needed.low) > 0) {
      moving = terms_from(needed.low, 1);
    }
    Polynomial rest = needed.low - moving;
    if (!Interval{rest.constant(), rest.constant()}.within(testable)) {
      moving = std::exchange(rest, 0) + moving;
    }
    if (const Polynomial terms = rest - rest.constant();
        !terms.interval(ranges_).within(testable)) {
      limit(terms, -largest_tested, largest_tested);
    }
    limit(moving, needed.least - rest, needed.most - rest - needed.width);
  }

  Value emit() {
    std::multimap<unsigned, Value> tests;
    for (const auto& [value, sides] : limits_) {
      for (const bool is_upper : {false, true}) {
        const std::vector<Polynomial> limits =
            deciding(sides.at(is_upper ? 1 : 0), is_upper ? value * -1 : value);
        Value limit;
        for (const Polynomial& each : limits) {
          const Value made = number(is_upper ? each * -1 : each);
          limit = limit ? b_.make(is_upper ? Op::min : Op::max, {limit, made}) : made;
        }
        if (limit) {
          const Value test = is_upper ? b_.make(Op::le, {number(value), limit})
                                      : b_.make(Op::le, {limit, number(value)});
          tests.emplace(levels_.of(test), test);
        }
      }
    }
    Value all = b_.boolean(true);
    for (const auto& [level, test] : tests) {
      all = b_.both(all, test);
    }
    return all;
  }

 private:
  Polynomial terms_from(const Polynomial& all, unsigned level) const {
    Polynomial some;
    for (const auto& [factors, coefficient] : all.terms()) {
      if (factors[0] && levels_.of(factors) >= level) {
        some.add(factors, coefficient);
      }
    }
    return some;
  }

  Value number(const Polynomial& value) {
    return emit_polynomial(b_, value, Scalar::i64, levels_, fetch_);
  }

  void limit(const Polynomial& value, const Polynomial& least, const Polynomial& most) {
    // A value and its negation share their limits.
    const bool negates = !value.is_constant() && value.terms().back().coefficient < 0;
    std::array<Limits, 2>& sides = limits_[negates ? value * -1 : value];
    const auto raise = [](Limits& limits, const Polynomial& limit) {
      i64& known = limits.try_emplace(limit - limit.constant(), limit.constant()).first->second;
      known = std::max(known, limit.constant());
    };
    raise(sides.at(negates ? 1 : 0), least);
    raise(sides.at(negates ? 0 : 1), most * -1);
  }

  /// The lower limits that neither the value's own range nor another limit implies, by level.
  std::vector<Polynomial> deciding(const Limits& limits, const Polynomial& value) const {
    constexpr size_t max_compared = 64;
    const auto implies = [&](const Polynomial& high, const Polynomial& low) {
      return (high - low).interval(ranges_).within({0, 4 * Wide{largest_tested}});
    };
    const Interval range = value.interval(ranges_);
    std::vector<Polynomial> kept;
    for (const auto& [terms, constant] : limits) {
      const Polynomial limit = terms + constant;
      if (range.within(testable) && implies(i64(range.low), limit)) {
        continue;
      }
      if (kept.size() < max_compared) {
        if (std::ranges::any_of(kept, [&](const auto& other) { return implies(other, limit); })) {
          continue;
        }
        std::erase_if(kept, [&](const Polynomial& other) { return implies(limit, other); });
      }
      kept.push_back(limit);
    }
    std::ranges::stable_sort(kept, {}, [&](const Polynomial& each) { return levels_.of(each); });
    return kept;
  }

  Builder& b_;
  const Ranges& ranges_;
  Levels& levels_;
  const FetchAtom& fetch_;
  std::map<Polynomial, std::array<Limits, 2>> limits_;
};

unsigned loops_around(const Inst* inst) {
  unsigned count = 0;
  for (; inst != nullptr; inst = inst->parent()) {
    count += is_loop(inst->op) ? 1 : 0;
  }
  return count;
}

}  // namespace

unsigned Levels::of(Value value, int depth) {
  constexpr int max_depth = 200;
  const Inst* inst = function_.owner_of(value);
  if (inst == nullptr) {
    return 0;
  }
  if (const auto found = known_.find(value.id); found != known_.end()) {
    return found->second;
  }
  unsigned level = is_of(inst->op, Family::grid_position) && inst->op != Op::cube_count ? 1 : 0;
  if (!is_pure(inst->op) || depth > max_depth) {
    level = 1 + loops_around(function_.definition(value) != nullptr ? inst->parent() : inst);
  } else if (inst->op != Op::length) {
    for (const Value operand : inst->operands) {
      level = std::max(level, of(operand, depth + 1));
    }
  }
  return known_[value.id] = level;
}

unsigned Levels::of(const Monomial& factors) {
  unsigned level = 0;
  for (const Value atom : factors) {
    level = std::max(level, of(atom));
  }
  return level;
}

unsigned Levels::of(const Polynomial& polynomial) {
  unsigned level = 0;
  for (const Polynomial::Term& term : polynomial.terms()) {
    level = std::max(level, of(term.factors));
  }
  return level;
}

Value emit_polynomial(Builder& builder, const Polynomial& polynomial, Scalar type, Levels& levels,
                      const FetchAtom& fetch) {
  // The terms that share their highest atom are one product with it.
  std::map<std::pair<unsigned, Value>, Polynomial> products;
  for (const auto& [factors, coefficient] : polynomial.terms()) {
    if (factors[0]) {
      const auto rank = [&](Value atom) { return std::pair(levels.of(atom), atom); };
      products[rank(std::ranges::max(factors, {}, rank))].add(factors, coefficient);
    }
  }
  Value sum = builder.zero(type);
  for (const auto& [rank, terms] : products) {
    const Value atom = builder.cast(fetch(rank.second), type);
    const Value factor = emit_polynomial(builder, terms.cofactor(rank.second), type, levels, fetch);
    sum = builder.make(Op::add, {sum, builder.make(Op::mul, {atom, factor})});
  }
  return builder.make(Op::add, {sum, builder.integer(type, polynomial.constant())});
}

Value emit_test(Builder& builder, const std::vector<Requirement>& requirements,
                const Ranges& ranges, Levels& levels, const FetchAtom& fetch) {
  TestEmitter emitter(builder, ranges, levels, fetch);
  for (const Requirement& each : requirements) {
    emitter.add(each);
  }
  return emitter.emit();
}

}  // namespace kiln::ir
