#include "ir/interpreter/races.hpp"

#include <algorithm>
#include <bit>

namespace kiln::ir::interpreter {
namespace {

constexpr size_t writing = 1;
constexpr size_t atomically = 2;

bool happens_before(const Epoch& then, const Epoch& now, const VectorClock& known, bool in_shared) {
  return (then.cube == now.cube && (then.unit == now.unit || then.phase < now.phase)) ||
         (!known.empty() && known.covers(then, in_shared));
}

/// Atomics are atomic only to the units in both of their scopes.
bool are_in_scope(const AccessRecord& a, const AccessRecord& b) {
  const Scope needed = a.when.cube == b.when.cube ? Scope::cube : Scope::device;
  return std::min(a.inst->scope(), b.inst->scope()) >= needed;
}

}  // namespace

void VectorClock::add(const Epoch& now) {
  add(now.cube, now.unit, now.releases + 1);
  add(now.cube, whole_cube, now.phase);
}

void VectorClock::add(u32 cube, u32 unit, u32 limit) {
  std::vector<u32>& own = limits_[cube];
  own.resize(std::max<size_t>(own.size(), unit + 2));
  own[unit + 1] = std::max(own[unit + 1], limit);
}

void VectorClock::add(u32 cube, const std::vector<u32>& limits) {
  std::vector<u32>& own = limits_[cube];
  own.resize(std::max(own.size(), limits.size()));
  std::ranges::transform(limits, own, own.begin(), [](u32 a, u32 b) { return std::max(a, b); });
}

void VectorClock::add(const VectorClock& other) {
  for (const auto& [cube, limits] : other.limits_) {
    add(cube, limits);
  }
}

void VectorClock::add_for_shared(const VectorClock& other) {
  for (const auto& [cube, limits] : other.limits_) {
    add(cube | for_shared, limits);
  }
}

u32 VectorClock::limit(u32 cube, u32 unit) const {
  const auto own = limits_.find(cube);
  return own != limits_.end() && unit + 1 < own->second.size() ? own->second[unit + 1] : 0;
}

bool VectorClock::covers(const Epoch& epoch, bool in_shared) const {
  const auto under = [&](u32 cube) {
    return epoch.releases < limit(cube, epoch.unit) || epoch.phase < limit(cube, whole_cube);
  };
  return under(epoch.cube) || (in_shared && under(epoch.cube | for_shared));
}

const History::Slots* History::find(size_t kind, u64 grain) {
  const Page* page = tables_[kind].empty() ? nullptr : tables_[kind].find(grain / page_grains);
  const u64 i = grain % page_grains;
  return page != nullptr && (page->used >> i & 1) != 0 ? &page->slots[i] : nullptr;
}

const RacingAccess* History::add(u64 address, u64 bytes, const AccessRecord& recorded,
                                 const AccessMode& mode) {
  const size_t kind = (mode.writes ? writing : 0) | (mode.is_atomic ? atomically : 0);
  const auto is_past = [&](const AccessRecord& other) {
    return other.inst == nullptr || happens_before(other.when, mode.now, mode.known, is_shared_);
  };
  racing_ = {};
  for (u64 grain = address / grain_; grain < (address + bytes) / grain_; ++grain) {
    for (size_t other = 0; other < tables_.size(); ++other) {
      const bool may_race = ((kind | other) & writing) != 0;
      const bool is_harmless = mode.changes_nothing && other == writing;
      const Slots* slots = may_race ? find(other, grain) : nullptr;
      for (size_t i = 0; slots != nullptr && i < slots->size(); ++i) {
        const AccessRecord& earlier = (*slots)[i];
        if (!is_past(earlier) && !(is_harmless && earlier.inst->op == Op::store) &&
            !((kind & other & atomically) != 0 && are_in_scope(earlier, recorded))) {
          racing_ = {earlier, (other & writing) != 0};
        }
      }
    }
    Page& page = tables_[kind].find_or_make(grain / page_grains);
    page.used |= u64{1} << grain % page_grains;
    auto& [first, second] = page.slots[grain % page_grains];
    if (is_past(first)) {
      first = recorded;
      second = is_past(second) ? AccessRecord() : second;
    } else if (is_past(second)) {
      second = recorded;
    }
  }
  return racing_.inst != nullptr ? &racing_ : nullptr;
}

void History::clear() {
  for (PageTable<Page>& table : tables_) {
    table.clear();
  }
}

bool History::has_conflict(u64 address, u64 bytes, bool writes) {
  for (u64 grain = address / grain_; grain < (address + bytes) / grain_; ++grain) {
    for (size_t kind = 0; kind < tables_.size(); ++kind) {
      if ((writes || (kind & writing) != 0) && find(kind, grain) != nullptr) {
        return true;
      }
    }
  }
  return false;
}

bool History::may_race_with(const History& later) {
  const auto is_of_narrow_scope = [](const AccessRecord& atomic) {
    return atomic.inst != nullptr && atomic.inst->scope() < Scope::device;
  };
  for (size_t kind = 0; kind < tables_.size(); ++kind) {
    for (const auto& [number, page] : later.tables_[kind].pages()) {
      for (size_t other = 0; other < tables_.size(); ++other) {
        const Page* own = ((kind | other) & writing) != 0 ? tables_[other].find(number) : nullptr;
        for (u64 both = own != nullptr ? own->used & page.used : 0; both != 0; both &= both - 1) {
          if ((kind & other & atomically) == 0 ||
              std::ranges::any_of(own->slots[std::countr_zero(both)], is_of_narrow_scope)) {
            return true;
          }
        }
      }
    }
  }
  return false;
}

void History::append(History& later) {
  for (size_t kind = 0; kind < tables_.size(); ++kind) {
    tables_[kind].take_missing(later.tables_[kind]);
    for (const auto& [number, page] : later.tables_[kind].pages()) {
      Page& own = *tables_[kind].find(number);
      for (u64 left = page.used; left != 0; left &= left - 1) {
        // No later access displaces a record here, so they compete for the empty slots as they did
        // for the first ones of `later`.
        const int i = std::countr_zero(left);
        if (own.slots[i][0].inst == nullptr) {
          own.slots[i] = page.slots[i];
        } else if (own.slots[i][1].inst == nullptr) {
          own.slots[i][1] = page.slots[i][0];
        }
      }
      own.used |= page.used;
    }
  }
}

}  // namespace kiln::ir::interpreter
