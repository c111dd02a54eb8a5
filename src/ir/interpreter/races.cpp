#include "ir/interpreter/races.hpp"

#include <algorithm>

namespace kiln::ir::interpreter {
namespace {

constexpr size_t writing = 1;
constexpr size_t atomically = 2;

bool happens_before(const Moment& then, const Moment& now, const Knowledge& known) {
  return (then.cube == now.cube && (then.unit == now.unit || then.phase < now.phase)) ||
         (!known.empty() && known.covers(then));
}

/// Atomics are atomic only to the units in both of their scopes.
bool are_in_scope(const Touch& a, const Touch& b) {
  const Scope needed = a.when.cube == b.when.cube ? Scope::cube : Scope::device;
  return std::min(a.inst->scope, b.inst->scope) >= needed;
}

}  // namespace

void Knowledge::add(const Moment& now) {
  Knowledge own;
  own.limits_ = {{{now.cube, now.unit}, now.releases + 1}, {{now.cube, whole_cube}, now.phase}};
  add(own);
}

void Knowledge::add(const Knowledge& other) {
  for (const auto& [who, limit] : other.limits_) {
    limits_[who] = std::max(limits_[who], limit);
  }
}

bool Knowledge::covers(const Moment& moment) const {
  const auto is_below = [&](u32 unit, u32 count) {
    const auto limit = limits_.find({moment.cube, unit});
    return limit != limits_.end() && count < limit->second;
  };
  return is_below(moment.unit, moment.releases) || is_below(whole_cube, moment.phase);
}

History::Slots* History::Table::find(u64 grain, bool makes) {
  const u64 number = grain / page_grains;
  if (number != last_number || (last == nullptr && makes)) {
    last_number = number;
    last = makes || pages.contains(number) ? &pages[number] : nullptr;
  }
  return last != nullptr ? &(*last)[grain % page_grains] : nullptr;
}

const Touch* History::add(u64 address, u64 bytes, const Touch& touch, const Knowledge& known,
                          bool changes_nothing) {
  const u8 effects = info(touch.inst->op).effects;
  const size_t kind =
      ((effects & writes) != 0 ? writing : 0) | ((effects & atomic) != 0 ? atomically : 0);
  const auto is_past = [&](const Touch& other) {
    return other.inst == nullptr || happens_before(other.when, touch.when, known);
  };
  rival_ = {};
  for (u64 grain = address / grain_; grain < (address + bytes) / grain_; ++grain) {
    for (size_t other = 0; other < tables_.size(); ++other) {
      const bool may_race = ((kind | other) & writing) != 0 && !tables_[other].pages.empty() &&
                            !(changes_nothing && other == writing);
      const Slots* slots = may_race ? tables_[other].find(grain, false) : nullptr;
      for (size_t i = 0; slots != nullptr && i < slots->size(); ++i) {
        const Touch& earlier = (*slots)[i];
        if (!is_past(earlier) &&
            !((kind & other & atomically) != 0 && are_in_scope(earlier, touch))) {
          rival_ = earlier;
        }
      }
    }
    auto& [first, second] = *tables_[kind].find(grain, true);
    if (is_past(first)) {
      first = touch;
      second = is_past(second) ? Touch() : second;
    } else if (is_past(second)) {
      second = touch;
    }
  }
  return rival_.inst != nullptr ? &rival_ : nullptr;
}

}  // namespace kiln::ir::interpreter
