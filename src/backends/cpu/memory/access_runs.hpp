#pragma once

// How the lanes of each load and store lie in memory, and which accesses are done together.

#include <deque>
#include <unordered_map>

#include "ir/analyses/uniformity.hpp"

namespace kiln::cpu {

enum class Layout : u8 {
  /// One address for the plane.
  uniform,
  /// Each lane follows the one before it.
  consecutive,
  /// A constant distance that is short enough for whole vectors and shuffles.
  interleaved,
  /// Each lane has an address of its own.
  scattered,
};

Layout layout_of(const ir::Function& kernel, const ir::Uniformity& lanes, const ir::Inst& access);

/// Loads, or stores, of neighbouring elements under one mask, such as the fields of a struct. They
/// are all done at the first load, or at the last store.
struct Run {
  struct Member {
    const ir::Inst* access;
    /// In elements, from the run's lowest.
    i64 offset;
  };

  const Member& leader() const {
    return members.front().access->op == ir::Op::load ? members.front() : members.back();
  }

  /// In the order of the kernel.
  std::vector<Member> members;
  /// The elements from the lowest to the highest.
  i64 extent = 1;
};

/// Puts each interleaved or scattered access into a run, unless it is in a rare fallback.
class AccessRuns {
 public:
  AccessRuns(const ir::Function& kernel, const ir::Uniformity& lanes);

  const Run* of(const ir::Inst& access) const {
    const auto found = runs_of_.find(&access);
    return found != runs_of_.end() ? found->second : nullptr;
  }

 private:
  std::deque<Run> runs_;
  std::unordered_map<const ir::Inst*, const Run*> runs_of_;
};

}  // namespace kiln::cpu
