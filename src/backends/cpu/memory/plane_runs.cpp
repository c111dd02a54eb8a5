// The accesses whose lanes are interleaved or scattered.

#include "backends/cpu/memory/plane_memory.hpp"
#include "ir/analyses/reference.hpp"

namespace kiln::cpu {

using ir::Inst;
using ir::Op;
using llvm::Value;

namespace {

/// An index as `first + lane * step`, where the step is known only at run time.
struct Ramp {
  Value* first;
  Value* step;
};

/// Such as that of `row * width + column`, where each lane has the next row.
std::optional<Ramp> ramp_of(const ir::Function& kernel, PlaneValues& values, llvm::IRBuilder<>& b,
                            ir::Value index, int depth = 0) {
  constexpr int max_depth = 6;
  if (const ir::Variation how = values.variation(index); how.is_affine()) {
    return Ramp{values.first(index), b.getInt64(how.stride.value_or(0))};
  }
  const Inst* inst = kernel.definition(index);
  if (inst == nullptr || depth == max_depth || (inst->op != Op::add && inst->op != Op::mul) ||
      (inst->op == Op::mul && !values.is_uniform(inst->operands[0]) &&
       !values.is_uniform(inst->operands[1]))) {
    return std::nullopt;
  }
  const auto x = ramp_of(kernel, values, b, inst->operands[0], depth + 1);
  const auto y = x ? ramp_of(kernel, values, b, inst->operands[1], depth + 1) : std::nullopt;
  if (!x || !y) {
    return std::nullopt;
  }
  return inst->op == Op::add
             ? Ramp{b.CreateAdd(x->first, y->first), b.CreateAdd(x->step, y->step)}
             : Ramp{b.CreateMul(x->first, y->first),
                    b.CreateAdd(b.CreateMul(x->first, y->step), b.CreateMul(x->step, y->first))};
}

}  // namespace

std::function<Value*(unsigned)> PlaneMemory::lane_addresses(const Run& run, bool for_all) {
  const Inst& access = *run.leader().access;
  const auto size = i64(size_of(element(access).element()));
  Value* back = b_.getInt64(-run.leader().offset * size);
  ir::Value index = access.operands[1];
  const bool is_masked = for_all && kernel_.bits(access.mask()) != 1;
  if (Value* first =
          !is_masked && values_.variation(index).stride ? strided_address(access) : nullptr) {
    const i64 apart = *values_.variation(index).stride * i64(access.pitch());
    return [this, first = b_.CreatePtrAdd(first, back), apart](unsigned lane) {
      return b_.CreatePtrAdd(first, b_.getInt64(lane * apart));
    };
  }
  if (const auto ramp = is_masked ? std::nullopt : ramp_of(kernel_, values_, b_, index)) {
    return [this, first = b_.CreatePtrAdd(address(access, ramp->first), back),
            apart = b_.CreateMul(ramp->step, b_.getInt64(access.pitch()))](unsigned lane) {
      return b_.CreatePtrAdd(first, b_.CreateMul(apart, b_.getInt64(lane)));
    };
  }
  Value* base = values_.first(access.operands[0]);
  llvm::Type* step = llvm::ArrayType::get(b_.getInt8Ty(), access.pitch());
  Value* offsets = nullptr;
  if (is_masked) {
    // The lanes that are off read the array's first run. If it has none, they are all off.
    const ir::Value root = access.operands[0];
    if (kernel_.param(root) != nullptr) {
      Value* bytes = b_.CreateMul(length(root), b_.getInt64(size_of(kernel_.type(root).element())));
      Value* spare = slots_.get(llvm::ArrayType::get(b_.getInt8Ty(), memory_margin), 0);
      base = b_.CreateSelect(b_.CreateICmpSLT(bytes, b_.getInt64(run.extent * size)), spare, base);
    }
    offsets = indices(access);
    Value* start = llvm::ConstantInt::get(offsets->getType(),
                                          run.leader().offset * size / i64(access.pitch()));
    offsets = b_.CreateSelect(values_.vector(access.mask()), offsets, start);
  } else {
    // What all lanes add moves the base, so that a loop may keep the rest in scalar registers.
    Value* moved = base;
    for (const Inst* sum = nullptr;
         (sum = kernel_.defined_by(index, Op::add)) != nullptr &&
         values_.is_uniform(sum->operands[0]) != values_.is_uniform(sum->operands[1]);) {
      const size_t scalar = values_.is_uniform(sum->operands[0]) ? 0 : 1;
      moved = b_.CreateGEP(step, moved, values_.first(sum->operands[scalar]));
      index = sum->operands[1 - scalar];
    }
    if (index != access.operands[1] && values_.lanes().ranges().of(index).fits(Scalar::i32)) {
      return [this, step, first = b_.CreatePtrAdd(moved, back),
              all = values_.low_halves(index)](unsigned lane) {
        return b_.CreateGEP(step, first, b_.CreateExtractElement(all, lane));
      };
    }
    offsets = indices(access);
  }
  // An index that is in range is not negative, and zero extension is free.
  return [this, step, offsets, first = b_.CreatePtrAdd(base, back)](unsigned lane) {
    return b_.CreateGEP(step, first,
                        b_.CreateZExt(b_.CreateExtractElement(offsets, lane), b_.getInt64Ty()));
  };
}

void PlaneMemory::load_run(const Run& run) {
  const Inst& access = *run.leader().access;
  const ir::Type type = element(access);
  const unsigned lanes = values_.plane_dim();
  Transposer moves(b_, plane_type(access)->getScalarType(), lanes, target_.vector_register_bits);
  const bool is_interleaved = layout_of(kernel_, values_.lanes(), access) == Layout::interleaved;
  Columns columns;
  if (is_interleaved && kernel_.bits(access.mask()) == 1 && strided_address(access) != nullptr) {
    const i64 stride = *values_.variation(access.operands[1]).stride * i64(access.pitch()) /
                       i64(size_of(type.element()));
    const auto addresses = lane_addresses(run, false);
    columns = stride > 0 ? moves.load_interleaved(addresses(0), stride, run.extent)
                         : Columns{b_.CreateVectorReverse(
                               moves.load_interleaved(addresses(lanes - 1), 1, 1)[0])};
  } else if (type.is_line()) {
    const auto addresses = lane_addresses(run, true);
    llvm::Type* line = stored_type(b_.getContext(), type.scalar, type.width);
    for (unsigned lane = 0; lane < lanes; ++lane) {
      columns.push_back(b_.CreateAlignedLoad(line, addresses(lane), llvm::Align(1)));
    }
    columns = {moves.join(columns)};
  } else if (run.members.size() == 1 && has_gather(access)) {
    columns = {by_gather(access)};
  } else {
    std::vector<bool> is_wanted(run.extent);
    for (const Run::Member& member : run.members) {
      is_wanted[member.offset] = true;
    }
    columns = moves.load_runs(lane_addresses(run, true), is_wanted);
  }
  for (const Run::Member& member : run.members) {
    define(*member.access, columns[member.offset]);
  }
}

void PlaneMemory::store_whole_run(const Run& run) {
  const Inst& access = *run.leader().access;
  const ir::Type type = element(access);
  const unsigned lanes = values_.plane_dim();
  Transposer moves(b_, plane_type(access)->getScalarType(), lanes, target_.vector_register_bits);
  Columns columns(run.extent);
  for (const Run::Member& member : run.members) {
    columns[member.offset] = stored(*member.access);
  }
  const auto addresses = lane_addresses(run, false);
  const i64 stride = values_.variation(access.operands[1]).stride.value_or(0) *
                     i64(access.pitch()) / i64(size_of(type.element()));
  const bool fills = layout_of(kernel_, values_.lanes(), access) == Layout::interleaved &&
                     std::abs(stride) == std::ssize(run.members) &&
                     strided_address(access) != nullptr;
  if (fills && stride > 0) {
    moves.store_interleaved(addresses(0), columns);
  } else if (fills) {
    moves.store_interleaved(addresses(lanes - 1), {b_.CreateVectorReverse(columns[0])});
  } else if (type.is_line()) {
    for (unsigned lane = 0; lane < lanes; ++lane) {
      b_.CreateAlignedStore(moves.part(columns[0], lane * type.width, type.width), addresses(lane),
                            llvm::Align(1));
    }
  } else {
    moves.store_runs(addresses, columns);
  }
}

void PlaneMemory::store_run(const Run& run) {
  const Inst& access = *run.leader().access;
  const bool is_alone = run.members.size() == 1;
  if (is_alone && has_gather(access) && !values_.variation(access.operands[1]).stride) {
    by_gather(access);
    return;
  }
  const auto in_part = [&]() -> Value* {
    for (const Run::Member& member : run.members) {
      has_gather(access) ? by_gather(*member.access) : by_shared_function(*member.access);
    }
    return nullptr;
  };
  const auto whole = [&]() -> Value* {
    store_whole_run(run);
    return nullptr;
  };
  if (!is_alone || has_gather(access) || values_.surely_all(access.mask(), true) != nullptr) {
    emit_if(b_, values_.all(access.mask(), true), Odds::likely, whole, in_part);
    return;
  }
  // The mask follows the data, so few lanes may be on.
  llvm::Type* one = stored_type(b_.getContext(), element(access).scalar, element(access).width);
  Value* all = indices(access);
  Value* index_slot = slots_.holding(all, 0);
  Value* value_slot = slots_.holding(stored(access), 1);
  for_each_lane(b_, values_.bits(access.mask()), [&](Value* lane) {
    const auto own = [&](llvm::Type* type, Value* slot) {
      return b_.CreateAlignedLoad(type, b_.CreateGEP(type, slot, lane), llvm::Align(1));
    };
    b_.CreateAlignedStore(own(one, value_slot),
                          address(access, own(all->getType()->getScalarType(), index_slot)),
                          llvm::Align(1));
  });
}

}  // namespace kiln::cpu
