#include "backends/cpu/memory/access_runs.hpp"

#include "ir/analyses/polynomial.hpp"
#include "ir/analyses/reference.hpp"

namespace kiln::cpu {
namespace {

using namespace ir;

constexpr i64 longest_run_bytes = 64;
/// More than these at once would keep too many values in registers.
constexpr size_t most_open_runs = 16;

/// A run that may still grow. Its members' offsets are in bytes from `base`.
struct OpenRun {
  Run* run;
  Polynomial base;
  i64 low;
  i64 high;
  /// What a unit has stored since the first load, which must then not move up to it.
  std::set<i64> overwritten;
};

class RunFinder {
 public:
  RunFinder(const Function& kernel, const Uniformity& lanes, std::deque<Run>& runs)
      : kernel_(kernel), lanes_(lanes), runs_(runs) {}

  void visit(const Region& region) {
    std::vector<OpenRun> open;
    for (const Inst& inst : region.insts) {
      if (inst.op == Op::load || inst.op == Op::store) {
        add(inst, open);
      } else if (!is_pure(inst.op) && !is_report(inst.op) && !has_effect(inst.op, hints)) {
        open.clear();
      }
      for (const Region& nested : inst.regions) {
        if (!nested.is_rare()) {
          visit(nested);
        }
      }
    }
  }

 private:
  /// Only a unit's own accesses keep their order. Those of two units would be a race.
  void add(const Inst& access, std::vector<OpenRun>& open) {
    const Type type = accessed_type(kernel_, access);
    const auto size = i64(size_of(type.element()));
    const Polynomial& index =
        (has_small_index(kernel_, access) ? narrow_ : wide_).of(access.operands[1]);
    const bool is_near = index.constant() > -(1 << 24) && index.constant() < 1 << 24;
    const Polynomial base = is_near ? index - index.constant() : index;
    const i64 offset = is_near ? index.constant() * i64(access.pitch()) : 0;
    const auto is_beside = [&](const OpenRun& each) {
      const Inst& other = *each.run->members[0].access;
      return other.operands[0] == access.operands[0] && other.pitch() == access.pitch() &&
             accessed_type(kernel_, other) == type && each.base == base &&
             (offset - each.low) % size == 0;
    };
    const auto holds = [&](const OpenRun& each) {
      return std::ranges::count(each.run->members, offset, &Run::Member::offset) != 0;
    };
    std::erase_if(open, [&](OpenRun& each) {
      const Inst& other = *each.run->members[0].access;
      if ((access.op == Op::load && other.op == Op::load) ||
          !may_alias(kernel_, access.operands[0], other.operands[0])) {
        return false;
      }
      each.overwritten.insert(offset);
      return !is_beside(each) || (other.op == Op::store && holds(each));
    });
    const Layout layout = layout_of(kernel_, lanes_, access);
    if (layout == Layout::uniform || layout == Layout::consecutive) {
      return;
    }
    const i64 longest = layout == Layout::interleaved
                            ? std::abs(*lanes_.of(access.operands[1]).stride) * i64(access.pitch())
                            : longest_run_bytes;
    const auto found = std::ranges::find_if(open, [&](const OpenRun& each) {
      const Inst& other = *each.run->members[0].access;
      return !type.is_line() && other.op == access.op && other.mask() == access.mask() &&
             is_beside(each) && layout_of(kernel_, lanes_, other) == layout && !holds(each) &&
             (access.op == Op::store || !each.overwritten.contains(offset)) &&
             std::max(each.high, offset) - std::min(each.low, offset) + size <= longest;
    });
    const bool is_new = found == open.end();
    if (is_new && open.size() == most_open_runs) {
      open.erase(open.begin());
    }
    // A store that is still waiting for the rest of its run comes after this, too.
    std::set<i64> waiting;
    for (const OpenRun& each : is_new ? std::span(open) : std::span<OpenRun>()) {
      for (const Run::Member& member : each.run->members) {
        if (member.access->op == Op::store && is_beside(each)) {
          waiting.insert(member.offset);
        }
      }
    }
    OpenRun& joined =
        is_new ? open.emplace_back(OpenRun{&runs_.emplace_back(), base, offset, offset, waiting})
               : *found;
    joined.run->members.push_back({&access, offset});
    joined.low = std::min(joined.low, offset);
    joined.high = std::max(joined.high, offset);
  }

  const Function& kernel_;
  const Uniformity& lanes_;
  std::deque<Run>& runs_;
  IndexPolynomials narrow_{kernel_, false};
  IndexPolynomials wide_{kernel_, true};
};

}  // namespace

Layout layout_of(const Function& kernel, const Uniformity& lanes, const Inst& access) {
  const auto stride = lanes.of(access.operands[1]).stride;
  const Type type = accessed_type(kernel, access);
  const auto size = i64(size_of(type.element()));
  if (!stride) {
    return Layout::scattered;
  }
  const i64 bytes = *stride * i64(access.pitch());
  if (bytes == 0) {
    const bool agrees = access.op == Op::load || lanes.of(access.operands[2]).is_uniform();
    return agrees ? Layout::uniform : Layout::scattered;
  }
  if (bytes == size) {
    return Layout::consecutive;
  }
  // From 16 bytes on, a vector for each lane and a transposition are as good.
  const bool is_short =
      bytes == -size || (bytes > size && bytes % size == 0 && (bytes < 16 || bytes <= 3 * size));
  return is_short && !type.is_line() && bytes <= 8 * size ? Layout::interleaved : Layout::scattered;
}

AccessRuns::AccessRuns(const Function& kernel, const Uniformity& lanes) {
  RunFinder(kernel, lanes, runs_).visit(kernel.body);
  for (Run& run : runs_) {
    const auto size = i64(size_of(accessed_type(kernel, *run.members[0].access).element()));
    const i64 low = std::ranges::min(run.members, {}, &Run::Member::offset).offset;
    for (Run::Member& member : run.members) {
      member.offset = (member.offset - low) / size;
      run.extent = std::max(run.extent, member.offset + 1);
      runs_of_[member.access] = &run;
    }
  }
}

}  // namespace kiln::cpu
