#include "backends/cpu/schedule/positions.hpp"

#include <bit>

#include "ir/calls/calls.hpp"

namespace kiln::cpu {

using namespace ir;

namespace {

/// Whether the instruction takes a position for nothing but the message of a fault.
bool only_names_unit(const Inst& user, Value position) {
  return user.op == Op::report ||
         (user.op == Op::call &&
          std::ranges::count(std::span(user.operands.values()).first(cube_operand(user)),
                             position) == 0);
}

}  // namespace

bool is_along_strip(const Inst& inst) {
  return inst.op == Op::cube_pos &&
         (inst.as<GridAxis>() == GridAxis::x || inst.as<GridAxis>() == GridAxis::flat);
}

bool is_column(const Function& kernel, const Inst& inst) {
  const u32 row_dim = kernel.cube[0];
  if (inst.op == Op::unit_pos) {
    return row_dim == kernel.cube_dim();
  }
  const bool masks = inst.op == Op::and_ && std::has_single_bit(row_dim);
  return (masks || inst.op == Op::rem) &&
         kernel.defined_by(inst.operands[0], Op::unit_pos) != nullptr &&
         kernel.integer(inst.operands[1]) == row_dim - u32{masks};
}

std::optional<Wide> rows_in_divisor(const Function& kernel, const Inst& inst) {
  if ((inst.op != Op::div && inst.op != Op::shr) ||
      kernel.defined_by(inst.operands[0], Op::unit_pos) == nullptr) {
    return std::nullopt;
  }
  const Wide operand = kernel.integer(inst.operands[1]).value_or(-1);
  const Wide divisor = inst.op == Op::div             ? operand
                       : operand >= 0 && operand < 32 ? Wide{1} << operand
                                                      : 0;
  return divisor > 0 && divisor % kernel.cube[0] == 0 ? std::optional(divisor / kernel.cube[0])
                                                      : std::nullopt;
}

std::optional<GridAxis> absolute_axis(const Function& kernel, const Inst& inst) {
  for (size_t side = 0; side < 2 && inst.op == Op::add; ++side) {
    const Inst* product = kernel.defined_by(inst.operands[side], Op::mul);
    const Inst* cube = product != nullptr ? kernel.definition(product->operands[0]) : nullptr;
    const Inst* column = kernel.definition(inst.operands[1 - side]);
    if (cube != nullptr && is_along_strip(*cube) &&
        kernel.integer(product->operands[1]) == kernel.cube[0] && column != nullptr &&
        is_column(kernel, *column)) {
      return cube->as<GridAxis>();
    }
  }
  return std::nullopt;
}

bool has_only_absolute_columns(const Function& kernel) {
  const auto only_adds_up = [&](const Inst& part) {
    return std::ranges::all_of(kernel.users(part.result()), [&](const Inst* user) {
      return only_names_unit(*user, part.result()) || absolute_axis(kernel, *user);
    });
  };
  return !contains(kernel.body, [&](const Inst& inst) {
    if (is_column(kernel, inst)) {
      return !only_adds_up(inst);
    }
    if (inst.op != Op::unit_pos && !is_along_strip(inst)) {
      return false;
    }
    return !std::ranges::all_of(kernel.users(inst.result()), [&](const Inst* user) {
      return only_names_unit(*user, inst.result()) || is_column(kernel, *user) ||
             rows_in_divisor(kernel, *user) || (user->op == Op::mul && only_adds_up(*user));
    });
  });
}

}  // namespace kiln::cpu
