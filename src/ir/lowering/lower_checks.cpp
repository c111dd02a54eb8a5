#include "ir/analyses/reference.hpp"
#include "ir/lowering/lowering.hpp"
#include "ir/rewrite.hpp"

namespace kiln::ir {
namespace {

/// The cube and the unit that a fault here names.
std::array<Value, 2> faulting_unit(Builder& builder) {
  const Function& function = builder.function();
  if (function.is_called) {
    return {function.params[function.params.size() - 2].value, function.params.back().value};
  }
  return {builder.make(Op::cube_pos, {}, GridAxis::flat), builder.make(Op::unit_pos, {})};
}

}  // namespace

void add_report(Builder& builder, FaultKind kind, std::string subject, Value index, Value size,
                Value mask) {
  std::vector<FaultSite>& sites = builder.function().fault_sites;
  FaultSite site{builder.location, kind, std::move(subject)};
  if (sites.empty() || sites.back() != site) {
    sites.push_back(std::move(site));
  }
  const auto [cube, unit] = faulting_unit(builder);
  builder.add(Op::report, {index, size, cube, unit, mask}, {}, Number{sites.size() - 1});
}

void lower_checks(Function& kernel) {
  for (int i = 0; kernel.is_called && i < 2; ++i) {
    kernel.params.push_back(
        {kernel.add_parameter_value(Scalar::i64), u32(kernel.params.size() + 1)});
  }
  // For a check's result, the mask that the first check of its access was given. A unit that fails
  // one check has its fault already, so the next need not know, and equal reports can be merged.
  ValueMap<Value> unchecked;
  rewrite(kernel, [&](Builder& builder, Inst& inst) -> Edit {
    if (inst.op == Op::call) {
      const auto [cube, unit] = faulting_unit(builder);
      Values operands = inst.operands;
      operands.insert(operands.end() - 1, {cube, unit});
      inst.operands.assign(std::move(operands));
    }
    if (inst.op == Op::fail) {
      add_report(builder, FaultKind::assertion, kernel.text_of(inst), builder.index(0),
                 builder.index(0), inst.mask());
      return Edit::remove();
    }
    if (inst.op != Op::check) {
      return {};
    }
    const auto kind = inst.as<BoundsCheck>().kind;
    const Value index = inst.operands[1];
    const Value size = inst.operands[2];
    // Unsigned, so that a negative index is beyond any size.
    const Value inside =
        builder.make(kind == FaultKind::slice ? Op::le : Op::lt,
                     {builder.cast(index, Scalar::u64), builder.cast(size, Scalar::u64)});
    const Value reached = renamed_or_same(unchecked, inst.mask());
    add_report(builder, kind, describe_checked(kernel, inst), index, size,
               builder.both(reached, builder.negate(inside)));
    const size_t known_values = kernel.value_count();
    const Value passed = builder.both(inst.mask(), inside);
    if (passed == inside || passed.id >= known_values) {
      unchecked[passed] = kernel.is_constant(passed) ? Value() : reached;
    }
    return passed;
  });
}

}  // namespace kiln::ir
