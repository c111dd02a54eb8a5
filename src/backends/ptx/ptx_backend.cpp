#include <llvm/IR/IntrinsicsNVPTX.h>

#include "backends/llvm/gpu_emitter.hpp"
#include "backends/llvm/module.hpp"

namespace kiln {
namespace {

using ir::Op;
using llvm::Value;
namespace intrinsic = llvm::Intrinsic;

constexpr u32 warp_size = 32;

class PtxEmitter : public GpuEmitter {
 public:
  PtxEmitter(const ir::Function& kernel, llvm::Module& module)
      : GpuEmitter(kernel, module, {warp_size, "block", "device", u64{48} * 1024}) {}

 private:
  void describe_entry(llvm::Function& entry) override {
    entry.setCallingConv(llvm::CallingConv::PTX_Kernel);
    entry.addFnAttr("nvvm.reqntid", std::to_string(kernel_.cube_dim()));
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

  /// The threads that this warp has.
  Value* members() {
    const u32 ragged = kernel_.cube_dim() % warp_size;
    if (ragged == 0) {
      return b_.getInt32(~0U);
    }
    Value* in_full_warp = b_.CreateICmpULT(unit_id(), b_.getInt32(kernel_.cube_dim() - ragged));
    return b_.CreateSelect(in_full_warp, b_.getInt32(~0U), b_.getInt32((1U << ragged) - 1));
  }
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
  module.finish(gpu_passes, options);
  binary.code = module.assembly(false);
  if (options.show_assembly) {
    options.show_assembly(binary.code);
  }
  return binary;
}

}  // namespace kiln
