#include <llvm/ADT/StringExtras.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/IntrinsicsNVPTX.h>

#include "backends/llvm/gpu_emitter.hpp"
#include "backends/llvm/module.hpp"
#include "backends/llvm/source_lines.hpp"
#include "backends/ptx/matrix_instructions.hpp"
#include "backends/ptx/passes.hpp"
#include "core/format.hpp"
#include "ir/analyses/reference.hpp"
#include "ir/calls/calls.hpp"
#include "ir/checks/legality.hpp"
#include "ir/lowering/lowering.hpp"

namespace kiln {
namespace {

using ir::Op;
using llvm::Value;
namespace intrinsic = llvm::Intrinsic;

constexpr u32 warp_size = 32;

/// The `atom` for an update, as inline PTX whose operands are the result, the address and the
/// values.
std::string ordered_atomic(const ir::Function& kernel, const ir::Inst& update) {
  static const std::map<Op, const char*> names = {
      {Op::atomic_add, "add"},       {Op::atomic_min, "min"},
      {Op::atomic_max, "max"},       {Op::atomic_and, "and"},
      {Op::atomic_or, "or"},         {Op::atomic_xor, "xor"},
      {Op::atomic_exchange, "exch"}, {Op::atomic_compare_exchange, "cas"}};
  const Scalar type = kernel.type(update.result()).scalar;
  const bool compares = update.op == Op::atomic_min || update.op == Op::atomic_max;
  const char kind = is_float(type)                            ? 'f'
                    : compares && is_signed(type)             ? 's'
                    : compares || update.op == Op::atomic_add ? 'u'
                                                              : 'b';
  const bool is_shared = kernel.type(update.operands[0]).space == ir::Space::shared;
  // A 64-bit update of shared memory is a loop from sm_90 on, for which ptxas drops the release.
  const bool fences = is_shared && ir::releases(update.order());
  const bool acquires = ir::acquires(update.order());
  const char* order = ir::releases(update.order()) && !fences ? (acquires ? "acq_rel" : "release")
                                                              : (acquires ? "acquire" : "relaxed");
  return format("{}atom.{}.{}.{}.{}.{}{} $0, [$1], $2{};", fences ? "fence.acq_rel.cta;\n\t" : "",
                order, is_shared || update.scope() <= Scope::cube ? "cta" : "gpu",
                is_shared ? "shared" : "global", names.at(update.op), kind, bit_width(type),
                update.op == Op::atomic_compare_exchange ? ", $3" : "");
}

/// Whether an innermost loop with no barrier or `native` loads 16 bytes at a time from a buffer.
/// Four such loads fill half of the 32 registers that ptxas aims for. So unless `minctasm` tells it
/// that occupancy is not the goal, it keeps only two in flight.
bool streams_wide_lines(const ir::Function& kernel) {
  const auto is_wide_load = [&](const ir::Inst& inst) {
    return inst.op == Op::load && kernel.type(inst.operands[0]).space == ir::Space::global &&
           size_of(kernel.type(inst.result()).element()) >= 16;
  };
  const auto interrupts = [](const ir::Inst& inst) {
    return inst.op == Op::loop || inst.op == Op::barrier || inst.op == Op::native;
  };
  return ir::contains(kernel.body, [&](const ir::Inst& inst) {
    return inst.op == Op::loop && ir::contains(inst.body(), is_wide_load) &&
           !ir::contains(inst.body(), interrupts);
  });
}

class PtxEmitter : public GpuEmitter {
 public:
  PtxEmitter(const ir::Function& kernel, const Target& target, llvm::Module& module)
      : GpuEmitter(kernel, module, {warp_size, "block", "device", u64{48} * 1024}),
        target_(target) {}

