// One thread for each unit, in a one-dimensional block of exactly the cube's size.

#include <llvm/IR/IntrinsicsNVPTX.h>

#include "backends/backend.hpp"
#include "backends/llvm/emitter.hpp"
#include "backends/llvm/module.hpp"
#include "ir/legality.hpp"
#include "ir/reference.hpp"

namespace kiln {
namespace {

using ir::Inst;
using ir::Op;
using llvm::Value;
namespace intrinsic = llvm::Intrinsic;

constexpr unsigned global_space = 1;
constexpr unsigned shared_space = 3;
constexpr u32 warp_size = 32;
/// More than this must be asked for at the launch.
constexpr u64 max_static_shared_bytes = u64{48} * 1024;

constexpr const char* passes =
    "early-cse,instcombine<no-verify-fixpoint>,simplifycfg,loop-mssa(loop-rotate,licm),"
    "instcombine<no-verify-fixpoint>,simplifycfg,adce";

class PtxEmitter : public LlvmEmitter {
 public:
  PtxEmitter(const ir::Function& kernel, llvm::Module& module)
      : LlvmEmitter(kernel, module), module_(module), words_(parameter_words(kernel)) {}

  void run(Binary& binary) {
    declare_entry(binary);
    declare_shared(binary);
    b_.SetInsertPoint(llvm::BasicBlock::Create(b_.getContext(), "entry", entry_));
    emit_body();
    b_.CreateRetVoid();
  }

 private:
  void declare_entry(const Binary& binary) {
    std::vector<llvm::Type*> types(words_.back(), b_.getInt64Ty());
    types[word_fault_record] = b_.getPtrTy(global_space);
    for (size_t i = 0; i < kernel_.params.size(); ++i) {
      const ir::Type type = kernel_.type(kernel_.params[i].value);
      types[words_[i]] = type.is_reference() ? b_.getPtrTy(global_space)
                                             : stored_type(b_.getContext(), type.scalar);
    }
    entry_ = llvm::Function::Create(llvm::FunctionType::get(b_.getVoidTy(), types, false),
                                    llvm::Function::ExternalLinkage, binary.entry, module_);
    entry_->setCallingConv(llvm::CallingConv::PTX_Kernel);
    entry_->setConvergent();
    entry_->setDoesNotThrow();
    entry_->addFnAttr("nvvm.reqntid", std::to_string(kernel_.cube_dim()));
    // A buffer that nothing writes may go through the read-only cache. A written one is never
    // `noalias`, which would let LLVM move its accesses across barriers.
    for (size_t i = 0; i < kernel_.params.size(); ++i) {
      if (binary.parameters[i].is_buffer && kernel_.distinct && !binary.parameters[i].writes) {
        entry_->addParamAttr(words_[i], llvm::Attribute::NoAlias);
        entry_->addParamAttr(words_[i], llvm::Attribute::ReadOnly);
      }
    }
  }

  bool is_shared_array(const Inst& inst) const {
    return inst.op == Op::array && kernel_.type(inst.result()).space == ir::Space::shared;
  }

  void declare_shared(Binary& binary) {
    const u64 bytes = ir::placed_bytes(kernel_, ir::Space::shared);
    const bool is_dynamic = bytes > max_static_shared_bytes;
    if (std::ranges::none_of(kernel_.body.insts,
                             [&](const Inst& inst) { return is_shared_array(inst); })) {
      return;
    }
    binary.shared_bytes = is_dynamic ? bytes : 0;
    llvm::Type* type =
        llvm::ArrayType::get(b_.getInt8Ty(), is_dynamic ? 0 : std::max<u64>(bytes, 1));
    shared_ = new llvm::GlobalVariable(
        module_, type, false,
        is_dynamic ? llvm::GlobalValue::ExternalLinkage : llvm::GlobalValue::InternalLinkage,
        is_dynamic ? nullptr : llvm::UndefValue::get(type), "shared_arrays", nullptr,
        llvm::GlobalValue::NotThreadLocal, shared_space);
    shared_->setAlignment(llvm::Align(16));
  }

  unsigned first_word(ir::Value param) const {
    return words_[kernel_.param(param) - kernel_.params.data()];
  }

