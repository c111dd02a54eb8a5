// The type rules of the ops on blocks, and what may stand in and around them.

#include "core/format.hpp"
#include "ir/blocks/shapes.hpp"
#include "ir/checks/verifier.hpp"

namespace kiln::ir {
namespace {

using Problem = std::optional<std::string>;

Problem unless(bool fine, std::string_view problem) {
  return fine ? Problem() : std::string(problem);
}

std::vector<Type> types_of(const Function& function, const Values& values) {
  std::vector<Type> types;
  for (const Value value : values) {
    types.push_back(function.type(value));
  }
  return types;
}

std::vector<Type> elements_of(std::vector<Type> blocks) {
  for (Type& type : blocks) {
    type = type.scalar;
  }
  return blocks;
}

/// The shape with another side on one axis. Without such an axis, it is no block's.
BlockShape with_side(BlockShape shape, u64 axis, u64 side) {
  if (axis >= shape.rank() || side > BlockShape::max_count) {
    return {};
  }
  shape.sides.at(axis) = u32(side);
  return shape;
}

Problem check_view(const Inst& inst, const std::vector<Type>& in, Type out) {
  if (in.size() != (inst.op == Op::iota ? 0 : inst.op == Op::join ? 2 : 1) || !out.is_block()) {
    return "has the wrong number of operands or results";
  }
  if (inst.op == Op::iota) {
    return unless(out.scalar == Scalar::i64 && inst.number() < out.shape.rank(),
                  "gives the i64 positions along one of its axes");
  }
  if (in.front().scalar != out.scalar || in.back().scalar != out.scalar) {
    return "keeps the type of its elements";
  }
  BlockShape shape = in[0].shape;
  if (inst.op == Op::reshape) {
    return unless(
        shape.count() == out.shape.count(),
        format("cannot give a block of {} the shape {}: they have {} and {} elements",
               to_string(shape), to_string(out.shape), i64(shape.count()), i64(out.shape.count())));
  }
  if (inst.op == Op::transpose) {
    const size_t rank = shape.rank();
    if (rank >= 2) {
      std::swap(shape.sides.at(rank - 1), shape.sides.at(rank - 2));
    }
    return unless(rank >= 2 && shape == out.shape, "swaps the last two axes of a block");
  }
  const u64 axis = inst.op == Op::join ? inst.number() : inst.as<BlockSlice>().axis;
  if (axis >= shape.rank()) {
    return "names an axis that is not there";
  }
  const u64 side = shape.sides.at(axis);
  if (inst.op == Op::join) {
    const u64 more = in[1].shape.sides.at(axis);
    return unless(in[1].shape == with_side(shape, axis, more) &&
                      out.shape == with_side(shape, axis, side + more),
                  format("needs blocks that differ only on axis {}, not {} and {}", axis,
                         to_string(shape), to_string(in[1].shape)));
  }
  const u64 count = out.shape.sides.at(axis);
  return unless(
      out.shape == with_side(shape, axis, count) && inst.as<BlockSlice>().first + count <= side,
      "must lie within its block");
}

Problem check_function(const Function& function, const Inst& inst, const std::vector<Type>& in,
                       const std::vector<Type>& out) {
  if (inst.regions.size() != 1 || inst.body().insts.empty() ||
      inst.body().terminator().op != Op::yield) {
    return "needs one region, which ends in 'yield'";
  }
  const std::vector<Type> elements = elements_of(in);
  std::vector<Type> taken = elements;
  if (inst.op != Op::map) {
    taken.insert(taken.end(), elements.begin(), elements.end());
  }
  if (types_of(function, inst.body().args) != taken ||
      types_of(function, inst.body().terminator().operands) != elements_of(out)) {
    return "needs a region that takes and yields the elements of its blocks";
  }
  if (inst.op == Op::map) {
    std::optional shape = out.empty() ? BlockShape() : out[0].shape;
    for (const Type operand : in) {
      shape = shape ? broadcast(*shape, operand.shape) : shape;
    }
    return unless(out.size() <= 1 && shape && shape->rank() > 0 &&
                      shape->count() <= BlockShape::max_count &&
                      (out.empty() || shape == out[0].shape),
                  "needs operands that broadcast to one shape, which is that of any result");
  }
  bool fine = !in.empty() && elements == elements_of(out) && inst.number() < in[0].shape.rank();
  for (size_t i = 0; fine && i < in.size(); ++i) {
    const BlockShape shape = in[0].shape;
    fine = in[i].shape == shape &&
           out[i].shape == (inst.op == Op::scan ? shape : with_side(shape, inst.number(), 1));
  }
  return unless(fine, "needs blocks of one shape that has its axis, and a result for each");
}

Problem check_dot(const std::vector<Type>& in, Type out) {
  if (in.size() != 3 || in[2] != out) {
    return "takes two factors and a sum, and gives the sum's type";
  }
  const BlockShape left = in[0].shape;
  const size_t rank = left.rank();
  const u32 columns = rank < 2 ? 0 : in[1].shape.sides.at(rank - 1);
  const BlockShape product = with_side(left, rank - 1, columns);
  if (rank < 2 || in[1].shape != with_side(product, rank - 2, left.sides.at(rank - 1))) {
    return format(
        "cannot multiply {} by {}: it needs {{m, k}} and {{k, n}}, with equal axes before them",
        to_string(left), to_string(in[1].shape));
  }
  if (product != out.shape) {
    return format("cannot add a product of {} to a sum of {}", to_string(product),
                  to_string(out.shape));
  }
  if (out.scalar == Scalar::boolean || is_only_stored(out.scalar) ||
      !widens_exactly(in[0].scalar, out.scalar) || !widens_exactly(in[1].scalar, out.scalar)) {
    return format("cannot add products of {} and {} in {}, which must hold both exactly",
                  name_of(in[0].scalar), name_of(in[1].scalar), name_of(out.scalar));
  }
  return {};
}

Problem check_tensor_access(const Function& function, const Inst& inst) {
  const size_t count = inst.operands.size();
  const bool loads = inst.op == Op::load_block;
  if (count <= BlockAccess::fixed_operands || count % 3 != 0 ||
      inst.results.size() != (loads ? 1 : 0)) {
    return "needs a start, an extent and a stride for each axis of its tensor";
  }
  const BlockAccess access(function, inst);
  const Type block = function.type(loads ? inst.result() : access.data);
  const Type number = block.scalar;
  if (!block.is_block() || function.type(access.tensor) != number.in(Space::global) ||
      function.param(access.tensor) == nullptr || (loads && function.type(access.data) != number)) {
    return "needs a tensor parameter and a block, of one type of number";
  }
  if (block.shape.rank() > access.start.size()) {
    return format("cannot place a block of {} in a tensor of rank {}. Use reshape",
                  to_string(block.shape), access.start.size());
  }
  const auto is_one = [&](Value stride) { return function.integer(stride) == 1; };
  if (access.has_aligned_rows && (function.param(access.tensor)->alignment != 16 ||
                                  std::ranges::count_if(access.strides, is_one) != 1)) {
    return "is aligned only with one stride of 1, on a buffer that is aligned to 16";
  }
  return unless(std::all_of(inst.operands.begin() + 2, inst.operands.end(),
                            [&](Value value) { return function.type(value) == Scalar::i64; }),
                "needs i64 for its indices");
}

/// Whether an op means something only among the units of a cube.
bool knows_units(Op op) {
  return is_of(op, Family::unit_position) || is_plane_op(op) || op == Op::sync_plane ||
         is_async(op) || is_fragment_op(op) || op == Op::keep_registers;
}

}  // namespace

Problem check_blocks(const Function& function, const Inst& inst) {
  if (inst.op == Op::load_block || inst.op == Op::store_block) {
    return check_tensor_access(function, inst);
  }
  const std::vector<Type> in = types_of(function, inst.operands);
  const std::vector<Type> out = types_of(function, inst.results);
  if (!std::ranges::all_of(in, &Type::is_block) ||
      (inst.op != Op::item && !std::ranges::all_of(out, &Type::is_block))) {
    return "works on blocks";
  }
  if (is_block_function(inst.op)) {
    return check_function(function, inst, in, out);
  }
  const Type result = out.size() == 1 ? out[0] : Type().in(Space::local);
  if (inst.op == Op::item) {
    return in.size() == 1 && result == in[0].scalar
               ? unless(in[0].shape.count() == 1,
                        format("needs a block of one element, not {}", to_string(in[0].shape)))
               : "gives the element of one block";
  }
  return inst.op == Op::dot ? check_dot(in, result) : check_view(inst, in, result);
}

Problem check_place(const Function& function, const Inst& inst, const Inst* block_function) {
  if (function.blocks && knows_units(inst.op)) {
    return format(
        "'{}' needs the units of a cube, which Grid::blocks leaves to the compiler. Use "
        "Block<Index>::iota for positions, or launch with Grid{{cubes, units}}",
        info(inst.op).name);
  }
  if (block_function == nullptr) {
    return {};
  }
  const auto is_block = [&](Value value) { return function.type(value).is_block(); };
  if (is_block_op(inst.op) || std::ranges::any_of(inst.operands, is_block)) {
    return "a function of a block's elements works on Vals, and cannot use a block";
  }
  if (knows_units(inst.op) || inst.op == Op::barrier) {
    return format("a function of a block's elements cannot use '{}', since no unit is its own",
                  info(inst.op).name);
  }
  if (block_function->op != Op::map && has_effect(inst.op, writes) && inst.op != Op::set &&
      !inst.operands.empty() && function.type(inst.operands[0]).space != Space::local) {
    return format("the function of a {} cannot write memory", info(block_function->op).name);
  }
  bool stays = !is_jump(inst.op);
  for (const Inst* loop = inst.parent(); !stays && loop != block_function; loop = loop->parent()) {
    stays = inst.op != Op::exit && is_loop(loop->op) && loop->label() == inst.label();
  }
  return unless(stays, "a function of a block's elements cannot jump out of itself");
}

}  // namespace kiln::ir
