#include "backends/cpu/emission/fault_keeper.hpp"

#include "backends/cpu/lockstep/lockstep.hpp"
#include "backends/cpu/memory/lane_loops.hpp"
#include "core/binary.hpp"
#include "ir/lowering/lowering.hpp"

namespace kiln::cpu {
namespace {

using ir::Op;
using llvm::Value;

/// A fault's *order* is its trip in a walk, and then these bits for its site.
constexpr u64 site_mask = (u64{1} << ir::site_bits) - 1;
/// The order of site 0 outside a walk, where a fault never comes before an earlier one.
constexpr u64 outside_walks = ~site_mask;

}  // namespace

FaultKeeper::FaultKeeper(llvm::IRBuilder<>& builder, const ir::Function& kernel,
                         const Schedule& schedule, u32 plane_dim, Value* record, Value* tag)
    : b_(builder),
      kernel_(kernel),
      schedule_(schedule),
      plane_dim_(plane_dim),
      state_(b_.CreateAlloca(llvm::ArrayType::get(b_.getInt64Ty(), word_count))) {
  b_.CreateStore(record, word(b_, state_, record_word));
  b_.CreateStore(tag, word(b_, state_, tag_word));
  b_.CreateStore(b_.getInt64(0), word(b_, state_, is_open_word));
  b_.CreateStore(b_.getInt64(0), word(b_, state_, order_word));
}

FaultKeeper::FaultKeeper(llvm::IRBuilder<>& builder, const FaultKeeper& kernels, Value* state)
    : b_(builder),
      kernel_(kernels.kernel_),
      schedule_(kernels.schedule_),
      plane_dim_(kernels.plane_dim_),
      state_(state) {}

Value* FaultKeeper::word(llvm::IRBuilder<>& b, Value* state, unsigned which) {
  return b.CreateConstGEP1_64(b.getInt64Ty(), state, which);
}

void FaultKeeper::emit(const ir::Inst& inst, PlaneValues& values) {
  if (!ir::is_report(inst.op)) {
    b_.CreateStore(b_.getInt64(0),
                   word(b_, state_, inst.op == Op::start_phase ? is_open_word : order_word));
    return;
  }
  const bool is_scalar = values.is_uniform(inst.mask());
  Value* bits = nullptr;
  const auto keep_lowest = [&] {
    Value* lane =
        is_scalar
            ? b_.getInt64(0)
            : b_.CreateZExt(b_.CreateBinaryIntrinsic(llvm::Intrinsic::cttz, bits, b_.getTrue()),
                            b_.getInt64Ty());
    Value* order = inst.op == Op::report ? b_.getInt64(outside_walks | inst.number())
                                         : values.first(inst.operands[4]);
    llvm::SmallVector<Value*> arguments = {order};
    for (size_t i = 0; i < 4; ++i) {
      arguments.push_back(values.in_lane(inst.operands[i], lane));
    }
    call(arguments);
  };
  const auto test_lanes = [&] {
    bits = values.bits(inst.mask());
    emit_when(b_, b_.CreateIsNotNull(bits), Odds::unlikely, keep_lowest);
  };
  if (is_scalar) {
    emit_when(b_, values.first(inst.mask()), Odds::unlikely, keep_lowest);
  } else if (Value* none = inst.is_rare() ? nullptr : values.surely_all(inst.mask(), false)) {
    emit_when(b_, b_.CreateNot(none), Odds::unlikely, test_lanes);
  } else {
    test_lanes();
  }
}

void FaultKeeper::keep(u64 site, Value* cube) {
  Value* zero = b_.getInt64(0);
  call({b_.getInt64(outside_walks | site), zero, zero, cube, zero});
}

void FaultKeeper::call(llvm::ArrayRef<Value*> fault) {
  for (unsigned i = 0; i < fault.size(); ++i) {
    b_.CreateStore(fault[i], word(b_, state_, new_fault_word + i));
  }
  call_cold(b_, function(), {state_});
}

llvm::Function* FaultKeeper::function() {
  constexpr const char* name = "keep_fault";
  if (llvm::Function* made = b_.GetInsertBlock()->getModule()->getFunction(name)) {
    return made;
  }
  llvm::Type* number = b_.getInt64Ty();
  llvm::Function* keeper = add_cold_function(b_, name, {b_.getPtrTy()});
  keeper->addFnAttr(llvm::Attribute::Cold);
  keeper->addFnAttr(llvm::Attribute::NoInline);
  keeper->addFnAttr(llvm::Attribute::OptimizeNone);
  llvm::IRBuilder<> b(&keeper->getEntryBlock());
  Value* state = keeper->getArg(0);
  const auto given = [&](unsigned i) {
    return b.CreateLoad(number, word(b, state, new_fault_word + i));
  };
  Value* order = given(0);
  Value* cube = given(3);
  Value* unit = given(4);
  if (schedule_.strip_cubes > 0) {
    Value* row_dim = b.getInt64(kernel_.cube[0]);
    Value* along = b.CreateURem(unit, b.getInt64(strip_row_pitch));
    cube = b.CreateAdd(cube, b.CreateUDiv(along, row_dim));
    unit = b.CreateAdd(b.CreateMul(b.CreateUDiv(unit, b.getInt64(strip_row_pitch)), row_dim),
                       b.CreateURem(along, row_dim));
  }
  Value* record = b.CreateLoad(b.getPtrTy(), word(b, state, record_word));
  const auto kept = [&](size_t offset) {
    return b.CreateLoad(number, b.CreateConstGEP1_64(b.getInt8Ty(), record, offset));
  };
  const auto is_before = [&](Value* own, Value* other, Value* if_equal) {
    return b.CreateOr(b.CreateICmpULT(own, other),
                      b.CreateAnd(b.CreateICmpEQ(own, other), if_equal));
  };
  const auto plane_of = [&](Value* place) { return b.CreateUDiv(place, b.getInt64(plane_dim_)); };
  Value* is_first = b.CreateICmpULT(order, b.CreateLoad(number, word(b, state, order_word)));
  // A plane of short rows is run a row at a time, so the kernel's text tells which came first.
  const auto row_of = [&](Value* place) {
    return b.CreateUDiv(place, b.getInt64(kernel_.cube[0]));
  };
  const bool goes_by_rows = schedule_.strip_cubes > 0 || schedule_.width < plane_dim_;
  Value* is_higher_up = b.CreateICmpULT(b.CreateAnd(order, site_mask),
                                        b.CreateAnd(kept(offsetof(FaultRecord, site)), site_mask));
  if (goes_by_rows) {
    is_first =
        b.CreateSelect(b.CreateICmpEQ(row_of(unit), row_of(kept(offsetof(FaultRecord, unit)))),
                       is_first, is_higher_up);
  }
  is_first = is_before(plane_of(unit), plane_of(kept(offsetof(FaultRecord, unit))), is_first);
  is_first =
      b.CreateAnd(is_first, b.CreateIsNotNull(b.CreateLoad(number, word(b, state, is_open_word))));
  is_first = is_before(cube, kept(offsetof(FaultRecord, cube)), is_first);
  emit_when(b, b.CreateOr(b.CreateIsNull(kept(0)), is_first), Odds::even, [&] {
    b.CreateStore(b.CreateLoad(number, word(b, state, tag_word)), record);
    fill_fault_record(b, record, b.CreateAnd(order, site_mask), given(1), given(2), cube, unit);
    // Planes in time slices have no order but that in which they run.
    b.CreateStore(b.getInt64(needs_time_slices(kernel_) ? 0 : 1), word(b, state, is_open_word));
    Value* is_walked = b.CreateICmpULT(order, b.getInt64(outside_walks));
    b.CreateStore(b.CreateSelect(is_walked, order, b.getInt64(0)), word(b, state, order_word));
  });
  b.CreateRetVoid();
  return keeper;
}

}  // namespace kiln::cpu
