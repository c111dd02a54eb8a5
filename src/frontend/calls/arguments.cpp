#include "frontend/calls/arguments.hpp"

#include "core/format.hpp"
#include "ir/analyses/reference.hpp"

namespace kiln::detail {

using ir::Op;
using ir::Value;

void Arguments::note(ir::Type type) {
  signature.push_back(u64(type.scalar) | u64{type.width} << 8 | u64(type.space) << 16);
}

Value Arguments::add_parameter(ir::Builder& top, Value operand, ir::Type type) {
  ir::Function& function = top.function();
  note(type);
  operands.push_back(operand);
  function.params.push_back({function.add_parameter_value(type), u32(operands.size())});
  return function.params.back().value;
}

/// What the caller knows of a stride or an extent stays known: a constant, or that it has 32 bits.
Value Arguments::add_tensor_number(ir::Builder& top, Value number) {
  const ir::Function& outer = caller_.function();
  signature.push_back(u64(outer.is_constant(number)));
  if (const auto bits = outer.bits(number)) {
    signature.push_back(*bits);
    return top.function().constant(outer.type(number), *bits);
  }
  const ir::Inst* widening = outer.defined_by(number, Op::cast);
  const Value passed = widening != nullptr ? widening->operands[0] : number;
  return top.cast(add_parameter(top, passed, outer.type(passed)), Scalar::i64);
}

Value Arguments::add_reference(Recorder& callee, ir::Builder& top, Value reference) {
  const ir::Function& outer = caller_.function();
  const ir::Type type = outer.type(reference);
  const ir::Inst* step = outer.definition(reference);
  note(type);
  signature.push_back(step != nullptr ? u64(step->op) : ~u64{0});
  if (reference != ir::root_of(outer, reference)) {
    ir::Values parts = {add_reference(callee, top, step->operands[0])};
    for (size_t i = 1; i < step->operands.size(); ++i) {
      parts.push_back(add_parameter(top, step->operands[i], Scalar::i64));
    }
    return top.add(step->op, parts, {type}).result();
  }
  const size_t known =
      std::ranges::find(roots_, reference, &std::pair<Value, Value>::first) - roots_.begin();
  signature.push_back(known);
  if (known < roots_.size()) {
    return roots_[known].second;
  }
  Value own;
  if (const ir::Param* buffer = outer.param(reference)) {
    signature.push_back(buffer->position);
    own = add_parameter(top, reference, type);
    callee.function().params.back() = {own, buffer->position, buffer->access, buffer->alignment};
  } else if (type.space == ir::Space::constant) {
    const std::string& bytes = ir::table_bytes(outer, *step);
    signature.insert(signature.end(), {bytes.size(), hash_text(bytes)});
    own = callee.table(type, bytes, step->location);
  } else {
    callee.fail(format("it uses {} from outside it.", type.space == ir::Space::fragment
                                                          ? "a fragment"
                                                          : ir::describe(outer, reference)));
  }
  return roots_.emplace_back(reference, own).second;
}

Recorder::Entry Arguments::add(Recorder& callee, Handle handle) {
  const Recorder::Entry& outer = caller_.entry(handle);
  const ir::Type type = outer.value ? caller_.function().type(outer.value) : ir::Type();
  if (!outer.value || type.shape.rank() > 0 || !outer.coordinates.empty() || !outer.steps.empty()) {
    callee.fail(
        "it uses a loop, a block, an element, a local array or a chosen view from outside it.");
  }
  handles.push_back(handle);
  ir::Region& body = callee.function().body;
  ir::Builder top = callee.folding_builder().before(
      body, std::ranges::find_if(body.insts, [](const ir::Inst& inst) {
        return !ir::has_effect(inst.op, ir::declares);
      }));
  Recorder::Entry own;
  own.promoted_from = outer.promoted_from;
  signature.insert(signature.end(), {u64(handle.is_variable),
                                     outer.promoted_from ? u64(*outer.promoted_from) : ~u64{0},
                                     outer.layout ? outer.layout->axes.size() : ~u64{0}});
  if (handle.is_variable) {
    own.variable = callee.allocator().restricted_local(type.held(), callee.location());
    own.value = own.variable.variable();
    variables.emplace_back(operands.size(), own.value);
    top.set(own.value, add_parameter(top, outer.value, type.held()));
  } else {
    own.value = type.is_reference() ? add_reference(callee, top, outer.value)
                                    : add_parameter(top, outer.value, type);
  }
  if (outer.layout) {
    Recorder::TensorLayout layout = *outer.layout;
    layout.offset = add_tensor_number(top, layout.offset);
    for (Recorder::TensorAxis& axis : layout.axes) {
      axis = {add_tensor_number(top, axis.extent), add_tensor_number(top, axis.stride)};
    }
    own.layout = std::make_shared<Recorder::TensorLayout>(std::move(layout));
  }
  return own;
}

}  // namespace kiln::detail
