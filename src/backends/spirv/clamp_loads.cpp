#include "backends/spirv/passes.hpp"
#include "ir/rewrite.hpp"

namespace kiln::spirv {
namespace {

using namespace ir;

/// Whether no driver can take the value to be the same for all units.
bool follows_unit(const Function& kernel, Value value, int depth = 8) {
  const Inst* inst = kernel.definition(value);
  if (inst == nullptr || depth == 0) {
    return false;
  }
  if (inst->op == Op::add || inst->op == Op::cast) {
    return follows_unit(kernel, inst->operands.front(), depth - 1) ||
           (inst->op == Op::add && follows_unit(kernel, inst->operands.back(), depth - 1));
  }
  return inst->op == Op::unit_pos && kernel.cube_dim() > 1;
}

}  // namespace

void clamp_loads(Function& kernel) {
  Builder top(kernel, kernel.body, kernel.body.insts.begin());
  std::map<std::array<u64, 3>, Value> limits;
  rewrite(kernel, [&](Builder& builder, Inst& inst) -> Edit {
    if ((inst.op != Op::load && inst.op != Op::atomic_load) ||
        follows_unit(kernel, inst.operands[1])) {
      return {};
    }
    const Value root = inst.operands[0];
    const u64 bytes = size_of(kernel.type(inst.result()).element());
    Value& last = limits[{root.id, bytes, inst.imm}];
    if (!last) {
      const Inst* array = kernel.definition(root);
      const Value length = array != nullptr ? top.index(array->imm) : top.make(Op::length, {root});
      const Value whole =
          top.make(Op::mul, {length, top.index(size_of(kernel.type(root).element()))});
      const Value room =
          top.make(Op::max, {top.make(Op::sub, {whole, top.index(bytes)}), top.index(0)});
      last = top.make(Op::div, {top.cast(room, Scalar::u64), top.integer(Scalar::u64, inst.imm)});
    }
    const Value index = builder.cast(inst.operands[1], Scalar::u64);
    inst.operands[1] = builder.cast(builder.make(Op::min, {index, last}), Scalar::i64);
    return {};
  });
}

}  // namespace kiln::spirv
