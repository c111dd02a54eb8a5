// The plainest code for each op on blocks. It shares nothing with the lowering, which is tested
// against it. Each block is an array in the scratch space, where the interpreter looks for no
// races.

#include <bit>

#include "ir/analyses/control.hpp"
#include "ir/blocks/blocks.hpp"
#include "ir/blocks/shapes.hpp"
#include "ir/passes/passes.hpp"
#include "ir/rewrite.hpp"

namespace kiln::ir {
namespace {

/// Several, so that two elements which store to one place are seen to race. A prime, so that few
/// such pairs fall to one unit.
constexpr u32 units_for_blocks = 13;

using Position = std::array<Value, axis_count>;

class Expansion {
 public:
  explicit Expansion(Function& kernel) : kernel_(kernel) {}

  void run() {
    pass_blocks_through_arrays();
    std::vector<Inst*> ops;
    walk(kernel_.body, [&](Inst& inst) {
      if (is_block_op(inst.op)) {
        ops.push_back(&inst);
      }
    });
    for (const Inst* inst : ops) {
      expand(Builder(kernel_, *inst), *inst);
    }
    std::ranges::for_each(ops.rbegin(), ops.rend(), &Inst::erase);
    const auto is_block = [&](Value value) { return kernel_.type(value).is_block(); };
    walk(kernel_.body, [&](Inst& inst) {
      inst.results.erase_if(is_block);
      for (Region& region : inst.regions) {
        region.args.erase_if(is_block);
      }
    });
  }

 private:
  using Body = std::function<void(Builder&, const Position&)>;

  Point sides(Value block) const { return sides_of(kernel_.type(block).shape); }

  Value array_of(Builder& b, Value block) {
    Value& array = arrays_[block];
    const Type type = kernel_.type(block);
    return array = array ? array
                         : b.declare(Op::array, Type(type.scalar).in(Space::scratch),
                                     Allocation{u64(type.shape.count())});
  }

  /// An axis with a side of 1 is broadcast.
  Value flat_index(Builder& b, Value block, const Position& at) const {
    if (at == loop_.at && sides(block) == loop_.shape) {
      return loop_.index;
    }
    Value index = b.index(0);
    for (size_t axis = 0; const Index side : sides(block)) {
      index = b.make(Op::mul, {index, b.index(side)});
      index = side == 1 ? index : b.make(Op::add, {index, at.at(axis)});
      ++axis;
    }
    return index;
  }

  static Position position_of(Builder& b, const Point& shape, Value index) {
    Position at;
    for (size_t axis = axis_count; axis-- > 0;) {
      at.at(axis) = b.make(Op::rem, {index, b.index(shape.at(axis))});
      index = b.make(Op::div, {index, b.index(shape.at(axis))});
    }
    return at;
  }

  Value get(Builder& b, Value block, const Position& at, Value mask = {}) {
    if (const auto bits = kernel_.bits(block)) {
      return kernel_.constant(kernel_.type(block).scalar, *bits);
    }
    return b.make(Op::load,
                  {array_of(b, block), flat_index(b, block, at), mask ? mask : b.boolean(true)});
  }

  void put(Builder& b, Value block, const Position& at, Value element) {
    b.add(Op::store, {array_of(b, block), flat_index(b, block, at), element, b.boolean(true)});
  }

  void for_each(Builder& b, const Point& shape, const Body& body) {
    b.add(Op::barrier, {}, {}, Scope::cube);
    Inst& loop =
        b.add_for(b.make(Op::unit_pos, {}), b.index(count_of(shape)), b.index(kernel_.cube_dim()));
    Builder inside = b.at_end(loop.body());
    loop_ = {shape, position_of(inside, shape, loop.index()), loop.index()};
    body(inside, loop_.at);
    inside.finish(Op::continue_, {}, loop.label());
    b.add(Op::barrier, {}, {}, Scope::cube);
  }

  /// A block that no instruction defines.
  Value copy_of(Builder& b, Value block) {
    const Value copied = kernel_.add_parameter_value(kernel_.type(block));
    copy(b, copied, block);
    return copied;
  }

  void copy(Builder& b, Value to, Value from) {
    for_each(b, sides(to),
             [&](Builder& each, auto& at) { put(each, to, at, get(each, from, at)); });
  }

  /// The last of `passed` go to `to`. They are copied twice, since two may be exchanged.
  void copy_all(Builder& b, std::span<const Value> passed, std::span<const Value> to) {
    std::vector<std::pair<Value, Value>> copies;
    for (size_t i = 0; i < to.size(); ++i) {
      if (kernel_.type(to[i]).is_block()) {
        copies.emplace_back(to[i], copy_of(b, passed.last(to.size())[i]));
      }
    }
    for (const auto& [receiver, held] : copies) {
      copy(b, receiver, held);
    }
  }

