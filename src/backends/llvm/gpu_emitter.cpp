#include "backends/llvm/gpu_emitter.hpp"

#include "ir/analyses/reference.hpp"
#include "ir/checks/legality.hpp"

namespace kiln {
namespace {

using ir::Inst;
using ir::Op;
using llvm::Value;

// NVPTX and AMDGPU number these alike.
constexpr unsigned global_space = 1;
constexpr unsigned shared_space = 3;

/// In instructions. A call costs a GPU more than it does a CPU, so few kernels are cut.
constexpr size_t longest_function = 30'000;

}  // namespace

GpuEmitter::GpuEmitter(const ir::Function& kernel, llvm::Module& module, const GpuTraits& traits)
    : LlvmEmitter(kernel, module, longest_function),
      module_(module),
      traits_(traits),
      words_(parameter_words(kernel)) {}

void GpuEmitter::run(Binary& binary) {
  binary.takes_fault_gate = !binary.fault_sites.empty();
  declare_entry(binary);
  declare_shared(binary);
  for (size_t i = 0; i < kernel_.params.size(); ++i) {
    if (binary.parameters[i].is_buffer) {
      lengths_[kernel_.params[i].value] = entry_->getArg(words_[i] + 1);
    }
  }
  if (binary.takes_fault_gate) {
    fault_words_ = {entry_->getArg(word_fault_record), entry_->getArg(word_fault_tag),
                    entry_->getArg(entry_->arg_size() - 2), entry_->getArg(entry_->arg_size() - 1)};
  }
  b_.SetInsertPoint(llvm::BasicBlock::Create(b_.getContext(), "entry", entry_));
  emit_body();
  b_.CreateRetVoid();
  outline_pieces();
}

void GpuEmitter::define(llvm::Function& function, const Binary& binary) {
  entry_ = &function;
  llvm::Argument* next = function.arg_begin();
  while (binary.takes_fault_gate && fault_words_.size() < fault_word_count) {
    fault_words_.push_back(next++);
  }
  b_.SetInsertPoint(llvm::BasicBlock::Create(b_.getContext(), "entry", entry_));
  for (const ir::Param& param : kernel_.params) {
    const ir::Type type = kernel_.type(param.value);
    values_[param.value] = type.is_reference() ? next++ : from_stored(b_, next++, type.scalar);
    if (type.is_reference()) {
      lengths_[param.value] = next++;
    }
  }
  emit_body();
  emit_return(b_, given_);
  outline_pieces();
}

/// A bool is passed as a byte, since NVPTX writes a vector of bits beyond its parameter.
void GpuEmitter::call(const Inst& inst) {
  llvm::SmallVector<Value*> arguments = fault_words_;
  for (const ir::Value operand : llvm::drop_end(inst.operands)) {
    if (kernel_.type(operand).is_reference()) {
      arguments.append({get(operand), lengths_[operand]});
    } else {
      arguments.push_back(to_stored(b_, get(operand)));
    }
  }
  llvm::SmallVector<llvm::Type*> types;
  for (const ir::Value result : inst.results) {
    types.push_back(
        stored_type(b_.getContext(), kernel_.type(result).scalar, kernel_.type(result).width));
  }
  for (const auto [result, value] :
       llvm::zip(inst.results, emit_call(b_, inst.number(), arguments, types))) {
    values_[result] = from_stored(b_, value, kernel_.type(result).scalar);
  }
}

void GpuEmitter::declare_entry(const Binary& binary) {
  std::vector<llvm::Type*> types(words_.back(), b_.getInt64Ty());
  types[word_fault_record] = b_.getPtrTy(global_space);
  for (size_t i = 0; i < kernel_.params.size(); ++i) {
    const ir::Type type = kernel_.type(kernel_.params[i].value);
    if (type.is_reference()) {
      types[words_[i]] = b_.getPtrTy(global_space);
    } else if (!traits_.takes_whole_words) {
      types[words_[i]] = stored_type(b_.getContext(), type.scalar);
    }
  }
  types.resize(types.size() + (binary.takes_tensor_maps ? binary.boxed_tensors.size() : 0),
               b_.getPtrTy());
  if (binary.takes_fault_gate) {
    types.insert(types.end(), {b_.getPtrTy(global_space), b_.getInt64Ty()});
  }
  entry_ = llvm::Function::Create(llvm::FunctionType::get(b_.getVoidTy(), types, false),
                                  llvm::Function::ExternalLinkage, binary.entry, module_);
  describe_entry(*entry_);
  entry_->setConvergent();
  entry_->setDoesNotThrow();
  // A buffer that nothing writes may go through the read-only cache. A written one is never
  // `noalias`, which would let LLVM move its accesses across barriers.
  for (size_t i = 0; i < kernel_.params.size(); ++i) {
    if (binary.parameters[i].is_buffer && kernel_.distinct && !binary.parameters[i].writes) {
      entry_->addParamAttr(words_[i], llvm::Attribute::NoAlias);
      entry_->addParamAttr(words_[i], llvm::Attribute::ReadOnly);
    }
  }
}

bool GpuEmitter::is_shared_array(const Inst& inst) const {
  return inst.op == Op::array && kernel_.type(inst.result()).space == ir::Space::shared;
}

void GpuEmitter::declare_shared(Binary& binary) {
  const u64 bytes = ir::placed_bytes(kernel_, ir::Space::shared);
  const bool is_dynamic = bytes > traits_.max_static_shared_bytes;
  if (std::ranges::none_of(kernel_.body.insts,
                           [&](const Inst& inst) { return is_shared_array(inst); })) {
    return;
  }
  binary.shared_bytes = is_dynamic ? bytes : 0;
  llvm::Type* type = llvm::ArrayType::get(b_.getInt8Ty(), is_dynamic ? 0 : std::max<u64>(bytes, 1));
  shared_ = new llvm::GlobalVariable(
      module_, type, false,
      is_dynamic ? llvm::GlobalValue::ExternalLinkage : llvm::GlobalValue::InternalLinkage,
      is_dynamic ? nullptr : llvm::UndefValue::get(type), "shared_arrays", nullptr,
      llvm::GlobalValue::NotThreadLocal, shared_space);
  // A swizzle depends on the bits of an address, so it needs the largest alignment of a TMA box.
  const bool has_addresses =
      ir::contains(kernel_.body, [](const Inst& inst) { return inst.op == Op::address; });
  shared_->setAlignment(llvm::Align(has_addresses ? box_alignment(Swizzle::bytes128) : 16));
}

unsigned GpuEmitter::first_word(ir::Value param) const {
  return words_[kernel_.param(param) - kernel_.params.data()];
}

Value* GpuEmitter::get(ir::Value value) {
  const ir::Type type = kernel_.type(value);
  if (const auto bits = kernel_.bits(value)) {
    return llvm_constant(b_.getContext(), type.scalar, *bits, type.width);
  }
  if (values_.at(value) != nullptr) {
    return values_[value];
  }
  Value* argument = entry_->getArg(first_word(value));
  if (type.is_reference()) {
    return argument;
  }
  if (traits_.takes_whole_words) {
    llvm::Type* stored = stored_type(b_.getContext(), type.scalar);
    argument = b_.CreateTrunc(argument, b_.getIntNTy(stored->getScalarSizeInBits()));
    argument = b_.CreateBitCast(argument, stored);
  }
  return from_stored(b_, argument, type.scalar);
}

llvm::Type* GpuEmitter::carried_type(ir::Value value) {
  return llvm_type(b_.getContext(), kernel_.type(value).scalar, kernel_.type(value).width);
}
Value* GpuEmitter::carried_as(ir::Value value, ir::Value) {
  return get(value);
}
void GpuEmitter::receive(ir::Value receiver, Value* carried) {
  values_[receiver] = carried;
}
Value* GpuEmitter::selector(ir::Value value) {
  return get(value);
}

void GpuEmitter::emit(const Inst& inst) {
  if (inst.op == Op::call) {
    call(inst);
    return;
  }
  Value* result = compute(inst);
  if (!inst.results.empty()) {
    values_[inst.result()] = result;
  }
}

Value* GpuEmitter::compute(const Inst& inst) {
  llvm::SmallVector<Value*> operands;
  for (const ir::Value operand : inst.operands) {
    operands.push_back(get(operand));
  }
  if (ir::is_access(inst.op)) {
    return access(inst, operands);
  }
  if (inst.op == Op::give) {
    for (Value* result : operands) {
      given_.push_back(to_stored(b_, result));
    }
    return nullptr;
  }
  if (inst.op == Op::native) {
    return native(inst, operands);
  }
  if (inst.op == Op::address || inst.op == Op::tensor_map) {
    return b_.CreatePtrToInt(
        inst.op == Op::address ? operands[0] : entry_->getArg(words_.back() + inst.number()),
        b_.getInt64Ty());
  }
  if (inst.op == Op::sync_plane) {
    sync_plane();
  }
  // Planes run concurrently on a GPU, so `suspend` does nothing.
  if (inst.op == Op::sync_plane || inst.op == Op::suspend) {
    return nullptr;
  }
  if (ir::has_effect(inst.op, ir::collective)) {
    return inst.op == Op::barrier ? barrier()
           : inst.op == Op::plane_shuffle
               ? shuffle(inst, operands[0])
               : b_.CreateZExt(vote(inst.op, operands[0]), carried_type(inst.result()));
  }
  if (inst.op == Op::report_at) {
    emit_when(b_, operands.back(), Odds::unlikely, [&] { report(operands); });
    return nullptr;
  }
  if (inst.op == Op::fence) {
    emit_fence(b_, inst, scope_of(inst));
    return nullptr;
  }
  const auto is_foreign = [&](ir::Value value) {
    return is_narrow(kernel_.type(value).scalar) && carried_type(value)->isIntOrIntVectorTy();
  };
  if (inst.op == Op::approximate || inst.op == Op::dp4a ||
      (inst.op == Op::cast && (is_foreign(inst.operands[0]) || is_foreign(inst.result())))) {
    return each_lane(inst, operands);
  }
  if (inst.op == Op::array) {
    return array(inst);
  }
  if (inst.op == Op::length) {
    return lengths_[inst.operands[0]];
  }
  return operands.empty() ? position(inst) : emit_on_values(b_, kernel_, inst, operands);
}

Value* GpuEmitter::each_lane(const Inst& inst, llvm::ArrayRef<Value*> operands) {
  const ir::Type type = kernel_.type(inst.result());
  const auto on_one = [&](llvm::ArrayRef<Value*> x) {
    return inst.op == Op::cast   ? convert_foreign(inst, x[0])
           : inst.op == Op::dp4a ? add_byte_products(is_signed(type.scalar), x)
                                 : approximate(inst.as<ir::Approximation>(), x[0]);
  };
  if (!type.is_line()) {
    return on_one(operands);
  }
  Value* line = llvm::PoisonValue::get(carried_type(inst.result()));
  for (unsigned i = 0; i < type.width; ++i) {
    const llvm::SmallVector<Value*> lanes(
        llvm::map_range(operands, [&](Value* each) { return b_.CreateExtractElement(each, i); }));
    line = b_.CreateInsertElement(line, on_one(lanes), i);
  }
  return line;
}

llvm::SyncScope::ID GpuEmitter::scope_of(const Inst& inst) {
  return b_.getContext().getOrInsertSyncScopeID(inst.scope() <= Scope::cube ? traits_.cube_scope
                                                                            : traits_.device_scope);
}

Value* GpuEmitter::array(const Inst& inst) {
  if (is_shared_array(inst)) {
    return b_.CreateConstGEP1_64(b_.getInt8Ty(), shared_, ir::offset_of(inst));
  }
  // Not in the constant bank, which serves one address at a time.
  if (kernel_.type(inst.result()).space == ir::Space::constant) {
    return emit_table(b_, kernel_, inst, global_space, 0);
  }
  // Outside the entry block an `alloca` needs a dynamic stack, whose size AMD's runtime does not
  // know.
  llvm::IRBuilder<> at_entry(&entry_->getEntryBlock(), entry_->getEntryBlock().begin());
  llvm::AllocaInst* memory =
      at_entry.CreateAlloca(llvm::ArrayType::get(b_.getInt8Ty(), ir::array_bytes(kernel_, inst)));
  memory->setAlignment(llvm::Align(16));
  return memory;
}

Value* GpuEmitter::position_on_axis(Op op, u64 axis) {
  if (op == Op::cube_count) {
    return entry_->getArg(word_cube_count + axis);
  }
  Value* block = b_.CreateZExt(cube_id(axis), b_.getInt64Ty());
  return kernel_.small ? block : b_.CreateAdd(block, entry_->getArg(word_first_cube + axis));
}

Value* GpuEmitter::position(const Inst& inst) {
  const Op op = inst.op;
  if (op == Op::unit_pos || op == Op::lane_pos) {
    Value* unit = b_.CreateZExt(unit_id(), b_.getInt64Ty());
    return op == Op::unit_pos ? unit : b_.CreateAnd(unit, traits_.plane_dim - 1);
  }
  if (const auto axis = inst.as<ir::GridAxis>(); axis != ir::GridAxis::flat) {
    return position_on_axis(op, u64(axis));
  }
  // A small grid is flattened in 32 bits.
  const auto part = [&](Op which, u64 along) {
    return b_.CreateTrunc(position_on_axis(which, along), b_.getIntNTy(kernel_.small ? 32 : 64));
  };
  Value* flat = part(op, 2);
  for (const u64 inner : {1, 0}) {
    flat = b_.CreateMul(flat, part(Op::cube_count, inner));
    flat = op == Op::cube_pos ? b_.CreateAdd(flat, part(op, inner)) : flat;
  }
  return b_.CreateZExt(flat, b_.getInt64Ty());
}

Value* GpuEmitter::access(const Inst& inst, llvm::ArrayRef<Value*> operands) {
  const auto act = [&]() -> Value* {
    Value* address =
        b_.CreateGEP(llvm::ArrayType::get(b_.getInt8Ty(), inst.pitch()), operands[0], operands[1]);
    if (inst.op == Op::store) {
      b_.CreateAlignedStore(to_stored(b_, operands[2]), address, access_alignment(kernel_, inst));
      return nullptr;
    }
    if (inst.op != Op::load) {
      return atomic(inst, address, operands.drop_front(2).drop_back());
    }
    const ir::Type type = kernel_.type(inst.result());
    Value* loaded = b_.CreateAlignedLoad(stored_type(b_.getContext(), type.scalar, type.width),
                                         address, access_alignment(kernel_, inst));
    return from_stored(b_, loaded, type.scalar);
  };
  return emit_if(b_, operands.back(), Odds::likely, act, [&]() -> Value* {
    return inst.results.empty() ? nullptr
                                : llvm::Constant::getNullValue(carried_type(inst.result()));
  });
}

Value* GpuEmitter::atomic(const Inst& inst, Value* address, llvm::ArrayRef<Value*> values) {
  return emit_atomic(b_, kernel_, inst, address, values, scope_of(inst));
}

/// The load keeps all but the first few faulting units from queueing for the atomic.
void GpuEmitter::report(llvm::ArrayRef<Value*> operands) {
  constexpr auto relaxed = llvm::AtomicOrdering::Monotonic;
  const auto device = b_.getContext().getOrInsertSyncScopeID(traits_.device_scope);
  const llvm::Align word(8);
  llvm::LoadInst* seen = b_.CreateAlignedLoad(b_.getInt64Ty(), fault_words_[gate_address], word);
  seen->setAtomic(relaxed, device);
  emit_when(b_, b_.CreateICmpULT(seen, fault_words_[gate_ticket]), Odds::even, [&] {
    Value* before = b_.CreateAtomicRMW(llvm::AtomicRMWInst::UMax, fault_words_[gate_address],
                                       fault_words_[gate_ticket], word, relaxed, device);
    emit_when(b_, b_.CreateICmpULT(before, fault_words_[gate_ticket]), Odds::even, [&] {
      Value* record = fault_words_[fault_record];
      fill_fault_record(b_, record, operands[4], operands[0], operands[1], operands[2],
                        operands[3]);
      b_.CreateAlignedStore(fault_words_[fault_tag], record, word)->setAtomic(relaxed, device);
    });
  });
}

/// A shuffle moves 32 bits, so any other value goes in parts.
Value* GpuEmitter::shuffle(const Inst& inst, Value* value) {
  const ir::Type type = kernel_.type(inst.result());
  const auto bits = unsigned(8 * size_of(type.element()));
  const unsigned part_count = (bits + 31) / 32;
  Value* stored = to_stored(b_, value);
  Value* whole =
      b_.CreateZExt(b_.CreateBitCast(stored, b_.getIntNTy(bits)), b_.getIntNTy(32 * part_count));
  Value* parts = b_.CreateBitCast(whole, llvm::FixedVectorType::get(b_.getInt32Ty(), part_count));
  Value* lane = b_.CreateTrunc(get(inst.operands[1]), b_.getInt32Ty());
  for (unsigned i = 0; i < part_count; ++i) {
    Value* moved = shuffle_word(b_.CreateExtractElement(parts, i), lane);
    parts = b_.CreateInsertElement(parts, moved, i);
  }
  whole = b_.CreateTrunc(b_.CreateBitCast(parts, whole->getType()), b_.getIntNTy(bits));
  return from_stored(b_, b_.CreateBitCast(whole, stored->getType()), type.scalar);
}

}  // namespace kiln
