#include <llvm/Analysis/VectorUtils.h>
#include <algorithm>

#include "backends/backend.hpp"
#include "backends/llvm/emitter.hpp"
#include "ir/analyses/reference.hpp"

namespace kiln {
namespace {

using ir::Op;
using llvm::Value;
using Builder = llvm::IRBuilder<>;
using Predicate = llvm::CmpInst::Predicate;
namespace intrinsic = llvm::Intrinsic;

unsigned lanes_of(const Value* value) {
  const auto* vector = llvm::dyn_cast<llvm::FixedVectorType>(value->getType());
  return vector != nullptr ? vector->getNumElements() : 1;
}

/// An op's operands, and how to choose among its forms.
struct Operation {
  template <class T>
  T pick(T for_float, T for_signed, T for_unsigned) const {
    return is_float(type) ? for_float : is_signed(type) ? for_signed : for_unsigned;
  }
  Value* integer(Wide value) const {
    return llvm_constant(b.getContext(), type, integer_bits(type, value), lanes_of(x));
  }
  Value* call(intrinsic::ID for_float, intrinsic::ID for_signed, intrinsic::ID for_unsigned) const {
    return b.CreateBinaryIntrinsic(pick(for_float, for_signed, for_unsigned), x, y);
  }
  Value* compare(Predicate for_float, Predicate for_signed, Predicate for_unsigned) const {
    return b.CreateCmp(pick(for_float, for_signed, for_unsigned), x, y);
  }
  Value* shift_count() const { return b.CreateAnd(y, integer(bit_width(type) - 1)); }

