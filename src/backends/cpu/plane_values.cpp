#include "backends/cpu/plane_values.hpp"

#include <algorithm>

#include "backends/cpu/wide_arithmetic.hpp"

namespace kiln::cpu {

using ir::Inst;
using ir::Op;
using llvm::Value;

llvm::Type* PlaneValues::type(ir::Value value) const {
  const ir::Type type = kernel_.type(value);
  return llvm_type(b_.getContext(), type.scalar,
                   type.width * (variation(value).stride ? 1 : plane_dim_));
}

bool PlaneValues::is_scalar_comparison(const Inst& inst) const {
  return ir::is_comparison(inst.op) && std::ranges::all_of(inst.operands, [&](ir::Value operand) {
           return variation(operand).stride.has_value();
         });
}

size_t PlaneValues::remake_cost(const Inst& inst) const {
  constexpr size_t max_cost = 24;
  size_t cost = 0;
  for (const ir::Value operand : inst.operands) {
    cost += held_.at(operand).remake_cost;
  }
  const bool joins_masks = inst.op == Op::and_ || inst.op == Op::or_ || inst.op == Op::not_;
  const bool is_lazy = variation(inst.result()).guarded || is_scalar_comparison(inst) ||
                       (joins_masks && cost > 0 && kernel_.type(inst.result()) == Scalar::boolean);
  return is_lazy && cost < max_cost ? cost + 1 : 0;
}

void PlaneValues::compute(const Inst& inst) {
  const ir::Variation result = variation(inst.result());
  Held held;
  if (inst.op == Op::in_lane) {
    return define(inst.result(), in_lane(inst.operands[0], first(inst.operands[1])));
  }
  held.is_from_narrow =
      result.guarded && std::ranges::any_of(inst.operands, [&](ir::Value operand) {
        return held_.at(operand).is_from_narrow || bit_width(kernel_.type(operand).scalar) < 32;
      });
  held.remake_cost = result.is_affine() ? 0 : remake_cost(inst);
  if (result.stride) {
    held.value = compute_first(inst);
    held.guard = result.guarded ? compute_guard(inst) : nullptr;
  }
  if (!result.is_affine() && held.remake_cost == 0) {
    (result.guarded ? held.vector : held.value) = compute_vector(inst);
  }
  held_[inst.result()] = held;
}

Value* PlaneValues::compute_first(const Inst& inst) {
  llvm::SmallVector<Value*> operands;
  for (const ir::Value operand : inst.operands) {
    operands.push_back(first(operand));
  }
  return emit_on_values(b_, kernel_, inst, operands);
}

Value* PlaneValues::compute_guard(const Inst& inst) {
  Value* guard = b_.getTrue();
  for (const ir::Value operand : inst.operands) {
    guard = b_.CreateAnd(stride_holds(operand), guard);
  }
  const ir::Value source = inst.operands[0];
  const bool widens = inst.op == Op::cast && bit_width(kernel_.type(inst.result()).scalar) >
                                                 bit_width(kernel_.type(source).scalar);
  return widens ? b_.CreateAnd(does_not_wrap(source), guard) : guard;
}

Value* PlaneValues::compute_vector(const Inst& inst) {
  const unsigned width = kernel_.type(inst.result()).width;
  const ir::Value head = inst.operands[0];
  if (Value* narrow = ir::is_comparison(inst.op) ? compare_in_32_bits(inst) : nullptr) {
    return narrow;
  }
  llvm::SmallVector<Value*> operands;
  for (const ir::Value operand : inst.operands) {
    const bool is_choice =
        inst.op == Op::select && operands.empty() && !kernel_.type(head).is_line();
    if (is_choice) {
      operands.push_back(is_uniform(head) ? first(head) : stretch(vector(head), width));
    } else {
      operands.push_back(vector(operand));
    }
  }
  if (inst.op == Op::splat) {
    return stretch(operands[0], width);
  }
  if (inst.op == Op::extract) {
    const unsigned step = kernel_.type(head).width;
    return b_.CreateShuffleVector(operands[0], pattern(plane_dim_, [&](unsigned i) {
                                    return u64{i} * step + inst.number();
                                  }));
  }
  if (inst.op == Op::make_line) {
    // Each round puts the lanes of the second half between those of the first.
    for (unsigned half = width / 2, count = plane_dim_; half > 0; half /= 2, count *= 2) {
      const auto interleaving =
          pattern(2 * count, [&](unsigned i) { return i / 2 + i % 2 * count; });
      for (unsigned i = 0; i < half; ++i) {
        operands[i] = b_.CreateShuffleVector(operands[i], operands[i + half], interleaving);
      }
    }
    return operands[0];
  }
  return emit_on_vectors(b_, kernel_, target_, inst, operands);
}

/// A comparison of 64-bit values, in half as many registers. Null if there is no way.
Value* PlaneValues::compare_in_32_bits(const Inst& comparison) {
  const ir::Value a = comparison.operands[0];
  const ir::Value b = comparison.operands[1];
  const Scalar type = kernel_.type(a).scalar;
  if (is_float(type) || bit_width(type) < 64 || kernel_.type(a).is_line()) {
    return nullptr;
  }
  constexpr i64 far = i64{1} << 30;
  const auto clamped = [&](Value* value, i64 low, i64 high) {
    value = b_.CreateBinaryIntrinsic(llvm::Intrinsic::smax, value, b_.getInt64(low));
    return b_.CreateTrunc(b_.CreateBinaryIntrinsic(llvm::Intrinsic::smin, value, b_.getInt64(high)),
                          b_.getInt32Ty());
  };
  const size_t moving = is_uniform(a) ? 1 : 0;
  const ir::Value index = comparison.operands[moving];
  const ir::Value limit = comparison.operands[1 - moving];
  const ir::Interval range = lanes_.ranges().of(index);
  const Inst* cast = kernel_.defined_by(index, Op::cast);
  const bool is_widened = cast != nullptr && is_integer(kernel_.type(cast->operands[0]).scalar) &&
                          bit_width(kernel_.type(cast->operands[0]).scalar) <= 32;
  const bool is_check =
      !is_signed(type) && is_uniform(limit) && lanes_.ranges().of(limit).fits(Scalar::i32);
  const auto is_exact = [&](ir::Value value) {
    return variation(value).is_affine() && lanes_.never_wraps(value) &&
           std::abs(*variation(value).stride) * plane_dim_ < far / 2;
  };
  std::array<Value*, 2> sides{};
  if (!is_signed(type) && is_uniform(limit) && range.high < highest(Scalar::u32)) {
    Value* capped =
        b_.CreateBinaryIntrinsic(llvm::Intrinsic::umin, first(limit), b_.getInt64(4 * far - 1));
    sides.at(moving) = low_halves(index);
    sides.at(1 - moving) = broadcast(b_.CreateTrunc(capped, b_.getInt32Ty()));
  } else if (is_check && (is_widened || variation(index).is_affine())) {
    // An index that is far out of range stays so when it is clamped.
    sides.at(moving) =
        is_widened ? low_halves(index)
                   : ramp(clamped(first(index), -far, 2 * far + far / 2), *variation(index).stride);
    sides.at(1 - moving) = low_halves(limit);
  } else if (is_signed(type) && is_uniform(limit) && range.within({-2 * far + 1, 2 * far - 2})) {
    sides.at(moving) = low_halves(index);
    sides.at(1 - moving) = broadcast(clamped(first(limit), -2 * far, 2 * far - 1));
  } else if (is_signed(type) && is_uniform(limit) && range.within({-far + 1, 3 * far - 2})) {
    // A position reaches 2^31 - 1, which leaves no room above it unless all moves down.
    Value* shift = broadcast(b_.getInt32(far));
    sides.at(moving) = b_.CreateSub(low_halves(index), shift);
    sides.at(1 - moving) = b_.CreateSub(broadcast(clamped(first(limit), -far, 3 * far - 1)), shift);
  } else if (is_signed(type) && is_exact(a) && is_exact(b)) {
    Value* distance = b_.CreateBinaryIntrinsic(llvm::Intrinsic::ssub_sat, first(b), first(a));
    sides = {ramp(b_.getInt32(0), *variation(a).stride - *variation(b).stride),
             broadcast(clamped(distance, -far, far))};
  } else {
    return nullptr;
  }
  return emit_lanewise(b_, kernel_, comparison, sides);
}

Value* PlaneValues::first(ir::Value value) {
  const ir::Type type = kernel_.type(value);
  if (const auto bits = kernel_.bits(value)) {
    return llvm_constant(b_.getContext(), type.scalar, *bits, type.width);
  }
  if (variation(value).stride) {
    return held_[value].value;
  }
  return b_.CreateExtractElement(vector(value), u64{0});
}

Value* PlaneValues::ramp(Value* first, i64 stride) {
  llvm::SmallVector<llvm::Constant*> steps;
  for (i64 lane = 0; lane < plane_dim_; ++lane) {
    steps.push_back(llvm::ConstantInt::get(
        first->getType(),
        llvm::APInt(64, lane * stride).trunc(first->getType()->getIntegerBitWidth())));
  }
  return b_.CreateAdd(b_.CreateVectorSplat(plane_dim_, first), llvm::ConstantVector::get(steps));
}

Value* PlaneValues::vector(ir::Value value) {
  const ir::Variation how = variation(value);
  if (how.is_affine()) {
    return how.is_uniform() ? broadcast(first(value)) : ramp(first(value), *how.stride);
  }
  const Held held = held_.at(value);
  if (held.remake_cost != 0) {
    return compute_vector(*kernel_.definition(value));
  }
  return how.guarded ? held.vector : held.value;
}

Value* PlaneValues::in_lane(ir::Value value, Value* lane) {
  const ir::Variation how = variation(value);
  if (how.is_uniform()) {
    return first(value);
  }
  if (how.is_affine()) {
    Value* offset = b_.CreateMul(lane, b_.getInt64(*how.stride));
    return b_.CreateAdd(first(value), b_.CreateTrunc(offset, first(value)->getType()));
  }
  // A mask in memory is packed, so it is taken apart as bytes.
  const ir::Type own = kernel_.type(value);
  Value* all = to_stored(b_, vector(value));
  Value* result = llvm::PoisonValue::get(stored_type(b_.getContext(), own.scalar, own.width));
  for (u64 i = 0; i < own.width; ++i) {
    Value* place = b_.CreateAdd(b_.CreateMul(lane, b_.getInt64(own.width)), b_.getInt64(i));
    Value* part = b_.CreateExtractElement(all, place);
    result = own.is_line() ? b_.CreateInsertElement(result, part, i) : part;
  }
  return from_stored(b_, result, own.scalar);
}

Value* PlaneValues::low_halves(ir::Value value) {
  if (has_stride_in_32_bits(value)) {
    return ramp(b_.CreateTrunc(first(value), b_.getInt32Ty()), *variation(value).stride);
  }
  Value* wide = vector(value);
  return b_.CreateTrunc(wide, wide->getType()->getWithNewBitWidth(32));
}

Value* PlaneValues::bits(ir::Value mask) {
  return b_.CreateZExt(b_.CreateBitCast(vector(mask), b_.getIntNTy(plane_dim_)), b_.getInt32Ty());
}

Value* PlaneValues::stride_holds(ir::Value value) {
  return variation(value).guarded ? held_[value].guard : b_.getTrue();
}

Value* PlaneValues::broadcast(Value* one) {
  const auto* line = llvm::dyn_cast<llvm::FixedVectorType>(one->getType());
  if (line == nullptr) {
    return b_.CreateVectorSplat(plane_dim_, one);
  }
  const unsigned width = line->getNumElements();
  return b_.CreateShuffleVector(one,
                                pattern(plane_dim_ * width, [&](unsigned i) { return i % width; }));
}

Value* PlaneValues::stretch(Value* vector, unsigned times) {
  if (times == 1) {
    return vector;
  }
  // On AVX-512, LLVM hangs if it has to widen the result of this shuffle, so this multiplies
  // instead.
  if (times == 4 && vector->getType()->isIntOrIntVectorTy(8)) {
    llvm::Type* words = vector->getType()->getWithNewBitWidth(32);
    return b_.CreateBitCast(
        b_.CreateMul(b_.CreateZExt(vector, words), llvm::ConstantInt::get(words, 0x01010101)),
        llvm::FixedVectorType::get(b_.getInt8Ty(), plane_dim_ * times));
  }
  return b_.CreateShuffleVector(vector,
                                pattern(plane_dim_ * times, [&](unsigned i) { return i / times; }));
}

Value* PlaneValues::last(ir::Value value) {
  const Scalar type = kernel_.type(value).scalar;
  const Wide span = Wide(*variation(value).stride) * (plane_dim_ - 1);
  return b_.CreateAdd(first(value), llvm_constant(b_.getContext(), type, integer_bits(type, span)));
}

Value* PlaneValues::does_not_wrap(ir::Value value) {
  const Scalar type = kernel_.type(value).scalar;
  const i64 stride = *variation(value).stride;
  if (lanes_.never_wraps(value)) {
    return b_.getTrue();
  }
  if (Wide(std::abs(stride)) * plane_dim_ >= Wide{1} << (bit_width(type) - 1)) {
    return b_.getFalse();
  }
  Value* low = stride > 0 ? first(value) : last(value);
  Value* high = stride > 0 ? last(value) : first(value);
  return is_signed(type) ? b_.CreateICmpSLE(low, high) : b_.CreateICmpULE(low, high);
}

/// A scalar test that a comparison is `on` in every lane. Unless they wrap, both sides are linear
/// in the lane, so one end of the plane is the worst case.
Value* PlaneValues::compare_ends(const Inst& comparison, bool on) {
  const ir::Value a = comparison.operands[0];
  const ir::Value b = comparison.operands[1];
  // The form of a bounds check. If the first lane is below the limit minus the plane's span, no
  // lane wraps, so one comparison is enough.
  const auto [rising, limit] = on ? std::pair(a, b) : std::pair(b, a);
  const Scalar type = kernel_.type(a).scalar;
  const Wide span = Wide(*variation(rising).stride) * (plane_dim_ - 1);
  if (comparison.op == (on ? Op::lt : Op::le) && is_uniform(limit) && !is_signed(type) &&
      span > 0 && span <= highest(type)) {
    Value* room = b_.CreateBinaryIntrinsic(llvm::Intrinsic::usub_sat, first(limit),
                                           llvm_constant(b_.getContext(), type, u64(span)));
    return b_.CreateAnd(b_.CreateICmpULT(first(rising), room), stride_holds(rising));
  }
  const bool at_last = (*variation(a).stride > *variation(b).stride) == on;
  Value* result = emit_lanewise(b_, kernel_, comparison,
                                {at_last ? last(a) : first(a), at_last ? last(b) : first(b)});
  result = on ? result : b_.CreateNot(result);
  for (const ir::Value side : {a, b}) {
    result = b_.CreateAnd(b_.CreateAnd(result, stride_holds(side)), does_not_wrap(side));
  }
  return result;
}

Value* PlaneValues::surely_all(ir::Value mask, bool on, int depth) {
  if (is_uniform(mask)) {
    return on ? first(mask) : b_.CreateNot(first(mask));
  }
  const Inst* inst = kernel_.definition(mask);
  if (inst == nullptr || depth > 8) {
    return nullptr;
  }
  if (inst->op == Op::not_) {
    return surely_all(inst->operands[0], !on, depth);
  }
  if (inst->op == Op::lt || inst->op == Op::le) {
    return is_scalar_comparison(*inst) ? compare_ends(*inst, on) : nullptr;
  }
  if (inst->op != Op::and_ && inst->op != Op::or_) {
    return nullptr;
  }
  Value* left = surely_all(inst->operands[0], on, depth + 1);
  Value* right = surely_all(inst->operands[1], on, depth + 1);
  if ((inst->op == Op::and_) == on) {
    return left != nullptr && right != nullptr ? b_.CreateAnd(left, right) : nullptr;
  }
  // Either operand's test is sufficient. The right is the newer condition, and so the likelier to
  // decide.
  return right != nullptr ? right : left;
}

Value* PlaneValues::all(ir::Value mask, bool on) {
  const auto by_lanes = [&] {
    Value* bits = b_.CreateBitCast(vector(mask), b_.getIntNTy(plane_dim_));
    return b_.CreateIsNull(on ? b_.CreateNot(bits) : bits);
  };
  if (is_uniform(mask)) {
    return surely_all(mask, on);
  }
  // Usually all lanes are on, so a scalar test for that comes first.
  Value* all_on = surely_all(mask, true);
  if (all_on == nullptr) {
    return by_lanes();
  }
  return emit_if(b_, all_on, Odds::likely, [&] { return b_.getInt1(on); }, by_lanes);
}

}  // namespace kiln::cpu
