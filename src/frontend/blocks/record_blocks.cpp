// Records the ops on blocks. The rules of the IR check most of their shapes.

#include <fmt/format.h>

#include "core/format.hpp"
#include "frontend/recorder.hpp"
#include "ir/blocks/shapes.hpp"
#include "kiln/frontend/blocks/recording.hpp"

namespace kiln::detail::record {
namespace {

using ir::BlockShape;
using ir::Op;
using ir::Type;
using ir::Value;

Recorder& outside_element_function(Where where) {
  Recorder& recorder = Recorder::at(where);
  if (recorder.blocks().back().element_function != 0) {
    recorder.fail("a function of a block's elements works on Vals, and cannot use a block.");
  }
  return recorder;
}

BlockShape checked_shape(const Recorder& recorder, std::span<const Index> sides) {
  BlockShape shape;
  bool fits = !sides.empty() && sides.size() <= BlockShape::max_rank;
  for (size_t axis = 0; fits && axis < sides.size(); ++axis) {
    fits = sides[axis] >= 1 && shape.count() * sides[axis] <= BlockShape::max_count;
    shape.sides.at(axis) = u32(sides[axis]);
  }
  if (!fits) {
    recorder.fail(format(
        "a block cannot have the shape {{{}}}. It has 1 to 4 positive sides, and at most 2^28 "
        "elements.",
        fmt::join(sides, ", ")));
  }
  return shape;
}

std::vector<Index> sides_in(BlockShape shape) {
  return {shape.sides.begin(), shape.sides.begin() + shape.rank()};
}

u32 checked_axis(const Recorder& recorder, BlockShape shape, int axis) {
  const size_t from_start = axis < 0 ? shape.rank() + axis : axis;
  if (from_start >= shape.rank()) {
    recorder.fail(format("a block of {} has no axis {}.", to_string(shape), axis));
  }
  return u32(from_start);
}

Value read(Recorder& recorder, Handle block) {
  const Value value = recorder.value(block);
  return block.is_variable ? recorder.builder().get(value) : value;
}

Type type_of(Recorder& recorder, Handle block) {
  return recorder.function().type(recorder.value(block)).held();
}

/// An `Any` that was promoted in `source` stays so.
Handle remember_like(Recorder& recorder, Value value, Handle source) {
  return recorder.remember({.value = value, .promoted_from = recorder.entry(source).promoted_from});
}

Handle add_view(Recorder& recorder, Op op, Handle block, BlockShape shape,
                const ir::Attribute& attribute = {}) {
  const Value value = read(recorder, block);
  const Type result = recorder.function().type(value).shaped(shape);
  return remember_like(recorder, recorder.add(op, {value}, {result}, attribute).result(), block);
}

Value filled(Recorder& recorder, BlockShape shape, Value number) {
  ir::Builder b = recorder.builder();
  const Type type = b.type(number).shaped(shape);
  if (const auto bits = b.function().bits(number)) {
    return b.function().constant(type, *bits);
  }
  ir::Inst& map = b.add(Op::map, {}, {type});
  b.at_end(map.add_region()).finish(Op::yield, {number});
  return map.result();
}

ir::Values tensor_operands(Recorder& recorder, Handle tensor, Value data,
                           std::span<const IndexOperand> origin) {
  const Recorder::TensorLayout& layout = recorder.tensor(tensor);
  if (origin.size() != layout.axes.size() || origin.empty()) {
    recorder.fail(format("{} is given an origin of {} indices.", layout.subject(), origin.size()));
  }
  ir::Values operands = {recorder.value(tensor), data, layout.offset};
  for (const IndexOperand& index : origin) {
    operands.push_back(recorder.value(index.handle));
  }
  for (const auto part : {&Recorder::TensorAxis::extent, &Recorder::TensorAxis::stride}) {
    std::ranges::transform(layout.axes, std::back_inserter(operands), part);
  }
  return operands;
}

/// The shape of the op's results.
BlockShape result_shape(Recorder& recorder, const ir::Inst& inst) {
  BlockShape shape;
  for (const Value operand : inst.operands) {
    const BlockShape own = recorder.function().type(operand).shape;
    const auto both = broadcast(shape, own);
    if (!both) {
      recorder.fail(
          format("blocks of {} and {} do not go together. Counting from the last axis, "
                 "each two sides must be equal, or one of them 1.",
                 to_string(shape), to_string(own)));
    }
    shape = checked_shape(recorder, sides_in(*both));
  }
  if (inst.op == Op::reduce) {
    shape.sides.at(inst.number()) = 1;
  }
  return shape;
}

}  // namespace

Handle full_block(std::span<const Index> shape, Handle number, Where where) {
  KILN_TRANSCRIBE(full_block, shape, number, where)
  Recorder& recorder = outside_element_function(where);
  return recorder.remember(
      filled(recorder, checked_shape(recorder, shape), recorder.value(number)));
}

Handle iota_block(std::span<const Index> shape, int axis, Where where) {
  KILN_TRANSCRIBE(iota_block, shape, axis, where)
  Recorder& recorder = outside_element_function(where);
  const Type type = Type(Scalar::i64).shaped(checked_shape(recorder, shape));
  const ir::Number own = {checked_axis(recorder, type.shape, axis)};
  return recorder.remember(recorder.add(Op::iota, {}, {type}, own).result());
}

std::vector<Index> block_shape(Handle block, Where where) {
  KILN_TRANSCRIBE(block_shape, block, where)
  return sides_in(type_of(Recorder::at(where), block).shape);
}

Handle read_block(Handle block, Where where) {
  KILN_TRANSCRIBE(read_block, block, where)
  Recorder& recorder = outside_element_function(where);
  return recorder.remember(read(recorder, block));
}

Handle convert_block(Handle block, TypePattern type, Where where) {
  KILN_TRANSCRIBE(convert_block, block, type, where)
  Recorder& recorder = outside_element_function(where);
  ir::Builder b = recorder.builder();
  const Value given = read(recorder, block);
  const Scalar wanted = recorder.resolve(type).scalar;
  if (b.type(given).scalar == wanted) {
    return recorder.remember(given);
  }
  ir::Inst& map = b.add(Op::map, {given}, {b.type(given).with(wanted)});
  ir::Builder each = b.at_end(map.add_region());
  each.finish(Op::yield, {each.cast(map.body().args.add(b.type(given).scalar), wanted)});
  return recorder.remember(map.result());
}

void assign_block(Handle variable, Handle block, Where where) {
  KILN_TRANSCRIBE(assign_block, variable, block, where)
  Recorder& recorder = outside_element_function(where);
  const BlockShape held = type_of(recorder, variable).shape;
  const Type given = type_of(recorder, block);
  if (given.is_block() && given.shape != held) {
    recorder.fail(format("a Var of {} cannot be assigned a block of {}.", to_string(held),
                         to_string(given.shape)));
  }
  const Value value = recorder.value(block);
  recorder.builder().set(recorder.value(variable),
                         given.is_block() ? value : filled(recorder, held, value));
}

Handle reshape_block(Handle block, std::span<const Index> shape, Where where) {
  KILN_TRANSCRIBE(reshape_block, block, shape, where)
  Recorder& recorder = outside_element_function(where);
  return add_view(recorder, Op::reshape, block, checked_shape(recorder, shape));
}

Handle transpose_block(Handle block, Where where) {
  KILN_TRANSCRIBE(transpose_block, block, where)
  Recorder& recorder = outside_element_function(where);
  BlockShape shape = type_of(recorder, block).shape;
  if (shape.rank() < 2) {
    recorder.fail(format("a block of {} has no two axes to swap. Use reshape.", to_string(shape)));
  }
  std::swap(shape.sides.at(shape.rank() - 1), shape.sides.at(shape.rank() - 2));
  return add_view(recorder, Op::transpose, block, shape);
}

Handle slice_block(Handle block, int axis, Index first, Index count, Where where) {
  KILN_TRANSCRIBE(slice_block, block, axis, first, count, where)
  Recorder& recorder = outside_element_function(where);
  BlockShape shape = type_of(recorder, block).shape;
  const u32 own = checked_axis(recorder, shape, axis);
  if (first < 0 || count < 1 || Wide{first} + count > shape.sides.at(own)) {
    recorder.fail(format("a block of {} has no {} positions from {} on along axis {}.",
                         to_string(shape), count, first, axis));
  }
  shape.sides.at(own) = u32(count);
  return add_view(recorder, Op::slice_block, block, shape, ir::BlockSlice{own, u32(first)});
}

Handle join_blocks(Handle first, Handle second, int axis, Where where) {
  KILN_TRANSCRIBE(join_blocks, first, second, axis, where)
  Recorder& recorder = outside_element_function(where);
  const Type type = type_of(recorder, first);
  const u32 own = checked_axis(recorder, type.shape, axis);
  std::vector<Index> sides = sides_in(type.shape);
  sides[own] += type_of(recorder, second).shape.sides.at(own);
  const ir::Inst& inst =
      recorder.add(Op::join, {read(recorder, first), read(recorder, second)},
                   {type.shaped(checked_shape(recorder, sides))}, ir::Number{own});
  return remember_like(recorder, inst.result(), first);
}

Handle block_item(Handle block, Where where) {
  KILN_TRANSCRIBE(block_item, block, where)
  Recorder& recorder = outside_element_function(where);
  const Type number = type_of(recorder, block).scalar;
  return remember_like(recorder, recorder.add(Op::item, {read(recorder, block)}, {number}).result(),
                       block);
}

Handle dot(Handle left, Handle right, Handle sum, bool from_zero, Where where) {
  KILN_TRANSCRIBE(dot, left, right, sum, from_zero, where)
  Recorder& recorder = outside_element_function(where);
  Value start = read(recorder, sum);
  if (from_zero) {
    std::vector<Index> sides = sides_in(type_of(recorder, left).shape);
    sides.back() = sides_in(type_of(recorder, right).shape).back();
    start = filled(recorder, checked_shape(recorder, sides), start);
  }
  const ir::Values operands = {read(recorder, left), read(recorder, right), start};
  return recorder.remember(
      recorder.add(Op::dot, operands, {recorder.function().type(start)}).result());
}

Handle load_block(Handle tensor, std::span<const IndexOperand> origin, std::span<const Index> shape,
                  Handle fill, Where where) {
  KILN_TRANSCRIBE(load_block, tensor, origin, shape, fill, where)
  Recorder& recorder = outside_element_function(where);
  const Type type = type_of(recorder, fill).shaped(checked_shape(recorder, shape));
  const ir::Values operands = tensor_operands(recorder, tensor, recorder.value(fill), origin);
  return recorder.remember(
      recorder.add(Op::load_block, operands, {type}, recorder.tensor(tensor).rows).result());
}

void store_block(Handle tensor, std::span<const IndexOperand> origin, Handle block, Where where) {
  KILN_TRANSCRIBE(store_block, tensor, origin, block, where)
  Recorder& recorder = outside_element_function(where);
  recorder.add(Op::store_block, tensor_operands(recorder, tensor, read(recorder, block), origin),
               {}, recorder.tensor(tensor).rows);
}

Handle open_block_function(BlockFunction kind, std::span<const Handle> blocks, int axis,
                           bool is_kilns_own, Where where) {
  KILN_TRANSCRIBE(open_block_function, kind, blocks, axis, is_kilns_own, where)
  Recorder& recorder = outside_element_function(where);
  ir::Values operands;
  for (const Handle block : blocks) {
    operands.push_back(read(recorder, block));
  }
  const bool maps = kind == BlockFunction::map;
  ir::Inst& inst = recorder.builder().add(maps                            ? Op::map
                                          : kind == BlockFunction::reduce ? Op::reduce
                                                                          : Op::scan,
                                          operands);
  if (!maps) {
    inst.attribute = ir::Number{checked_axis(recorder, type_of(recorder, blocks[0]).shape, axis)};
  }
  result_shape(recorder, inst);
  const Handle handle = recorder.remember({.construct = &inst});
  recorder.open_element_function(inst.add_region(), is_kilns_own);
  // `block_function_argument` finds the arguments' entries right after the op's.
  for (size_t i = 0; i < blocks.size() * (maps ? 1 : 2); ++i) {
    const Handle block = blocks[i % blocks.size()];
    remember_like(recorder, inst.body().args.add(type_of(recorder, block).scalar), block);
  }
  return handle;
}

Handle block_function_argument(Handle function, size_t position) {
  KILN_TRANSCRIBE(block_function_argument, function, position)
  return {function.recording, u32(function.entry + 1 + position)};
}

Handle close_block_function(Handle function, std::initializer_list<Handle> results, Where where) {
  KILN_TRANSCRIBE(close_block_function, function, results, where)
  Recorder& recorder = Recorder::at(where);
  ir::Inst& inst = *recorder.entry(function).construct;
  ir::Builder b = recorder.builder();
  ir::Values elements;
  Recorder::Entry last;
  for (const Handle result : results) {
    Value element = recorder.value(result);
    last.promoted_from = recorder.entry(result).promoted_from;
    if (inst.op != Op::map) {
      // An integer wraps to the type that is combined, as it would in an assignment.
      const Scalar wanted = b.type(inst.operands[elements.size()]).scalar;
      const Scalar given = b.type(element).scalar;
      if (given != wanted && !(is_integer(given) && is_integer(wanted))) {
        recorder.fail(format("a function that combines two {} gives {}. Convert with cast<T>.",
                             name_of(wanted), name_of(given)));
      }
      element = given == wanted ? element : b.cast(element, wanted);
      last.promoted_from =
          recorder.unchecked_entry(function.entry + 1 + elements.size()).promoted_from;
    }
    elements.push_back(element);
    last.value = inst.results.add(b.type(element).shaped(result_shape(recorder, inst)));
  }
  if (std::ranges::any_of(inst.body().insts, ir::is_jump, &ir::Inst::op)) {
    recorder.fail("a function of a block's elements cannot jump out of itself.");
  }
  recorder.close(elements);
  return recorder.remember(std::move(last));
}

}  // namespace kiln::detail::record
