// Emits a lockstep kernel as one function that runs a range of cubes, and links it.

#include <dlfcn.h>

#include "backends/backend.hpp"
#include "backends/cpu/cube_loop.hpp"
#include "backends/cpu/fault_keeper.hpp"
#include "backends/cpu/lockstep/lockstep.hpp"
#include "backends/cpu/memory/plane_memory.hpp"
#include "backends/cpu/memory/whole_stores.hpp"
#include "backends/cpu/remarks.hpp"
#include "backends/cpu/time_slices.hpp"
#include "backends/cpu/widen_masks.hpp"
#include "backends/llvm/link.hpp"
#include "backends/llvm/module.hpp"
#include "backends/llvm/source_lines.hpp"
#include "core/format.hpp"
#include "ir/analyses/reference.hpp"
#include "ir/checks/legality.hpp"
#include "ir/lowering/counted_loops.hpp"
#include "ir/passes/versioning/versioning.hpp"

namespace kiln {
namespace {

using ir::Inst;
using ir::Op;
using llvm::Value;

constexpr const char* passes =
    "early-cse,instcombine<no-verify-fixpoint>,jump-threading,simplifycfg,"
    "loop-mssa(loop-rotate,licm),early-cse<memssa>,instcombine<no-verify-fixpoint>,simplifycfg,"
    "adce";

/// In instructions.
constexpr size_t longest_function = 6000;

/// The parameters of CpuEntry.
enum EntryArgument : unsigned { words, first_cube, end_cube, shared, scratch, fault };

class CpuEmitter : public LlvmEmitter {
 public:
  /// `target` has the schedule's width, and `plane_dim` is the processor's own.
  CpuEmitter(ir::Function& kernel, const Target& target, u32 plane_dim,
             const cpu::Schedule& schedule, llvm::Module& module)
      : LlvmEmitter(kernel, module, longest_function),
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
    if (cpu::needs_time_slices(kernel_)) {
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

 private:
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
      const bool is_shared = kernel_.type(inst.result()).space == ir::Space::shared;
      return b_.CreateConstGEP1_64(b_.getInt8Ty(), entry_->getArg(is_shared ? shared : scratch),
                                   cpu::memory_margin + ir::offset_of(inst));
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

  llvm::Module& module_;
  u32 register_bits_;
  u32 plane_dim_;
  u32 own_plane_dim_;
  const cpu::Schedule& schedule_;
  cpu::PlaneValues values_;
  cpu::PlaneMemory memory_;
  std::optional<cpu::FaultKeeper> faults_;
  std::optional<cpu::CubeLoop> cubes_;
  std::optional<cpu::TimeSlices> slices_;
  llvm::Function* entry_ = nullptr;
};

u64 bytes_with_margins(const ir::Function& kernel, ir::Space space) {
  const bool is_used = std::ranges::any_of(kernel.body.insts, [&](const Inst& inst) {
    return inst.op == Op::array && kernel.type(inst.result()).space == space;
  });
  return is_used ? ir::placed_bytes(kernel, space) + 2 * cpu::memory_margin : 0;
}

/// Without the instruction, `fma` is a call to the C library's, which is exact.
std::vector<std::string> libraries_for(const Target& target) {
  Dl_info found;
  if (target.fast_fma || dladdr(dlsym(RTLD_DEFAULT, "fmaf"), &found) == 0) {
    return {};
  }
  return {found.dli_fname};
}

}  // namespace

ir::NativeSupport cpu_support(const Target& target) {
  ir::NativeSupport native = {.lockstep = true, .prefetches = true, .math_calls = true};
  if (target.fast_f16_conversion) {
    native.conversions = {Scalar::f16};
  }
  return native;
}

Binary compile_for_cpu(ir::Function& kernel, const Target& target, const BackendOptions& options,
                       ir::PassLog& log) {
  const ir::NativeSupport native = cpu_support(target);
  ir::lower_operations(kernel, target, native, log);
  ir::lower_types(kernel, native, log);
  if (options.optimize) {
    log.run("prepare_loops", kernel, cpu::prepare_loops, target);
  }
  const cpu::Schedule schedule =
      options.optimize ? cpu::choose_schedule(kernel, target) : cpu::Schedule{target.plane_dim};
  Remarks remarks;
  if (options.show_remarks) {
    cpu::remark_on_schedule(kernel, target, schedule, remarks);
  }
  Target in_lockstep = target;
  in_lockstep.plane_dim = schedule.width;
  cpu::make_lockstep(kernel, in_lockstep, schedule, options.optimize, log);
  if (options.optimize) {
    ir::polish(kernel, in_lockstep, native, log);
    log.run("narrow_to_16_bits", kernel, cpu::narrow_to_16_bits, in_lockstep);
    log.run("sink_into_fallbacks", kernel, ir::sink_into_fallbacks);
  }
  if (options.show_remarks) {
    remark_on_checks(kernel, remarks);
    cpu::remark_on_accesses(kernel, schedule, remarks);
    options.show_remarks(remarks.text());
  }
  log.run("expand_counted_loops", kernel, ir::expand_counted_loops, in_lockstep);
  log.finished("lowering", kernel, true);
  Binary binary = describe_launch(kernel);
  binary.shared_bytes = bytes_with_margins(kernel, ir::Space::shared);
  binary.scratch_bytes = bytes_with_margins(kernel, ir::Space::scratch);
  LlvmModule module(binary.entry, "x86_64-unknown-linux-gnu",
                    format("x86-64-v{}", target.generation), options.optimize);
  if (options.source_lines) {
    keep_source_lines(module.module(), kernel.location);
  }
  CpuEmitter(kernel, in_lockstep, target.plane_dim, schedule, module.module()).run(binary);
  module.finish(passes, options, [&](llvm::Function& function) {
    if (!target.mask_registers) {
      cpu::keep_whole_stores(function);
      cpu::widen_masks(function, target.vector_register_bits);
    }
  });
  if (options.show_assembly) {
    options.show_assembly(module.assembly(true));
  }
  binary.code = link_shared_object(module.object(), libraries_for(target));
  return binary;
}

}  // namespace kiln
