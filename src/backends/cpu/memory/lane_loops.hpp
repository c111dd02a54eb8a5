#pragma once

// Accesses that go through a plane's lanes in a loop, in little code.

#include "backends/llvm/emitter.hpp"

namespace kiln::cpu {

/// Memory on the stack of the builder's function. Each use of one `number` and type shares it.
class StackSlots {
 public:
  explicit StackSlots(llvm::IRBuilder<>& builder) : b_(builder) {}

  llvm::Value* get(llvm::Type* type, unsigned number);
  /// A slot that holds `value`.
  llvm::Value* holding(llvm::Value* value, unsigned number);

 private:
  llvm::IRBuilder<>& b_;
  std::map<std::pair<llvm::Type*, unsigned>, llvm::Value*> slots_;
};

/// Emits `body` for each bit of an i32, from the lowest. The lane is an i64.
void for_each_lane(llvm::IRBuilder<>& b, llvm::Value* bits,
                   llvm::function_ref<void(llvm::Value* lane)> body);

/// A function of the same module and for the same processor as the builder's. It keeps its caller's
/// general registers, so that a call that is seldom made costs the code around it nothing.
llvm::Function* add_cold_function(llvm::IRBuilder<>& b, const char* name,
                                  llvm::ArrayRef<llvm::Type*> parameters);

/// Calls a function that `add_cold_function` made.
void call_cold(llvm::IRBuilder<>& b, llvm::Function* function,
               llvm::ArrayRef<llvm::Value*> arguments);

/// A load or a store with any indices and any mask, for which the kernel has one function.
struct SharedAccess {
  friend auto operator<=>(const SharedAccess&, const SharedAccess&) = default;

  bool loads;
  unsigned lanes;
  u64 element_bytes;
  u64 pitch;
  unsigned index_bits;
};

/// The function takes the array's address, that of the indices, that of the lanes' values, and the
/// mask's bits. It moves eight lanes at once where they are consecutive, as most are at a border.
llvm::Function* add_shared_access(llvm::IRBuilder<>& caller, const SharedAccess& kind);

}  // namespace kiln::cpu
