#pragma once

#include "backends/llvm/emitter.hpp"

namespace kiln::cpu {

/// A worker's own copy of each buffer that `find_totals` gives, for one range of cubes. An update
/// of it needs no locked instruction, and no cache line moves between cores.
class PrivateTotals {
 public:
  /// A longer buffer is updated in place.
  static constexpr u64 max_length = 8192;

  /// Clears a copy at `table`, which has room for `max_length` elements. It is used only if the
  /// range's `units` outnumber the buffer's elements.
  PrivateTotals(llvm::IRBuilder<>& builder, const ir::Function& kernel, const ir::Inst& update,
                llvm::Value* buffer, llvm::Value* length, llvm::Value* units, llvm::Value* table);

  llvm::Value* is_used() const { return is_used_; }
  /// The copy's element for one of the buffer's.
  llvm::Value* copy_of(llvm::Value* address) const;
  /// Adds the copy to the buffer.
  void flush();

 private:
  void for_each_element(llvm::function_ref<void(llvm::Value* index)> body);

  llvm::IRBuilder<>& b_;
  const ir::Function& kernel_;
  const ir::Inst& update_;
  llvm::Value* buffer_;
  llvm::Value* length_;
  llvm::Value* table_;
  llvm::Value* is_used_;
  /// What the op leaves unchanged.
  llvm::Constant* identity_;
};

}  // namespace kiln::cpu