 private:
  void describe_entry(llvm::Function& entry) override {
    entry.setCallingConv(llvm::CallingConv::PTX_Kernel);
    entry.addFnAttr("nvvm.reqntid", std::to_string(kernel_.cube_dim()));
    if (kernel_.cluster_dim > 1) {
      entry.addFnAttr("nvvm.cluster_dim", format("{},1,1", kernel_.cluster_dim));
    }
    // ptxas ignores `setmaxnreg` unless it knows how many registers a unit starts with.
    if (std::ranges::any_of(kernel_.texts,
                            [](auto& text) { return text.starts_with("setmaxnreg"); })) {
      entry.addFnAttr("nvvm.maxnreg", std::to_string(ir::registers_at_start(kernel_, target_)));
    } else if (streams_wide_lines(kernel_)) {
      entry.addFnAttr("nvvm.minctasm", "1");
    }
    // Only a tensor map is a pointer without an address space.
    for (llvm::Argument& parameter : entry.args()) {
      if (parameter.getType() == b_.getPtrTy()) {
        llvm::AttrBuilder map(b_.getContext());
        map.addByValAttr(llvm::ArrayType::get(b_.getInt8Ty(), 128)).addAlignmentAttr(64);
        parameter.addAttrs(map.addAttribute("nvvm.grid_constant"));
      }
    }
  }

  Value* unit_id() override { return b_.CreateIntrinsic(intrinsic::nvvm_read_ptx_sreg_tid_x, {}); }

  Value* cube_id(u64 axis) override {
    constexpr std::array ids = {intrinsic::nvvm_read_ptx_sreg_ctaid_x,
                                intrinsic::nvvm_read_ptx_sreg_ctaid_y,
                                intrinsic::nvvm_read_ptx_sreg_ctaid_z};
    return b_.CreateIntrinsic(ids.at(axis), {});
  }

  Value* barrier() override {
    return b_.CreateIntrinsic(intrinsic::nvvm_barrier_cta_sync_aligned_all, {b_.getInt32(0)});
  }

  void sync_plane() override { b_.CreateIntrinsic(intrinsic::nvvm_bar_warp_sync, {members()}); }

  Value* native(const ir::Inst& inst, llvm::ArrayRef<Value*> operands) override {
    std::string_view text = kernel_.text_of(inst);
    const bool updates = text.starts_with('+');
    text.remove_prefix(updates ? 1 : 0);
    const ir::Type result = inst.results.empty() ? ir::Type({}, 0) : kernel_.type(inst.result());
    const std::vector<llvm::Type*> outputs(result.width, llvm_type(b_.getContext(), result.scalar));
    std::vector<std::string> constraints(result.width,
                                         format("={}", register_class(result.scalar)));
    std::vector<Value*> inputs;
    std::vector<llvm::Type*> types;
    // Inputs that are tied to a result come last, so that they do not shift the numbers of the
    // others.
    for (size_t place = 0; place < operands.size(); ++place) {
      const size_t i = (place + (updates ? 1 : 0)) % operands.size();
      const ir::Type type = kernel_.type(inst.operands[i]);
      for (unsigned lane = 0; lane < type.width; ++lane) {
        inputs.push_back(type.is_line() ? b_.CreateExtractElement(operands[i], lane) : operands[i]);
        types.push_back(inputs.back()->getType());
        constraints.push_back(updates && i == 0 ? std::to_string(lane)
                                                : register_class(type.scalar));
      }
    }
    if (!text.starts_with("mma")) {
      constraints.emplace_back("~{memory}");
    }
    llvm::Type* given = result.is_line()      ? llvm::StructType::get(b_.getContext(), outputs)
                        : outputs.size() == 1 ? outputs[0]
                                              : b_.getVoidTy();
    auto* signature = llvm::FunctionType::get(given, types, false);
    llvm::CallInst* call = b_.CreateCall(
        signature, llvm::InlineAsm::get(signature, text, llvm::join(constraints, ","), true),
        inputs);
    call->setConvergent();
    if (!result.is_line()) {
      return call;
    }
    Value* line = llvm::PoisonValue::get(llvm_type(b_.getContext(), result.scalar, result.width));
    for (unsigned lane = 0; lane < result.width; ++lane) {
      line = b_.CreateInsertElement(line, b_.CreateExtractValue(call, lane), lane);
    }
    return line;
  }

