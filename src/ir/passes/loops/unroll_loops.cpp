#include "ir/analyses/control.hpp"
#include "ir/analyses/known_values.hpp"
#include "ir/passes/passes.hpp"
#include "ir/rewrite.hpp"

namespace kiln::ir {
namespace {

/// The trip count of a `for`, if its bounds and its step are constants.
std::optional<Wide> count_trips(const Function& kernel, const Inst& loop) {
  KnownValues known(kernel);
  std::array<Wide, Inst::first_value_operand> numbers{};
  for (size_t i = 0; i < numbers.size(); ++i) {
    const auto bits = known(loop.operands[i]);
    if (!bits) {
      return std::nullopt;
    }
    numbers.at(i) = integer_value(kernel.type(loop.operands[i]).scalar, *bits);
  }
  const auto [start, end, step] = numbers;
  const Wide distance = step > 0 ? end - start : start - end;
  return step == 0 || distance <= 0 ? 0 : (distance - 1) / std::max(step, -step) + 1;
}

/// A region's size in instructions. A `for` counts as the seven that it is expanded to.
size_t expanded_size(const Region& region) {
  size_t size = 0;
  walk(region, [&](const Inst& inst) { size += inst.op == Op::for_ ? 7 : 1; });
  return size;
}

/// The trip count of a `loop`, if it is at most `most`. This evaluates the loop's test on
/// constants, so it works for any kind of step: halving as well as adding.
std::optional<size_t> count_trips(const Function& kernel, const Inst& loop, const LoopGuard& guard,
                                  size_t most) {
  const Values& carried = loop.body().args;
  const Values& passed = loop.continuing().args;
  std::vector<std::optional<u64>> state;
  for (const Value first : loop.operands) {
    state.push_back(kernel.bits(first));
  }
  for (size_t trips = 0; trips <= most; ++trips) {
    KnownValues known(kernel);
    for (size_t i = 0; i < carried.size(); ++i) {
      known.give(carried[i], state[i]);
    }
    const auto test = known(guard.condition);
    if (test != u64(guard.stays_if)) {
      return test ? std::optional(trips) : std::nullopt;
    }
    for (size_t i = 0; i < passed.size(); ++i) {
      known.give(passed[i], known(loop.body().terminator().operands[i]));
    }
    for (size_t i = 0; i < carried.size(); ++i) {
      state[i] = known(loop.continuing().terminator().operands[i]);
    }
  }
  return std::nullopt;
}

class Unroller {
 public:
  Unroller(Function& kernel, size_t budget) : kernel_(kernel), budget_(budget) {}

  void visit(Region& region) {
    for (auto inst = region.insts.begin(); inst != region.insts.end();) {
      // A fallback seldom runs, so it stays short.
      for (Region& nested :
           std::span(inst->regions)
               .first(inst->fallback() != Fallback::none ? 1 : inst->regions.size())) {
        visit(nested);
      }
      Builder builder(kernel_, region, inst);
      inst = is_loop(inst->op) && unroll(builder, *inst) ? inst->erase() : std::next(inst);
    }
  }

 private:
  Values renamed(const Values& values) const {
    Values result;
    for (const Value value : values) {
      result.push_back(renamed_or_same(renamed_, value));
    }
    return result;
  }

  void rename(std::span<const Value> from, std::span<const Value> to) {
    for (size_t i = 0; i < from.size(); ++i) {
      renamed_[from[i]] = to[i];
    }
  }

  bool unroll(Builder& builder, const Inst& loop) {
    // A product of fragments counts as one instruction here, and becomes hundreds.
    if (contains(loop, [](const Inst& inst) { return inst.op == Op::fragment_multiply; })) {
      return false;
    }
    return loop.op == Op::for_ ? unroll_for(builder, loop) : unroll_guarded(builder, loop);
  }

  bool unroll_for(Builder& builder, const Inst& loop) {
    const auto trips = runs_whole_trips(loop) ? count_trips(kernel_, loop) : std::nullopt;
    if (!trips || *trips > std::max<size_t>(1, budget_ / (expanded_size(loop.body()) + 1))) {
      return false;
    }
    const InstList& body = loop.body().insts;
    const Value step = builder.cast(loop.step(), kernel_.type(loop.index()).scalar);
    Value index = loop.start();
    Values carried(loop.first_values().begin(), loop.first_values().end());
    for (Wide trip = 0; trip < *trips; ++trip) {
      renamed_[loop.index()] = index;
      rename(loop.carried(), carried);
      copy_insts(builder, body.begin(), std::prev(body.end()), renamed_);
      carried = renamed(body.back().operands);
      index = builder.make(Op::add, {index, step});
    }
    kernel_.replace_uses(loop.results, carried);
    return true;
  }

  bool unroll_guarded(Builder& builder, const Inst& loop) {
    const auto guard = sole_guard_of(loop);
    if (!guard) {
      return false;
    }
    // The guard's test and branch, the `continue` and the step all fold away.
    constexpr size_t overhead = 4;
    const size_t size = expanded_size(loop.body()) - overhead + 1;
    const auto trips = count_trips(kernel_, loop, *guard, std::max<size_t>(1, budget_ / size));
    if (!trips) {
      return false;
    }
    const InstList& body = loop.body().insts;
    const InstList& continuing = loop.continuing().insts;
    rename(loop.body().args, loop.operands);
    for (size_t trip = 0; trip < *trips; ++trip) {
      copy_insts(builder, body.begin(), guard->branch->position(), renamed_);
      copy_insts(builder, std::next(guard->branch->position()), std::prev(body.end()), renamed_);
      rename(loop.continuing().args, renamed(body.back().operands));
      copy_insts(builder, continuing.begin(), std::prev(continuing.end()), renamed_);
      rename(loop.body().args, renamed(continuing.back().operands));
    }
    copy_insts(builder, body.begin(), guard->branch->position(), renamed_);
    kernel_.replace_uses(loop.results, renamed(guard->leave->operands));
    return true;
  }

  Function& kernel_;
  size_t budget_;
  ValueMap<Value> renamed_;
};

}  // namespace

void unroll_loops(Function& kernel, size_t budget) {
  Unroller(kernel, budget).visit(kernel.body);
}

}  // namespace kiln::ir
