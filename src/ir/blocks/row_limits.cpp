// Which rows of a block matter, where a kernel's last cube has fewer than the others.

#include "ir/blocks/plan.hpp"

namespace kiln::ir::blocks {
namespace {

/// Whether a row of the block matters only to the same row of the op's results.
bool keeps_rows(const Function& kernel, const Inst& inst, Value block) {
  if (inst.op == Op::dot) {
    return inst.operands[1] != block;
  }
  return is_block_function(inst.op) && is_total(inst) &&
         (inst.op == Op::map || padded_axis(kernel.type(block).shape, inst.number()) != row_axis);
}

/// The one op that a `map` applies, if it is this one and gives its result.
const Inst* only_op(const Inst* map, Op op) {
  const bool is_alone = map != nullptr && map->op == Op::map && map->body().insts.size() == 2;
  const Inst* inst = is_alone ? &map->body().insts.front() : nullptr;
  return inst != nullptr && inst->op == op &&
                 map->body().terminator().operands.values() == inst->results.values()
             ? inst
             : nullptr;
}

/// Where `test`, in the function of `map`, is `row < end`.
std::optional<RowLimit> limit_by(const Function& kernel, const Inst& map, const Inst& test) {
  const std::span<const Value> args = map.body().args.values();
  const auto found = std::ranges::find(args, test.operands[0]);
  if (found == args.end() || kernel.is_defined_in(test.operands[1], map)) {
    return std::nullopt;
  }
  const Inst* rows = kernel.defined_by(map.operands[found - args.begin()], Op::iota);
  const BlockShape shape = rows != nullptr ? kernel.type(rows->result()).shape : BlockShape();
  return rows != nullptr && padded_axis(shape, rows->number()) == row_axis &&
                 sides_of(shape)[row_axis] > 1
             ? std::optional(RowLimit{test.operands[1]})
             : std::nullopt;
}

}  // namespace

std::optional<RowLimit> Plan::guard_of(const Inst& map) const {
  // The test, the branch, and the function's end.
  if (map.op != Op::map || !map.results.empty() || map.body().insts.size() != 3) {
    return std::nullopt;
  }
  const Inst& test = map.body().insts.front();
  const Inst& branch = *std::next(map.body().insts.begin());
  return test.op == Op::lt && branch.op == Op::if_ && branch.operands[0] == test.result() &&
                 branch.regions[1].insts.size() == 1
             ? limit_by(kernel_, map, test)
             : std::nullopt;
}

std::optional<RowLimit> Plan::limit_in(const Inst& user, Value block) const {
  if (user.op == Op::store_block) {
    const BlockAccess access(kernel_, user);
    const size_t axis = *access.tensor_axis(row_axis);
    return RowLimit{access.extents[axis], access.start[axis]};
  }
  const Inst* choice = only_op(&user, Op::select);
  if (choice == nullptr || user.operands.size() != 2 || user.operands[0] == block ||
      choice->operands[0] != user.body().args[0] || choice->operands[2] == user.body().args[1]) {
    return guard_of(user);
  }
  const Inst* condition = kernel_.definition(user.operands[0]);
  const Inst* test = only_op(condition, Op::lt);
  return test != nullptr ? limit_by(kernel_, *condition, *test) : std::nullopt;
}

std::optional<RowLimit> Plan::row_limit(Value block) const {
  // A longer search would make the compile time quadratic.
  constexpr size_t most_blocks = 200;
  if (sides_of(kernel_.type(block).shape)[row_axis] == 1) {
    return std::nullopt;
  }
  std::optional<RowLimit> limit;
  std::set<Value> seen;
  for (Values pending = {block}; !pending.empty();) {
    const Value next = pending.back();
    pending.pop_back();
    if (!seen.insert(next).second) {
      continue;
    }
    if (const Inst* loop = kernel_.owner_of(next);
        loop->op == Op::for_ && kernel_.definition(next) == nullptr) {
      pending.push_back(
          loop->results[std::ranges::find(loop->carried(), next) - loop->carried().begin()]);
    }
    for (const Inst* user : kernel_.users(next)) {
      if (const auto own = limit_in(*user, next); own && limit.value_or(*own) == own) {
        limit = own;
      } else if (!is_block_op(user->op) && !user->region()->is_continuing()) {
        std::ranges::for_each(transfers(*user), [&](Transfer each) {
          pending.insert(pending.end(), each.from == next ? 1 : 0, each.to);
        });
      } else if (keeps_rows(kernel_, *user, next) && seen.size() < most_blocks) {
        pending.insert(pending.end(), user->results.begin(), user->results.end());
      } else {
        return std::nullopt;
      }
    }
  }
  const auto is_known = [&](Value number) {
    const Inst* definer = number ? kernel_.owner_of(number) : nullptr;
    const Inst& owner = *kernel_.owner_of(block);
    if (definer == nullptr || positions_.at(definer).last >= positions_.at(&owner).first) {
      return definer == nullptr;
    }
    // The block's code must see it, and it must not change from one trip to the next.
    bool is_visible = false;
    for (const Inst* each = &owner; each != nullptr; each = each->parent()) {
      is_visible |= each->region() == definer->region();
      if (is_visible && each->parent() != nullptr && is_loop(each->parent()->op)) {
        return false;
      }
    }
    return is_visible;
  };
  return limit && is_known(limit->start) && is_known(limit->end) ? limit : std::nullopt;
}

}  // namespace kiln::ir::blocks