  Value* get(ir::Value value) {
    const ir::Type type = kernel_.type(value);
    if (const auto bits = kernel_.bits(value)) {
      return llvm_constant(b_.getContext(), type.scalar, *bits, type.width);
    }
    if (values_.at(value) != nullptr) {
      return values_[value];
    }
    Value* argument = entry_->getArg(first_word(value));
    return type.is_reference() ? argument : from_stored(b_, argument, type.scalar);
  }

  llvm::Type* carried_type(ir::Value value) override {
    return llvm_type(b_.getContext(), kernel_.type(value).scalar, kernel_.type(value).width);
  }
  Value* carried_as(ir::Value value, ir::Value) override { return get(value); }
  void receive(ir::Value receiver, Value* carried) override { values_[receiver] = carried; }
  Value* selector(ir::Value value) override { return get(value); }

  void emit(const Inst& inst) override {
    Value* result = compute(inst);
    if (!inst.results.empty()) {
      values_[inst.result()] = result;
    }
  }

  Value* compute(const Inst& inst) {
    llvm::SmallVector<Value*> operands;
    for (const ir::Value operand : inst.operands) {
      operands.push_back(get(operand));
    }
    if (ir::is_access(inst.op)) {
      return access(inst, operands);
    }
    if (ir::has_effect(inst.op, ir::collective)) {
      return collective(inst, operands);
    }
    if (inst.op == Op::report) {
      emit_when(b_, operands.back(), Odds::unlikely, [&] { report(inst, operands); });
      return nullptr;
    }
    if (inst.op == Op::array) {
      return array(inst);
    }
    if (inst.op == Op::length) {
      return entry_->getArg(first_word(inst.operands[0]) + 1);
    }
    return operands.empty() ? position(inst.op, inst.imm)
                            : emit_on_values(b_, kernel_, inst, operands);
  }

  Value* array(const Inst& inst) {
    if (is_shared_array(inst)) {
      return b_.CreateConstGEP1_64(b_.getInt8Ty(), shared_, inst.offset);
    }
    llvm::AllocaInst* memory =
        b_.CreateAlloca(llvm::ArrayType::get(b_.getInt8Ty(), ir::array_bytes(kernel_, inst)));
    memory->setAlignment(llvm::Align(16));
    return memory;
  }

  Value* special_register(intrinsic::ID id) {
    return b_.CreateZExt(b_.CreateIntrinsic(id, {}), b_.getInt64Ty());
  }

  Value* position(Op op, u64 axis) {
    constexpr std::array block_ids = {intrinsic::nvvm_read_ptx_sreg_ctaid_x,
                                      intrinsic::nvvm_read_ptx_sreg_ctaid_y,
                                      intrinsic::nvvm_read_ptx_sreg_ctaid_z};
    if (op == Op::unit_pos || op == Op::lane_pos) {
      Value* unit = special_register(intrinsic::nvvm_read_ptx_sreg_tid_x);
      return op == Op::unit_pos ? unit : b_.CreateAnd(unit, warp_size - 1);
    }
    if (axis != ir::flat_axis && op == Op::cube_count) {
      return entry_->getArg(word_cube_count + axis);
    }
    if (axis != ir::flat_axis) {
      Value* block = special_register(block_ids.at(axis));
      return kernel_.small ? block : b_.CreateAdd(block, entry_->getArg(word_first_cube + axis));
    }
    // A small grid is flattened in 32 bits.
    const auto part = [&](Op which, u64 along) {
      return b_.CreateTrunc(position(which, along), b_.getIntNTy(kernel_.small ? 32 : 64));
    };
    Value* flat = part(op, 2);
    for (const u64 inner : {1, 0}) {
      flat = b_.CreateMul(flat, part(Op::cube_count, inner));
      flat = op == Op::cube_pos ? b_.CreateAdd(flat, part(op, inner)) : flat;
    }
    return b_.CreateZExt(flat, b_.getInt64Ty());
  }