  void pass_blocks_through_arrays() {
    for_each_edge(kernel_, [&](Inst& from, std::span<const Value> to) {
      Builder b(kernel_, from);
      // A continuing region only computes, so each `continue` makes its copies too.
      if (from.op != Op::yield || is_branch(from.parent()->op)) {
        copy_all(b, from.operands.values(), to);
      }
      if (const Inst* loop = from.op == Op::continue_ ? &loop_of(from) : nullptr;
          loop != nullptr && loop->op == Op::loop) {
        copy_all(b, loop->continuing().terminator().operands.values(), loop->carried());
      }
      for (size_t i = 0; from.op == Op::for_ && i < to.size(); ++i) {
        if (kernel_.type(to[i]).is_block()) {
          const Value array = array_of(b, to[i]);
          arrays_[from.results[i]] = array;
        }
      }
      Values numbers = from.operands;
      std::erase_if(numbers, [&](Value value) { return kernel_.type(value).is_block(); });
      from.operands.assign(numbers);
    });
  }

  static Values apply(Builder& b, const Inst& inst, const Values& elements) {
    ValueMap<Value> renamed;
    for (size_t i = 0; i < elements.size(); ++i) {
      renamed[inst.body().args[i]] = elements[i];
    }
    copy_insts(b, inst.body().insts.begin(), inst.body().terminator().position(), renamed);
    Values results;
    for (const Value result : inst.body().terminator().operands) {
      results.push_back(renamed_or_same(renamed, result));
    }
    return results;
  }

  /// Whether the result has its operand's elements, in their order.
  bool keeps_elements(const Inst& inst) const {
    const bool is_same = inst.op == Op::map && inst.operands.size() == 1 &&
                         inst.body().insts.front().operands.values() == inst.body().args.values() &&
                         inst.body().insts.size() == 1;
    return (is_same || inst.op == Op::reshape) && !kernel_.is_constant(inst.operands[0]);
  }

  void expand(Builder b, const Inst& inst) {
    if (inst.op == Op::item) {
      kernel_.replace_uses(inst.result(), get(b, inst.operands[0], {}));
    } else if (keeps_elements(inst) && !arrays_.contains(inst.result())) {
      const Value array = array_of(b, inst.operands[0]);
      arrays_[inst.result()] = array;
    } else if (inst.op == Op::reduce || inst.op == Op::scan) {
      combine(b, inst);
    } else {
      const BlockShape shape = inst.op == Op::map     ? shape_of_map(kernel_, inst)
                               : inst.results.empty() ? kernel_.type(inst.operands[1]).shape
                                                      : kernel_.type(inst.result()).shape;
      for_each(b, sides_of(shape), [&](Builder& each, const Position& at) {
        if (const Value element = compute(each, inst, at)) {
          put(each, inst.result(), at, element);
        }
      });
    }
  }

  /// The result's element, if there is a result.
  Value compute(Builder& b, const Inst& inst, const Position& at) {
    if (inst.op == Op::map) {
      Values elements;
      for (const Value operand : inst.operands) {
        elements.push_back(get(b, operand, at));
      }
      const Values results = apply(b, inst, elements);
      return results.empty() ? Value() : results[0];
    }
    return inst.op == Op::dot                   ? multiply(b, inst, at)
           : is_of(inst.op, Family::block_view) ? view(b, inst, at)
                                                : access(b, inst, at);
  }

  Value view(Builder& b, const Inst& inst, Position at) {
    const BlockShape shape = kernel_.type(inst.result()).shape;
    if (inst.op == Op::iota) {
      return at.at(padded_axis(shape, inst.number()));
    }
    const Value block = inst.operands[0];
    if (inst.op == Op::reshape) {
      at = position_of(b, sides(block), flat_index(b, inst.result(), at));
    } else if (inst.op == Op::transpose) {
      std::swap(at[row_axis], at[column_axis]);
    } else if (inst.op == Op::slice_block) {
      Value& moved = at.at(padded_axis(shape, inst.as<BlockSlice>().axis));
      moved = b.make(Op::add, {moved, b.index(inst.as<BlockSlice>().first)});
    } else {
      const size_t axis = padded_axis(shape, inst.number());
      const Value side = b.index(sides(block).at(axis));
      const Value is_first = b.make(Op::lt, {at.at(axis), side});
      const Value first = get(b, block, at, is_first);
      at.at(axis) = b.make(Op::sub, {at.at(axis), side});
      return b.select(is_first, first, get(b, inst.operands[1], at, b.negate(is_first)));
    }
    return get(b, block, at);
  }

