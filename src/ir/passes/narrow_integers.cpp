#include <algorithm>

#include "ir/analyses/uniformity.hpp"
#include "ir/folding/evaluate.hpp"
#include "ir/passes/passes.hpp"
#include "ir/rewrite.hpp"

namespace kiln::ir {
namespace {

bool is_wide(Type type) {
  return !type.is_reference() && is_integer(type.scalar) && bit_width(type.scalar) == 64;
}

std::optional<Scalar> narrow_type_for(Interval range) {
  for (const Scalar type : {Scalar::i32, Scalar::u32}) {
    if (range.fits(type)) {
      return type;
    }
  }
  return std::nullopt;
}

/// The 32-bit type in which the instruction gives the same result, if there is one.
std::optional<Scalar> narrow_type_for(const Function& kernel, const Inst& inst,
                                      const Ranges& here) {
  if (meaning_of(inst.op) == nullptr || !is_wide(kernel.type(inst.operands.back()))) {
    return std::nullopt;
  }
  const Interval a = here.of(inst.operands[0]);
  const Interval b = here.of(inst.operands.back());
  const Interval result = here.of(inst.result());
  const auto is_one_of = [&](std::initializer_list<Op> ops) {
    return std::ranges::count(ops, inst.op) != 0;
  };
  // The low bits of these depend on nothing but the low bits of their operands.
  if (is_one_of({Op::add, Op::sub, Op::mul, Op::neg, Op::and_, Op::or_, Op::xor_, Op::select})) {
    return narrow_type_for(result);
  }
  if (is_one_of({Op::div, Op::rem, Op::min, Op::max}) ||
      (is_one_of({Op::shl, Op::shr}) && b.within({0, 31}))) {
    return narrow_type_for(a.joined(b).joined(result));
  }
  // Sign extension keeps the order of unsigned numbers, as in the check of an i32 index.
  const auto is_extended = [&](Value value) {
    const Inst* cast = kernel.defined_by(value, Op::cast);
    return here.of(value).fits(Scalar::i32) ||
           (cast != nullptr && is_integer(kernel.type(cast->operands[0]).scalar) &&
            here.of(cast->operands[0]).fits(Scalar::i32));
  };
  if (is_comparison(inst.op) && kernel.type(inst.operands[0]).scalar == Scalar::u64 &&
      std::ranges::all_of(inst.operands, is_extended)) {
    return Scalar::u32;
  }
  const bool to_float = inst.op == Op::cast && is_float(kernel.type(inst.result()).scalar);
  return is_comparison(inst.op) || to_float ? narrow_type_for(a.joined(b)) : std::nullopt;
}

/// Gives a loop's argument a narrow type, and widens it again for the uses in each region.
void narrow_argument(Builder& before, Inst& loop, Value argument, Scalar narrow) {
  Function& kernel = before.function();
  const Type wide = kernel.type(argument);
  kernel.retype(argument, wide.with(narrow));
  for (Region& region : loop.regions) {
    const Value widened = before.before(region.insts.front()).cast(argument, wide.scalar);
    kernel.replace_uses(argument, widened, [&](const Inst& user) {
      const bool is_in_last = user.region() == &loop.regions.back() || loop.op == Op::for_;
      return is_in_last == (&region == &loop.regions.back()) && &user != kernel.definition(widened);
    });
  }
}

/// Narrows a value that a `loop` carries.
void narrow_carried(Builder& before, Inst& loop, size_t position, Scalar narrow) {
  loop.operands.set(position, before.cast(loop.operands[position], narrow));
  narrow_argument(before, loop, loop.carried()[position], narrow);
  Inst& yield = loop.continuing().terminator();
  yield.operands.set(position, before.before(yield).cast(yield.operands[position], narrow));
}

/// How a `for` counts in 32 bits.
struct NarrowCount {
  Scalar index;
  Scalar step;
  /// What the end can be. Where it lies outside the narrow type, the loop makes no trip.
  Interval end;
};

std::optional<NarrowCount> narrow_count_for(const Inst& loop, const Ranges& here) {
  const auto index = narrow_type_for(here.stepped_range(loop));
  const Interval step = here.of(loop.step());
  if (!index || !(step.fits(*index) || step.fits(Scalar::i32))) {
    return std::nullopt;
  }
  return NarrowCount{*index, step.fits(*index) ? *index : Scalar::i32, here.of(loop.end())};
}

void narrow_count(Builder& before, Inst& loop, const NarrowCount& narrow) {
  Value end = loop.end();
  if (narrow.end.low < lowest(narrow.index)) {
    end = before.make(Op::max, {end, before.integer(before.type(end), lowest(narrow.index))});
  }
  if (narrow.end.high > highest(narrow.index)) {
    end = before.make(Op::min, {end, before.integer(before.type(end), highest(narrow.index))});
  }
  loop.operands.set(Inst::start_operand, before.cast(loop.start(), narrow.index));
  loop.operands.set(Inst::end_operand, before.cast(end, narrow.index));
  loop.operands.set(Inst::step_operand, before.cast(loop.step(), narrow.step));
  narrow_argument(before, loop, loop.index(), narrow.index);
}

}  // namespace

void narrow_integers(Function& kernel, const Target& target, bool lockstep) {
  std::optional<Uniformity> lanes;
  if (lockstep) {
    lanes.emplace(kernel, target.plane_dim, /*lockstep=*/true);
  }
  const auto is_scalar = [&](Value value) { return lanes && lanes->of(value).stride; };

  ValueMap<std::optional<Scalar>> narrowed;
  ValueMap<std::optional<NarrowCount>> counts;
  const Ranges ranges(kernel, target.plane_dim, [&](const Inst& inst, const Ranges& here) {
    if (inst.op == Op::for_ && is_wide(kernel.type(inst.index())) && !is_scalar(inst.index())) {
      counts[inst.index()] = narrow_count_for(inst, here);
    }
    if (is_pure(inst.op) && !is_scalar(inst.result()) &&
        !(is_comparison(inst.op) && std::ranges::all_of(inst.operands, is_scalar))) {
      narrowed[inst.result()] = narrow_type_for(kernel, inst, here);
    }
  });

  rewrite(kernel, [&](Builder& builder, Inst& inst) -> Edit {
    for (size_t i = 0; inst.op == Op::loop && i < inst.operands.size(); ++i) {
      const Value argument = inst.body().args[i];
      const auto narrow = narrow_type_for(ranges.of(argument));
      if (is_wide(kernel.type(argument)) && narrow && !is_scalar(argument)) {
        narrow_carried(builder, inst, i, *narrow);
      }
    }
    if (const auto count = inst.op == Op::for_ ? counts.at(inst.index()) : std::nullopt) {
      narrow_count(builder, inst, *count);
    }
    const auto narrow = is_pure(inst.op) ? narrowed.at(inst.result()) : std::nullopt;
    if (!narrow) {
      return {};
    }
    Values operands = inst.operands;
    for (Value& operand : operands) {
      operand = is_wide(kernel.type(operand)) ? builder.cast(operand, *narrow) : operand;
    }
    const Type type = kernel.type(inst.result());
    return builder.cast(builder.make(inst.op, is_wide(type) ? type.with(*narrow) : type, operands),
                        type.scalar);
  });
}

}  // namespace kiln::ir
