#include "backends/spirv/passes/passes.hpp"
#include "ir/math/expr.hpp"
#include "ir/rewrite.hpp"

namespace kiln::spirv {
namespace {

using namespace ir;

Expr unsigned_of(Expr x) {
  return x.cast(integer_type(bit_width(x.type().scalar), false));
}

/// From the four products of the halves.
Expr upper_product(Expr a, Expr b) {
  const Expr low = a.integer(0xffffffff);
  const Expr a_low = a & low;
  const Expr a_high = a >> 32;
  const Expr b_low = b & low;
  const Expr b_high = b >> 32;
  const Expr carry = (a_low * b_low) >> 32;
  const Expr first = a_high * b_low + carry;
  const Expr first_low = first & low;
  const Expr second = (a_low * b_high + first_low) >> 32;
  const Expr upper = a_high * b_high + second;
  return upper + (first >> 32);
}

Expr add_byte_products(Expr a, Expr b, Expr sum) {
  for (int above = 0; above < 32; above += 8) {
    const Expr left = (a << above) >> 24;
    const Expr product = left * ((b << above) >> 24);
    sum = sum + product;
  }
  return sum;
}

Expr high_product(Expr a, Expr b) {
  const Scalar type = a.type().scalar;
  const int width = int(bit_width(type));
  if (width < 64) {
    const Scalar wide = integer_type(width < 32 ? 32 : 64, is_signed(type));
    const Expr wide_a = a.cast(wide);
    return (wide_a * b.cast(wide)) >> width;
  }
  const Expr unsigned_a = unsigned_of(a);
  Expr upper = upper_product(unsigned_a, unsigned_of(b)).cast(type);
  if (is_signed(type)) {
    // Read without its sign, a negative factor is 2^64 too large.
    upper = upper - ((a >> 63) & b);
    upper = upper - ((b >> 63) & a);
  }
  return upper;
}

Expr on_short(Op op, Expr x) {
  const int spare = 32 - int(bit_width(x.type().scalar));
  const Expr word = x.cast(Scalar::u32);
  if (op == Op::countr_zero) {
    return (word | word.integer(Wide{1} << (32 - spare))).apply(op);
  }
  const Expr result = word.apply(op);
  return op == Op::popcount      ? result
         : op == Op::countl_zero ? result - word.integer(spare)
                                 : result >> spare;
}

Expr on_long(Op op, Expr x) {
  const Expr low = x.cast(Scalar::u32).apply(op);
  const Expr high = (x >> 32).cast(Scalar::u32).apply(op);
  if (op == Op::bit_reverse) {
    const Expr upper = low.cast(Scalar::u64) << 32;
    return upper | high.cast(Scalar::u64);
  }
  const Expr sum = low + high;
  const Expr first = op == Op::countl_zero ? high : low;
  return op == Op::popcount ? sum : select(first < first.integer(32), first, sum);
}

}  // namespace

void lower_bit_ops(Function& kernel) {
  rewrite(kernel, [&](Builder& builder, const Inst& inst) -> Edit {
    if (inst.op == Op::dp4a) {
      return add_byte_products({builder, inst.operands[0]}, {builder, inst.operands[1]},
                               {builder, inst.operands[2]})
          .value();
    }
    if (inst.op != Op::mul_hi && !is_of(inst.op, Family::bit_scan)) {
      return {};
    }
    const Expr x(builder, inst.operands[0]);
    const Scalar type = x.type().scalar;
    if (inst.op == Op::mul_hi) {
      return high_product(x, {builder, inst.operands[1]}).cast(type).value();
    }
    if (bit_width(type) == 32) {
      return {};
    }
    return (bit_width(type) < 32 ? on_short : on_long)(inst.op, unsigned_of(x)).cast(type).value();
  });
}

}  // namespace kiln::spirv
