#pragma once

// Moves a run of elements for each lane between memory and *columns*: a vector over the plane for
// each element of the run. A null column is an element that is not wanted, or not to be stored.

#include "backends/llvm/emitter.hpp"

namespace kiln::cpu {

using Columns = llvm::SmallVector<llvm::Value*>;

/// The address of a lane's run.
using LaneAddress = llvm::function_ref<llvm::Value*(unsigned lane)>;

class Transposer {
 public:
  /// `element` is a number, as it is stored.
  Transposer(llvm::IRBuilder<>& builder, llvm::Type* element, unsigned lanes,
             unsigned register_bits)
      : b_(builder),
        element_(element),
        size_(element->getScalarSizeInBits() / 8),
        lanes_(lanes),
        register_bytes_(register_bits / 8) {}

  /// The runs are `stride` elements apart, and none is longer than that. Nothing is read beyond the
  /// last lane's run.
  Columns load_interleaved(llvm::Value* address, unsigned stride, unsigned extent);
  /// The runs fill the memory.
  void store_interleaved(llvm::Value* address, const Columns& columns);

  /// Each lane's run is read in pieces of up to 16 bytes.
  Columns load_runs(LaneAddress address, const std::vector<bool>& is_wanted);
  void store_runs(LaneAddress address, const Columns& columns);

  llvm::Value* join(llvm::ArrayRef<llvm::Value*> vectors);
  llvm::Value* part(llvm::Value* vector, unsigned first, unsigned count);

 private:
  /// The bytes of a word that a piece is moved in.
  unsigned word_bytes(unsigned piece_bytes) const;
  Columns load_words(LaneAddress address, unsigned offset, unsigned bytes);
  Columns load_halves(LaneAddress address, unsigned offset);
  void store_words(LaneAddress address, unsigned offset, const Columns& words);
  Columns transpose_in_blocks(const Columns& rows);
  Columns split_word(llvm::Value* words);
  llvm::Value* load(llvm::Type* type, llvm::Value* address, u64 offset);
  void store(llvm::Value* value, llvm::Value* address, u64 offset);

  llvm::IRBuilder<>& b_;
  llvm::Type* element_;
  unsigned size_;
  unsigned lanes_;
  unsigned register_bytes_;
};

}  // namespace kiln::cpu
