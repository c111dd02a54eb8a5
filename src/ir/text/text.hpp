#pragma once

// The text form of the IR, `.kir`. docs/ir.md has its grammar.

#include "ir/function.hpp"

namespace kiln::ir {

/// The parser reads this version and every earlier one. The printer writes the earliest that has
/// all of the kernel's ops.
inline constexpr u64 text_version = 4;

/// The version of the text form that first had an op.
inline u64 first_version(Op op) {
  constexpr std::array second = {Op::for_,      Op::in_lane,     Op::strip_cubes,
                                 Op::report_at, Op::start_phase, Op::start_walk};
  constexpr std::array fourth = {Op::call,  Op::give,      Op::dp4a,     Op::erfc, Op::cbrt,
                                 Op::exp10, Op::lgamma,    Op::tgamma,   Op::logb, Op::ldexp,
                                 Op::fmod,  Op::remainder, Op::nextafter};
  return std::ranges::count(fourth, op) != 0   ? 4
         : is_block_op(op)                     ? 3
         : std::ranges::count(second, op) != 0 ? 2
                                               : 1;
}

enum class SourceLines : bool { omit, keep };

/// Values and loops are numbered in order of appearance, so equal kernels print alike.
std::string print(const Function& function, SourceLines lines = SourceLines::keep);

/// Reads and verifies one kernel, with its device functions. An instruction without a source line
/// gets its own line in `path`. Throws UsageError with the path, the line and the cause.
Function parse(std::string_view text, std::string_view path);

}  // namespace kiln::ir
