#include "backends/cpu/memory/transposes.hpp"

#include <bit>

#include "backends/cpu/plane_values.hpp"

namespace kiln::cpu {
namespace {

using llvm::FixedVectorType;
using llvm::Value;

/// x86 shuffles are cheap within this many bytes of a register.
constexpr unsigned block_bytes = 16;

unsigned count_of(const Value* vector) {
  return llvm::cast<FixedVectorType>(vector->getType())->getNumElements();
}

}  // namespace

Value* Transposer::load(llvm::Type* type, Value* address, u64 offset) {
  return b_.CreateAlignedLoad(type, b_.CreatePtrAdd(address, b_.getInt64(offset)), llvm::Align(1));
}

void Transposer::store(Value* value, Value* address, u64 offset) {
  b_.CreateAlignedStore(value, b_.CreatePtrAdd(address, b_.getInt64(offset)), llvm::Align(1));
}

Value* Transposer::part(Value* vector, unsigned first, unsigned count) {
  return count == count_of(vector)
             ? vector
             : b_.CreateShuffleVector(vector,
                                      pattern(count, [&](unsigned i) { return first + i; }));
}

/// The vectors have one length. If their number is not a power of two, the result is padded.
Value* Transposer::join(llvm::ArrayRef<Value*> vectors) {
  Columns level(vectors);
  level.resize(std::bit_ceil(level.size()), llvm::PoisonValue::get(vectors[0]->getType()));
  for (size_t count = level.size() / 2; count > 0; count /= 2) {
    const auto both = pattern(2 * count_of(level[0]), [](unsigned i) { return i; });
    for (size_t i = 0; i < count; ++i) {
      level[i] = b_.CreateShuffleVector(level[2 * i], level[2 * i + 1], both);
    }
  }
  return level[0];
}

Columns Transposer::split_word(Value* words) {
  llvm::Type* bits = FixedVectorType::get(b_.getIntNTy(8 * size_), lanes_);
  Columns columns;
  for (u64 shift = 0; shift < words->getType()->getScalarSizeInBits(); shift += u64{8} * size_) {
    Value* own = b_.CreateTrunc(shift == 0 ? words : b_.CreateLShr(words, shift), bits);
    columns.push_back(b_.CreateBitCast(own, bits->getWithNewType(element_)));
  }
  return columns;
}

Columns Transposer::load_interleaved(Value* address, unsigned stride, unsigned extent) {
  if (extent == stride && size_ < 4 && (stride * size_ == 2 || stride * size_ == 4)) {
    return split_word(
        load(FixedVectorType::get(b_.getIntNTy(8 * stride * size_), lanes_), address, 0));
  }
  // Narrow elements cannot be shuffled from block to block, so each block of a register gets its
  // own part of the memory.
  const unsigned in_register = std::min(lanes_, register_bytes_ / size_);
  const unsigned group = size_ < 4 ? std::min(in_register, block_bytes / size_) : in_register;
  const unsigned end = (lanes_ - 1) * stride + extent;
  std::vector<Columns> parts(extent);
  for (unsigned first = 0; first < lanes_; first += in_register) {
    // The last vector is moved back, so that it ends with the last run.
    const auto start_of = [&](unsigned lane, unsigned piece) {
      return std::min((first + lane - lane % group) * stride + piece * group, end - group);
    };
    Columns pieces;
    for (unsigned piece = 0; piece < stride; ++piece) {
      Columns blocks;
      for (unsigned lane = 0; lane < in_register; lane += group) {
        blocks.push_back(load(FixedVectorType::get(element_, group), address,
                              u64{start_of(lane, piece)} * size_));
      }
      pieces.push_back(size_ < 4 ? b_.CreateFreeze(join(blocks)) : join(blocks));
    }
    Value* all = join(pieces);
    for (unsigned offset = 0; offset < extent; ++offset) {
      parts[offset].push_back(
          b_.CreateShuffleVector(all, pattern(in_register, [&](unsigned lane) {
                                   const unsigned piece = (lane % group * stride + offset) / group;
                                   return piece * in_register + lane - lane % group +
                                          (first + lane) * stride + offset - start_of(lane, piece);
                                 })));
    }
  }
  Columns columns;
  for (const Columns& column : parts) {
    columns.push_back(join(column));
  }
  return columns;
}

void Transposer::store_interleaved(Value* address, const Columns& columns) {
  const auto stride = unsigned(columns.size());
  const unsigned group = std::min(lanes_, (size_ < 4 ? block_bytes : register_bytes_) / size_);
  for (unsigned lane = 0; lane < lanes_; lane += group) {
    Columns parts;
    for (Value* column : columns) {
      parts.push_back(part(column, lane, group));
    }
    Value* all = join(parts);
    for (unsigned first = 0; first < group * stride; first += group) {
      const auto sources = pattern(
          group, [&](unsigned i) { return (first + i) % stride * group + (first + i) / stride; });
      store(b_.CreateShuffleVector(all, sources), address, u64{lane * stride + first} * size_);
    }
  }
}

unsigned Transposer::word_bytes(unsigned piece_bytes) const {
  return std::max(size_, std::min(piece_bytes, 4U));
}

/// Transposes the 2x2 or 4x4 words that the rows have in each block.
Columns Transposer::transpose_in_blocks(const Columns& rows) {
  const auto side = unsigned(rows.size());
  const unsigned count = count_of(rows[0]);
  // Takes `grain` words from each in turn, from the lower or the upper half of each block.
  const auto unpack = [&](Value* x, Value* y, unsigned grain, unsigned half) {
    return b_.CreateShuffleVector(x, y, pattern(count, [&](unsigned i) {
                                    const unsigned at = i % side;
                                    return i - at + half * side / 2 + at / (2 * grain) * grain +
                                           at % grain + at / grain % 2 * count;
                                  }));
  };
  if (side == 2) {
    return {unpack(rows[0], rows[1], 1, 0), unpack(rows[0], rows[1], 1, 1)};
  }
  Columns result;
  for (unsigned half = 0; half < 2; ++half) {
    Value* upper = unpack(rows[0], rows[1], 1, half);
    Value* lower = unpack(rows[2], rows[3], 1, half);
    result.append({unpack(upper, lower, 2, 0), unpack(upper, lower, 2, 1)});
  }
  return result;
}

Columns Transposer::load_words(LaneAddress address, unsigned offset, unsigned bytes) {
  const unsigned count = bytes / word_bytes(bytes);
  llvm::Type* word = size_ == word_bytes(bytes) ? element_ : b_.getIntNTy(8 * word_bytes(bytes));
  if (bytes < block_bytes) {
    llvm::Type* piece = count == 1 ? word : b_.getDoubleTy();
    Value* all = llvm::PoisonValue::get(FixedVectorType::get(piece, lanes_));
    for (unsigned lane = 0; lane < lanes_; ++lane) {
      all = b_.CreateInsertElement(all, load(piece, address(lane), offset), lane);
    }
    all = b_.CreateBitCast(all, FixedVectorType::get(word, lanes_ * count));
    Columns words;
    for (unsigned i = 0; i < count; ++i) {
      words.push_back(b_.CreateShuffleVector(
          all, pattern(lanes_, [&](unsigned lane) { return lane * count + i; })));
    }
    return words;
  }
  const unsigned group = std::min(lanes_, register_bytes_ / word_bytes(bytes));
  std::vector<Columns> parts(count);
  for (unsigned first = 0; first < lanes_; first += group) {
    Columns rows;
    for (unsigned row = 0; row < count; ++row) {
      Columns blocks;
      for (unsigned lane = first + row; lane < first + group; lane += count) {
        blocks.push_back(load(FixedVectorType::get(word, count), address(lane), offset));
      }
      rows.push_back(join(blocks));
    }
    rows = transpose_in_blocks(rows);
    for (unsigned i = 0; i < count; ++i) {
      parts[i].push_back(rows[i]);
    }
  }
  Columns words;
  for (const Columns& each : parts) {
    words.push_back(join(each));
  }
  return words;
}

/// Eight elements of 16 bits for each lane. Each round interleaves a row with the one four below.
Columns Transposer::load_halves(LaneAddress address, unsigned offset) {
  constexpr unsigned side = 8;
  std::vector<Columns> parts(side);
  for (unsigned first = 0; first < lanes_; first += side) {
    Columns rows;
    for (unsigned lane = first; lane < first + side; ++lane) {
      rows.push_back(load(FixedVectorType::get(b_.getInt16Ty(), side), address(lane), offset));
    }
    for (unsigned round = 1; round < side; round *= 2) {
      Columns next;
      for (unsigned i = 0; i < side; ++i) {
        next.push_back(b_.CreateShuffleVector(
            rows[i / 2], rows[i / 2 + side / 2],
            pattern(side, [&](unsigned at) { return i % 2 * side / 2 + at / 2 + at % 2 * side; })));
      }
      rows = next;
    }
    for (unsigned i = 0; i < side; ++i) {
      parts[i].push_back(rows[i]);
    }
  }
  Columns columns;
  for (const Columns& each : parts) {
    columns.push_back(b_.CreateBitCast(join(each), FixedVectorType::get(element_, lanes_)));
  }
  return columns;
}

Columns Transposer::load_runs(LaneAddress address, const std::vector<bool>& is_wanted) {
  const auto extent = unsigned(is_wanted.size());
  Columns columns(extent);
  for (unsigned first = 0; first < extent; ++first) {
    if (!is_wanted[first] || columns[first] != nullptr) {
      continue;
    }
    unsigned count = std::min(block_bytes / size_, extent - first);
    while (!is_wanted[first + count - 1]) {
      --count;
    }
    count = std::bit_ceil(count) <= extent ? std::bit_ceil(count) : std::bit_floor(count);
    const unsigned start = std::min(first, extent - count);
    unsigned next = start;
    const bool has_halves = size_ == 2 && count * size_ == block_bytes && lanes_ % count == 0;
    for (Value* word : has_halves ? load_halves(address, start * size_)
                                  : load_words(address, start * size_, count * size_)) {
      for (Value* column :
           word->getType()->getScalarType() == element_ ? Columns{word} : split_word(word)) {
        columns[next] = columns[next] != nullptr ? columns[next] : column;
        ++next;
      }
    }
  }
  return columns;
}

void Transposer::store_words(LaneAddress address, unsigned offset, const Columns& words) {
  const auto count = unsigned(words.size());
  const unsigned bytes = words[0]->getType()->getScalarSizeInBits() / 8;
  if (count * bytes < block_bytes) {
    Value* all = words[0];
    if (count == 2) {
      all = b_.CreateShuffleVector(
          all, words[1], pattern(2 * lanes_, [&](unsigned i) { return i / 2 + i % 2 * lanes_; }));
      all = b_.CreateBitCast(all, FixedVectorType::get(b_.getDoubleTy(), lanes_));
    }
    for (unsigned lane = 0; lane < lanes_; ++lane) {
      store(b_.CreateExtractElement(all, lane), address(lane), offset);
    }
    return;
  }
  const unsigned group = std::min(lanes_, register_bytes_ / bytes);
  for (unsigned first = 0; first < lanes_; first += group) {
    Columns rows;
    for (Value* word : words) {
      rows.push_back(part(word, first, group));
    }
    rows = transpose_in_blocks(rows);
    for (unsigned lane = 0; lane < group; ++lane) {
      store(part(rows[lane % count], lane - lane % count, count), address(first + lane), offset);
    }
  }
}

void Transposer::store_runs(LaneAddress address, const Columns& columns) {
  for (unsigned first = 0, count = 1; first < columns.size(); first += count) {
    const auto* hole = std::find(columns.begin() + first, columns.end(), nullptr);
    const auto adjacent = unsigned(hole - columns.begin()) - first;
    count = std::max(1U, std::bit_floor(std::min(block_bytes / size_, adjacent)));
    if (adjacent == 0) {
      continue;
    }
    const unsigned in_word = word_bytes(count * size_) / size_;
    llvm::Type* bits = FixedVectorType::get(b_.getIntNTy(8 * size_), lanes_);
    llvm::Type* word = bits->getWithNewBitWidth(8 * size_ * in_word);
    Columns words;
    for (unsigned i = 0; i < count; ++i) {
      Value* own = columns[first + i];
      own = in_word == 1 ? own : b_.CreateZExt(b_.CreateBitCast(own, bits), word);
      if (i % in_word == 0) {
        words.push_back(own);
      } else {
        words.back() = b_.CreateOr(words.back(), b_.CreateShl(own, u64{8} * size_ * (i % in_word)));
      }
    }
    store_words(address, first * size_, words);
  }
}

}  // namespace kiln::cpu
