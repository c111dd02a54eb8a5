#include "backends/cpu/memory/plane_memory.hpp"

#include "ir/analyses/reference.hpp"

namespace kiln::cpu {

using ir::Inst;
using ir::Op;
using llvm::Value;

ir::Type PlaneMemory::element(const Inst& access) const {
  return ir::accessed_type(kernel_, access);
}

llvm::Type* PlaneMemory::plane_type(const Inst& access) const {
  return stored_type(b_.getContext(), element(access).scalar,
                     element(access).width * values_.plane_dim());
}

Value* PlaneMemory::stored(const Inst& store) {
  return to_stored(b_, values_.vector(store.operands[2]));
}

void PlaneMemory::define(const Inst& load, Value* loaded) {
  if (!load.results.empty()) {
    values_.define(load.result(), from_stored(b_, loaded, element(load).scalar));
  }
}

Value* PlaneMemory::address(const Inst& access, Value* index) {
  // LLVM gets a gather wrong if its scale shifts all of an index's bits away.
  if (index->getType()->isVectorTy() && index->getType()->isIntOrIntVectorTy(64)) {
    Value* bytes = b_.CreateMul(index, llvm::ConstantInt::get(index->getType(), access.pitch()));
    return b_.CreatePtrAdd(values_.first(access.operands[0]), bytes);
  }
  return b_.CreateGEP(llvm::ArrayType::get(b_.getInt8Ty(), access.pitch()),
                      values_.first(access.operands[0]), index);
}

Value* PlaneMemory::indices(const Inst& access) {
  const ir::Value index = access.operands[1];
  const bool fits =
      has_small_index(kernel_, access) || values_.lanes().ranges().of(index).fits(Scalar::i32);
  return fits ? values_.low_halves(index) : values_.vector(index);
}

Value* PlaneMemory::strided_address(const Inst& access) {
  const ir::Value index = access.operands[1];
  const ir::Variation how = values_.variation(index);
  if (how.is_affine()) {
    return address(access, values_.first(index));
  }
  // Where rising lanes wrap in 32 bits, they are out of range on one side of the wrap.
  const bool is_harmless =
      how.stride > 0 && values_.has_stride_in_32_bits(index) && has_small_index(kernel_, access);
  return is_harmless ? address(access, b_.CreateTrunc(values_.first(index), b_.getInt32Ty()))
                     : nullptr;
}

bool PlaneMemory::has_masked_moves(const Inst& access) const {
  return target_.mask_registers ||
         (target_.vector_register_bits >= 256 && size_of({element(access).scalar}) >= 4);
}

// AVX2's gather is slower than a load for each lane on most processors.
bool PlaneMemory::has_gather(const Inst& access) const {
  return target_.mask_registers && !element(access).is_line() &&
         size_of(element(access).element()) >= 4;
}

void PlaneMemory::emit(const Inst& access) {
  if (ir::has_effect(access.op, ir::atomic)) {
    return define(
        access, access.as<ir::MemoryAccess>().once ? atomic_once(access) : atomic_by_lanes(access));
  }
  if (const Run* run = runs_.of(access)) {
    if (run->leader().access == &access) {
      access.op == Op::load ? load_run(*run) : store_run(*run);
    }
    return;
  }
  const Layout layout = layout_of(kernel_, values_.lanes(), access);
  const auto in_general = [&] {
    return has_gather(access) ? by_gather(access) : by_shared_function(access);
  };
  if (layout == Layout::uniform) {
    define(access, at_one_address(access));
  } else if (Value* where = layout == Layout::consecutive ? strided_address(access) : nullptr) {
    define(access, consecutive(access, where));
  } else if (layout == Layout::consecutive && !access.is_rare()) {
    const ir::Value index = access.operands[1];
    const auto unwrapped = [&] {
      return consecutive(access, address(access, values_.first(index)));
    };
    define(access, emit_if(b_, values_.stride_holds(index), Odds::likely, unwrapped, in_general));
  } else {
    define(access, in_general());
  }
}

void PlaneMemory::prefetch(const Inst& hint) {
  const u64 cache_line = target_.cache_line_bytes;
  const ir::Value index = hint.operands[1];
  const auto stride = values_.variation(index).stride;
  const u64 apart = stride ? u64(std::abs(*stride)) * hint.pitch() : cache_line;
  const u64 lanes_in_line = apart == 0 ? values_.plane_dim() : std::max<u64>(cache_line / apart, 1);
  Value* all = values_.vector(index);
  for (u64 lane = 0; lane < values_.plane_dim(); lane += lanes_in_line) {
    Value* own = stride ? b_.CreateAdd(values_.first(index), b_.getInt64(*stride * lane))
                        : b_.CreateExtractElement(all, lane);
    // The arguments ask for a read, into the L2 cache, of data.
    b_.CreateIntrinsic(b_.getVoidTy(), llvm::Intrinsic::prefetch,
                       {address(hint, own), b_.getInt32(0), b_.getInt32(2), b_.getInt32(1)});
  }
}

Value* PlaneMemory::at_one_address(const Inst& access) {
  const ir::Type type = element(access);
  const llvm::Align alignment = access_alignment(kernel_, access);
  Value* wanted = b_.CreateNot(values_.all(access.mask(), false));
  Value* where = address(access, values_.first(access.operands[1]));
  if (access.op == Op::store) {
    emit_when(b_, wanted, Odds::likely, [&] {
      b_.CreateAlignedStore(to_stored(b_, values_.first(access.operands[2])), where, alignment);
    });
    return nullptr;
  }
  llvm::Type* held = stored_type(b_.getContext(), type.scalar, type.width);
  Value* loaded = emit_if(
      b_, wanted, Odds::likely, [&] { return b_.CreateAlignedLoad(held, where, alignment); },
      [&] { return llvm::Constant::getNullValue(held); });
  return values_.is_uniform(access.result()) ? loaded : values_.broadcast(loaded);
}

Value* PlaneMemory::consecutive(const Inst& access, Value* where) {
  const auto whole = [&]() -> Value* {
    if (access.op == Op::load) {
      return b_.CreateAlignedLoad(plane_type(access), where, access_alignment(kernel_, access));
    }
    b_.CreateAlignedStore(stored(access), where, access_alignment(kernel_, access));
    return nullptr;
  };
  const auto in_part = [&] { return part_of_plane(access, where); };
  if (kernel_.bits(access.mask()) == 1) {
    return whole();
  }
  if (access.is_rare()) {
    return in_part();
  }
  // A masked move is cheaper than a test of the lanes, but for AVX2's store.
  Value* all_on = values_.surely_all(access.mask(), true);
  if (all_on == nullptr) {
    const bool is_cheap =
        target_.mask_registers || (access.op == Op::load && has_masked_moves(access));
    all_on = is_cheap ? b_.getFalse() : values_.all(access.mask(), true);
  }
  return emit_if(b_, all_on, Odds::likely, whole, in_part);
}

Value* PlaneMemory::part_of_plane(const Inst& access, Value* where) {
  llvm::Type* held = plane_type(access);
  const llvm::Align alignment = access_alignment(kernel_, access);
  const auto mask = [&] {
    return values_.stretch(values_.vector(access.mask()), element(access).width);
  };
  // No other thread has this memory, so the lanes that are off may be written back as they are.
  if (access.op == Op::store && !target_.mask_registers &&
      kernel_.param(access.operands[0]) == nullptr &&
      held->getPrimitiveSizeInBits() <= 8 * memory_margin) {
    emit_when(b_, b_.CreateIsNotNull(values_.bits(access.mask())), Odds::even, [&] {
      // It is volatile, or LLVM's passes would make this the masked store that is so slow on AMD.
      Value* old = b_.CreateAlignedLoad(held, where, alignment, true);
      b_.CreateAlignedStore(b_.CreateSelect(mask(), stored(access), old), where, alignment);
    });
    return nullptr;
  }
  if (!has_masked_moves(access)) {
    return by_shared_function(access);
  }
  if (access.op == Op::load) {
    // Without the freeze, LLVM moves the load down to a `select` on its mask, even past a store.
    return b_.CreateFreeze(
        b_.CreateMaskedLoad(held, where, alignment, mask(), llvm::Constant::getNullValue(held)));
  }
  b_.CreateMaskedStore(stored(access), where, alignment, mask());
  return nullptr;
}

Value* PlaneMemory::by_shared_function(const Inst& access) {
  Value* all = indices(access);
  const SharedAccess kind = {access.op == Op::load, values_.plane_dim(),
                             size_of(element(access).element()), access.pitch(),
                             all->getType()->getScalarSizeInBits()};
  llvm::Function*& function = shared_accesses_[kind];
  function = function != nullptr ? function : add_shared_access(b_, kind);
  Value* lanes = kind.loads ? slots_.get(plane_type(access), 1) : slots_.holding(stored(access), 1);
  call_cold(b_, function,
            {values_.first(access.operands[0]), slots_.holding(all, 0), lanes,
             values_.bits(access.mask())});
  return kind.loads ? b_.CreateAlignedLoad(plane_type(access), lanes, llvm::Align(1)) : nullptr;
}

Value* PlaneMemory::by_gather(const Inst& access) {
  const llvm::Align alignment = access_alignment(kernel_, access);
  Value* offsets = indices(access);
  // Without the fence LLVM merges the narrowing and the scale into shifts of 64 bits, which takes
  // two gathers for one.
  if (llvm::Type* words = offsets->getType(); words->isIntOrIntVectorTy(32)) {
    llvm::Type* floats = words->getWithNewType(b_.getFloatTy());
    offsets = b_.CreateArithmeticFence(b_.CreateBitCast(offsets, floats), floats);
    offsets = b_.CreateBitCast(offsets, words);
  }
  Value* where = address(access, offsets);
  Value* mask = values_.vector(access.mask());
  if (access.op == Op::load) {
    llvm::Type* held = plane_type(access);
    return b_.CreateMaskedGather(held, where, alignment, mask, llvm::Constant::getNullValue(held));
  }
  b_.CreateMaskedScatter(stored(access), where, alignment, mask);
  return nullptr;
}

}  // namespace kiln::cpu