  Value* access(const Inst& inst, llvm::ArrayRef<Value*> operands) {
    const auto act = [&]() -> Value* {
      Value* address =
          b_.CreateGEP(llvm::ArrayType::get(b_.getInt8Ty(), inst.imm), operands[0], operands[1]);
      if (inst.op == Op::store) {
        b_.CreateAlignedStore(to_stored(b_, operands[2]), address, access_alignment(kernel_, inst));
        return nullptr;
      }
      if (inst.op != Op::load) {
        const auto scope = b_.getContext().getOrInsertSyncScopeID(
            inst.scope <= ir::Scope::cube ? "block" : "device");
        return emit_atomic(b_, kernel_, inst, address, operands.drop_front(2), scope);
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

  /// The first unit to claim the record fills it in.
  void report(const Inst& inst, llvm::ArrayRef<Value*> operands) {
    Value* record = entry_->getArg(word_fault_record);
    Value* claim = b_.CreateAtomicCmpXchg(record, b_.getInt64(0), entry_->getArg(word_fault_tag),
                                          llvm::Align(8), llvm::AtomicOrdering::Monotonic,
                                          llvm::AtomicOrdering::Monotonic,
                                          b_.getContext().getOrInsertSyncScopeID("device"));
    emit_when(b_, b_.CreateExtractValue(claim, 1), Odds::even, [&] {
      fill_fault_record(b_, record, b_.getInt64(inst.imm), operands[0], operands[1],
                        position(Op::cube_pos, ir::flat_axis), operands[2]);
    });
  }

  /// The threads that this warp has.
  Value* members() {
    const u32 ragged = kernel_.cube_dim() % warp_size;
    if (ragged == 0) {
      return b_.getInt32(~0U);
    }
    Value* in_full_warp =
        b_.CreateICmpULT(position(Op::unit_pos, 0), b_.getInt64(kernel_.cube_dim() - ragged));
    return b_.CreateSelect(in_full_warp, b_.getInt32(~0U), b_.getInt32((1U << ragged) - 1));
  }

  Value* collective(const Inst& inst, llvm::ArrayRef<Value*> operands) {
    if (inst.op == Op::barrier) {
      return b_.CreateIntrinsic(intrinsic::nvvm_barrier_cta_sync_aligned_all, {b_.getInt32(0)});
    }
    if (inst.op == Op::plane_shuffle) {
      return shuffle(inst, operands[0]);
    }
    const auto vote = inst.op == Op::plane_ballot ? intrinsic::nvvm_vote_ballot_sync
                      : inst.op == Op::plane_any  ? intrinsic::nvvm_vote_any_sync
                                                  : intrinsic::nvvm_vote_all_sync;
    return b_.CreateZExt(b_.CreateIntrinsic(vote, {members(), operands[0]}),
                         carried_type(inst.result()));
  }

  /// A shuffle moves 32 bits, so any other value goes in parts.
  Value* shuffle(const Inst& inst, Value* value) {
    const ir::Type type = kernel_.type(inst.result());
    const auto bits = unsigned(8 * size_of(type.element()));
    const unsigned part_count = (bits + 31) / 32;
    Value* stored = to_stored(b_, value);
    Value* whole =
        b_.CreateZExt(b_.CreateBitCast(stored, b_.getIntNTy(bits)), b_.getIntNTy(32 * part_count));
    Value* parts = b_.CreateBitCast(whole, llvm::FixedVectorType::get(b_.getInt32Ty(), part_count));
    Value* lane = b_.CreateTrunc(get(inst.operands[1]), b_.getInt32Ty());
    for (unsigned i = 0; i < part_count; ++i) {
      Value* moved = b_.CreateIntrinsic(
          intrinsic::nvvm_shfl_sync_idx_i32,
          {members(), b_.CreateExtractElement(parts, i), lane, b_.getInt32(warp_size - 1)});
      parts = b_.CreateInsertElement(parts, moved, i);
    }
    whole = b_.CreateTrunc(b_.CreateBitCast(parts, whole->getType()), b_.getIntNTy(bits));
    return from_stored(b_, b_.CreateBitCast(whole, stored->getType()), type.scalar);
  }

  llvm::Module& module_;
  std::vector<unsigned> words_;
  llvm::Function* entry_ = nullptr;
  llvm::GlobalVariable* shared_ = nullptr;
  ir::ValueMap<Value*> values_;
};

}  // namespace

Binary compile_for_ptx(ir::Function& kernel, const Target& target, const BackendOptions& options,
                       ir::PassLog& log) {
  if (options.optimize) {
    ir::polish(kernel, target, log);
  }
  log.finished("lowering", kernel, true);
  Binary binary = describe_launch(kernel);
  LlvmModule module(binary.entry, "nvptx64-nvidia-cuda", target.name, options.optimize);
  PtxEmitter(kernel, module.module()).run(binary);
  module.finish(passes, options);
  binary.code = module.assembly(false);
  if (options.show_assembly) {
    options.show_assembly(binary.code);
  }
  return binary;
}

}  // namespace kiln