  /// LLVM drops the order of an `atomicrmw`, though not of a load, store or compare-exchange. It
  /// does a 16-bit compare-exchange on a whole word, which may reach beyond a buffer.
  Value* atomic(const ir::Inst& inst, Value* address, llvm::ArrayRef<Value*> values) override {
    const Scalar type = ir::accessed_type(kernel_, inst).scalar;
    const bool is_spelled = inst.op == Op::atomic_compare_exchange
                                ? bit_width(type) == 16
                                : ir::is_atomic_update(inst.op) && inst.order() != Order::relaxed;
    if (!is_spelled) {
      return GpuEmitter::atomic(inst, address, values);
    }
    const char* value_class = type == Scalar::f64     ? "d"
                              : bit_width(type) == 16 ? "h"
                                                      : register_class(type);
    llvm::SmallVector<Value*> operands = {address};
    llvm::SmallVector<llvm::Type*> types = {address->getType()};
    std::string constraints = format("={},l,", value_class);
    for (Value* value : values) {
      operands.push_back(value);
      types.push_back(value->getType());
      constraints += format("{},", value_class);
    }
    auto* signature = llvm::FunctionType::get(types.back(), types, false);
    return b_.CreateCall(signature,
                         llvm::InlineAsm::get(signature, ordered_atomic(kernel_, inst),
                                              constraints + "~{memory}", true),
                         operands);
  }

  Value* add_byte_products(bool has_sign, llvm::ArrayRef<Value*> words) override {
    return b_.CreateIntrinsic(has_sign ? intrinsic::nvvm_idp4a_s_s : intrinsic::nvvm_idp4a_u_u,
                              words);
  }

  static const char* register_class(Scalar type) {
    return type == Scalar::boolean ? "b"
           : type == Scalar::f32   ? "f"
           : bit_width(type) == 64 ? "l"
                                   : "r";
  }

  Value* vote(Op op, Value* condition) override {
    const auto id = op == Op::plane_ballot ? intrinsic::nvvm_vote_ballot_sync
                    : op == Op::plane_any  ? intrinsic::nvvm_vote_any_sync
                                           : intrinsic::nvvm_vote_all_sync;
    return b_.CreateIntrinsic(id, {members(), condition});
  }

  Value* shuffle_word(Value* word, Value* lane) override {
    return b_.CreateIntrinsic(intrinsic::nvvm_shfl_sync_idx_i32,
                              {members(), word, lane, b_.getInt32(warp_size - 1)});
  }

  Value* approximate(ir::Approximation function, Value* x) override {
    constexpr std::array ids = {
        intrinsic::nvvm_rcp_approx_ftz_f,   intrinsic::nvvm_sqrt_approx_ftz_f,
        intrinsic::nvvm_rsqrt_approx_ftz_f, intrinsic::nvvm_ex2_approx_ftz,
        intrinsic::nvvm_lg2_approx_ftz_f,   intrinsic::nvvm_sin_approx_ftz_f,
        intrinsic::nvvm_cos_approx_ftz_f};
    return b_.CreateIntrinsic(x->getType(), ids.at(size_t(function)), {x});
  }

  /// The 8-bit floats convert in pairs, of which this uses the lower.
  Value* convert_foreign(const ir::Inst& cast, Value* x) override {
    const Scalar to = kernel_.type(cast.result()).scalar;
    if (to == Scalar::tf32) {
      return b_.CreateIntrinsic(intrinsic::nvvm_f2tf32_rn, {x});
    }
    if (to == Scalar::f32) {
      Value* pair = b_.CreateIntrinsic(intrinsic::nvvm_e4m3x2_to_f16x2_rn,
                                       {b_.CreateZExt(x, b_.getInt16Ty())});
      return b_.CreateFPExt(b_.CreateExtractElement(pair, u64{0}), b_.getFloatTy());
    }
    const auto id =
        to == Scalar::e4m3 ? intrinsic::nvvm_ff_to_e4m3x2_rn : intrinsic::nvvm_ff_to_e5m2x2_rn;
    return b_.CreateTrunc(b_.CreateIntrinsic(id, {x, x}), b_.getInt8Ty());
  }

  /// The member mask of this unit's plane.
  Value* members() {
    const u32 ragged = kernel_.cube_dim() % warp_size;
    if (ragged == 0) {
      return b_.getInt32(~0U);
    }
    Value* in_full_warp = b_.CreateICmpULT(unit_id(), b_.getInt32(kernel_.cube_dim() - ragged));
    return b_.CreateSelect(in_full_warp, b_.getInt32(~0U), b_.getInt32((1U << ragged) - 1));
  }

