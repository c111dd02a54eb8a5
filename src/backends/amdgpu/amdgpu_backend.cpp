// Compiles a kernel to a code object for ROCm. No AMD GPU has run one.

#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicsAMDGPU.h>

#include "backends/amdgpu/matrix_instructions.hpp"
#include "backends/amdgpu/shuffle_across_halves.hpp"
#include "backends/llvm/gpu_emitter.hpp"
#include "backends/llvm/link.hpp"
#include "backends/llvm/module.hpp"
#include "backends/llvm/source_lines.hpp"
#include "core/format.hpp"
#include "core/target/targets.hpp"
#include "ir/calls/calls.hpp"
#include "ir/lowering/lowering.hpp"

namespace kiln {
namespace {

using ir::Op;
using llvm::Value;
namespace intrinsic = llvm::Intrinsic;

/// LLVM's default is 6, which needs ROCm 6.3.
constexpr u32 code_object_version = 500;

class AmdgpuEmitter : public GpuEmitter {
 public:
  AmdgpuEmitter(const ir::Function& kernel, llvm::Module& module, const Target& target)
      : GpuEmitter(kernel, module,
                   {target.plane_dim, "workgroup", "agent", target.max_shared_bytes, true}),
        plane_dim_(target.plane_dim),
        has_separate_halves_(target.architecture == Architecture::amd_rdna &&
                             target.generation < 1100 && target.plane_dim == 64) {}

 private:
  void describe_entry(llvm::Function& entry) override {
    entry.setCallingConv(llvm::CallingConv::AMDGPU_KERNEL);
    entry.setVisibility(llvm::GlobalValue::ProtectedVisibility);
    entry.addFnAttr("amdgpu-flat-work-group-size", format("{0},{0}", kernel_.cube_dim()));
    entry.addFnAttr("uniform-work-group-size", "true");
    // Each of these inputs would take registers or hidden arguments.
    for (const char* unused : {"implicitarg-ptr", "dispatch-ptr", "dispatch-id", "queue-ptr",
                               "workitem-id-y", "workitem-id-z", "lds-kernel-id"}) {
      entry.addFnAttr(format("amdgpu-no-{}", unused));
    }
  }

  Value* unit_id() override { return b_.CreateIntrinsic(intrinsic::amdgcn_workitem_id_x, {}); }

  Value* cube_id(u64 axis) override {
    constexpr std::array ids = {intrinsic::amdgcn_workgroup_id_x, intrinsic::amdgcn_workgroup_id_y,
                                intrinsic::amdgcn_workgroup_id_z};
    return b_.CreateIntrinsic(ids.at(axis), {});
  }

  /// `s_barrier` itself orders no memory, so it stands between two fences.
  Value* barrier() override {
    const auto cube = b_.getContext().getOrInsertSyncScopeID("workgroup");
    b_.CreateFence(llvm::AtomicOrdering::Release, cube);
    b_.CreateIntrinsic(intrinsic::amdgcn_s_barrier, {});
    return b_.CreateFence(llvm::AtomicOrdering::Acquire, cube);
  }

  void sync_plane() override {
    const auto plane = b_.getContext().getOrInsertSyncScopeID("wavefront");
    b_.CreateFence(llvm::AtomicOrdering::Release, plane);
    b_.CreateIntrinsic(intrinsic::amdgcn_wave_barrier, {});
    b_.CreateFence(llvm::AtomicOrdering::Acquire, plane);
  }

  /// A matrix instruction. Its operands are packed words, which are cast to the types that the
  /// intrinsic takes.
  Value* native(const ir::Inst& inst, llvm::ArrayRef<Value*> operands) override {
    const std::string& name = kernel_.text_of(inst);
    const intrinsic::ID id = intrinsic::lookupIntrinsicID(name);
    std::vector<llvm::Type*> overloads;
    if (intrinsic::isOverloaded(id)) {
      const ir::Type result = kernel_.type(inst.result());
      const unsigned words = kernel_.type(inst.operands[1]).width;
      overloads = {llvm_type(b_.getContext(), result.scalar, result.width),
                   name.ends_with(".f16")   ? llvm_type(b_.getContext(), Scalar::f16, 2 * words)
                   : name.ends_with("bf16") ? llvm_type(b_.getContext(), Scalar::u16, 2 * words)
                                            : operands[1]->getType()};
    }
    llvm::Function* callee =
        intrinsic::getOrInsertDeclaration(b_.GetInsertBlock()->getModule(), id, overloads);
    std::vector<Value*> arguments;
    for (const llvm::Argument& wanted : callee->args()) {
      arguments.push_back(b_.CreateBitCast(operands[wanted.getArgNo()], wanted.getType()));
    }
    return b_.CreateCall(callee, arguments);
  }

