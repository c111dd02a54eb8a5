#include "backends/spirv/lanewise.hpp"

#include <bit>
#include <limits>

#include "backends/backend.hpp"

namespace kiln::spirv {
namespace {

using ir::Op;
using S = spv::Op;

/// An op's operands, and how to choose among its forms.
struct Operation {
  template <class T>
  T pick(T for_float, T for_signed, T for_unsigned) const {
    return is_float(type) ? for_float : is_signed(type) ? for_signed : for_unsigned;
  }
  Id integer(Wide value) const { return m.constant(type, integer_bits(type, value)); }
  Id same(S code, const Words& operands) const { return m.op(code, m.type(type), operands); }
  Id test(S code, const Words& operands) const {
    return m.op(code, m.type(Scalar::boolean), operands);
  }
  Id select(Id condition, Id a, Id b) const { return same(S::OpSelect, {condition, a, b}); }
  Id exact(Id result) const {
    m.decorate(result, type == Scalar::flex32 ? spv::Decoration::RelaxedPrecision
                                              : spv::Decoration::NoContraction);
    return result;
  }
  Id arithmetic(S for_float, S for_integer, const Words& operands) const {
    return is_float(type) ? exact(same(for_float, operands)) : same(for_integer, operands);
  }
  Id logic(S for_bool, S for_integer, const Words& operands) const {
    return same(type == Scalar::boolean ? for_bool : for_integer, operands);
  }
  Id equality(S for_bool, S for_float, S for_integer) const {
    return test(type == Scalar::boolean ? for_bool : pick(for_float, for_integer, for_integer),
                {x, y});
  }
  Id shift(S code) const {
    const u64 mask = bit_width(type) - 1;
    const auto count = m.bits(y);
    return same(code,
                {x, count ? integer(*count & mask) : same(S::OpBitwiseAnd, {y, integer(mask)})});
  }

