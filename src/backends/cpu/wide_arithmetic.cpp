#include "backends/cpu/wide_arithmetic.hpp"

namespace kiln::cpu {
namespace {

using ir::Op;
using llvm::Value;
using Builder = llvm::IRBuilder<>;

Value* is_none(Builder& b, Value* mask) {
  const unsigned count = llvm::cast<llvm::FixedVectorType>(mask->getType())->getNumElements();
  return b.CreateIsNull(b.CreateBitCast(mask, b.getIntNTy(count)));
}

/// For integers of up to 32 bits. Their quotient in a float with over twice their bits, or in an
/// f64, truncates to the right integer.
Value* divide_as_floats(Builder& b, Value* x, Value* y, bool has_sign, bool wants_remainder) {
  llvm::Type* type = x->getType();
  llvm::Type* reals =
      type->getWithNewType(type->getScalarSizeInBits() < 16 ? b.getFloatTy() : b.getDoubleTy());
  llvm::Type* words = type->getWithNewBitWidth(32);
  Value* zero = llvm::Constant::getNullValue(type);
  Value* is_special = b.CreateICmpEQ(y, zero);
  if (has_sign) {
    is_special = b.CreateOr(is_special, b.CreateICmpEQ(y, llvm::Constant::getAllOnesValue(type)));
  } else {
    // Any other divisor leaves a quotient that a signed conversion can give.
    is_special = b.CreateICmpULE(y, llvm::ConstantInt::get(type, 1));
  }
  const auto real = [&](Value* value) {
    return has_sign ? b.CreateSIToFP(value, reals) : b.CreateUIToFP(value, reals);
  };
  Value* quotient = b.CreateFreeze(b.CreateFPToSI(b.CreateFDiv(real(x), real(y)), words));
  // For the divisors 0, 1 and -1, the quotient equals the product.
  quotient = b.CreateSelect(is_special, b.CreateMul(x, y), b.CreateTrunc(quotient, type));
  return wants_remainder ? b.CreateSub(x, b.CreateMul(quotient, y)) : quotient;
}

Value* divide(Builder& b, const ir::Function& kernel, const ir::Inst& inst,
              llvm::ArrayRef<Value*> operands) {
  const Scalar type = kernel.type(inst.result()).scalar;
  const bool wants_remainder = inst.op == Op::rem;
  const auto constant = kernel.integer(inst.operands[1]);
  const auto in_general = [&] { return emit_lanewise(b, kernel, inst, operands); };
  if (bit_width(type) <= 32) {
    return constant
               ? in_general()
               : divide_as_floats(b, operands[0], operands[1], is_signed(type), wants_remainder);
  }
  constexpr u64 exact_end = u64{1} << 52;
  if (constant &&
      (*constant <= 0 || (*constant & (*constant - 1)) == 0 || *constant >= exact_end)) {
    return in_general();
  }
  // A number below 2^52 becomes an f64, and back, by adding it to the bits of 2^52.
  llvm::Type* wide = operands[0]->getType();
  llvm::Type* reals = wide->getWithNewType(b.getDoubleTy());
  Value* offset = llvm::ConstantFP::get(reals, f64(exact_end));
  Value* offset_bits = b.CreateBitCast(offset, wide);
  const auto as_floats = [&] {
    Value* x = b.CreateFSub(b.CreateBitCast(b.CreateOr(operands[0], offset_bits), reals), offset);
    Value* y = b.CreateFSub(b.CreateBitCast(b.CreateOr(operands[1], offset_bits), reals), offset);
    Value* result = b.CreateUnaryIntrinsic(llvm::Intrinsic::floor, b.CreateFDiv(x, y));
    result = wants_remainder ? b.CreateFSub(x, b.CreateFMul(result, y)) : result;
    return b.CreateXor(b.CreateBitCast(b.CreateFAdd(result, offset), wide), offset_bits);
  };
  Value* less_one = b.CreateSub(operands[1], llvm::ConstantInt::get(wide, 1));
  Value* is_large = b.CreateIsNotNull(
      b.CreateLShr(b.CreateOr(operands[0], b.CreateOr(operands[1], less_one)), 52));
  return emit_if(b, is_none(b, is_large), Odds::even, as_floats, in_general);
}

Value* convert(Builder& b, const ir::Function& kernel, const ir::Inst& inst, Value* x) {
  const ir::Type to = kernel.type(inst.result());
  const Scalar from = kernel.type(inst.operands[0]).scalar;
  const auto in_general = [&] { return emit_lanewise(b, kernel, inst, {x}); };
  llvm::Type* result = x->getType()->getWithNewType(llvm_type(b.getContext(), to.scalar));
  llvm::Type* words = x->getType()->getWithNewType(b.getInt32Ty());
  constexpr u64 half = u64{1} << 31;
  if (is_float(from) && to.scalar == Scalar::i64) {
    Value* size = b.CreateUnaryIntrinsic(llvm::Intrinsic::fabs, x);
    Value* is_large = b.CreateFCmpUGE(size, llvm::ConstantFP::get(x->getType(), f64(half)));
    return emit_if(
        b, is_none(b, is_large), Odds::likely,
        [&] { return b.CreateSExt(b.CreateFPToSI(x, words), result); }, in_general);
  }
  if (from == Scalar::i64 && is_float(to.scalar)) {
    Value* shifted = b.CreateAdd(x, llvm::ConstantInt::get(x->getType(), half));
    return emit_if(
        b, is_none(b, b.CreateIsNotNull(b.CreateLShr(shifted, 32))), Odds::even,
        [&] { return b.CreateSIToFP(b.CreateTrunc(x, words), result); }, in_general);
  }
  return in_general();
}

}  // namespace

Value* emit_on_vectors(Builder& b, const ir::Function& kernel, const Target& target,
                       const ir::Inst& inst, llvm::ArrayRef<Value*> operands) {
  if ((inst.op == Op::div || inst.op == Op::rem) && is_integer(kernel.type(inst.result()).scalar)) {
    return divide(b, kernel, inst, operands);
  }
  // AVX-512 has the conversions.
  if (inst.op == Op::cast && !target.mask_registers) {
    return convert(b, kernel, inst, operands[0]);
  }
  return emit_lanewise(b, kernel, inst, operands);
}

}  // namespace kiln::cpu