  Value* vote(Op op, Value* condition) override {
    Value* ballot = b_.CreateIntrinsic(intrinsic::amdgcn_ballot, {b_.getIntNTy(plane_dim_)},
                                       {op == Op::plane_all ? b_.CreateNot(condition) : condition});
    return op == Op::plane_ballot ? ballot
           : op == Op::plane_any  ? b_.CreateIsNotNull(ballot)
                                  : b_.CreateIsNull(ballot);
  }

  /// Not ds_bpermute itself, which on gfx1100 stays within each half of a plane of 64.
  Value* shuffle_word(Value* word, Value* lane) override {
    if (has_separate_halves_) {
      return amdgpu::shuffle_across_halves(b_, word, lane, unit_id());
    }
    return b_.CreateIntrinsic(intrinsic::amdgcn_wave_shuffle, {word->getType()}, {word, lane});
  }

  /// The last argument turns saturation off.
  Value* add_byte_products(bool has_sign, llvm::ArrayRef<Value*> words) override {
    return b_.CreateIntrinsic(has_sign ? intrinsic::amdgcn_sdot4 : intrinsic::amdgcn_udot4,
                              {words[0], words[1], words[2], b_.getFalse()});
  }

  Value* approximate(ir::Approximation function, Value* x) override {
    constexpr std::array ids = {intrinsic::amdgcn_rcp, intrinsic::amdgcn_sqrt,
                                intrinsic::amdgcn_rsq, intrinsic::amdgcn_exp2,
                                intrinsic::amdgcn_log, intrinsic::amdgcn_sin,
                                intrinsic::amdgcn_cos};
    if (function >= ir::Approximation::sin) {
      // These instructions take the angle as a fraction of 2 pi.
      x = b_.CreateFMul(x, llvm::ConstantFP::get(x->getType(), llvm::numbers::inv_pi / 2));
      x = b_.CreateUnaryIntrinsic(intrinsic::amdgcn_fract, x);
    }
    return b_.CreateUnaryIntrinsic(ids.at(size_t(function)), x);
  }

  u32 plane_dim_;
  bool has_separate_halves_;
};

/// Unless it is told that buffers are the GPU's own memory, LLVM makes most atomics into loops. The
/// runtime refuses a launch on memory in which native atomics would be lost.
void allow_native_atomics(llvm::Function& function) {
  for (llvm::Instruction& inst : llvm::instructions(function)) {
    if (llvm::isa<llvm::AtomicRMWInst>(inst)) {
      for (const char* promise : {"amdgpu.no.fine.grained.memory", "amdgpu.no.remote.memory",
                                  "amdgpu.ignore.denormal.mode"}) {
        inst.setMetadata(promise, llvm::MDNode::get(inst.getContext(), {}));
      }
    }
  }
}

}  // namespace

ir::NativeSupport amdgpu_support(const Target& target) {
  return {.approximations = true,
          .math_calls = true,
          .conversions = {Scalar::f16},
          .arithmetic = {Scalar::f16},
          .fused_arithmetic = {Scalar::f16},
          .matrix_units = amdgpu::matrix_units(target)};
}

Binary compile_for_amdgpu(ir::Function& kernel, const Target& target, const BackendOptions& options,
                          ir::PassLog& log) {
  const ir::NativeSupport native = amdgpu_support(target);
  ir::lower_each_function(kernel, [&](ir::Function& each) {
    ir::lower_operations(each, target, native, log);
    log.run("loop_over_buffer_grid", each, ir::loop_over_buffer_grid);
    ir::lower_types(each, native, log);
    finish_checks(each, target, options, log);
    if (options.optimize) {
      ir::polish(each, target, native, log);
    }
    log.run("expand_counted_loops", each, ir::expand_counted_loops, target);
    log.finished("lowering", each, true);
  });
  Binary binary = describe_launch(kernel);
  LlvmModule module(binary.entry, "amdgcn-amd-amdhsa", std::string(processor_of(target.name)),
                    options.optimize, format("+wavefrontsize{}", target.plane_dim));
  module.module().addModuleFlag(llvm::Module::Error, "amdhsa_code_object_version",
                                code_object_version);
  if (options.source_lines) {
    keep_source_lines(module.module(), kernel.location);
  }
  AmdgpuEmitter emitter(kernel, module.module(), target);
  emitter.run(binary);
  emitter.run_functions<AmdgpuEmitter>(binary, module.module(), target);
  std::ranges::for_each(module.module(), allow_native_atomics);
  module.finish(gpu_passes, options);
  if (options.show_assembly) {
    options.show_assembly(module.assembly(true));
  }
  binary.code = link_shared_object(module.object(), {"--no-undefined"});
  return binary;
}

}  // namespace kiln