  const Target& target_;
};

/// LLVM takes the target's lowest version of PTX, unless this names a higher. A driver refuses a
/// version that is newer than itself, so none is asked for that the code does not need.
std::string version_for(const ir::Function& kernel, const Target& target) {
  /// On `generation`, a `native` whose text has both `instruction` and `form` needs PTX `version`.
  struct Need {
    u32 generation;
    std::string_view instruction;
    std::string_view form;
    int version;
  };
  constexpr Need needs[] = {{75, "ldmatrix", "", 65},          {75, "mma.sync", "", 65},
                            {80, "mbarrier", ".parity", 71},   {89, "mma.sync", ".e4m3", 84},
                            {89, "mma.sync", ".e5m2", 84},     {90, "mma.sync", ".e4m3", 84},
                            {90, "mma.sync", ".e5m2", 84},     {90, "mbarrier", ".expect_tx", 80},
                            {90, "mbarrier", "::cluster", 80}, {90, "cp.async.bulk", "", 80},
                            {90, "fence.proxy.async", "", 80}};
  int version = 0;
  ir::walk(kernel.body, [&](const ir::Inst& inst) {
    if (target.generation == 89 && !inst.results.empty() &&
        is_only_stored(kernel.type(inst.result()).scalar)) {
      version = std::max(version, 81);
    }
    if (inst.op != Op::native) {
      return;
    }
    const std::string& text = kernel.text_of(inst);
    for (const Need& need : needs) {
      if (target.generation == need.generation && text.find(need.instruction) != text.npos &&
          text.find(need.form) != text.npos) {
        version = std::max(version, need.version);
      }
    }
  });
  return version == 0 ? "" : format("+ptx{}", version);
}

}  // namespace

ir::NativeSupport ptx_support(const Target& target) {
  ir::NativeSupport native = {.approximations = true,
                              .math_calls = true,
                              .conversions = {Scalar::f16},
                              .short_atomics = ir::NativeSupport::ShortAtomics::without_updates,
                              .matrix_units = ptx::matrix_units(target)};
  if (target.generation >= 80) {
    native.conversions.push_back(Scalar::bf16);
  }
  native.arithmetic = native.fused_arithmetic = native.conversions;
  if (target.generation >= 89) {
    native.conversions.insert(native.conversions.end(), {Scalar::e4m3, Scalar::e5m2});
  }
  if (target.generation >= 90) {
    native.conversions.push_back(Scalar::tf32);
  }
  return native;
}

Binary compile_for_ptx(ir::Function& kernel, const Target& target, const BackendOptions& options,
                       ir::PassLog& log) {
  const ir::NativeSupport native = ptx_support(target);
  const bool repeats = kernel.grid_parameter != 0;
  log.run("spell_register_moves", kernel, ptx::spell_register_moves, target);
  log.run("place_proxy_fences", kernel, ptx::place_proxy_fences, target);
  ir::lower_each_function(kernel, [&](ir::Function& each) {
    ir::lower_operations(each, target, native, log);
    log.run("loop_over_buffer_grid", each, ir::loop_over_buffer_grid);
    log.run("spell_async_in_ptx", each, ptx::spell_async_in_ptx, target, repeats);
    ir::lower_types(each, native, log);
    finish_checks(each, target, options, log);
    if (options.optimize) {
      ir::polish(each, target, native, log);
      log.run("count_down_trips", each, ptx::count_down_trips);
    }
    log.run("expand_counted_loops", each, ir::expand_counted_loops, target);
    log.finished("lowering", each, true);
  });
  Binary binary = describe_launch(kernel);
  binary.takes_tensor_maps = target.has(Feature::box_copies);
  LlvmModule module(binary.entry, "nvptx64-nvidia-cuda", target.name, options.optimize,
                    version_for(kernel, target));
  if (options.source_lines) {
    keep_source_lines(module.module(), kernel.location);
  }
  PtxEmitter emitter(kernel, target, module.module());
  emitter.run(binary);
  emitter.run_functions<PtxEmitter>(binary, target, module.module());
  module.finish(gpu_passes, options, options.optimize ? ptx::pair_conversions : nullptr);
  binary.code = ptx::spell_wrapping_abs(module.assembly(false));
  if (options.show_assembly) {
    options.show_assembly(binary.code);
  }
  return binary;
}

}  // namespace kiln