  Module& m;
  Scalar type;
  Id x;
  Id y;
};

/// On NVIDIA's driver, 64-bit quotients by a power of two seem to lose a constant term of their
/// dividends. So they are shifts here, and the emitter hides the dividend.
Id signed_quotient(const Operation& o, Id divisor) {
  const auto known = o.m.bits(divisor);
  if (o.type != Scalar::i64 || !known || i64(*known) < 2 || !std::has_single_bit(*known)) {
    return o.same(S::OpSDiv, {o.x, divisor});
  }
  const Id sign = o.same(S::OpShiftRightArithmetic, {o.x, o.integer(63)});
  const Id bias = o.same(S::OpBitwiseAnd, {sign, o.integer(*known - 1)});
  return o.same(S::OpShiftRightArithmetic,
                {o.same(S::OpIAdd, {o.x, bias}), o.integer(std::countr_zero(*known))});
}

/// OpSRem and OpSMod are undefined on negative numbers, so a remainder comes from the quotient.
Id divide_by(const Operation& o, Id divisor, bool wants_remainder) {
  if (!is_signed(o.type)) {
    return o.same(wants_remainder ? S::OpUMod : S::OpUDiv, {o.x, divisor});
  }
  const Id quotient = signed_quotient(o, divisor);
  return wants_remainder ? o.same(S::OpISub, {o.x, o.same(S::OpIMul, {quotient, divisor})})
                         : quotient;
}

/// Divides by 1 where the division is undefined, and then corrects the result.
Id divide(const Operation& o, bool wants_remainder) {
  if (const auto known = o.m.bits(o.y); known && *known != 0 && *known != all_ones(o.type)) {
    return divide_by(o, o.y, wants_remainder);
  }
  const Id by_zero = o.test(S::OpIEqual, {o.y, o.integer(0)});
  const Id special =
      is_signed(o.type)
          ? o.test(S::OpLogicalOr, {by_zero, o.test(S::OpIEqual, {o.y, o.integer(-1)})})
          : by_zero;
  const Id result = divide_by(o, o.select(special, o.integer(1), o.y), wants_remainder);
  // For the divisors 0 and -1, the quotient equals the product.
  return wants_remainder ? o.select(by_zero, o.x, result)
                         : o.select(special, o.same(S::OpIMul, {o.x, o.y}), result);
}

/// lavapipe takes a division by a constant zero as undefined, and one of a constant +0 as +0.
Id divide_floats(const Operation& o) {
  if (o.m.bits(o.x) == 0) {
    const Id negative_zero = o.m.constant(o.type, float_bits(o.type, -0.0));
    return o.exact(o.same(S::OpFNegate, {divide_floats({o.m, o.type, negative_zero, o.y})}));
  }
  const auto divisor = o.m.bits(o.y);
  if (!divisor || float_value(o.type, *divisor) != 0) {
    return o.exact(o.same(S::OpFDiv, {o.x, o.y}));
  }
  const u64 infinity = *divisor | float_bits(o.type, std::numeric_limits<f64>::infinity());
  return o.exact(o.same(S::OpFMul, {o.x, o.m.constant(o.type, infinity)}));
}

Id extreme(const Operation& o, bool least) {
  for (const auto& [zero, other] : {std::pair(o.x, o.y), {o.y, o.x}}) {
    const auto bits = o.m.bits(zero);
    if (is_float(o.type) && bits && float_value(o.type, *bits) == 0) {
      // Drivers lose the sign of a constant zero in NMin and NMax.
      const bool wins_ties = (*bits != 0) == least;
      const S beats = least ? (wins_ties ? S::OpFOrdLessThan : S::OpFOrdLessThanEqual)
                            : (wins_ties ? S::OpFOrdGreaterThan : S::OpFOrdGreaterThanEqual);
      return o.select(o.exact(o.test(beats, {other, zero})), other, zero);
    }
  }
  const Id result = o.m.glsl(least ? o.pick(GLSLstd450NMin, GLSLstd450SMin, GLSLstd450UMin)
                                   : o.pick(GLSLstd450NMax, GLSLstd450SMax, GLSLstd450UMax),
                             o.m.type(o.type), {o.x, o.y});
  if (!is_float(o.type) || o.m.bits(o.x) || o.m.bits(o.y)) {
    return result;
  }
  // NMin and NMax may give either zero. The test is on bits, which no device flushes.
  const Operation bits{o.m, integer_type(bit_width(o.type), false), 0, 0};
  const Words both = {bits.same(S::OpBitcast, {o.x}), bits.same(S::OpBitcast, {o.y})};
  const Id either = bits.same(S::OpBitwiseOr, both);
  const Id magnitudes = bits.same(S::OpShiftLeftLogical, {either, bits.integer(1)});
  return o.select(o.test(S::OpIEqual, {magnitudes, bits.integer(0)}),
                  o.same(S::OpBitcast, {least ? either : bits.same(S::OpBitwiseAnd, both)}),
                  result);
}

Id approximate(const Operation& o, ir::Approximation function) {
  constexpr std::array others = {GLSLstd450Sqrt, GLSLstd450InverseSqrt, GLSLstd450Exp2,
                                 GLSLstd450Log2, GLSLstd450Sin,         GLSLstd450Cos};
  return function == ir::Approximation::reciprocal
             ? o.same(S::OpFDiv, {o.m.constant(o.type, float_bits(o.type, 1)), o.x})
             : o.m.glsl(others.at(size_t(function) - 1), o.m.type(o.type), {o.x});
}

Id saturating(const Operation& o, bool adds) {
  const Id wrapped = o.same(adds ? S::OpIAdd : S::OpISub, {o.x, o.y});
  if (!is_signed(o.type)) {
    return adds ? o.select(o.test(S::OpULessThan, {wrapped, o.x}), o.integer(-1), wrapped)
                : o.select(o.test(S::OpULessThan, {o.x, o.y}), o.integer(0), wrapped);
  }
  const Id should_fall = o.test(adds ? S::OpSLessThan : S::OpSGreaterThan, {o.y, o.integer(0)});
  const Id overflows =
      o.test(S::OpLogicalNotEqual, {should_fall, o.test(S::OpSLessThan, {wrapped, o.x})});
  const Id limit = o.select(should_fall, o.integer(lowest(o.type)), o.integer(highest(o.type)));
  return o.select(overflows, limit, wrapped);
}

/// Saturates. SPIR-V's conversion never gets a float that is out of range, for which it is
/// undefined.
Id float_to_integer(const Operation& o, Scalar to) {
  const auto limit = [&](Wide value) {
    return o.m.constant(o.type, float_bits(o.type, f64(value)));
  };
  const Id is_above_least = o.test(S::OpFOrdGreaterThanEqual, {o.x, limit(lowest(to))});
  const Id is_too_high = o.test(S::OpFOrdGreaterThanEqual, {o.x, limit(highest(to) + 1)});
  const Id fits = o.test(S::OpLogicalNotEqual, {is_above_least, is_too_high});
  const Operation result{o.m, to, 0, 0};
  Id value = result.same(is_signed(to) ? S::OpConvertFToS : S::OpConvertFToU,
                         {o.select(fits, o.x, limit(0))});
  if (is_signed(to)) {
    const Id is_too_low = o.test(S::OpFOrdLessThan, {o.x, limit(lowest(to))});
    value = result.select(is_too_low, result.integer(lowest(to)), value);
  }
  return result.select(is_too_high, result.integer(highest(to)), value);
}

Id convert(const Operation& o, Scalar to) {
  const Operation result{o.m, to, 0, 0};
  if (to == o.type) {
    return o.x;
  }
  if (to == Scalar::boolean) {
    return o.test(is_float(o.type) ? S::OpFUnordNotEqual : S::OpINotEqual,
                  {o.x, o.m.constant(o.type, 0)});
  }
  if (o.type == Scalar::boolean) {
    return result.select(o.x, o.m.constant(to, is_float(to) ? float_bits(to, 1) : 1),
                         o.m.constant(to, 0));
  }
  if (is_float(to)) {
    return o.exact(result.same(o.pick(S::OpFConvert, S::OpConvertSToF, S::OpConvertUToF), {o.x}));
  }
  return is_float(o.type) ? float_to_integer(o, to) : resize_integer(o.m, o.x, o.type, to);
}

}  // namespace

Id resize_integer(Module& module, Id value, Scalar from, Scalar to) {
  if (bit_width(from) == bit_width(to)) {
    return value;
  }
  if (const auto bits = module.bits(value)) {
    return module.constant(to, integer_bits(to, integer_value(from, *bits)));
  }
  const bool extends_sign = is_signed(from) && bit_width(to) > bit_width(from);
  return module.op(extends_sign ? S::OpSConvert : S::OpUConvert, module.type(to), {value});
}

Id emit_lanewise(Module& module, const ir::Function& kernel, const ir::Inst& inst,
                 const Words& operands) {
  const Scalar result = kernel.type(inst.result()).scalar;
  const Operation o{module, kernel.type(inst.operands.back()).scalar, operands.front(),
                    operands.back()};
  const Id type = module.type(o.type);
  // clang-format off
  switch (inst.op) {
    case Op::add: return o.arithmetic(S::OpFAdd, S::OpIAdd, operands);
    case Op::sub: return o.arithmetic(S::OpFSub, S::OpISub, operands);
    case Op::mul: return o.arithmetic(S::OpFMul, S::OpIMul, operands);
    case Op::div: return is_float(o.type) ? divide_floats(o) : divide(o, false);
    case Op::rem: return divide(o, true);
    case Op::neg: return o.arithmetic(S::OpFNegate, S::OpSNegate, operands);
    case Op::abs:
      return is_float(o.type)    ? module.glsl(GLSLstd450FAbs, type, operands)
             : is_signed(o.type) ? module.glsl(GLSLstd450SAbs, type, operands)
                                 : o.x;
    case Op::min: return extreme(o, true);
    case Op::max: return extreme(o, false);
    case Op::add_sat: return saturating(o, true);
    case Op::sub_sat: return saturating(o, false);
    case Op::and_: return o.logic(S::OpLogicalAnd, S::OpBitwiseAnd, operands);
    case Op::or_: return o.logic(S::OpLogicalOr, S::OpBitwiseOr, operands);
    case Op::xor_: return o.logic(S::OpLogicalNotEqual, S::OpBitwiseXor, operands);
    case Op::not_: return o.logic(S::OpLogicalNot, S::OpNot, operands);
    case Op::shl: return o.shift(S::OpShiftLeftLogical);
    case Op::shr:
      return o.shift(is_signed(o.type) ? S::OpShiftRightArithmetic : S::OpShiftRightLogical);
    case Op::popcount: return o.same(S::OpBitCount, operands);
    // Both searches give -1 for 0.
    case Op::countl_zero:
      return o.same(S::OpISub, {o.integer(31), module.glsl(GLSLstd450FindUMsb, type, operands)});
    case Op::countr_zero:
      return module.glsl(GLSLstd450UMin, type,
                         {module.glsl(GLSLstd450FindILsb, type, operands), o.integer(32)});
    case Op::bit_reverse: return o.same(S::OpBitReverse, operands);
    case Op::floor: return o.exact(module.glsl(GLSLstd450Floor, type, operands));
    case Op::ceil: return o.exact(module.glsl(GLSLstd450Ceil, type, operands));
    case Op::trunc: return o.exact(module.glsl(GLSLstd450Trunc, type, operands));
    case Op::rint: return o.exact(module.glsl(GLSLstd450RoundEven, type, operands));
    case Op::sqrt: return o.exact(module.glsl(GLSLstd450Sqrt, type, operands));
    case Op::fma: return o.exact(module.glsl(GLSLstd450Fma, type, operands));
    case Op::eq: return o.equality(S::OpLogicalEqual, S::OpFOrdEqual, S::OpIEqual);
    case Op::ne: return o.equality(S::OpLogicalNotEqual, S::OpFUnordNotEqual, S::OpINotEqual);
    case Op::lt: return o.test(o.pick(S::OpFOrdLessThan, S::OpSLessThan, S::OpULessThan), operands);
    case Op::le:
      return o.test(o.pick(S::OpFOrdLessThanEqual, S::OpSLessThanEqual, S::OpULessThanEqual),
                    operands);
    case Op::select: return o.same(S::OpSelect, operands);
    case Op::cast: return convert(o, result);
    case Op::bit_cast:
      return module.type(result) == type ? o.x
                                         : module.op(S::OpBitcast, module.type(result), operands);
    case Op::mul_hi:
    case Op::dp4a:
    KILN_CASES_NOT_LANEWISE
      break;
  }
  // clang-format on
  if (inst.op == Op::approximate) {
    return approximate(o, inst.as<ir::Approximation>());
  }
  throw_not_lowered(inst);
}

}  // namespace kiln::spirv