  Builder& b;
  Scalar type;
  Value* x;
  Value* y;
};

/// Divides by 1 where LLVM's division is undefined, and then corrects the result.
Value* divide(const Operation& o, bool wants_remainder) {
  Builder& b = o.b;
  Value* by_zero = b.CreateICmpEQ(o.y, o.integer(0));
  Value* by_minus_one = is_signed(o.type) ? b.CreateICmpEQ(o.y, o.integer(-1)) : nullptr;
  Value* special = by_minus_one != nullptr ? b.CreateOr(by_zero, by_minus_one) : by_zero;
  Value* divisor = b.CreateSelect(special, o.integer(1), o.y);
  if (wants_remainder) {
    Value* remainder = is_signed(o.type) ? b.CreateSRem(o.x, divisor) : b.CreateURem(o.x, divisor);
    return b.CreateSelect(by_zero, o.x, remainder);
  }
  Value* quotient = is_signed(o.type) ? b.CreateSDiv(o.x, divisor) : b.CreateUDiv(o.x, divisor);
  // For the divisors 0 and -1, the quotient equals the product.
  return b.CreateSelect(special, b.CreateMul(o.x, o.y), quotient);
}

/// Written as sums of adjacent products of 16-bit numbers, for which x86 has `pmaddwd`.
Value* byte_products(const Operation& o, Value* other) {
  Builder& b = o.b;
  const unsigned lanes = lanes_of(o.x);
  auto* shorts = llvm::FixedVectorType::get(b.getInt16Ty(), 2 * lanes);
  const auto bytes_of = [&](Value* word, bool is_high) {
    Value* pairs = b.CreateBitCast(word, shorts);
    pairs = is_high ? pairs : b.CreateShl(pairs, 8);
    return b.CreateSExt(is_signed(o.type) ? b.CreateAShr(pairs, 8) : b.CreateLShr(pairs, 8),
                        shorts->getExtendedType());
  };
  const auto sum = [&](bool is_high) {
    Value* products = b.CreateMul(bytes_of(o.x, is_high), bytes_of(other, is_high));
    return b.CreateAdd(b.CreateShuffleVector(products, llvm::createStrideMask(0, 2, lanes)),
                       b.CreateShuffleVector(products, llvm::createStrideMask(1, 2, lanes)));
  };
  Value* low = sum(false);
  return b.CreateBitCast(b.CreateAdd(low, sum(true)), o.x->getType());
}

/// A float minimum or maximum by selects. On AVX-512, LLVM's intrinsics return a NaN operand if
/// LLVM knows that the other is not a NaN.
Value* extreme_by_selects(const Operation& o, bool least) {
  Builder& b = o.b;
  const auto beats = least ? Predicate::FCMP_OLT : Predicate::FCMP_OGT;
  Value* chosen = b.CreateSelect(b.CreateFCmp(beats, o.x, o.y), o.x, o.y);
  // Unfenced, LLVM joins the two conditions, and a scalar then takes a branch for them.
  chosen = lanes_of(o.x) > 1 ? chosen : b.CreateArithmeticFence(chosen, chosen->getType());
  chosen = b.CreateSelect(b.CreateFCmpUNO(o.y, o.y), o.x, chosen);
  if (const auto* known = llvm::dyn_cast<llvm::Constant>(o.y);
      known != nullptr && (known->isFiniteNonZeroFP() || (!least && known->isNullValue()))) {
    return chosen;
  }
  // Equal values differ at most in the sign of a zero.
  llvm::Type* bits =
      llvm_type(b.getContext(), integer_type(bit_width(o.type), false), lanes_of(o.x));
  Value* first = b.CreateBitCast(o.x, bits);
  Value* joined = b.CreateBinOp(least ? llvm::Instruction::Or : llvm::Instruction::And, first,
                                b.CreateBitCast(o.y, bits));
  return b.CreateSelect(b.CreateFCmpOEQ(o.x, o.y), b.CreateBitCast(joined, o.x->getType()), chosen);
}

Value* extreme(const Operation& o, bool least) {
  if (is_float(o.type) && o.b.GetInsertBlock()->getModule()->getTargetTriple().isX86()) {
    return extreme_by_selects(o, least);
  }
  return least ? o.call(intrinsic::minimumnum, intrinsic::smin, intrinsic::umin)
               : o.call(intrinsic::maximumnum, intrinsic::smax, intrinsic::umax);
}

Value* upper_product(const Operation& o) {
  llvm::Type* wide = o.x->getType()->getWithNewBitWidth(2 * bit_width(o.type));
  Value* first = o.b.CreateIntCast(o.x, wide, is_signed(o.type));
  Value* product = o.b.CreateMul(first, o.b.CreateIntCast(o.y, wide, is_signed(o.type)));
  return o.b.CreateTrunc(o.b.CreateLShr(product, bit_width(o.type)), o.x->getType());
}

/// Saturates by comparisons, since LLVM scalarises its saturating intrinsic on x86.
Value* float_to_integer(const Operation& o, Scalar to) {
  Builder& b = o.b;
  const unsigned lanes = lanes_of(o.x);
  const auto limit = [&](Wide value) {
    return llvm::ConstantFP::get(o.x->getType(), double(value));
  };
  const auto result = [&](Wide value) {
    return llvm_constant(b.getContext(), to, integer_bits(to, value), lanes);
  };
  llvm::Type* type = llvm_type(b.getContext(), to, lanes);
  Value* value =
      b.CreateFreeze(is_signed(to) ? b.CreateFPToSI(o.x, type) : b.CreateFPToUI(o.x, type));
  value = b.CreateSelect(b.CreateFCmpOGE(o.x, limit(highest(to) + 1)), result(highest(to)), value);
  value = b.CreateSelect(b.CreateFCmpULE(o.x, limit(lowest(to))), result(lowest(to)), value);
  return is_signed(to) ? b.CreateSelect(b.CreateFCmpUNO(o.x, o.x), result(0), value) : value;
}

Value* convert(const Operation& o, Scalar to) {
  Builder& b = o.b;
  llvm::Type* type = llvm_type(b.getContext(), to, lanes_of(o.x));
  if (to == Scalar::boolean) {
    return b.CreateCmp(is_float(o.type) ? Predicate::FCMP_UNE : Predicate::ICMP_NE, o.x,
                       o.integer(0));
  }
  if (is_float(o.type)) {
    return is_float(to) ? b.CreateFPCast(o.x, type) : float_to_integer(o, to);
  }
  if (is_float(to)) {
    return is_signed(o.type) ? b.CreateSIToFP(o.x, type) : b.CreateUIToFP(o.x, type);
  }
  return b.CreateIntCast(o.x, type, is_signed(o.type));
}

llvm::AtomicOrdering ordering_of(Order order) {
  constexpr std::array orderings = {llvm::AtomicOrdering::Monotonic, llvm::AtomicOrdering::Acquire,
                                    llvm::AtomicOrdering::Release,
                                    llvm::AtomicOrdering::AcquireRelease};
  return orderings.at(size_t(order));
}

}  // namespace

llvm::Type* llvm_type(llvm::LLVMContext& context, Scalar scalar, unsigned lanes) {
  llvm::Type* lane = scalar == Scalar::f32    ? llvm::Type::getFloatTy(context)
                     : scalar == Scalar::f64  ? llvm::Type::getDoubleTy(context)
                     : scalar == Scalar::f16  ? llvm::Type::getHalfTy(context)
                     : scalar == Scalar::bf16 ? llvm::Type::getBFloatTy(context)
                                              : llvm::Type::getIntNTy(context, bit_width(scalar));
  return lanes == 1 ? lane : llvm::FixedVectorType::get(lane, lanes);
}

llvm::Type* stored_type(llvm::LLVMContext& context, Scalar scalar, unsigned lanes) {
  return llvm_type(context, scalar == Scalar::boolean ? Scalar::u8 : scalar, lanes);
}

Value* to_stored(Builder& b, Value* value) {
  return value->getType()->isIntOrIntVectorTy(1)
             ? b.CreateZExt(value, stored_type(b.getContext(), Scalar::boolean, lanes_of(value)))
             : value;
}

Value* from_stored(Builder& b, Value* stored, Scalar scalar) {
  return scalar == Scalar::boolean ? b.CreateIsNotNull(stored) : stored;
}

llvm::Constant* llvm_constant(llvm::LLVMContext& context, Scalar scalar, u64 bits, unsigned lanes) {
  llvm::Type* type = llvm_type(context, scalar, lanes);
  const llvm::APInt pattern(bit_width(scalar), bits);
  if (type->isFPOrFPVectorTy()) {
    return llvm::ConstantFP::get(type,
                                 llvm::APFloat(type->getScalarType()->getFltSemantics(), pattern));
  }
  return llvm::ConstantInt::get(type, pattern);
}

Value* emit_lanewise(Builder& b, const ir::Function& kernel, const ir::Inst& inst,
                     llvm::ArrayRef<Value*> operands) {
  const Scalar result = kernel.type(inst.result()).scalar;
  const Operation o{b, kernel.type(inst.operands.back()).scalar, operands.front(), operands.back()};
  const bool floating = is_float(o.type);
  // clang-format off
  switch (inst.op) {
    case Op::add: return floating ? b.CreateFAdd(o.x, o.y) : b.CreateAdd(o.x, o.y);
    case Op::sub: return floating ? b.CreateFSub(o.x, o.y) : b.CreateSub(o.x, o.y);
    case Op::mul: return floating ? b.CreateFMul(o.x, o.y) : b.CreateMul(o.x, o.y);
    case Op::div: return floating ? b.CreateFDiv(o.x, o.y) : divide(o, false);
    case Op::rem: return divide(o, true);
    case Op::neg: return floating ? b.CreateFNeg(o.x) : b.CreateNeg(o.x);
    case Op::abs:
      return floating            ? b.CreateUnaryIntrinsic(intrinsic::fabs, o.x)
             : is_signed(o.type) ? b.CreateBinaryIntrinsic(intrinsic::abs, o.x, b.getFalse())
                                 : o.x;
    case Op::min: return extreme(o, true);
    case Op::max: return extreme(o, false);
    case Op::add_sat: return o.call({}, intrinsic::sadd_sat, intrinsic::uadd_sat);
    case Op::sub_sat: return o.call({}, intrinsic::ssub_sat, intrinsic::usub_sat);
    case Op::mul_hi: return upper_product(o);
    case Op::dp4a: return b.CreateAdd(byte_products(o, operands[1]), operands[2]);
    case Op::and_: return b.CreateAnd(o.x, o.y);
    case Op::or_: return b.CreateOr(o.x, o.y);
    case Op::xor_: return b.CreateXor(o.x, o.y);
    case Op::not_: return b.CreateNot(o.x);
    case Op::shl: return b.CreateShl(o.x, o.shift_count());
    case Op::shr:
      return is_signed(o.type) ? b.CreateAShr(o.x, o.shift_count())
                               : b.CreateLShr(o.x, o.shift_count());
    case Op::popcount: return b.CreateUnaryIntrinsic(intrinsic::ctpop, o.x);
    case Op::countl_zero: return b.CreateBinaryIntrinsic(intrinsic::ctlz, o.x, b.getFalse());
    case Op::countr_zero: return b.CreateBinaryIntrinsic(intrinsic::cttz, o.x, b.getFalse());
    case Op::bit_reverse: return b.CreateUnaryIntrinsic(intrinsic::bitreverse, o.x);
    case Op::floor: return b.CreateUnaryIntrinsic(intrinsic::floor, o.x);
    case Op::ceil: return b.CreateUnaryIntrinsic(intrinsic::ceil, o.x);
    case Op::trunc: return b.CreateUnaryIntrinsic(intrinsic::trunc, o.x);
    case Op::rint: return b.CreateUnaryIntrinsic(intrinsic::roundeven, o.x);
    case Op::sqrt: return b.CreateUnaryIntrinsic(intrinsic::sqrt, o.x);
    case Op::fma: return b.CreateIntrinsic(intrinsic::fma, {o.x->getType()}, operands);
    case Op::eq: return o.compare(Predicate::FCMP_OEQ, Predicate::ICMP_EQ, Predicate::ICMP_EQ);
    case Op::ne: return o.compare(Predicate::FCMP_UNE, Predicate::ICMP_NE, Predicate::ICMP_NE);
    case Op::lt: return o.compare(Predicate::FCMP_OLT, Predicate::ICMP_SLT, Predicate::ICMP_ULT);
    case Op::le: return o.compare(Predicate::FCMP_OLE, Predicate::ICMP_SLE, Predicate::ICMP_ULE);
    case Op::select: return b.CreateSelect(operands[0], operands[1], operands[2]);
    case Op::cast: return convert(o, result);
    case Op::bit_cast: return b.CreateBitCast(o.x, llvm_type(b.getContext(), result, lanes_of(o.x)));
    KILN_CASES_NOT_LANEWISE
      break;
  }
  // clang-format on
  if (ir::is_math_function(inst.op)) {
    return emit_math_call(b, kernel, inst, operands);
  }
  throw_not_lowered(inst);
}

Value* emit_on_values(Builder& b, const ir::Function& kernel, const ir::Inst& inst,
                      llvm::ArrayRef<Value*> operands) {
  if (inst.op == Op::extract) {
    return b.CreateExtractElement(operands[0], inst.number());
  }
  if (inst.op != Op::splat && inst.op != Op::make_line) {
    return emit_lanewise(b, kernel, inst, operands);
  }
  const ir::Type type = kernel.type(inst.result());
  Value* line = llvm::PoisonValue::get(llvm_type(b.getContext(), type.scalar, type.width));
  for (unsigned i = 0; i < type.width; ++i) {
    line = b.CreateInsertElement(line, operands[i % operands.size()], i);
  }
  return line;
}

Value* emit_atomic(Builder& b, const ir::Function& kernel, const ir::Inst& inst, Value* address,
                   llvm::ArrayRef<Value*> values, llvm::SyncScope::ID scope) {
  using Update = llvm::AtomicRMWInst;
  const Scalar type = ir::accessed_type(kernel, inst).scalar;
  const llvm::Align alignment(size_of({type}));
  const llvm::AtomicOrdering order = ordering_of(inst.order());
  if (inst.op == Op::atomic_load) {
    llvm::LoadInst* load = b.CreateAlignedLoad(llvm_type(b.getContext(), type), address, alignment);
    load->setAtomic(order, scope);
    return load;
  }
  if (inst.op == Op::atomic_store) {
    b.CreateAlignedStore(values[0], address, alignment)->setAtomic(order, scope);
    return nullptr;
  }
  if (inst.op == Op::atomic_compare_exchange) {
    const auto on_failure = llvm::AtomicCmpXchgInst::getStrongestFailureOrdering(order);
    return b.CreateExtractValue(
        b.CreateAtomicCmpXchg(address, values[0], values[1], alignment, order, on_failure, scope),
        0);
  }
  const std::map<Op, Update::BinOp> updates = {
      {Op::atomic_add, is_float(type) ? Update::FAdd : Update::Add},
      {Op::atomic_min, is_signed(type) ? Update::Min : Update::UMin},
      {Op::atomic_max, is_signed(type) ? Update::Max : Update::UMax},
      {Op::atomic_and, Update::And},
      {Op::atomic_or, Update::Or},
      {Op::atomic_xor, Update::Xor},
      {Op::atomic_exchange, Update::Xchg}};
  return b.CreateAtomicRMW(updates.at(inst.op), address, values[0], alignment, order, scope);
}

void emit_fence(Builder& b, const ir::Inst& fence, llvm::SyncScope::ID scope) {
  b.CreateFence(ordering_of(fence.order()), scope);
}

void fill_fault_record(Builder& b, Value* record, Value* site, Value* index, Value* size,
                       Value* cube, Value* unit) {
  for (const auto& [offset, part] : {std::pair(offsetof(FaultRecord, site), site),
                                     {offsetof(FaultRecord, index), index},
                                     {offsetof(FaultRecord, size), size},
                                     {offsetof(FaultRecord, cube), cube},
                                     {offsetof(FaultRecord, unit), unit}}) {
    b.CreateAlignedStore(part, b.CreateConstGEP1_64(b.getInt8Ty(), record, offset), llvm::Align(8));
  }
}

llvm::Align access_alignment(const ir::Function& kernel, const ir::Inst& access) {
  return llvm::Align(std::min<u64>(access.pitch(), ir::root_alignment(kernel, access.operands[0])));
}

}  // namespace kiln
