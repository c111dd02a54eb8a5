#include "ir/blocks/plan.hpp"

#include <numeric>

#include "ir/analyses/control.hpp"
#include "ir/analyses/reference.hpp"

namespace kiln::ir::blocks {
namespace {

/// In instructions. A formula up to this size is computed anew wherever it is needed.
constexpr size_t largest_cheap_formula = 16;
constexpr size_t math_function_size = 20;
/// Bounds the recursion of reading a block.
constexpr u32 longest_chain = 100;
constexpr Index line_bytes = 16;

bool may_inline(const Inst& inst) {
  return is_of(inst.op, Family::block_view) || inst.op == Op::load_block ||
         (inst.op == Op::map && !inst.results.empty() && is_total(inst));
}

/// The axis of an operand that an axis of the op's result runs along, if there is one.
std::optional<size_t> axis_in_operand(const Function& kernel, const Inst& inst, Value operand,
                                      size_t axis) {
  const Point from = sides_of(kernel.type(operand).shape);
  const Point to = sides_of(kernel.type(inst.result()).shape);
  if (inst.op == Op::reshape) {
    const auto stride = [](const Point& sides, size_t own) {
      return std::reduce(sides.begin() + own + 1, sides.end(), Index{1}, std::multiplies());
    };
    for (size_t twin = 0; twin < axis_count; ++twin) {
      if (from.at(twin) == to.at(axis) && stride(from, twin) == stride(to, axis)) {
        return twin;
      }
    }
    return std::nullopt;
  }
  axis = inst.op == Op::transpose && axis >= row_axis ? row_axis + column_axis - axis : axis;
  return from.at(axis) > 1 ? std::optional(axis) : std::nullopt;
}

}  // namespace

size_t size_of_function(const Inst& function) {
  size_t size = 0;
  walk(function.body(), [&](const Inst& inst) {
    size += is_math_function(inst.op) ? math_function_size : size_t{inst.op != Op::yield};
  });
  return size;
}

bool is_total(const Inst& function) {
  return !contains(function.body(), [](const Inst& inst) {
    return !is_pure(inst.op) && !is_branch(inst.op) && inst.op != Op::yield;
  });
}

bool has_side_effects(const Function& kernel, const Inst& function) {
  return contains(function.body(), [&](const Inst& inst) {
    return inst.op == Op::print || has_effect(inst.op, atomic) ||
           (has_effect(inst.op, writes) && kernel.type(inst.operands[0]).space != Space::local);
  });
}

Plan::Plan(Function& kernel, u32 plane_dim, const Policy& policy)
    : kernel_(kernel), policy_(policy), numbers_(kernel, plane_dim) {
  number(kernel.body);
  for (const Inst* inst : order_) {
    note_formula(*inst);
  }
  std::for_each(order_.rbegin(), order_.rend(), [&](const Inst* inst) { decide(*inst); });
  for (const Value block : stored_) {
    const Inst* last = last_use(block);
    deaths_.emplace(last != nullptr ? last : kernel.owner_of(block), block);
  }
  for (const Inst* inst : order_) {
    if (is_loop(inst->op)) {
      share_places(*inst);
    }
    if (inst->op == Op::load_block || inst->op == Op::map || inst->op == Op::transpose ||
        inst->op == Op::slice_block) {
      note_density(*inst);
    }
  }
}

void Plan::number(const Region& region) {
  for (const Inst& inst : region.insts) {
    positions_[&inst].first = order_.size();
    order_.push_back(&inst);
    if (!is_block_function(inst.op) && !inst.regions.empty()) {
      std::ranges::for_each(inst.regions, [&](const Region& nested) { number(nested); });
    }
    positions_[&inst].last = order_.size() - 1;
  }
}

void Plan::note_formula(const Inst& inst) {
  if (!may_inline(inst) || inst.op == Op::load_block) {
    return;
  }
  const auto divides = [&](const Inst& each) {
    return (each.op == Op::div || each.op == Op::rem) && !kernel_.is_constant(each.operands[1]);
  };
  if (inst.op == Op::map && contains(inst.body(), divides)) {
    return;
  }
  size_t size = inst.op == Op::map ? size_of_function(inst) : 0;
  for (const Value operand : inst.operands) {
    if (!kernel_.is_constant(operand) && !formula_sizes_.contains(operand)) {
      return;
    }
    size += kernel_.is_constant(operand) ? 0 : formula_sizes_[operand];
  }
  if (size < largest_cheap_formula) {
    formula_sizes_[inst.result()] = size;
  }
}

void Plan::note_density(const Inst& inst) {
  std::optional<Density> best;
  if (inst.op == Op::load_block) {
    best = density(inst);
  }
  for (const Value operand : inst.op == Op::load_block ? Values() : inst.operands.values()) {
    const BlockShape shape = kernel_.type(operand).shape;
    const auto own = density(operand);
    const bool is_whole =
        inst.op != Op::map || shape.count() == shape_of_map(kernel_, inst).count();
    best = own && is_whole && (!best || own->line > best->line) ? own : best;
  }
  if (best && inst.op == Op::transpose && best->axis >= row_axis) {
    best->axis = row_axis + column_axis - best->axis;
  }
  if (best && !inst.results.empty()) {
    densities_[inst.result()] = *best;
  }
}

size_t Plan::dense_axis(Value block) const {
  const auto found = dense_axes_.find(block);
  return found != dense_axes_.end() ? found->second
                                    : inner_axis(sides_of(kernel_.type(block).shape));
}

std::optional<Density> Plan::density(Value block, bool computes) const {
  if (is_stored(block) && !computes) {
    return Density{dense_axis(block)};
  }
  const auto found = densities_.find(block);
  return found != densities_.end() ? std::optional(found->second) : std::nullopt;
}

std::optional<Density> Plan::density(const Inst& access) const {
  const BlockAccess tensor(kernel_, access);
  const Point sides = sides_of(tensor.shape);
  for (size_t axis = axis_count; axis-- > 0;) {
    const auto own = tensor.tensor_axis(axis);
    if (own && sides.at(axis) > 1 && kernel_.integer(tensor.strides[*own]) == 1) {
      const Index most = line_bytes / Index(size_of(kernel_.type(tensor.tensor).element()));
      const Index start = Index{1} << std::min<int>(numbers_.of(tensor.start[*own]).zeros, 4);
      return Density{axis,
                     tensor.has_aligned_rows ? std::gcd(std::min(most, start), sides.at(axis)) : 1};
    }
  }
  return std::nullopt;
}

std::vector<Transfer> Plan::transfers(const Inst& from) const {
  std::span<const Value> receivers;
  Values passed = from.operands;
  if (is_loop(from.op)) {
    receivers = from.carried();
  } else if (from.op == Op::yield && is_branch(from.parent()->op)) {
    receivers = from.parent()->results.values();
  } else if (from.op == Op::break_) {
    receivers = loop_of(from).results.values();
  } else if (from.op == Op::continue_) {
    const Inst& loop = loop_of(from);
    receivers = loop.carried();
    if (loop.op == Op::loop) {
      const Values& taken = loop.continuing().args;
      passed = loop.continuing().terminator().operands;
      for (Value& value : passed) {
        const size_t position = std::ranges::find(taken, value) - taken.begin();
        value = position < taken.size() ? from.operands[position] : value;
      }
    }
  }
  std::vector<Transfer> all;
  for (size_t i = 0; i < receivers.size(); ++i) {
    if (kernel_.type(receivers[i]).is_block()) {
      all.push_back({passed[passed.size() - receivers.size() + i], receivers[i]});
    }
  }
  return all;
}

void Plan::add_use(Value block, BlockUse use) {
  for (BlockUse& known : uses_[block]) {
    if (known.consumer == use.consumer && known.moved_by == use.moved_by) {
      known = {use.consumer,
               use.moved_by,
               known.is_repeated || use.is_repeated,
               known.is_factor && use.is_factor,
               std::max(known.depth, use.depth),
               known.lanes ? known.lanes : use.lanes};
      return;
    }
  }
  uses_[block].push_back(use);
}

/// Every user of the instruction's results has been decided.
void Plan::decide(const Inst& inst) {
  const auto store_all = [&](std::span<const Value> values) {
    std::ranges::copy_if(values, std::inserter(stored_, stored_.end()),
                         [&](Value value) { return kernel_.type(value).is_block(); });
  };
  if (!is_block_op(inst.op)) {
    store_all(inst.results.values());
    store_all(is_loop(inst.op) ? inst.carried() : std::span<const Value>());
    for (const Transfer& transfer : transfers(inst)) {
      add_use(transfer.from, {&inst});
    }
    return;
  }
  const bool is_inlined = may_inline(inst) && !must_store(inst);
  BlockUse own = {&inst};
  if (!is_inlined) {
    store_all(inst.results.values());
  }
  // What is broadcast into a product's vectors, as the words and scales of packed weights are, is
  // transposed once as it is stored, and not gathered at each use.
  if (!is_inlined && inst.results.size() == 1 &&
      (inst.op == Op::map || inst.op == Op::load_block)) {
    for (const BlockUse& use : uses_[inst.result()]) {
      if (use.is_repeated && use.lanes) {
        own.lanes = dense_axes_[inst.result()] = *use.lanes;
      }
    }
  }
  const std::vector<BlockUse> uses = is_inlined ? uses_[inst.result()] : std::vector{own};
  for (size_t i = 0; i < inst.operands.size(); ++i) {
    const Type operand = kernel_.type(inst.operands[i]);
    const bool repeats =
        inst.op == Op::map && operand.shape.count() < shape_of_map(kernel_, inst).count();
    const bool is_factor = inst.op == Op::dot && i < 2;
    const bool stays = (inst.op == Op::map && !repeats) || (inst.op == Op::dot && !is_factor);
    for (BlockUse use : operand.is_block() ? uses : std::vector<BlockUse>()) {
      use.moved_by = stays ? use.moved_by : &inst;
      use.is_repeated |= repeats;
      use.is_factor = is_factor || (use.is_factor && inst.op == Op::transpose);
      ++use.depth;
      if (inst.op == Op::dot && i == 1 && policy_.has_vectors) {
        use.lanes = column_axis;
      } else if (use.lanes) {
        use.lanes = axis_in_operand(kernel_, inst, inst.operands[i], *use.lanes);
      }
      add_use(inst.operands[i], use);
    }
  }
}

bool Plan::is_small(Type block) const {
  return block.shape.count() <= policy_.most_stored_elements &&
         block.shape.count() * size_of(block.element()) <= policy_.most_stored_bytes;
}

bool Plan::is_only_factor(Value block) const {
  return kernel_.defined_by(block, Op::load_block) != nullptr && uses_.contains(block) &&
         std::ranges::all_of(uses_.at(block), &BlockUse::is_factor);
}

bool Plan::must_store(const Inst& inst) const {
  const Value block = inst.result();
  if (!uses_.contains(block) || is_of(inst.op, Family::block_view) ||
      formula_sizes_.contains(block)) {
    return false;
  }
  const std::vector<BlockUse>& uses = uses_.at(block);
  const bool loads = inst.op == Op::load_block;
  bool passes_store = false;
  if (loads) {
    const auto first = order_.begin() + Index(positions_.at(&inst).first);
    const auto last = order_.begin() + Index(positions_.at(last_use(block)).last);
    // A construct's own instructions are in the range too, as far as they matter.
    if (std::any_of(first, last + 1, [&](const Inst* each) {
          return !is_loop(each->op) && !is_branch(each->op) && may_change(*each, inst);
        })) {
      return true;
    }
    passes_store =
        std::any_of(first, last, [](const Inst* each) { return each->op == Op::store_block; });
  }
  if (policy_.stores_factors && is_only_factor(block)) {
    return *policy_.stores_factors;
  }
  if (!is_small(kernel_.type(block))) {
    return false;
  }
  // A GPU would start the load only after that store, and then wait for it.
  if (passes_store && !policy_.has_vectors) {
    return true;
  }
  const auto dense = loads ? density(inst) : std::nullopt;
  const auto costs_more = [&](const BlockUse& use) {
    const bool gathers = use.lanes && (!dense || dense->axis != *use.lanes);
    return &end_of(block, use) != use.consumer || (use.is_repeated && (!loads || gathers)) ||
           use.depth > longest_chain;
  };
  const bool reloads = policy_.has_vectors && dense &&
                       dense->axis == inner_axis(sides_of(kernel_.type(block).shape));
  return (uses.size() > 1 && !reloads) || std::ranges::any_of(uses, costs_more);
}

const Inst& Plan::end_of(Value block, const BlockUse& use) const {
  const Inst* end = use.consumer;
  for (const Inst* around = end->parent();
       around != nullptr && !kernel_.is_defined_in(block, *around); around = around->parent()) {
    end = is_loop(around->op) ? around : end;
  }
  return *end;
}

const Inst* Plan::last_use(Value block) const {
  const Inst* last = nullptr;
  if (uses_.contains(block)) {
    for (const BlockUse& use : uses_.at(block)) {
      const Inst& end = end_of(block, use);
      // A loop ends after its own last instruction.
      const auto key = [&](const Inst* inst) {
        return std::pair(positions_.at(inst).last, ~positions_.at(inst).first);
      };
      last = last == nullptr || key(&end) > key(last) ? &end : last;
    }
  }
  return last;
}

Value Plan::inherits_place_of(Value carried) const {
  const Inst& loop = *kernel_.owner_of(carried);
  const std::vector<Transfer> entering = transfers(loop);
  const auto own = std::ranges::find(entering, carried, &Transfer::to);
  if (own == entering.end()) {
    return {};
  }
  const Value first = own->from;
  const Inst* source = kernel_.definition(first);
  const bool is_free = source != nullptr && !is_block_op(source->op) &&
                       source->region() == loop.region() && uses_.at(first).size() == 1 &&
                       uses_.at(first)[0].depth == 0 &&
                       std::ranges::count(loop.operands, first) == 1;
  return is_free ? first : Value();
}

Values Plan::dying_at(const Inst& inst) const {
  Values blocks;
  for (auto [death, end] = deaths_.equal_range(&inst); death != end; ++death) {
    blocks.push_back(death->second);
  }
  return blocks;
}

/// A block that the next trip takes is computed in place, once nothing needs this trip's.
void Plan::share_places(const Inst& loop) {
  const Inst& jump = loop.body().terminator();
  if (jump.op != Op::continue_ || jump.label() != loop.label()) {
    return;
  }
  for (const auto& [from, to] : transfers(jump)) {
    const Inst* inst = kernel_.definition(from);
    if (inst == nullptr || inst->parent() != &loop || !is_stored(from) || places_.at(from) ||
        (inst->op != Op::dot && !may_inline(*inst))) {
      continue;
    }
    const auto is_done = [&, to = to](const BlockUse& use) {
      return use.consumer == inst
                 ? use.moved_by == nullptr
                 : positions_.at(&end_of(to, use)).last < positions_.at(inst).first;
    };
    if (std::ranges::all_of(uses_[to], is_done)) {
      places_[from] = to;
    }
  }
}

void Plan::for_each_source(Value block, const std::function<void(Value, bool)>& visit) const {
  std::set<std::pair<Value, bool>> seen;
  std::vector<std::pair<Value, bool>> pending = {{block, false}};
  while (!pending.empty()) {
    const auto [value, has_moved] = pending.back();
    pending.pop_back();
    if (!kernel_.type(value).is_block() || kernel_.is_constant(value) ||
        !seen.emplace(value, has_moved).second) {
      continue;
    }
    visit(value, has_moved);
    if (!is_stored(value)) {
      const Inst& inst = *kernel_.definition(value);
      for (const Value operand : inst.operands) {
        const bool stretches =
            kernel_.type(operand).shape.count() < kernel_.type(value).shape.count();
        pending.emplace_back(operand, has_moved || inst.op != Op::map || stretches);
      }
    }
  }
}

std::vector<const Inst*> Plan::inlined_loads(const Values& blocks) const {
  std::vector<const Inst*> loads;
  for (const Value block : blocks) {
    for_each_source(block, [&](Value source, bool) {
      const Inst* load = kernel_.defined_by(source, Op::load_block);
      if (load != nullptr && !is_stored(source) && std::ranges::count(loads, load) == 0) {
        loads.push_back(load);
      }
    });
  }
  return loads;
}

std::vector<const Inst*> Plan::loads_behind(const Values& blocks, const Region& region) const {
  std::vector<const Inst*> loads;
  std::set<Value> seen;
  for (Values pending = blocks; !pending.empty();) {
    const Value block = pending.back();
    pending.pop_back();
    const Inst* inst = kernel_.definition(block);
    if (inst == nullptr || inst->region() != &region || !seen.insert(block).second) {
      continue;
    }
    if (inst->op == Op::load_block) {
      loads.push_back(inst);
    } else if (inst->op == Op::map || is_of(inst->op, Family::block_view)) {
      pending.insert(pending.end(), inst->operands.begin(), inst->operands.end());
    }
  }
  return loads;
}

bool Plan::may_change(const Inst& construct, const Inst& load) const {
  const Value tensor = load.operands[0];
  const bool is_constant = kernel_.distinct && kernel_.param(tensor)->access == Access::in;
  return !is_constant && contains(construct, [&](const Inst& inst) {
    // After a release, another cube may write the tensor.
    return inst.order() != Order::relaxed || is_async(inst.op) ||
           (has_effect(inst.op, writes) &&
            may_alias(kernel_, root_of(kernel_, inst.operands[0]), tensor));
  });
}

bool Plan::follows_from_index(Value number, const Inst& loop, int depth) const {
  constexpr int max_depth = 8;
  if (number == loop.index() || !kernel_.is_defined_in(number, loop)) {
    return true;
  }
  const Inst* inst = kernel_.definition(number);
  return inst != nullptr && is_pure(inst->op) && !is_block_op(inst->op) && depth < max_depth &&
         std::ranges::all_of(
             inst->operands,
             [&](Value operand) { return follows_from_index(operand, loop, depth + 1); });
}

bool Plan::is_predictable(const Inst& access) const {
  const Inst* loop = access.parent();
  return loop != nullptr && loop->op == Op::for_ && kernel_.is_constant(loop->step()) &&
         std::ranges::all_of(access.operands, [&](Value operand) {
           return kernel_.type(operand).is_block() || follows_from_index(operand, *loop, 0);
         });
}

}  // namespace kiln::ir::blocks
