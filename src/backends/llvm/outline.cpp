// Cuts a long kernel into functions, so that its compile time is linear.

#include <llvm/ADT/SetVector.h>
#include <llvm/IR/CFG.h>
#include <llvm/Transforms/Utils/CodeExtractor.h>

#include "backends/llvm/emitter.hpp"
#include "ir/analyses/control.hpp"

namespace kiln {
namespace {

// In instructions. A call costs little beside even the shortest piece.
constexpr size_t longest_piece = 1500;
constexpr size_t shortest_piece = 300;

}  // namespace

ir::InstList::const_iterator LlvmEmitter::emit_piece(ir::InstList::const_iterator first) {
  size_t length = 0;
  auto end = first;
  for (; !ir::is_terminator(end->op); ++end) {
    size_t own = 0;
    // A native instruction may be in flight, or depend on the kernel's own registers.
    const bool must_stay = ir::contains(*end, [&](const ir::Inst& inst) {
      return length + ++own > longest_piece || inst.op == ir::Op::native ||
             ir::has_effect(inst.op, ir::declares);
    });
    if (must_stay || ir::jumps_out(*end)) {
      break;
    }
    length += own;
  }
  Piece piece;
  const auto start_block = [&](llvm::BasicBlock*& block) {
    if (length >= shortest_piece) {
      block = add_block(b_, "piece");
      b_.CreateBr(block);
      b_.SetInsertPoint(block);
    }
  };
  start_block(piece.first);
  makes_pieces_ = false;
  std::for_each(first, end, [&](const ir::Inst& inst) { emit_statement(inst); });
  makes_pieces_ = true;
  start_block(piece.after);
  if (piece.first != nullptr) {
    pieces_.push_back(piece);
  }
  return end;
}

void LlvmEmitter::outline_pieces() {
  if (pieces_.empty()) {
    return;
  }
  llvm::Function& kernel = *pieces_[0].first->getParent();
  const llvm::CodeExtractorAnalysisCache cache(kernel);
  for (const Piece& piece : pieces_) {
    llvm::SetVector<llvm::BasicBlock*> blocks;
    blocks.insert(piece.first);
    // A block that nothing reaches goes with those that it leads to.
    for (size_t i = 0; i < blocks.size(); ++i) {
      for (llvm::BasicBlock* next : llvm::successors(blocks[i])) {
        if (next != piece.after) {
          blocks.insert(next);
        }
      }
      if (i > 0) {
        blocks.insert(llvm::pred_begin(blocks[i]), llvm::pred_end(blocks[i]));
      }
    }
    if (llvm::Function* made = llvm::CodeExtractor(blocks.getArrayRef()).extractCodeRegion(cache)) {
      made->addFnAttr(llvm::Attribute::NoInline);
      if (kernel.isConvergent()) {
        made->setConvergent();
      }
    }
  }
}

}  // namespace kiln
