// A plane's atomics, in the order of its lanes.

#include <llvm/Transforms/Utils/LowerAtomic.h>

#include "backends/cpu/memory/plane_memory.hpp"
#include "backends/cpu/schedule/schedule.hpp"

namespace kiln::cpu {

using ir::Inst;
using ir::Op;
using llvm::Value;

namespace {

/// As a distance that is relaxed, or a flag that is set.
bool often_changes_nothing(const llvm::AtomicRMWInst& change) {
  using Rmw = llvm::AtomicRMWInst;
  constexpr std::array ops = {Rmw::Min, Rmw::Max, Rmw::UMin, Rmw::UMax, Rmw::And, Rmw::Or};
  return change.getOrdering() == llvm::AtomicOrdering::Monotonic &&
         llvm::is_contained(ops, change.getOperation());
}

/// Puts the builder's last instruction behind a plain load, which is far cheaper than the lock.
Value* only_if_it_changes(llvm::IRBuilder<>& b, llvm::AtomicRMWInst& change) {
  change.removeFromParent();
  llvm::LoadInst* seen =
      b.CreateAlignedLoad(change.getType(), change.getPointerOperand(), change.getAlign());
  seen->setAtomic(llvm::AtomicOrdering::Monotonic);
  Value* next = llvm::buildAtomicRMWValue(change.getOperation(), b, seen, change.getValOperand());
  return emit_if(
      b, b.CreateICmpNE(next, seen), Odds::even, [&] { return b.Insert(&change); },
      [&] { return seen; });
}

}  // namespace

void PlaneMemory::start_totals(Value* units, Value* scratch, u64& bytes) {
  for (const auto& [buffer, atomic] : find_totals(kernel_)) {
    bytes = llvm::alignTo(bytes, target_.cache_line_bytes);
    totals_.try_emplace(buffer, b_, kernel_, *atomic, values_.first(buffer), length(buffer), units,
                        b_.CreatePtrAdd(scratch, b_.getInt64(bytes)));
    bytes += PrivateTotals::max_length * size_of(element(*atomic).element());
  }
}

void PlaneMemory::finish_totals() {
  for (auto& [buffer, copy] : totals_) {
    copy.flush();
  }
}

void PlaneMemory::for_each_home(const Inst& atomic,
                                llvm::function_ref<void(const PrivateTotals*)> body) {
  const auto found = totals_.find(atomic.operands[0]);
  const auto at = [&](const PrivateTotals* copy) -> Value* {
    body(copy);
    return nullptr;
  };
  emit_if(
      b_, found != totals_.end() ? found->second.is_used() : b_.getFalse(), Odds::even,
      [&] { return at(&found->second); }, [&] { return at(nullptr); });
}

/// One lane's op. Memory that only this thread has needs no locked instruction.
Value* PlaneMemory::update(const Inst& atomic, Value* where, llvm::ArrayRef<Value*> operands,
                           bool is_private) {
  Value* old = emit_atomic(b_, kernel_, atomic, where, operands, llvm::SyncScope::System);
  if (old == nullptr) {
    return nullptr;
  }
  if (!is_private) {
    auto* change = llvm::dyn_cast<llvm::AtomicRMWInst>(old);
    return change != nullptr && often_changes_nothing(*change) ? only_if_it_changes(b_, *change)
                                                               : old;
  }
  // Lowering replaces the instruction, so its result is held through a copy.
  Value* result = b_.CreateFreeze(old);
  if (auto* change = llvm::dyn_cast<llvm::AtomicRMWInst>(old)) {
    llvm::lowerAtomicRMWInst(change);
  } else if (auto* part = llvm::dyn_cast<llvm::ExtractValueInst>(old)) {
    llvm::lowerAtomicCmpXchgInst(llvm::cast<llvm::AtomicCmpXchgInst>(part->getAggregateOperand()));
  }
  return result;
}

Value* PlaneMemory::atomic_once(const Inst& atomic) {
  llvm::SmallVector<Value*> operands;
  for (size_t i = 2; i + 1 < atomic.operands.size(); ++i) {
    operands.push_back(values_.first(atomic.operands[i]));
  }
  Value* nothing = atomic.results.empty()
                       ? nullptr
                       : llvm::Constant::getNullValue(values_.type(atomic.result()));
  const auto act = [&] {
    Value* where = address(atomic, values_.first(atomic.operands[1]));
    Value* old = nullptr;
    for_each_home(atomic, [&](const PrivateTotals* copy) {
      old = copy != nullptr
                ? update(atomic, copy->copy_of(where), operands, true)
                : update(atomic, where, operands, kernel_.param(atomic.operands[0]) == nullptr);
    });
    return !atomic.results.empty() && kernel_.is_used(atomic.result()) ? old : nothing;
  };
  return emit_if(b_, values_.first(atomic.mask()), Odds::likely, act, [&] { return nothing; });
}

Value* PlaneMemory::atomic_by_lanes(const Inst& atomic) {
  const llvm::Align any(1);
  const Scalar type = element(atomic).scalar;
  llvm::Type* one = llvm_type(b_.getContext(), type);
  const bool gives = !atomic.results.empty() && kernel_.is_used(atomic.result());
  Value* nothing = llvm::Constant::getNullValue(plane_type(atomic));
  Value* results = gives ? slots_.holding(nothing, 1) : nullptr;
  llvm::SmallVector<Value*> slots(atomic.operands.size());
  llvm::Type* index_type = nullptr;
  for (unsigned i = 1; i + 1 < atomic.operands.size(); ++i) {
    if (!values_.is_uniform(atomic.operands[i])) {
      Value* all = i == 1 ? indices(atomic) : values_.vector(atomic.operands[i]);
      index_type = i == 1 ? all->getType()->getScalarType() : index_type;
      slots[i] = slots_.holding(all, i == 1 ? 0 : i);
    }
  }
  Value* active = values_.bits(atomic.mask());
  // With a `cell`, the lanes all update that.
  const auto run_lanes = [&](Value* cell, const PrivateTotals* copy = nullptr) {
    for_each_lane(b_, active, [&](Value* lane) {
      llvm::SmallVector<Value*> operands;
      for (unsigned i = 1; i + 1 < atomic.operands.size(); ++i) {
        llvm::Type* own = i == 1 ? index_type : one;
        operands.push_back(slots[i] != nullptr
                               ? b_.CreateAlignedLoad(own, b_.CreateGEP(own, slots[i], lane), any)
                               : values_.first(atomic.operands[i]));
      }
      Value* where = cell != nullptr ? cell : address(atomic, operands[0]);
      Value* old = update(
          atomic, copy != nullptr ? copy->copy_of(where) : where,
          llvm::ArrayRef(operands).drop_front(),
          cell != nullptr || copy != nullptr || kernel_.param(atomic.operands[0]) == nullptr);
      if (gives) {
        b_.CreateAlignedStore(old, b_.CreateGEP(one, results, lane), any);
      }
    });
  };
  const auto gathered = [&] {
    return gives ? b_.CreateAlignedLoad(nothing->getType(), results, any) : nothing;
  };
  if (slots[1] != nullptr || !ir::is_atomic_update(atomic.op) || atomic.order() != Order::relaxed ||
      kernel_.param(atomic.operands[0]) == nullptr) {
    for_each_home(atomic, [&](const PrivateTotals* copy) { run_lanes(nullptr, copy); });
    return gathered();
  }

  // All lanes update one element. They do so on a copy, and one locked instruction does for all.
  constexpr auto relaxed = llvm::AtomicOrdering::Monotonic;
  const llvm::Align alignment(size_of({type}));
  llvm::Type* bits = b_.getIntNTy(bit_width(type));
  Value* where = address(atomic, values_.first(atomic.operands[1]));
  const auto by_sum = [&] {
    Value* cell = slots_.holding(llvm::Constant::getNullValue(bits), 0);
    run_lanes(cell);
    Value* old = b_.CreateAtomicRMW(llvm::AtomicRMWInst::Add, where, b_.CreateLoad(bits, cell),
                                    alignment, relaxed);
    return b_.CreateSelect(values_.vector(atomic.mask()),
                           b_.CreateAdd(gathered(), values_.broadcast(old)), nothing);
  };
  const auto by_exchange = [&] {
    llvm::BasicBlock* attempt = add_block(b_, "attempt");
    llvm::BasicBlock* done = add_block(b_, "exchanged");
    b_.CreateBr(attempt);
    b_.SetInsertPoint(attempt);
    llvm::LoadInst* old = b_.CreateAlignedLoad(bits, where, alignment);
    old->setAtomic(relaxed);
    Value* cell = slots_.holding(old, 0);
    run_lanes(cell);
    Value* outcome =
        b_.CreateAtomicCmpXchg(where, old, b_.CreateLoad(bits, cell), alignment, relaxed, relaxed);
    b_.CreateCondBr(b_.CreateExtractValue(outcome, 1), done, attempt);
    b_.SetInsertPoint(done);
    return gathered();
  };
  const bool sums = atomic.op == Op::atomic_add && is_integer(type);
  const auto in_place = [&] {
    return emit_if(
        b_, b_.CreateIsNotNull(active), Odds::even, [&] { return sums ? by_sum() : by_exchange(); },
        [&] { return nothing; });
  };
  if (!totals_.contains(atomic.operands[0])) {
    return in_place();
  }
  for_each_home(atomic, [&](const PrivateTotals* copy) {
    copy != nullptr ? run_lanes(nullptr, copy) : void(in_place());
  });
  return nothing;
}

}  // namespace kiln::cpu