  Value access(Builder& b, const Inst& inst, const Position& at) {
    const BlockAccess tensor(kernel_, inst);
    Values position(tensor.start.begin(), tensor.start.end());
    for (size_t axis = 0; axis < axis_count; ++axis) {
      if (const auto own = tensor.tensor_axis(axis)) {
        position[*own] = b.make(Op::add, {position[*own], at.at(axis)});
      }
    }
    Value index = tensor.offset;
    Value is_inside = b.boolean(true);
    for (size_t axis = 0; axis < position.size(); ++axis) {
      index = b.make(Op::add, {index, b.make(Op::mul, {position[axis], tensor.strides[axis]})});
      is_inside = b.both(is_inside, b.make(Op::le, {b.index(0), position[axis]}));
      is_inside = b.both(is_inside, b.make(Op::lt, {position[axis], tensor.extents[axis]}));
    }
    if (inst.op == Op::store_block) {
      b.add(Op::store, {tensor.tensor, index, get(b, tensor.data, at), is_inside});
      return {};
    }
    return b.select(is_inside, b.make(Op::load, {tensor.tensor, index, is_inside}), tensor.data);
  }

  Value multiply(Builder& b, const Inst& dot, const Position& at) {
    const Scalar type = kernel_.type(dot.result()).scalar;
    Inst& loop = b.add_for(b.index(0), b.index(sides(dot.operands[0])[column_axis]), b.index(1),
                           {get(b, dot.operands[2], at)});
    Builder trip = b.at_end(loop.body());
    const auto factor = [&](Value block, size_t k_axis) {
      Position own = at;
      own.at(k_axis) = loop.index();
      return trip.cast(get(trip, block, own), type);
    };
    const Value left = factor(dot.operands[0], column_axis);
    const Value right = factor(dot.operands[1], row_axis);
    const Value sum = loop.carried()[0];
    trip.finish(Op::continue_,
                {is_float(type) ? trip.make(Op::fma, {left, right, sum})
                                : trip.make(Op::add, {sum, trip.make(Op::mul, {left, right})})},
                loop.label());
    return loop.result();
  }

  /// With `apart` halving, a reduction combines element i with i + apart. With it doubling, a scan
  /// combines the last element of each run of that length into every element of the next run.
  void combine(Builder& b, const Inst& inst) {
    const Point shape = sides(inst.operands[0]);
    const size_t axis = padded_axis(kernel_.type(inst.result()).shape, inst.number());
    const Index side = shape.at(axis);
    const bool scans = inst.op == Op::scan;
    Values blocks;
    for (const Value operand : inst.operands) {
      blocks.push_back(copy_of(b, operand));
    }
    const auto half = Index(std::bit_ceil(u64(side)) / 2);
    for (Index rounds = 1; rounds <= half; rounds *= 2) {
      const Index apart = scans ? rounds : half / rounds;
      Point visited = shape;
      visited.at(axis) = scans ? side : apart;
      for_each(b, visited, [&](Builder& each, const Position& at) {
        const Value i = at.at(axis);
        Position other = at;
        other.at(axis) = each.make(
            Op::add, {scans ? each.both(i, b.index(-apart)) : i, b.index(scans ? -1 : apart)});
        const Value acts = scans ? each.make(Op::ne, {each.both(i, b.index(apart)), b.index(0)})
                                 : each.make(Op::lt, {i, b.index(std::min(apart, side - apart))});
        each.when(acts, [&](Builder& active) {
          combine_pair(active, inst, blocks, scans ? other : at, scans ? at : other, at);
        });
      });
    }
    for (size_t i = 0; i < blocks.size(); ++i) {
      copy(b, inst.results[i], blocks[i]);
    }
  }

  void combine_pair(Builder& b, const Inst& inst, const Values& blocks, const Position& lower,
                    const Position& upper, const Position& to) {
    Values elements;
    for (const Position& at : {lower, upper}) {
      for (const Value block : blocks) {
        elements.push_back(get(b, block, at));
      }
    }
    for (size_t i = 0; const Value result : apply(b, inst, elements)) {
      put(b, blocks[i++], to, result);
    }
  }

  Function& kernel_;
  std::map<Value, Value> arrays_;
  /// The latest loop over a shape: its position, and that as a flat index.
  struct {
    Point shape = {};
    Position at;
    Value index;
  } loop_;
};

/// Unlike `remove_dead_code`, it keeps every access, which may be a finding.
void remove_unused_numbers(Function& kernel) {
  std::vector<Inst*> all;
  walk(kernel.body, [&](Inst& inst) { all.push_back(&inst); });
  std::for_each(all.rbegin(), all.rend(), [&](Inst* inst) {
    if (is_pure(inst->op) && !kernel.is_used(inst->result())) {
      inst->erase();
    }
  });
}

}  // namespace

void expand_blocks(Function& kernel) {
  if (uses_blocks(kernel)) {
    promote_locals(kernel);
    remove_dead_code(kernel);
    run_scalar_code_once(kernel, units_for_blocks);
    Expansion(kernel).run();
    remove_unused_numbers(kernel);
  }
}

}  // namespace kiln::ir
