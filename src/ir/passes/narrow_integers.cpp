#include <algorithm>

#include "ir/analyses/uniformity.hpp"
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
  if (info(inst.op).meaning == nullptr || !is_wide(kernel.type(inst.operands.back()))) {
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
  const bool to_float = inst.op == Op::cast && is_float(kernel.type(inst.result()).scalar);
  return is_comparison(inst.op) || to_float ? narrow_type_for(a.joined(b)) : std::nullopt;
}

/// Carries a loop's argument in a narrow type, with casts at its edges.
void narrow_argument(Builder& before, Inst& loop, size_t position, Scalar narrow) {
  Function& kernel = before.function();
  const Value wide = loop.body().args[position];
  const Value carried = kernel.add_value(kernel.type(wide).with(narrow));
  loop.body().args[position] = carried;
  loop.operands[position] = before.cast(loop.operands[position], narrow);
  for (Region& region : loop.regions) {
    const Value widened =
        before.before(region, region.insts.begin()).cast(carried, kernel.type(wide).scalar);
    walk(region, [&](Inst& inst) { std::ranges::replace(inst.operands, wide, widened); });
  }
  Region& continuing = loop.continuing();
  Value& next = continuing.terminator().operands[position];
  next = before.before(continuing, std::prev(continuing.insts.end())).cast(next, narrow);
}

}  // namespace

void narrow_integers(Function& kernel, const Target& target) {
  std::optional<Uniformity> lanes;
  if (target.backend == Backend::cpu) {
    lanes.emplace(kernel, target.plane_dim, /*lockstep=*/true);
  }
  const auto is_scalar = [&](Value value) { return lanes && lanes->of(value).stride; };

  ValueMap<std::optional<Scalar>> narrowed;
  const Ranges ranges(kernel, target.plane_dim, [&](const Inst& inst, const Ranges& here) {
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
        narrow_argument(builder, inst, i, *narrow);
      }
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
