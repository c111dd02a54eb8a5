#include "backends/cpu/lockstep/lockstep.hpp"
#include "ir/analyses/polynomial.hpp"
#include "ir/analyses/uniformity.hpp"
#include "ir/passes/passes.hpp"
#include "ir/rewrite.hpp"

namespace kiln::cpu {
namespace {

using namespace ir;

bool is_short(Type type) {
  return !type.is_reference() && is_integer(type.scalar) && bit_width(type.scalar) <= 16;
}

/// The 16-bit type in which the instruction gives the same result, if there is one.
std::optional<Scalar> short_type_for(const Function& kernel, const Inst& inst,
                                     const Ranges& ranges) {
  constexpr std::array by_low_bits = {Op::and_, Op::or_, Op::xor_, Op::select};
  constexpr std::array by_numbers = {Op::min, Op::max, Op::abs, Op::shr, Op::div, Op::rem};
  Interval range = ranges.of(inst.result());
  if (std::ranges::count(by_numbers, inst.op) != 0 || is_comparison(inst.op)) {
    const auto second = kernel.integer(inst.operands.back());
    const bool divides = inst.op == Op::shr || inst.op == Op::div || inst.op == Op::rem;
    if (divides && (!second || *second <= 0 || (inst.op == Op::shr && *second >= 16))) {
      return std::nullopt;
    }
    range = range.joined(ranges.of(inst.operands[0])).joined(ranges.of(inst.operands.back()));
  } else if (!is_ring_op(inst.op) && std::ranges::count(by_low_bits, inst.op) == 0) {
    return std::nullopt;
  }
  return range.fits(Scalar::i16)   ? Scalar::i16
         : range.fits(Scalar::u16) ? std::optional(Scalar::u16)
                                   : std::nullopt;
}

}  // namespace

void narrow_to_16_bits(Function& kernel, const Target& target) {
  const auto widens = [&](const Inst& inst) {
    return inst.op == Op::cast && is_short(kernel.type(inst.operands[0]));
  };
  if (16 * target.plane_dim < target.vector_register_bits || !contains(kernel.body, widens)) {
    return;
  }
  const Uniformity lanes(kernel, target.plane_dim, true);
  // For a value that is a short one, widened.
  ValueMap<bool> is_widened;
  ValueMap<std::optional<Scalar>> narrowed;
  const auto is_word = [&](Value value) {
    return is_integer(kernel.type(value).scalar) && bit_width(kernel.type(value).scalar) == 32;
  };
  walk(kernel.body, [&](const Inst& inst) {
    if (!is_pure(inst.op) || inst.operands.empty() || lanes.of(inst.result()).stride) {
      return;
    }
    const auto is_cheap = [&](Value operand) {
      return !is_word(operand) || is_widened.at(operand) || lanes.of(operand).is_uniform();
    };
    if (is_word(inst.operands.back()) && std::ranges::all_of(inst.operands, is_cheap)) {
      narrowed[inst.result()] = short_type_for(kernel, inst, lanes.ranges());
    }
    is_widened[inst.result()] = widens(inst) || narrowed.at(inst.result());
  });
  rewrite(kernel, [&](Builder& b, const Inst& inst) -> Edit {
    const auto type = is_pure(inst.op) ? narrowed.at(inst.result()) : std::nullopt;
    if (!type) {
      return {};
    }
    Values operands = inst.operands;
    for (Value& operand : operands) {
      operand = is_word(operand) ? b.cast(operand, *type) : operand;
    }
    return b.cast(b.make(inst.op, operands), kernel.type(inst.result()).scalar);
  });
  remove_dead_code(kernel);
}

}  // namespace kiln::cpu
