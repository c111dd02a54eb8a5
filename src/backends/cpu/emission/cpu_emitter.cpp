#include "backends/cpu/emission/cpu_emitter.hpp"

#include "backends/cpu/emission/cube_loop.hpp"
#include "backends/cpu/emission/fault_keeper.hpp"
#include "backends/cpu/emission/time_slices.hpp"
#include "backends/cpu/memory/plane_memory.hpp"
#include "ir/analyses/reference.hpp"
#include "ir/checks/legality.hpp"

namespace kiln::cpu {
namespace {

using ir::Inst;
using ir::Op;
using llvm::Value;

u64 bytes_with_margins(const ir::Function& kernel, ir::Space space) {
  const bool is_used = std::ranges::any_of(kernel.body.insts, [&](const Inst& inst) {
    return inst.op == Op::array && kernel.type(inst.result()).space == space;
  });
  return is_used ? ir::placed_bytes(kernel, space) + 2 * memory_margin : 0;
}

/// In instructions.
constexpr size_t longest_function = 6000;

/// The parameters of CpuEntry.
enum EntryArgument : unsigned { words, first_cube, end_cube, shared, scratch, fault };

class CpuEmitter : public LlvmEmitter {
 public:
  CpuEmitter(ir::Function& kernel, const std::vector<ir::Function>& functions, const Target& target,
             u32 plane_dim, const Schedule& schedule, llvm::Module& module)
      : LlvmEmitter(kernel, module, longest_function),
        functions_(functions),
        module_(module),
        register_bits_(target.vector_register_bits),
        plane_dim_(schedule.width),
        own_plane_dim_(plane_dim),
        schedule_(schedule),
        values_(kernel, target, b_),
        memory_(kernel, target, values_, b_) {}

  void run(Binary& binary) {
    declare_entry(binary.entry);
    b_.SetInsertPoint(llvm::BasicBlock::Create(b_.getContext(), "entry", entry_));
    scratch_ = entry_->getArg(scratch);
    load_arguments();
    llvm::Type* number = b_.getInt64Ty();
    faults_.emplace(b_, kernel_, schedule_, own_plane_dim_, entry_->getArg(fault),
                    word(word_fault_tag, number));
    const std::array counts = {word(word_cube_count, number), word(word_cube_count + 1, number),
                               word(word_cube_count + 2, number)};
    Value* cubes = b_.CreateSub(entry_->getArg(end_cube), entry_->getArg(first_cube));
    memory_.start_totals(b_.CreateMul(cubes, b_.getInt64(kernel_.cube_dim())),
                         entry_->getArg(scratch), binary.scratch_bytes);
    cubes_.emplace(b_, schedule_, counts, entry_->getArg(first_cube), entry_->getArg(end_cube));
    if (needs_time_slices(kernel_)) {
      emit_in_time_slices(binary);
    } else {
      emit_body();
    }
    cubes_->finish();
    memory_.finish_totals();
    b_.CreateRetVoid();
    outline_pieces();
    if (slices_) {
      binary.scratch_bytes = slices_->place_frames(entry_->getArg(scratch), binary.scratch_bytes);
    }
  }

  /// Emits a device function of the kernel that `kernels` has emitted. It takes the scratch memory,
  /// the state of the faults, and its parameters, with a length after each buffer.
  void define(llvm::Function& function, const CpuEmitter& kernels, Binary& binary) {
    entry_ = &function;
    b_.SetInsertPoint(llvm::BasicBlock::Create(b_.getContext(), "entry", entry_));
    llvm::Argument* next = function.arg_begin();
    scratch_ = next++;
    scratch_offset_ = llvm::alignTo(binary.scratch_bytes, cpu_memory_alignment);
    binary.scratch_bytes = scratch_offset_ + bytes_with_margins(kernel_, ir::Space::scratch);
    faults_.emplace(b_, kernels.faults_.value(), next++);
    for (const ir::Param& param : kernel_.params) {
      values_.define(param.value, next++);
      if (kernel_.type(param.value).is_reference()) {
        memory_.set_length(param.value, next++);
      }
    }
    emit_body();
    emit_return(b_, given_);
    outline_pieces();
  }

