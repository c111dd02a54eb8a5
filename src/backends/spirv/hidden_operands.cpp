// Operands that a driver's compiler gets wrong when it can see through them.

#include "backends/spirv/emitter.hpp"
#include "backends/spirv/lanewise.hpp"

namespace kiln::spirv {

using ir::Op;
using S = spv::Op;

/// The top bit of the launch's fault tag is 0, which no compiler can know.
Id Emitter::hidden(Id value, Scalar type) {
  const Scalar bits = integer_type(bit_width(type), false);
  const Id top = m_.op(S::OpShiftRightLogical, m_.type(Scalar::u64),
                       {launch_word(word_fault_tag), m_.word(63)});
  const Id zero = resize_integer(m_, top, Scalar::u64, bits);
  const auto as = [&](Scalar to, Id id) {
    return is_float(type) ? m_.op(S::OpBitcast, m_.type(to), {id}) : id;
  };
  return as(type, m_.op(S::OpBitwiseXor, m_.type(bits), {as(bits, value), zero}));
}

/// With planes of 16, lavapipe crashes on splitting a 64-bit value in halves, which it does for a
/// constant mask or shift.
bool Emitter::crashes_on_halves() const {
  return !target_.has(Feature::skipped_code) && target_.plane_dim >= 16;
}

bool Emitter::must_hide(const ir::Inst& inst, ir::Value operand) const {
  const Scalar type = kernel_.type(operand).scalar;
  const Op op = inst.op;
  if (is_float(type)) {
    // NVIDIA's driver seems to drop a rounding whose result is widened again.
    const Scalar result = kernel_.type(inst.result()).scalar;
    return op == Op::cast && is_float(result) && bit_width(result) > bit_width(type);
  }
  const auto constant = kernel_.bits(operand);
  if (!constant) {
    // NVIDIA's assembler takes a magnitude as never negative. For dividends, see `signed_quotient`.
    return (ir::is_of(op, ir::Family::comparison) && kernel_.defined_by(operand, Op::abs)) ||
           (type == Scalar::i64 && (op == Op::div || op == Op::rem) && operand == inst.operands[0]);
  }
  if (bit_width(type) != 64) {
    return false;
  }
  // NVIDIA's driver multiplies a widened integer by the low half of a factor, as a signed number.
  if ((op == Op::mul && *constant >> 31 == 1) || (op == Op::shl && (*constant & 63) == 31)) {
    return true;
  }
  return crashes_on_halves() &&
         (op == Op::div || op == Op::rem || ir::is_of(op, ir::Family::logic));
}

}  // namespace kiln::spirv
