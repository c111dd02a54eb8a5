// Records operations, variables and positions.

#include "core/format.hpp"
#include "frontend/recorder.hpp"
#include "kiln/frontend/topology.hpp"

namespace kiln {

namespace {

/// The variant for which the body runs. A body that follows a transcript has no recorder.
const detail::Specialization& variant_at(detail::Where where) {
  const detail::Specialization* followed = detail::Transcriber::followed_variant();
  return followed != nullptr ? *followed : detail::Recorder::at(where).variant();
}

void tie_to_target(detail::Where where) {
  KILN_TRANSCRIBE(tie_to_target, where)
  detail::Recorder& recorder = detail::Recorder::at(where);
  recorder.function().target = recorder.variant().target->name;
}

}  // namespace

const Target& current_target(detail::Where where) {
  tie_to_target(where);
  return *variant_at(where).target;
}

detail::Argument detail::constant_argument(size_t position) {
  const ArgumentFacts& facts = variant_at({}).arguments[position];
  return {{facts.type.scalar, facts.bits}, nullptr, facts.object};
}

}  // namespace kiln

namespace kiln::detail::record {
namespace {

using ir::Op;
using ir::Value;

static_assert(u64(Axis::flat) == u64(ir::GridAxis::flat));

void require_units(Where where) {
  if (variant_at(where).is_of_blocks()) {
    Recorder::at(where).fail(
        "Grid::blocks leaves the units to the compiler, so the kernel cannot ask for their number "
        "or positions. Use Block<Index>::iota, or launch with Grid{cubes, units}.");
  }
}

Value unit_on_axis(ir::Builder& builder, Axis axis) {
  const auto [x, y, z] = builder.function().cube;
  const std::array<u32, 4> extents = {x, y, z, x * y * z};
  const std::array<u32, 4> strides = {1, x, x * y, 1};
  const u32 extent = extents.at(size_t(axis));
  const u32 stride = strides.at(size_t(axis));
  Value position = builder.make(Op::unit_pos, {});
  if (stride > 1) {
    position = builder.make(Op::div, {position, builder.index(stride)});
  }
  return stride * extent < x * y * z ? builder.make(Op::rem, {position, builder.index(extent)})
                                     : position;
}

}  // namespace

ElementType resolve(TypePattern type, Where where) {
  KILN_TRANSCRIBE(resolve, type, where)
  return Recorder::at(where).resolve(type).element();
}

Handle choose(TypePattern pattern, ElementType type, Where where) {
  KILN_TRANSCRIBE(choose, pattern, type, where)
  Recorder& recorder = Recorder::at(where);
  Markers markers = recorder.choices().back();
  if (pattern.marker >= 0) {
    markers.scalars.at(pattern.marker).reset();
  }
  if (pattern.width < 0) {
    markers.widths.at(-1 - pattern.width).reset();
  }
  if (!is_line_width(type.width) || !markers.match(pattern, type)) {
    recorder.fail(format("{} cannot stand for {}.", to_string(pattern), to_string(type)));
  }
  recorder.choices().push_back(markers);
  return recorder.remember(Value());
}

void undo_choice(Handle choice) noexcept {
  if (Transcriber* transcriber = Transcriber::listening()) {
    transcriber->note(choice);
  }
  if (Recorder* recorder = Recorder::owner(choice)) {
    recorder->choices().pop_back();
  }
}

Handle op(std::string_view name, std::span<const Handle> operands, TypePattern result,
          Where where) {
  Handle (*const on_span)(std::string_view, std::span<const Handle>, TypePattern, Where) = op;
  KILN_TRANSCRIBE(on_span, name, operands, result, where)
  Recorder& recorder = Recorder::at(where);
  ir::Values values;
  for (const Handle operand : operands) {
    values.push_back(recorder.value(operand));
  }
  const Op code = ir::op_named(name).value();
  return recorder.remember(recorder.add(code, values, {recorder.resolve(result)}).result());
}

Handle unpack(Handle packed, Where where) {
  KILN_TRANSCRIBE(unpack, packed, where)
  Recorder& recorder = Recorder::at(where);
  ir::Builder builder = recorder.builder();
  ir::Values halves;
  for (const Value byte : builder.lanes(builder.bit_cast(recorder.value(packed), Scalar::u8))) {
    halves.push_back(builder.both(byte, builder.integer(Scalar::u8, 15)));
    halves.push_back(builder.make(Op::shr, {byte, builder.integer(Scalar::u8, 4)}));
  }
  return recorder.remember(builder.bit_cast(builder.line(halves), Scalar::e2m1));
}

Handle pack(Handle numbers, Where where) {
  KILN_TRANSCRIBE(pack, numbers, where)
  Recorder& recorder = Recorder::at(where);
  ir::Builder builder = recorder.builder();
  const ir::Values halves = builder.lanes(builder.bit_cast(recorder.value(numbers), Scalar::u8));
  ir::Values bytes;
  for (size_t i = 0; i < halves.size(); i += 2) {
    const Value high = builder.make(Op::shl, {halves[i + 1], builder.integer(Scalar::u8, 4)});
    bytes.push_back(builder.either(high, builder.both(halves[i], builder.integer(Scalar::u8, 15))));
  }
  return recorder.remember(builder.bit_cast(builder.line(bytes), Scalar::e2m1x2));
}

void print(std::string_view format, std::initializer_list<Handle> values, Where where) {
  KILN_TRANSCRIBE(print, format, values, where)
  Recorder& recorder = Recorder::at(where);
  ir::Values operands;
  for (const Handle value : values) {
    operands.push_back(recorder.value(value));
  }
  operands.push_back(recorder.builder().boolean(true));
  recorder.add(Op::print, operands, {}, recorder.function().add_text(std::string(format)));
}

void fail_unless(Handle condition, std::string_view text, Where where) {
  KILN_TRANSCRIBE(fail_unless, condition, text, where)
  Recorder& recorder = Recorder::at(where);
  const Value fails = recorder.builder().negate(recorder.value(condition));
  recorder.add(Op::fail, {fails}, {}, recorder.function().add_text(std::string(text)));
}

Handle new_variable(Handle value, Where where) {
  KILN_TRANSCRIBE(new_variable, value, where)
  Recorder& recorder = Recorder::at(where);
  const Value first = recorder.value(value);
  ir::Local local =
      recorder.allocator().mutable_local(recorder.function().type(first), recorder.location());
  const Value variable = local.variable();
  recorder.builder().set(variable, first);
  return recorder.remember({variable, std::move(local)});
}

void assign(Handle variable, Handle value, Where where) {
  KILN_TRANSCRIBE(assign, variable, value, where)
  Recorder& recorder = Recorder::at(where);
  if (recorder.entry(variable).block < recorder.blocks().back().element_function) {
    recorder.fail(
        "a function of a block's elements assigns a Var from outside it. Return the value, and "
        "combine the results with sum() or reduce().");
  }
  recorder.builder().set(recorder.value(variable), recorder.value(value));
}

void release_variable(Handle variable) noexcept {
  if (Recorder* recorder = Recorder::owner(variable)) {
    recorder->unchecked_entry(variable.entry).variable = {};
  }
}

Handle parameter(size_t position) {
  KILN_TRANSCRIBE(parameter, position)
  return Recorder::at({}).parameter(position);
}

u32 cube_dim(Axis axis, Where where) {
  require_units(where);
  const auto& cube = variant_at(where).cube;
  return axis == Axis::flat ? cube[0] * cube[1] * cube[2] : cube.at(size_t(axis));
}

Handle unit_pos(Axis axis, Where where) {
  KILN_TRANSCRIBE(unit_pos, axis, where)
  Recorder& recorder = Recorder::at(where);
  require_units(where);
  ir::Builder builder = recorder.builder();
  return recorder.remember(unit_on_axis(builder, axis));
}

Handle cube_pos(Axis axis, Where where) {
  KILN_TRANSCRIBE(cube_pos, axis, where)
  Recorder& recorder = Recorder::at(where);
  return recorder.remember(recorder.builder().make(Op::cube_pos, {}, ir::GridAxis(axis)));
}

Handle cube_count(Axis axis, Where where) {
  KILN_TRANSCRIBE(cube_count, axis, where)
  Recorder& recorder = Recorder::at(where);
  return recorder.remember(recorder.builder().make(Op::cube_count, {}, ir::GridAxis(axis)));
}

Handle absolute_pos(Axis axis, Where where) {
  KILN_TRANSCRIBE(absolute_pos, axis, where)
  Recorder& recorder = Recorder::at(where);
  ir::Builder builder = recorder.builder();
  const Value cube = builder.make(Op::cube_pos, {}, ir::GridAxis(axis));
  const Value first = builder.make(Op::mul, {cube, builder.index(cube_dim(axis, where))});
  return recorder.remember(builder.make(Op::add, {first, unit_on_axis(builder, axis)}));
}

}  // namespace kiln::detail::record
