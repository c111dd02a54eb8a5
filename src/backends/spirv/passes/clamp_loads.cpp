#include "backends/spirv/passes/passes.hpp"
#include "ir/rewrite.hpp"

namespace kiln::spirv {
namespace {

using namespace ir;

/// Whether the value plainly depends on `unit_pos`, so that no driver can treat it as uniform.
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

/// A negative index counts as a large one. `last` is a u64.
Value at_most(Builder& builder, Value index, Value last) {
  const Inst* widened = builder.function().defined_by(index, Op::cast);
  const bool is_narrow = widened != nullptr && builder.type(widened->operands[0]) == Scalar::i32;
  if (is_narrow) {
    last = builder.make(Op::min, {last, builder.integer(Scalar::u64, highest(Scalar::i32))});
  }
  const Scalar type = is_narrow ? Scalar::u32 : Scalar::u64;
  return builder.cast(builder.make(Op::min, {builder.cast(index, type), builder.cast(last, type)}),
                      Scalar::i64);
}

}  // namespace

void clamp_loads(Function& kernel) {
  Builder top(kernel, kernel.body, kernel.body.insts.begin());
  std::map<std::array<u64, 4>, Value> limits;
  rewrite(kernel, [&](Builder& builder, Inst& inst) -> Edit {
    if (inst.op != Op::load && inst.op != Op::atomic_load) {
      return {};
    }
    const bool drops_mask = inst.op == Op::load && !kernel.is_constant(inst.mask());
    if (!drops_mask && follows_unit(kernel, inst.operands[1])) {
      return {};
    }
    const Value root = inst.operands[0];
    const u64 bytes = size_of(kernel.type(inst.result()).element());
    Value& last = limits[{root.id, bytes, inst.pitch(), u64(inst.op)}];
    if (!last) {
      const Inst* array = kernel.definition(root);
      const Value length = array != nullptr ? top.index(array->as<Allocation>().length)
                                            : top.make(Op::length, {root});
      Value whole = top.make(Op::mul, {length, top.index(size_of(kernel.type(root).element()))});
      // An atomic on the last 16 bits of a buffer reads the whole word that holds them.
      if (inst.op == Op::atomic_load) {
        whole = top.both(top.make(Op::add, {whole, top.index(3)}), top.index(-4));
      }
      const Value room =
          top.make(Op::max, {top.make(Op::sub, {whole, top.index(bytes)}), top.index(0)});
      last =
          top.make(Op::div, {top.cast(room, Scalar::u64), top.integer(Scalar::u64, inst.pitch())});
    }
    inst.operands.set(1, at_most(builder, inst.operands[1], last));
    if (!drops_mask) {
      return {};
    }
    // A load that is safe anyway is cheaper than a branch around it.
    const Type type = kernel.type(inst.result());
    const Value loaded =
        builder
            .add(Op::load, {root, inst.operands[1], builder.boolean(true)}, {type}, inst.attribute)
            .result();
    return builder.select(inst.mask(), loaded, builder.zero(type));
  });
}

}  // namespace kiln::spirv
