#pragma once

// Random programs in blocks, written in the DSL.

#include <algorithm>
#include <functional>

#include "fuzz/dice.hpp"
#include "kiln/blocks.hpp"

namespace fuzz {

inline constexpr Index most_results = 6;
inline constexpr Index most_block_elements = 4096;

/// A cube writes only its own positions on the first axis of `own`, `results` and `scattered`.
struct BlockMemory {
  TensorIn<f32> reals;
  /// Small whole numbers, whose products add up exactly in any order.
  TensorIn<Any<>> wholes;
  TensorInOut<f32> own;
  TensorOut<f32> results;
  In<f32> table;
  InOut<f32> scattered;
  InOut<i32> counts;
  /// From 0 to 3.
  Val<Index> trips;
};

struct BlockProgram {
  u64 seed = 0;
  /// All its numbers are small and whole, so that a device's rules for floats do not matter.
  bool is_portable = false;
  /// It is launched with units of its own, and has code for them.
  bool has_units = false;
};

void record_blocks(const BlockProgram& program, const BlockMemory& memory);

/// Whether the message refuses a program for the size of its blocks.
bool is_too_large(std::string_view message);

void compile_block_program(u64 seed, const Target& target);

/// Compares the programs of these seeds with the interpreter: lowered on `check`, and on each
/// device. Gives the exit status.
int run_block_programs(u64 first, u64 count, const std::vector<std::string>& devices, bool goes_on,
                       const std::function<void(u64, std::string_view)>& announce);

}  // namespace fuzz
