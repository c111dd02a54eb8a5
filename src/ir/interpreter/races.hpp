#pragma once

// Finds races by the happens-before relation, with vector clocks, so the order in which units ran
// does not matter.
//
// One access happens before another if it is earlier in the same unit, if a barrier of their cube
// stands between them, or if a chain of those and of releases and acquires leads from it.

#include <memory>

#include "ir/function.hpp"
#include "ir/interpreter/page_table.hpp"

namespace kiln::ir::interpreter {

/// A stretch of one unit's run between two barriers or releases.
///
/// An async op runs in an epoch of an *agent*: a virtual unit, numbered after the real ones. A
/// barrier of the cube does not end an agent's epoch.
struct Epoch {
  u32 cube = 0;
  u32 unit = 0;
  /// The barriers that its cube has passed, and the releases that its unit has made.
  u32 phase = 0;
  u32 releases = 0;
};

/// A set of epochs: those that happen before a unit's next access, or that an atomic has released.
class VectorClock {
 public:
  /// Stands for all the units of a cube. Its `limit` counts phases, and not releases.
  static constexpr u32 whole_cube = ~0U;

  /// Adds a unit's epochs up to and including `now`, and the earlier phases of its cube.
  void add(const Epoch& now);
  void add(const VectorClock& other);
  /// Adds the epochs of a unit or an agent that have fewer `releases` than `limit`.
  void add(u32 cube, u32 unit, u32 limit);
  /// Adds epochs that order only the accesses to shared memory, even once they are passed on.
  void add_for_shared(const VectorClock& other);
  u32 limit(u32 cube, u32 unit) const;
  bool covers(const Epoch& epoch, bool in_shared) const;
  bool empty() const { return limits_.empty(); }

 private:
  /// Set in a key of `limits_` for the epochs that `add_for_shared` adds.
  static constexpr u32 for_shared = 1U << 31;

  void add(u32 cube, const std::vector<u32>& limits);

  /// For each cube: the first phase that is not covered, and then each unit's first release that is
  /// not.
  std::map<u32, std::vector<u32>> limits_;
};

struct AccessRecord {
  /// Null in an empty slot.
  const Inst* inst = nullptr;
  Epoch when;
};

/// The earlier of two accesses that race.
struct RacingAccess : AccessRecord {
  bool wrote = false;
};

/// How an access is made.
struct AccessMode {
  /// The epoch and the clock of the unit. For an async op, the access itself has its agent's epoch.
  const Epoch& now;
  const VectorClock& known;
  bool writes = false;
  bool is_atomic = false;
  bool changes_nothing = false;
};

/// The accesses to one space so far.
///
/// For each byte and each kind of access it keeps two that are not ordered with each other. An
/// access that races with a third also races with one of these, unless it has acquired both and not
/// the third.
class History {
 public:
  /// No access starts or ends between multiples of `grain`.
  History(u64 grain, bool is_shared) : grain_(grain), is_shared_(is_shared) {}

  /// Notes an access, and gives an earlier one that it races with. A store that changes nothing
  /// does not race with other stores, since their order cannot show.
  const RacingAccess* add(u64 address, u64 bytes, const AccessRecord& recorded,
                          const AccessMode& mode);
  void clear();
  u64 grain() const { return grain_; }

  /// Whether any access to these bytes was a write. If `writes`, whether there was any at all.
  bool has_conflict(u64 address, u64 bytes, bool writes);

  // In these two, `later` holds the accesses of other cubes, which are ordered with none here.
  /// False only if none of them races with one here. It takes their atomics to be of the device's
  /// scope.
  bool may_race_with(const History& later);
  /// Has the effect of adding each of them in turn. It takes pages out of `later`.
  void append(History& later);

 private:
  static constexpr u64 page_grains = 64;
  using Slots = std::array<AccessRecord, 2>;

  struct Page {
    /// A bit for each grain that has been accessed. The first slot of such a grain is never empty.
    u64 used = 0;
    std::array<Slots, page_grains> slots;
  };

  /// Null if the grain has had no access of that kind.
  const Slots* find(size_t kind, u64 grain);

  u64 grain_;
  bool is_shared_;
  /// One for each kind of access. The index is 1 for a write, plus 2 for an atomic.
  std::array<PageTable<Page>, 4> tables_;
  RacingAccess racing_;
};

}  // namespace kiln::ir::interpreter
