#include "backends/spirv/passes/passes.hpp"
#include "ir/rewrite.hpp"

namespace kiln::spirv {
namespace {

using namespace ir;

/// Each store takes a few instructions for every cell.
constexpr u64 max_cells = 16;

}  // namespace

void store_by_selects(Function& kernel) {
  rewrite(kernel, [&](Builder& builder, const Inst& inst) -> Edit {
    if (inst.op != Op::store || kernel.type(inst.operands[0]).space != Space::local ||
        kernel.is_constant(inst.operands[1])) {
      return {};
    }
    const Value array = inst.operands[0];
    const u64 cells = kernel.definition(array)->as<Allocation>().length;
    if (cells > max_cells) {
      return {};
    }
    const Value stored = inst.operands[2];
    const Value always = builder.boolean(true);
    const Value index = builder.cast(inst.operands[1], Scalar::u32);
    for (u64 cell = 0; cell < cells; ++cell) {
      const Value place = builder.index(Index(cell));
      const Value is_chosen = builder.both(
          inst.mask(), builder.make(Op::eq, {index, builder.integer(Scalar::u32, cell)}));
      const Value old =
          builder.add(Op::load, {array, place, always}, {kernel.type(stored)}, inst.attribute)
              .result();
      builder.add(Op::store, {array, place, builder.select(is_chosen, stored, old), always}, {},
                  inst.attribute);
    }
    return Edit::remove();
  });
}

}  // namespace kiln::spirv