 private:
  void call(const Inst& inst) {
    const ir::Function& callee = functions_[inst.number()];
    const llvm::SmallVector<llvm::Type*> types(
        llvm::map_range(inst.results, [&](ir::Value result) { return values_.type(result); }));
    Value* is_wanted = b_.CreateNot(values_.all(inst.mask(), false));
    llvm::BasicBlock* before = b_.GetInsertBlock();
    llvm::BasicBlock* inside = nullptr;
    llvm::SmallVector<Value*> results;
    emit_when(b_, is_wanted, Odds::likely, [&] {
      llvm::SmallVector<Value*> arguments = {scratch_, faults_->state()};
      for (const auto [operand, param] : llvm::zip_equal(inst.operands, callee.params)) {
        if (kernel_.type(operand).is_reference()) {
          arguments.append({values_.first(operand), memory_.length(operand)});
        } else {
          arguments.push_back(param.lane_stride ? values_.first(operand) : values_.vector(operand));
        }
      }
      results = emit_call(b_, inst.number(), arguments, types);
      inside = b_.GetInsertBlock();
    });
    for (size_t i = 0; i < types.size(); ++i) {
      Value* zero = llvm::Constant::getNullValue(types[i]);
      Value* result = results.empty() ? zero : results[i];
      if (b_.GetInsertBlock() != before && b_.GetInsertBlock() != inside) {
        llvm::PHINode* joined = b_.CreatePHI(types[i], 2);
        for (llvm::BasicBlock* from : llvm::predecessors(b_.GetInsertBlock())) {
          joined->addIncoming(from == inside ? result : zero, from);
        }
        result = joined;
      }
      values_.define(inst.results[i], result);
    }
  }

  void emit_in_time_slices(Binary& binary) {
    slices_.emplace(b_, (kernel_.cube_dim() + plane_dim_ - 1) / plane_dim_);
    emit_body();
    emit_when(b_, b_.CreateNot(slices_->finish()), Odds::unlikely,
              [&] { faults_->keep(binary.fault_sites.size(), cubes_->flat_position()); });
    binary.fault_sites.push_back({kernel_.location, FaultKind::deadlock});
  }

  void declare_entry(const std::string& name) {
    llvm::Type* pointer = b_.getPtrTy();
    llvm::Type* number = b_.getInt64Ty();
    auto* type = llvm::FunctionType::get(
        b_.getVoidTy(), {pointer, number, number, pointer, pointer, pointer}, false);
    entry_ = llvm::Function::Create(type, llvm::Function::ExternalLinkage, name, module_);
    entry_->setDoesNotThrow();
    const std::string vector_bits = std::to_string(register_bits_);
    entry_->addFnAttr("prefer-vector-width", vector_bits);
    entry_->addFnAttr("min-legal-vector-width", vector_bits);
    entry_->addFnAttr("probe-stack", "inline-asm");
    for (const EntryArgument own : {words, shared, scratch}) {
      entry_->addParamAttr(own, llvm::Attribute::NoAlias);
    }
    for (const EntryArgument aligned : {shared, scratch}) {
      entry_->addParamAttr(aligned, llvm::Attribute::getWithAlignment(
                                        b_.getContext(), llvm::Align(cpu_memory_alignment)));
    }
  }

  Value* word(unsigned index, llvm::Type* type) {
    return b_.CreateLoad(type,
                         b_.CreateConstGEP1_64(b_.getInt64Ty(), entry_->getArg(words), index));
  }

  void load_arguments() {
    const std::vector<unsigned> positions = parameter_words(kernel_);
    for (size_t i = 0; i < kernel_.params.size(); ++i) {
      const ir::Value param = kernel_.params[i].value;
      const ir::Type type = kernel_.type(param);
      if (type.is_reference()) {
        values_.define(param, word(positions[i], b_.getPtrTy()));
        memory_.set_length(param, word(positions[i] + 1, b_.getInt64Ty()));
      } else {
        Value* stored = word(positions[i], stored_type(b_.getContext(), type.scalar));
        values_.define(param, from_stored(b_, stored, type.scalar));
      }
    }
  }

  llvm::Type* carried_type(ir::Value value) override { return values_.type(value); }
  Value* carried_as(ir::Value value, ir::Value receiver) override {
    return values_.variation(receiver).stride ? values_.first(value) : values_.vector(value);
  }
  void receive(ir::Value receiver, Value* carried) override { values_.define(receiver, carried); }
  Value* selector(ir::Value value) override { return values_.first(value); }

  void emit(const Inst& inst) override {
    if (ir::is_report(inst.op) || inst.op == Op::start_phase || inst.op == Op::start_walk) {
      faults_->emit(inst, values_);
    } else if (ir::is_access(inst.op)) {
      memory_.emit(inst);
    } else if (inst.op == Op::call) {
      call(inst);
    } else if (inst.op == Op::give) {
      for (const ir::Value result : inst.operands) {
        given_.push_back(values_.vector(result));
      }
    } else if (inst.op == Op::fence) {
      emit_fence(b_, inst, llvm::SyncScope::System);
    } else if (inst.op == Op::suspend) {
      slices_->suspend(b_.CreateNot(values_.all(inst.operands[0], false)));
    } else if (inst.op == Op::prefetch) {
      memory_.prefetch(inst);
    } else if (inst.op == Op::sync_plane) {
      // The lanes of a plane always run in lockstep.
    } else if (ir::is_pure(inst.op) && !inst.operands.empty() && inst.op != Op::length) {
      values_.compute(inst);
    } else if (Value* result = compute(inst)) {
      values_.define(inst.result(), result);
    }
  }

