#include "backends/cpu/widen_masks.hpp"

#include <llvm/ADT/EquivalenceClasses.h>
#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/CFG.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/Transforms/Utils/Local.h>

#include <bit>
#include <map>

namespace kiln::cpu {
namespace {

using llvm::Instruction;
using llvm::Value;
using Builder = llvm::IRBuilder<>;
/// A mask's registers.
using Pieces = llvm::SmallVector<Value*, 4>;

unsigned lanes_of(const Value* value) {
  return llvm::cast<llvm::FixedVectorType>(value->getType())->getNumElements();
}

bool is_mask(const Value* value) {
  return value->getType()->isVectorTy() && value->getType()->isIntOrIntVectorTy(1) &&
         lanes_of(value) >= 4 && std::has_single_bit(lanes_of(value));
}

/// Whether the instruction makes a mask of masks, and so can work on wide ones.
bool joins_masks(const Instruction& inst) {
  return is_mask(&inst) && (inst.isBitwiseLogicOp() ||
                            llvm::isa<llvm::PHINode, llvm::SelectInst, llvm::FreezeInst>(inst));
}

class MaskWidener {
 public:
  MaskWidener(llvm::Function& function, unsigned register_bits) : register_bits_(register_bits) {
    for (llvm::BasicBlock* block : llvm::ReversePostOrderTraversal(&function)) {
      for (Instruction& inst : *block) {
        if (is_mask(&inst)) {
          masks_.push_back(&inst);
        }
      }
    }
  }

  void run() {
    choose_widths();
    for (Instruction* mask : masks_) {
      pieces_[mask] = widen(*mask);
    }
    for (Instruction* mask : masks_) {
      if (auto* phi = llvm::dyn_cast<llvm::PHINode>(mask)) {
        fill(*phi);
      }
      for (llvm::Use& use : llvm::make_early_inc_range(mask->uses())) {
        redirect(use);
      }
    }
    for (Instruction* mask : masks_) {
      if (joins_masks(*mask)) {
        mask->replaceAllUsesWith(llvm::PoisonValue::get(mask->getType()));
        mask->eraseFromParent();
      } else {
        unused_.emplace_back(mask);
      }
    }
    llvm::RecursivelyDeleteTriviallyDeadInstructionsPermissive(unused_);
  }

 private:
  /// Masks that are joined have one width: that of most of the values that they test or choose.
  void choose_widths() {
    for (Instruction* mask : masks_) {
      groups_.insert(mask);
      for (Value* operand : mask->operands()) {
        if (joins_masks(*mask) && is_mask(operand) && llvm::isa<Instruction>(operand)) {
          groups_.unionSets(mask, operand);
        }
      }
    }
    for (Instruction* mask : masks_) {
      std::map<unsigned, unsigned>& votes = votes_[groups_.getLeaderValue(mask)];
      if (llvm::isa<llvm::CmpInst>(mask)) {
        ++votes[mask->getOperand(0)->getType()->getScalarSizeInBits()];
      }
      for (const llvm::User* user : mask->users()) {
        if (llvm::isa<llvm::SelectInst>(user)) {
          ++votes[user->getType()->getScalarSizeInBits()];
        }
      }
    }
  }

  llvm::FixedVectorType* piece_type(Instruction& mask) {
    unsigned bits = 32;
    unsigned most = 0;
    for (const auto& [width, count] : votes_[groups_.getLeaderValue(&mask)]) {
      if (width >= 8 && width <= 64 && std::has_single_bit(width) && count > most) {
        bits = width;
        most = count;
      }
    }
    bits = std::max(bits, 128 / lanes_of(&mask));
    return llvm::FixedVectorType::get(llvm::IntegerType::get(mask.getContext(), bits),
                                      std::min(lanes_of(&mask), register_bits_ / bits));
  }

  static Value* part(Builder& b, Value* vector, unsigned piece, unsigned count) {
    return lanes_of(vector) == count
               ? vector
               : b.CreateShuffleVector(vector, llvm::createSequentialMask(piece * count, count, 0));
  }

  static Value* is_on(Builder& b, Value* wide) {
    return b.CreateICmpSLT(wide, llvm::Constant::getNullValue(wide->getType()));
  }

  /// One piece of an operand, which is a constant or has been widened.
  Value* piece_of(Builder& b, Value* mask, unsigned piece, llvm::FixedVectorType* type) {
    const auto known = pieces_.find(mask);
    return known != pieces_.end()
               ? known->second[piece]
               : b.CreateSExt(part(b, mask, piece, type->getNumElements()), type);
  }

