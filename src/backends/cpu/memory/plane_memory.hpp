#pragma once

#include "backends/cpu/memory/access_runs.hpp"
#include "backends/cpu/memory/lane_loops.hpp"
#include "backends/cpu/memory/private_totals.hpp"
#include "backends/cpu/memory/transposes.hpp"
#include "backends/cpu/plane_values.hpp"

namespace kiln::cpu {

/// Shared and scratch memory have this many spare bytes at each end, so that a vector with one lane
/// in an array can be read and written whole.
inline constexpr u64 memory_margin = 256;

/// Emits a plane's loads, stores and atomics, by the cheapest way that their layout allows. In a
/// rare fallback it takes the shortest way.
class PlaneMemory {
 public:
  PlaneMemory(const ir::Function& kernel, const Target& target, PlaneValues& values,
              llvm::IRBuilder<>& builder)
      : kernel_(kernel),
        target_(target),
        values_(values),
        b_(builder),
        runs_(kernel, values.lanes()),
        slots_(builder) {}

  /// Gives a buffer its length in elements.
  void set_length(ir::Value buffer, llvm::Value* length) { lengths_[buffer] = length; }
  llvm::Value* length(ir::Value buffer) const { return lengths_.at(buffer); }

  /// Before a range of cubes with this many units. Takes memory from `scratch`, after the `bytes`
  /// in use.
  void start_totals(llvm::Value* units, llvm::Value* scratch, u64& bytes);
  /// After the range.
  void finish_totals();

  /// Defines the access's result, if it has one.
  void emit(const ir::Inst& access);
  /// One instruction for each cache line that the lanes can be seen to share, or for each lane.
  void prefetch(const ir::Inst& hint);

 private:
  ir::Type element(const ir::Inst& access) const;
  /// The type that holds an access's value for the whole plane, as it is stored.
  llvm::Type* plane_type(const ir::Inst& access) const;
  llvm::Value* stored(const ir::Inst& store);
  void define(const ir::Inst& load, llvm::Value* loaded);
  llvm::Value* address(const ir::Inst& access, llvm::Value* index);
  /// Every lane's index, in 32 bits if those that are in range fit.
  llvm::Value* indices(const ir::Inst& access);
  /// The address of lane 0, from which those of the lanes that are on are a stride apart. Null if
  /// that needs a test.
  llvm::Value* strided_address(const ir::Inst& access);
  /// Whether the processor has masked moves and gathers for the access's lanes.
  bool has_masked_moves(const ir::Inst& access) const;
  bool has_gather(const ir::Inst& access) const;

  llvm::Value* at_one_address(const ir::Inst& access);
  llvm::Value* consecutive(const ir::Inst& access, llvm::Value* where);
  llvm::Value* part_of_plane(const ir::Inst& access, llvm::Value* where);
  llvm::Value* by_shared_function(const ir::Inst& access);
  llvm::Value* by_gather(const ir::Inst& access);
  void load_run(const Run& run);
  void store_run(const Run& run);
  void store_whole_run(const Run& run);
  /// The address of each lane's run. If `for_all`, those of the lanes that are off are safe to
  /// read.
  std::function<llvm::Value*(unsigned)> lane_addresses(const Run& run, bool for_all);

  // In plane_atomics.cpp.
  /// Emits `body` for the buffer itself, and if it has one, for its private copy.
  void for_each_home(const ir::Inst& atomic, llvm::function_ref<void(const PrivateTotals*)> body);
  llvm::Value* atomic_once(const ir::Inst& atomic);
  llvm::Value* atomic_by_lanes(const ir::Inst& atomic);
  llvm::Value* update(const ir::Inst& atomic, llvm::Value* where,
                      llvm::ArrayRef<llvm::Value*> operands, bool is_private);

  const ir::Function& kernel_;
  const Target& target_;
  PlaneValues& values_;
  llvm::IRBuilder<>& b_;
  AccessRuns runs_;
  StackSlots slots_;
  ir::ValueMap<llvm::Value*> lengths_;
  std::map<ir::Value, PrivateTotals> totals_;
  std::map<SharedAccess, llvm::Function*> shared_accesses_;
};

}  // namespace kiln::cpu