  Value* compute(const Inst& inst) {
    if (inst.op == Op::array) {
      const ir::Space space = kernel_.type(inst.result()).space;
      if (space == ir::Space::constant) {
        return emit_table(b_, kernel_, inst, 0, memory_margin);
      }
      return b_.CreateConstGEP1_64(b_.getInt8Ty(),
                                   space == ir::Space::shared ? entry_->getArg(shared) : scratch_,
                                   scratch_offset_ + memory_margin + ir::offset_of(inst));
    }
    if (inst.op == Op::length) {
      return memory_.length(inst.operands[0]);
    }
    if (inst.op == Op::plane_shuffle) {
      return shuffle(inst);
    }
    if (inst.op == Op::plane_min || inst.op == Op::plane_max) {
      const bool has_sign = is_signed(kernel_.type(inst.result()).scalar);
      Value* all = values_.vector(inst.operands[0]);
      return inst.op == Op::plane_min ? b_.CreateIntMinReduce(all, has_sign)
                                      : b_.CreateIntMaxReduce(all, has_sign);
    }
    if (inst.op == Op::plane_ballot) {
      return b_.CreateZExt(values_.bits(inst.operands[0]), b_.getInt64Ty());
    }
    if (inst.op == Op::plane_all || inst.op == Op::plane_any) {
      Value* all = values_.all(inst.operands[0], inst.op == Op::plane_all);
      return inst.op == Op::plane_all ? all : b_.CreateNot(all);
    }
    return inst.op == Op::lane_pos    ? b_.getInt64(0)
           : inst.op == Op::plane_pos ? slices_->plane()
                                      : cubes_->position(inst);
  }

  Value* shuffle(const Inst& inst) {
    const ir::Value value = inst.operands[0];
    const ir::Value source = inst.operands[1];
    if (values_.is_uniform(value)) {
      return values_.first(value);
    }
    const unsigned width = kernel_.type(value).width;
    const bool from_one = values_.is_uniform(inst.result());
    Value* all = values_.vector(value);
    Value* lanes =
        from_one ? b_.CreateVectorSplat(plane_dim_, values_.first(source)) : values_.vector(source);
    lanes = b_.CreateAnd(lanes, plane_dim_ - 1);
    // LLVM folds these into one permutation, whether the source lanes are constant or not.
    Value* result = llvm::PoisonValue::get(values_.type(inst.result()));
    for (unsigned i = 0; i < (from_one ? 1 : plane_dim_) * width; ++i) {
      Value* unit = b_.CreateExtractElement(lanes, i / width);
      Value* part = b_.CreateExtractElement(
          all, b_.CreateAdd(b_.CreateMul(unit, b_.getInt64(width)), b_.getInt64(i % width)));
      result = result->getType()->isVectorTy() ? b_.CreateInsertElement(result, part, i) : part;
    }
    return result;
  }

  const std::vector<ir::Function>& functions_;
  llvm::Module& module_;
  u32 register_bits_;
  u32 plane_dim_;
  u32 own_plane_dim_;
  const Schedule& schedule_;
  PlaneValues values_;
  PlaneMemory memory_;
  std::optional<FaultKeeper> faults_;
  std::optional<CubeLoop> cubes_;
  std::optional<TimeSlices> slices_;
  llvm::Function* entry_ = nullptr;
  Value* scratch_ = nullptr;
  /// Where a device function's own part of the scratch memory starts.
  u64 scratch_offset_ = 0;
  llvm::SmallVector<Value*> given_;
};

}  // namespace

void emit_kernel(ir::Function& kernel, const Target& target, u32 plane_dim,
                 const Schedule& schedule, llvm::Module& module, Binary& binary) {
  binary.shared_bytes = bytes_with_margins(kernel, ir::Space::shared);
  binary.scratch_bytes = bytes_with_margins(kernel, ir::Space::scratch);
  CpuEmitter emitter(kernel, kernel.functions, target, plane_dim, schedule, module);
  emitter.run(binary);
  for (size_t number = kernel.functions.size(); number-- > 0;) {
    if (llvm::Function* declared = called_function(module, number)) {
      CpuEmitter(kernel.functions[number], kernel.functions, target, plane_dim, schedule, module)
          .define(*declared, emitter, binary);
    }
  }
}

}  // namespace kiln::cpu