  Pieces widen(Instruction& mask) {
    llvm::FixedVectorType* type = piece_type(mask);
    const unsigned count = type->getNumElements();
    Builder b(llvm::isa<llvm::PHINode>(mask) ? &mask : mask.getNextNode());
    Pieces pieces;
    for (unsigned i = 0; i < lanes_of(&mask) / count; ++i) {
      const auto operand = [&](unsigned position) {
        return piece_of(b, mask.getOperand(position), i, type);
      };
      Value* piece = nullptr;
      if (llvm::isa<llvm::PHINode>(mask)) {
        piece = b.CreatePHI(type, mask.getNumOperands());
      } else if (mask.isBitwiseLogicOp()) {
        piece = b.CreateBinOp(Instruction::BinaryOps(mask.getOpcode()), operand(0), operand(1));
      } else if (llvm::isa<llvm::FreezeInst>(mask)) {
        piece = b.CreateFreeze(operand(0));
      } else if (llvm::isa<llvm::SelectInst>(mask)) {
        Value* choice = is_mask(mask.getOperand(0)) ? is_on(b, operand(0)) : mask.getOperand(0);
        piece = b.CreateSelect(choice, operand(1), operand(2));
      } else if (auto* comparison = llvm::dyn_cast<llvm::CmpInst>(&mask)) {
        piece = b.CreateSExt(
            b.CreateCmp(comparison->getPredicate(), part(b, mask.getOperand(0), i, count),
                        part(b, mask.getOperand(1), i, count)),
            type);
      } else if (Value* one = llvm::getSplatValue(&mask)) {
        piece = b.CreateVectorSplat(count, b.CreateSExt(one, type->getElementType()));
      } else {
        piece = b.CreateSExt(part(b, &mask, i, count), type);
      }
      unused_.emplace_back(piece);
      pieces.push_back(piece);
    }
    return pieces;
  }

  void fill(llvm::PHINode& phi) {
    const Pieces& own = pieces_.at(&phi);
    for (unsigned edge = 0; edge < phi.getNumIncomingValues(); ++edge) {
      Builder b(phi.getIncomingBlock(edge)->getTerminator());
      for (unsigned i = 0; i < own.size(); ++i) {
        llvm::cast<llvm::PHINode>(own[i])->addIncoming(
            piece_of(b, phi.getIncomingValue(edge), i, piece_type(phi)),
            phi.getIncomingBlock(edge));
      }
    }
  }

  void redirect(llvm::Use& use) {
    auto& user = *llvm::cast<Instruction>(use.getUser());
    auto& mask = *llvm::cast<Instruction>(use.get());
    const bool is_tested = llvm::isa<llvm::BitCastInst>(user) && user.getType()->isIntegerTy();
    const bool is_made_here = llvm::isa<llvm::CmpInst>(mask)
                                  ? mask.getParent() == user.getParent()
                                  : !joins_masks(mask) && llvm::getSplatValue(&mask) == nullptr;
    if (joins_masks(user) || (is_made_here && !(is_tested && llvm::isa<llvm::CmpInst>(mask)))) {
      return;
    }
    const Pieces& pieces = pieces_.at(&mask);
    Builder b(&user);
    if (!is_tested) {
      use.set(is_on(b, pieces.size() == 1 ? pieces[0] : llvm::concatenateVectors(b, pieces)));
      return;
    }
    const unsigned count = lanes_of(pieces[0]);
    const auto bits_of = [&](Value* piece) {
      return b.CreateBitCast(is_on(b, piece), b.getIntNTy(count));
    };
    // A test for no lane, or for all, needs the bits of only one register.
    for (llvm::User* each : llvm::make_early_inc_range(user.users())) {
      auto* test = llvm::dyn_cast<llvm::ICmpInst>(each);
      auto* wanted = test != nullptr && test->isEquality()
                         ? llvm::dyn_cast<llvm::ConstantInt>(test->getOperand(1))
                         : nullptr;
      if (wanted != nullptr && (wanted->isZero() || wanted->isMinusOne())) {
        Value* bits = bits_of(wanted->isZero() ? b.CreateOr(pieces) : b.CreateAnd(pieces));
        test->setOperand(0, bits);
        test->setOperand(1, llvm::ConstantInt::getSigned(bits->getType(), wanted->getSExtValue()));
      }
    }
    Value* all = nullptr;
    for (unsigned i = 0; i < pieces.size(); ++i) {
      Value* own =
          b.CreateShl(b.CreateZExt(bits_of(pieces[i]), user.getType()), uint64_t{i} * count);
      all = all != nullptr ? b.CreateOr(all, own) : own;
    }
    user.replaceAllUsesWith(all);
    unused_.append({all, &user});
  }

  unsigned register_bits_;
  /// Each after those that it is made of, but for phis.
  std::vector<Instruction*> masks_;
  llvm::EquivalenceClasses<Value*> groups_;
  std::map<Value*, std::map<unsigned, unsigned>> votes_;
  std::map<Value*, Pieces> pieces_;
  /// What may be left without users.
  llvm::SmallVector<llvm::WeakTrackingVH> unused_;
};

}  // namespace

void widen_masks(llvm::Function& function, unsigned register_bits) {
  if (!function.isDeclaration()) {
    llvm::removeUnreachableBlocks(function);
    MaskWidener(function, register_bits).run();
  }
}

}  // namespace kiln::cpu
