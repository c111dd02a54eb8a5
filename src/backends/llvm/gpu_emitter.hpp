#pragma once

// The lowering that PTX and AMDGPU share: one thread for each unit, in a one-dimensional block of
// exactly the cube's size.

#include "backends/backend.hpp"
#include "backends/llvm/emitter.hpp"

namespace kiln {

inline constexpr const char* gpu_passes =
    "early-cse,instcombine<no-verify-fixpoint>,simplifycfg,loop-mssa(loop-rotate,licm),"
    "instcombine<no-verify-fixpoint>,simplifycfg,adce";

struct GpuTraits {
  u32 plane_dim = 0;
  /// LLVM's names for the scopes of atomics.
  const char* cube_scope = nullptr;
  const char* device_scope = nullptr;
  /// A kernel that needs more shared memory than this gets it as dynamic shared memory.
  u64 max_static_shared_bytes = 0;
  /// Each scalar is a 64-bit parameter, and not one of its own type.
  bool takes_whole_words = false;
};

class GpuEmitter : public LlvmEmitter {
 public:
  GpuEmitter(const ir::Function& kernel, llvm::Module& module, const GpuTraits& traits);

  void run(Binary& binary);
  /// Emits the kernel's device functions, after `run`. Each gets an Emitter that is made from it
  /// and the arguments.
  template <class Emitter, class... Arguments>
  void run_functions(const Binary& binary, Arguments&... arguments) {
    for (size_t number = kernel_.functions.size(); number-- > 0;) {
      if (llvm::Function* declared = called_function(module_, number)) {
        Emitter emitter(kernel_.functions[number], arguments...);
        static_cast<GpuEmitter&>(emitter).define(*declared, binary);
      }
    }
  }

 protected:
  /// Gives the kernel its calling convention and attributes.
  virtual void describe_entry(llvm::Function& entry) = 0;
  // `unit_id` and `cube_id` give an i32.
  virtual llvm::Value* unit_id() = 0;
  virtual llvm::Value* cube_id(u64 axis) = 0;
  virtual llvm::Value* barrier() = 0;
  virtual void sync_plane() = 0;
  virtual llvm::Value* native(const ir::Inst& inst, llvm::ArrayRef<llvm::Value*> operands) = 0;
  /// A ballot, as an integer as wide as the plane, or `plane_any` or `plane_all`.
  virtual llvm::Value* vote(ir::Op op, llvm::Value* condition) = 0;
  /// An i32 from another lane.
  virtual llvm::Value* shuffle_word(llvm::Value* word, llvm::Value* lane) = 0;
  virtual llvm::Value* approximate(ir::Approximation function, llvm::Value* x) = 0;
  /// `dp4a` on one word of each.
  virtual llvm::Value* add_byte_products(bool has_sign, llvm::ArrayRef<llvm::Value*> words) = 0;
  /// A cast between an f32 and a float that LLVM lacks, which lowering left to the target.
  virtual llvm::Value* convert_foreign(const ir::Inst& cast, llvm::Value* /*x*/) {
    throw_not_lowered(cast);
  }
  /// `values` are the operands between the index and the mask.
  virtual llvm::Value* atomic(const ir::Inst& inst, llvm::Value* address,
                              llvm::ArrayRef<llvm::Value*> values);
  /// Fills the fault record if this unit is the first through the FaultGate.
  void report(llvm::ArrayRef<llvm::Value*> operands);

 private:
  /// What it takes to report a fault. A kernel that has a fault site passes these to each function.
  enum FaultWord : u8 { fault_record, fault_tag, gate_address, gate_ticket, fault_word_count };

  void define(llvm::Function& function, const Binary& binary);
  void call(const ir::Inst& inst);
  void emit(const ir::Inst& inst) override;
  llvm::Type* carried_type(ir::Value value) override;
  llvm::Value* carried_as(ir::Value value, ir::Value receiver) override;
  void receive(ir::Value receiver, llvm::Value* carried) override;
  llvm::Value* selector(ir::Value value) override;

  void declare_entry(const Binary& binary);
  bool is_shared_array(const ir::Inst& inst) const;
  void declare_shared(Binary& binary);
  unsigned first_word(ir::Value param) const;
  llvm::Value* get(ir::Value value);
  llvm::Value* compute(const ir::Inst& inst);
  llvm::Value* each_lane(const ir::Inst& inst, llvm::ArrayRef<llvm::Value*> operands);
  llvm::SyncScope::ID scope_of(const ir::Inst& inst);
  llvm::Value* array(const ir::Inst& inst);
  llvm::Value* position_on_axis(ir::Op op, u64 axis);
  llvm::Value* position(const ir::Inst& inst);
  llvm::Value* access(const ir::Inst& inst, llvm::ArrayRef<llvm::Value*> operands);
  llvm::Value* shuffle(const ir::Inst& inst, llvm::Value* value);

  llvm::Module& module_;
  GpuTraits traits_;
  std::vector<unsigned> words_;
  llvm::Function* entry_ = nullptr;
  llvm::GlobalVariable* shared_ = nullptr;
  ir::ValueMap<llvm::Value*> values_;
  ir::ValueMap<llvm::Value*> lengths_;
  llvm::SmallVector<llvm::Value*> fault_words_;
  llvm::SmallVector<llvm::Value*> given_;
};

}  // namespace kiln
