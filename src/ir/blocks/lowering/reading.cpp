// Builds the code that gives a block's elements at some sites.

#include "ir/blocks/lowering/lowering.hpp"
#include "ir/rewrite.hpp"

namespace kiln::ir::blocks {

Values Lowering::read(Value block, const Sites& sites) {
  if (const auto bits = source_.bits(block)) {
    return Values(sites.points.size(), kernel_.constant(type_of(block), *bits));
  }
  std::map<ReadKey, Values> own;
  auto* const outer = std::exchange(known_, known_ != nullptr ? known_ : &own);
  const auto& [first, second, row, column] = sites.base;
  Values& found =
      (*known_)[{block, {first.value, second.value, row.value, column.value}, sites.points}];
  if (found.empty()) {
    found = plan_.is_stored(block) ? read_stored(block, sites)
                                   : compute(*source_.definition(block), sites);
  }
  known_ = outer;
  return found;
}

Elements Lowering::read_all(const Values& blocks, const Sites& sites) {
  std::map<ReadKey, Values> own;
  auto* const outer = std::exchange(known_, &own);
  Elements elements;
  for (const Value block : blocks) {
    elements.push_back(read(block, sites));
  }
  known_ = outer;
  return elements;
}

Values Lowering::read_as(Value block, const Sites& sites, Scalar type) {
  Values elements = read(block, sites);
  std::ranges::transform(elements, elements.begin(),
                         [&](Value each) { return b_.cast(each, type); });
  return elements;
}

Values Lowering::read_stored(Value block, const Sites& sites) {
  const Storage& home = *homes_.at(block);
  if (home.can_read(sites)) {
    return home.read(b_, sites);
  }
  if (const auto shuffled = read_from_lanes(block, sites)) {
    return *shuffled;
  }
  Home& copy = exchanges_[&home];
  if (!copy) {
    const Builder reader = std::exchange(b_, b_.before(*step_start_));
    add_optional_barrier();
    copy = allocate(type_of(block), sides(block));
    const Sites own = Sites::of(b_, *home.layout(), sides(block));
    copy->write(b_, own, home.read(b_, own));
    b_ = reader;
    notes_[block] = home.describe() + ", and exchanged through shared memory";
  }
  return copy->read(b_, sites);
}

Values Lowering::compute(const Inst& inst, const Sites& sites) {
  if (inst.op == Op::map) {
    return compute_map(inst, sites);
  }
  if (inst.op == Op::load_block) {
    accessed(inst, sites);
    return tensor_of(inst).read(b_, sites);
  }
  const BlockShape shape = source_.type(inst.result()).shape;
  if (inst.op == Op::iota) {
    Values positions;
    for (const Point& point : sites.points) {
      positions.push_back(sites.coordinate(b_, point, padded_axis(shape, inst.number())));
    }
    return positions;
  }
  if (inst.op == Op::transpose) {
    return read(inst.operands[0], sites.permuted(transposing));
  }
  if (inst.op == Op::slice_block) {
    const auto [axis, first] = inst.as<BlockSlice>();
    return read(inst.operands[0], sites.shifted(padded_axis(shape, axis), first));
  }
  return inst.op == Op::reshape ? read_reshaped(inst, sites) : read_joined(inst, sites);
}

Values Lowering::compute_map(const Inst& map, const Sites& sites) {
  std::map<ReadKey, Values> own;
  auto* const outer = std::exchange(known_, known_ != nullptr ? known_ : &own);
  const Point whole = sides_of(shape_of_map(source_, map));
  Elements operands;
  for (const Value operand : map.operands) {
    Sites needed = sites;
    for (size_t axis = 0; axis < axis_count; ++axis) {
      needed = sides(operand).at(axis) < whole.at(axis) ? needed.flattened(b_, axis) : needed;
    }
    operands.push_back(
        read_distinct(needed, [&](const Sites& distinct) { return read(operand, distinct); }));
  }
  known_ = outer;
  const bool acts = has_side_effects(source_, map);
  Values results;
  for (size_t i = 0; i < sites.points.size(); ++i) {
    Values elements;
    for (const Values& operand : operands) {
      elements.push_back(operand[i]);
    }
    const Values given = apply(map, elements, [&] {
      return b_.both(sites.within(b_, sites.points[i], whole),
                     acts ? sites.is_first_replica(b_) : b_.boolean(true));
    });
    results.insert(results.end(), given.begin(), given.end());
  }
  return results;
}

Values Lowering::read_reshaped(const Inst& reshape, const Sites& sites) {
  const Value block = reshape.operands[0];
  const Point from = sides(reshape.result());
  const auto layout =
      sites.layout ? reshaped_bits(*sites.layout, from, sides(block)) : std::nullopt;
  const auto points = layout ? reshaped_bits(sites.points, from, sides(block)) : std::nullopt;
  const auto is_apart = [&](const Point& point) { return is_own(*sites.layout, point); };
  if (points && std::ranges::all_of(sites.points, is_apart)) {
    Sites moved = Sites::of(b_, *layout, {1, 1, 1, 1});
    moved.points = *points;
    return read(block, moved);
  }
  Values elements;
  for (const Point& point : sites.points) {
    elements.push_back(read(block, sites.reshaped(b_, point, from, sides(block)))[0]);
  }
  return elements;
}

Values Lowering::read_joined(const Inst& join, const Sites& sites) {
  const Value first = join.operands[0];
  const Value second = join.operands[1];
  const size_t axis = padded_axis(source_.type(first).shape, join.number());
  const Index side = sides(first).at(axis);
  const Offset& base = sites.base.at(axis);
  // Those points that are on one side for every unit are read together.
  Sites lower = sites;
  Sites upper = sites;
  std::erase_if(lower.points, [&](const Point& point) { return point.at(axis) >= side; });
  std::erase_if(upper.points, [&](const Point& point) { return point.at(axis) < side; });
  const Values of_first = lower.points.empty() ? Values() : read(first, lower);
  const Values of_second =
      upper.points.empty() ? Values() : read(second, upper.shifted(axis, -side));
  Values elements;
  for (size_t taken = 0; Point point : sites.points) {
    if (point.at(axis) >= side) {
      elements.push_back(of_second[elements.size() - taken]);
      continue;
    }
    elements.push_back(of_first[taken++]);
    if (const Index room = side - std::exchange(point.at(axis), 0); base.most >= room) {
      const Value beyond = b_.make(Op::sub, {base.value, b_.index(room)});
      Sites rest = sites.only(point);
      rest.layout.reset();
      rest.base.at(axis) = {b_.make(Op::max, {beyond, b_.index(0)}), base.most - room, 1};
      elements.back() =
          b_.select(b_.make(Op::lt, {beyond, b_.index(0)}), elements.back(), read(second, rest)[0]);
    }
  }
  return elements;
}

Values Lowering::inline_region(const Region& region, const Values& elements) {
  const Location line = b_.location;
  for (size_t i = 0; i < elements.size(); ++i) {
    numbers_[region.args[i]] = elements[i];
  }
  Values values;
  for (const Inst& inst : region.insts) {
    values.clear();
    for (const Value operand : inst.operands) {
      values.push_back(lowered(operand));
    }
    b_.location = inst.location;
    if (is_pure(inst.op)) {
      numbers_[inst.result()] =
          b_.make(inst.op, source_.type(inst.result()), values, inst.attribute);
    } else if (inst.op != Op::yield) {
      copy_inst(b_, inst, numbers_);
    }
  }
  b_.location = line;
  return values;
}

Values Lowering::apply(const Inst& function, const Values& elements,
                       const std::function<Value()>& is_wanted) {
  const Value condition = is_total(function) ? b_.boolean(true) : is_wanted();
  if (kernel_.bits(condition) == 1) {
    return inline_region(function.body(), elements);
  }
  Inst& branch = b_.add_if(condition);
  Values zeros;
  for (const Value result : function.results) {
    zeros.push_back(b_.zero(type_of(result)));
    branch.results.add(type_of(result));
  }
  inside(branch.regions[0],
         [&] { b_.finish(Op::yield, inline_region(function.body(), elements)); });
  b_.at_end(branch.regions[1]).finish(Op::yield, zeros);
  return branch.results;
}

TensorBlock Lowering::tensor_of(const Inst& access) const {
  TensorBlock tensor({source_, access}, plan_.density(access),
                     [&](Value number) { return lowered(number); });
  if (inside_.contains(&access)) {
    tensor.assume_inside();
  }
  return tensor;
}

TensorBlock Lowering::tensor_on_trip(const Inst& load, Value index) {
  return {{source_, load}, plan_.density(load), [&](Value number) {
            return on_trip(number, *load.parent(), index);
          }};
}

std::optional<Memory> Lowering::memory_of(Value block) const {
  if (const Inst* transpose = source_.defined_by(block, Op::transpose)) {
    const auto memory = memory_of(transpose->operands[0]);
    return memory ? std::optional(memory->transposed()) : std::nullopt;
  }
  const auto* memory =
      plan_.is_stored(block) ? dynamic_cast<const Memory*>(homes_.at(block).get()) : nullptr;
  return memory != nullptr ? std::optional(*memory) : std::nullopt;
}

}  // namespace kiln::ir::blocks
