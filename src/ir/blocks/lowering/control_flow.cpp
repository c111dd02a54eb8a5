// Walks the source. Code for numbers is copied, and blocks pass through constructs in their places.

#include <numeric>

#include "ir/blocks/lowering/lowering.hpp"
#include "ir/blocks/place_barriers.hpp"
#include "ir/checks/legality.hpp"
#include "ir/rewrite.hpp"

namespace kiln::ir::blocks {

Lowering::Lowering(const Task& task)
    : source_(task.source),
      kernel_(task.lowered),
      target_(task.target),
      plan_(task.source, task.target.plane_dim, task.policy),
      arena_(placed_bytes(task.source, Space::shared), task.shared_bytes),
      b_(kernel_, kernel_.body, kernel_.body.insts.end()),
      notes_(task.source.notes),
      is_one_thread_(task.is_one_thread) {
  walk(source_.body, [&](const Inst& inst) {
    const bool holds = is_block_op(inst.op) || (is_one_thread_ && inst.op == Op::barrier) ||
                       !plan_.transfers(inst).empty();
    for (const Inst* each = &inst; holds && each != nullptr; each = each->parent()) {
      holders_.insert(each);
    }
  });
}

void Lowering::run() {
  notes_.clear();
  lower_region(source_.body);
  place_barriers(kernel_, optional_barriers_, rings_);
}

Value Lowering::lowered(Value number) const {
  return renamed_or_same(numbers_, number);
}

Value Lowering::on_trip(Value number, const Inst& loop, Value index) {
  if (number == loop.index() || !source_.is_defined_in(number, loop) ||
      source_.type(number).is_block()) {
    return number == loop.index() ? index : lowered(number);
  }
  const Inst& inst = *source_.definition(number);
  Values operands;
  for (const Value operand : inst.operands) {
    operands.push_back(on_trip(operand, loop, index));
  }
  return b_.make(inst.op, source_.type(number), operands, inst.attribute);
}

Value Lowering::in_next_cube(Value number, int depth) {
  constexpr int max_depth = 8;
  const Inst* inst = source_.definition(number);
  if (inst == nullptr || !is_pure(inst->op) || is_block_op(inst->op) || depth > max_depth) {
    return lowered(number);
  }
  if (inst->op == Op::cube_pos) {
    const GridAxis axis = inst->as<GridAxis>();
    return b_.make(
        Op::add, {lowered(number), b_.index(Index{axis == GridAxis::x || axis == GridAxis::flat})});
  }
  Values operands;
  for (const Value operand : inst->operands) {
    operands.push_back(in_next_cube(operand, depth + 1));
  }
  return b_.make(inst->op, source_.type(number), operands, inst->attribute);
}

void Lowering::inside(Region& region, const std::function<void()>& fill) {
  const Builder outside = std::exchange(b_, b_.at_end(region));
  fill();
  b_ = outside;
}

void Lowering::when(Value condition, const std::function<void()>& fill) {
  if (!kernel_.is_constant(condition)) {
    b_.when(condition, [&](Builder& arm) { inside(arm.region(), fill); });
  } else if (kernel_.bits(condition) == 1) {
    fill();
  }
}

void Lowering::in_chunks(Index first, Index end, Index chunk,
                         const std::function<void(const Span&)>& body) {
  const Index rest = first + (end - first) / chunk * chunk;
  if (rest - first == chunk) {
    body({{b_.index(first), first, first}, chunk});
  } else if (rest > first) {
    Inst& loop = b_.add_for(b_.index(first), b_.index(rest), b_.index(chunk));
    inside(loop.body(), [&] {
      body({{loop.index(), rest - chunk, std::gcd(first, chunk)}, chunk});
      b_.finish(Op::continue_, {}, loop.label());
    });
  }
  if (rest < end) {
    body({{b_.index(rest), rest, rest}, end - rest});
  }
}

Inst& Lowering::add_optional_barrier() {
  Inst& barrier = b_.add(Op::barrier, {}, {}, Scope::cube);
  optional_barriers_.insert(&barrier);
  return barrier;
}

void Lowering::step(const std::function<void()>& fill) {
  step_start_ = &add_optional_barrier();
  fill();
  exchanges_.clear();
}

void Lowering::lower_region(const Region& region) {
  // Code for units may follow, which has no barriers before its accesses.
  const auto end_step = [&] {
    if (!is_one_thread_ && !is_finished(b_.region())) {
      add_optional_barrier();
    }
  };
  for (const Inst& inst : region.insts) {
    b_.location = inst.location;
    if (&inst == &region.insts.front() && region.owner() != nullptr) {
      end_step();
    }
    if (!holders_.contains(&inst)) {
      copy_inst(b_, inst, numbers_);
      continue;
    }
    if (inst.op == Op::barrier) {
      add_optional_barrier();
    } else if (is_block_op(inst.op)) {
      lower_block_op(inst);
    } else {
      lower_construct(inst);
    }
    for (const Value result : inst.results) {
      if (source_.type(result).is_block()) {
        notes_.emplace(result, homes_.contains(result) ? homes_[result]->describe() : "inlined");
      }
    }
    for (const Value block : plan_.dying_at(inst)) {
      homes_.erase(block);
    }
    end_step();
  }
}

/// A branch, a loop or a terminator.
void Lowering::lower_construct(const Inst& inst) {
  Values own;
  const auto receive = [&](Value block, Value same_place) {
    if (source_.type(block).is_block()) {
      receivers_[block] = same_place ? receivers_.at(same_place) : make_home(block, true);
      homes_[block] = receivers_[block];
      own.push_back(block);
    }
  };
  for (const Value carried : is_loop(inst.op) ? inst.carried() : std::span<const Value>()) {
    receive(carried, {});
  }
  for (size_t i = 0; i < inst.results.size(); ++i) {
    receive(inst.results[i], inst.op == Op::for_ ? inst.carried()[i] : Value());
  }
  if (is_loop(inst.op)) {
    enter_loop(inst);
  }
  transfer(inst);
  Inst& made = copy_without_blocks(inst);
  for (size_t i = 0; i < inst.regions.size(); ++i) {
    inside(made.regions[i], [&] {
      if (inst.regions[i].is_continuing()) {
        std::ranges::for_each(inst.regions[i].insts,
                              [&](auto& each) { copy_without_blocks(each); });
        return;
      }
      if (is_loop(inst.op)) {
        start_trip(inst);
      }
      lower_region(inst.regions[i]);
    });
  }
  if (is_loop(inst.op)) {
    leave_loop(inst);
  }
  std::ranges::for_each(own, [&](Value block) { receivers_.erase(block); });
}

/// Its regions stay empty, and a loop keeps its label.
Inst& Lowering::copy_without_blocks(const Inst& inst) {
  const auto define = [&](const Definitions& given, Definitions& made) {
    for (const Value value : given) {
      if (!source_.type(value).is_block()) {
        numbers_[value] = made.add(source_.type(value));
      }
    }
  };
  Inst& made = b_.add(inst.op, {}, {}, inst.attribute);
  for (const Value operand : inst.operands) {
    if (!source_.type(operand).is_block()) {
      made.operands.push_back(lowered(operand));
    }
  }
  made.add_regions(inst.regions.size());
  for (size_t i = 0; i < inst.regions.size(); ++i) {
    define(inst.regions[i].args, made.regions[i].args);
  }
  define(inst.results, made.results);
  return made;
}

bool Lowering::transfer_together(const std::vector<Transfer>& all) {
  bool is_possible = all.size() > 1;
  Values sources;
  for (const Transfer& each : all) {
    is_possible &= sides(each.to) == sides(all[0].to) && !receivers_.at(each.to)->layout();
    plan_.for_each_source(each.from, [&](Value block, bool has_moved) {
      const auto overwrites = [&](const Transfer& other) {
        return homes_.at(block) == receivers_.at(other.to);
      };
      is_possible &= !has_moved || !plan_.is_stored(block) || std::ranges::none_of(all, overwrites);
    });
    sources.push_back(each.from);
  }
  if (!is_possible) {
    return false;
  }
  Work work = reading(all[0].from);
  work.sources = sources;
  work.to = Density{plan_.dense_axis(all[0].to)};
  step([&] {
    for_each(work, [&](const Sites& sites) {
      const Elements elements = read_all(sources, sites);
      for (size_t i = 0; i < all.size(); ++i) {
        receivers_.at(all[i].to)->write(b_, sites, elements[i]);
      }
    });
  });
  return true;
}

/// The blocks move all at once. So one whose new place another still reads goes through a copy.
void Lowering::transfer(const Inst& from) {
  std::vector<Transfer> pending = plan_.transfers(from);
  std::erase_if(pending, [&](const Transfer& each) {
    return homes_.contains(each.from) && homes_[each.from] == receivers_.at(each.to);
  });
  if (transfer_together(pending)) {
    return;
  }
  const auto is_free = [&](const Transfer& each) {
    bool is_read = false;
    for (const Transfer& other : pending) {
      plan_.for_each_source(other.from, [&](Value block, bool has_moved) {
        is_read |= plan_.is_stored(block) && homes_.at(block) == receivers_.at(each.to) &&
                   (has_moved || &other != &each);
      });
    }
    return !is_read;
  };
  std::vector<std::pair<Value, Home>> copies;
  while (!pending.empty()) {
    const auto free = std::ranges::find_if(pending, is_free);
    const auto next = free != pending.end() ? free : pending.begin();
    const Home to = free != pending.end()
                        ? receivers_.at(next->to)
                        : copies.emplace_back(next->to, make_home(next->to, false)).second;
    assign(*to, reading(next->from), [&](const Sites& sites) { return read(next->from, sites); });
    pending.erase(next);
  }
  for (const auto& copy : copies) {
    assign(*receivers_.at(copy.first), {sides(copy.first), {}},
           [&](const Sites& sites) { return copy.second->read(b_, sites); });
  }
}

}  // namespace kiln::ir::blocks
