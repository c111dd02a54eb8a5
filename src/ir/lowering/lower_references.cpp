#include <bit>

#include "ir/algebra.hpp"
#include "ir/lowering/lowering.hpp"
#include "ir/passes/passes.hpp"
#include "ir/reference.hpp"
#include "ir/rewrite.hpp"

namespace kiln::ir {
namespace {

/// `count` elements of `size` bytes, in steps of `pitch`. It is known to divide.
Value in_steps(Builder& builder, Value count, u64 size, u64 pitch) {
  return size >= pitch
             ? builder.make(Op::mul, {count, builder.index(size / pitch)})
             : builder.make(Op::shr, {count, builder.index(std::countr_zero(pitch / size))});
}

}  // namespace

void lower_references(Function& kernel) {
  rewrite(kernel, [&](Builder& builder, Inst& inst) -> Edit {
    if (inst.op == Op::length) {
      return simplified(builder, inst.op, Scalar::i64, inst.operands, 0);
    }
    if (!is_access(inst.op)) {
      return {};
    }
    const auto element_size = [&](Value reference) {
      return size_of(kernel.type(reference).element());
    };
    Value& reference = inst.operands[0];
    Value& index = inst.operands[1];
    const u64 pitch = std::min<u64>(element_size(reference), offset_alignment(kernel, reference));
    index = in_steps(builder, index, element_size(reference), pitch);
    for (const Value root = root_of(kernel, reference); reference != root;) {
      const Inst& step = *kernel.definition(reference);
      if (step.op == Op::slice) {
        const Value offset = in_steps(builder, step.operands[1], element_size(reference), pitch);
        index = builder.make(Op::add, {offset, index});
      }
      reference = step.operands[0];
    }
    inst.imm = pitch;
    return {};
  });
  remove_dead_code(kernel);
}

}  // namespace kiln::ir
