#include <cmath>
#include <functional>

#include "fuzz/generator.hpp"

namespace fuzz {
namespace {

namespace record = detail::record;
using detail::Handle;

constexpr ElementType index_type = {Scalar::i64};

ElementType with(ElementType shape, Scalar lane) {
  return {lane, shape.width};
}

Handle real(f64 value, ElementType type) {
  return record::constant({type.scalar, float_bits(type.scalar, value)}, pattern_of(type), {});
}

}  // namespace

Handle without_nan(Handle value, ElementType type) {
  if (!is_float(type.scalar)) {
    return value;
  }
  // Through f32, a narrow float also loses the bits that it does not use.
  const ElementType wide = is_narrow(type.scalar) ? with(type, Scalar::f32) : type;
  value = as(value, wide);
  const Handle is_number = op("eq", {value, value}, with(type, Scalar::boolean));
  return as(op("select", {is_number, value, real(1, wide)}, wide), type);
}

ElementType Generator::any_type() {
  Scalar lane = one_in(3) ? pick({Scalar::i32, Scalar::i64, Scalar::f32})
                          : Scalar(below(u64(Scalar::f64) + 1));
  if (one_in(7)) {
    // Vulkan may compute a flex32 roughly, and flush the least ue8m0.
    lane = Scalar(u64(Scalar::f16) + below(one_in(2) ? 2 : 10));
    lane = is_portable_ && (lane == Scalar::flex32 || lane == Scalar::ue8m0) ? Scalar::f16 : lane;
  }
  return {lane, !is_plain_ && one_in(6) ? pick<u8>({2, 4, 8}) : u8{1}};
}

/// Keeps a portable kernel's floats far from the subnormals.
Handle Generator::tamed(Handle number, ElementType type) const {
  if (!is_portable_ || !is_float(type.scalar) || is_only_stored(type.scalar)) {
    return number;
  }
  const Handle is_tiny =
      op("lt", {op("abs", {number}, type), real(0x1p-40, type)}, with(type, Scalar::boolean));
  return op("select", {is_tiny, real(0, type), number}, type);
}

Handle Generator::constant(ElementType type) {
  if (is_float(type.scalar)) {
    return real(pick<f64>({0, -0.0, 1, -1, 2, 0.5, 3, 0.1, -7.25, 3e9, INFINITY, NAN}), type);
  }
  const u64 top = u64{1} << (bit_width(type.scalar) - 1);
  const u64 bits =
      one_in(2) ? below(9) : pick<u64>({~u64{0}, top, top - 1, 31, 32, 255, u64(-3), dice_()});
  return record::constant({type.scalar, bits & all_ones(type.scalar)}, pattern_of(type), {});
}

Handle Generator::leaf(ElementType type) {
  if (one_in(4)) {
    return constant(type);
  }
  for (size_t tries = 0; tries < 2 * names_.size(); ++tries) {
    if (const Name& name = names_[below(names_.size())]; name.type == type) {
      return as(name.handle, type);
    }
  }
  if (!names_.empty() && one_in(2)) {
    const Name name = names_[below(names_.size())];
    Handle whole = as(name.handle, name.type);
    whole = name.type.width == 1 ? whole : record::lane(whole, int(below(name.type.width)));
    return tamed(as(whole, type), type);
  }
  const auto axis = detail::Axis(below(4));
  const std::array<std::function<Handle()>, 7> sources = {
      [&] { return record::unit_pos(axis, {}); }, [&] { return record::absolute_pos(axis, {}); },
      [&] { return record::cube_pos(axis, {}); }, [&] { return record::cube_count(axis, {}); },
      [&] { return parameters_.at(4); },          [] { return lane_pos().handle(); },
      [] { return plane_pos().handle(); }};
  return as(sources.at(below(sources.size() - (is_plain_ ? 2 : 0)))(), type);
}

Handle Generator::value(ElementType type, int depth) {
  if (depth == 0 || one_in(6)) {
    return leaf(type);
  }
  switch (below(10)) {
    case 0: {
      const Handle choice = condition(one_in(2) ? type : ElementType{}, depth - 1);
      return op("select", {choice, value(type, depth - 1), value(type, depth - 1)}, type);
    }
    case 1:
    case 2:
      return tamed(conversion(type, depth - 1), type);
    case 3:
      if (type.scalar != Scalar::boolean) {
        const Handle table = record::reinterpret(parameters_.at(0), pattern_of(type), {});
        const Handle loaded =
            one_in(2) ? own_element(type)
            : one_in(2)
                ? record::load({table, index_below(table_words / 8, depth - 1), {}})
                : record::load_or({table, value(index_type, depth - 1), {}}, constant(type));
        return tamed(loaded, type);
      }
      [[fallthrough]];
    default:
      if (is_only_stored(type.scalar)) {
        return conversion(type, depth - 1);
      }
      return type.scalar == Scalar::boolean ? condition(type, depth - 1)
                                            : tamed(arithmetic(type, depth - 1), type);
  }
}

Handle Generator::condition(ElementType type, int depth) {
  const ElementType truth = with(type, Scalar::boolean);
  if (depth > 0 && one_in(4)) {
    const Handle first = value(truth, depth);
    if (type.width == 1 && one_in(2)) {
      // As `&&` records it.
      const Handle branch = record::open_if(first, {});
      record::close_block_with(branch, value(truth, depth), {});
      record::open_else(branch, {});
      return record::close_block_with(branch, constant(truth), {});
    }
    return one_in(4) ? op("not", {first}, truth)
                     : op(pick({"and", "or", "xor", "eq"}), {first, value(truth, depth)}, truth);
  }
  ElementType compared = with(type, any_type().scalar);
  compared.scalar = compared.scalar == Scalar::boolean || is_only_stored(compared.scalar)
                        ? Scalar::i64
                        : compared.scalar;
  return op(pick({"eq", "ne", "lt", "lt", "le"}), {value(compared, depth), value(compared, depth)},
            truth);
}

Handle Generator::math_function(Handle x, ElementType type, int depth) {
  std::vector<ir::OpInfo> functions;
  std::ranges::copy_if(ir::op_table, std::back_inserter(functions),
                       [](const ir::OpInfo& each) { return ir::is_math_function(each.op); });
  const ir::OpInfo& row = functions[below(functions.size())];
  // An expansion is long, and so would be the time to compile many.
  if (type.width > 2 || math_functions_left_-- <= 0) {
    return x;
  }
  return row.signature == "T>T" ? op(row.name, {x}, type)
                                : op(row.name, {x, without_nan(value(type, depth), type)}, type);
}

Handle Generator::arithmetic(ElementType type, int depth) {
  const Handle x = value(type, depth);
  if (is_float(type.scalar) && !is_portable_ && one_in(3)) {
    return one_in(3)   ? math_function(x, type, depth)
           : one_in(4) ? op("sqrt", {x}, type)
           : one_in(2) ? op("div", {x, value(type, depth)}, type)
                       : op("fma", {x, value(type, depth), value(type, depth)}, type);
  }
  if (is_integer(type.scalar) && bit_width(type.scalar) == 32 && one_in(12)) {
    return op("dp4a", {x, value(type, depth), value(type, depth)}, type);
  }
  if (one_in(6)) {
    return op(is_integer(type.scalar) ? pick({"neg", "abs", "not", "popcount", "countl_zero",
                                              "countr_zero", "bit_reverse"})
                                      : pick({"neg", "abs", "floor", "ceil", "trunc", "rint"}),
              {x}, type);
  }
  const char* name =
      is_float(type.scalar) || one_in(2)
          ? pick({"add", "add", "sub", "mul", "min", "max"})
          : pick({"div", "rem", "and", "or", "xor", "shl", "shr", "add_sat", "sub_sat", "mul_hi"});
  return op(name, {x, value(type, depth)}, type);
}

Handle Generator::conversion(ElementType type, int depth) {
  if (!is_plain_ && one_in(12)) {
    const ElementType line = {type.scalar, type.width > 1 ? type.width : u8{4}};
    const Handle whole = value(line, depth);
    const Handle lane = index_below(line.width, depth);
    return type.width > 1 ? record::with_lane_at(whole, lane, {value({type.scalar}, depth)}, {})
                          : record::lane_at(whole, lane, {});
  }
  if (type.width > 1 && one_in(3)) {
    return record::with_lane(value(type, depth), int(below(type.width)),
                             {value({type.scalar}, depth)}, {});
  }
  if (bit_width(type.scalar) >= 16 && one_in(4)) {
    const Scalar floating = bit_width(type.scalar) == 16   ? Scalar::f16
                            : bit_width(type.scalar) == 32 ? Scalar::f32
                                                           : Scalar::f64;
    const ElementType from =
        with(type, is_float(type.scalar) ? integer_type(bit_width(type.scalar), true) : floating);
    return op("bit_cast", {without_nan(value(from, depth), from)}, type);
  }
  return op("cast", {value(with(type, any_type().scalar), depth)}, type);
}

Handle Generator::index_below(Index limit, int depth) {
  const ElementType type = {pick({Scalar::u8, Scalar::u32, Scalar::u64})};
  return as(op("rem", {value(type, depth), number(limit, type)}, type), index_type);
}

/// The same for the whole cube.
Handle Generator::common_index_below(Index limit) {
  Handle sum = one_in(2) ? cube_pos().handle() : parameters_.at(4);
  for (const OpenLoop& open : loops_) {
    sum = one_in(2) ? op("add", {sum, open.index}, index_type) : sum;
  }
  const ElementType word = {Scalar::u64};
  sum = one_in(2) ? as(sum, word) : record::load_or({parameters_.at(0), sum, {}}, number(3, word));
  return as(op("rem", {sum, number(limit, word)}, word), index_type);
}

/// Somewhere in the words that only this unit touches.
detail::Place Generator::own_place(ElementType type) {
  const auto count = Index(own_words * sizeof(u64) / size_of(type));
  return {record::reinterpret(own_, pattern_of(type), {}), index_below(count, 1), {}};
}

Handle Generator::own_element(ElementType type) {
  return record::load(own_place(type));
}

}  // namespace fuzz
