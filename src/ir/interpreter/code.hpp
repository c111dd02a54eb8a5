#pragma once

// A kernel as a flat list of steps on registers, so that a unit can stop anywhere and go on later.
//
// A number has one register, and a line one for each lane. A reference has two: its offset in bytes
// from its root, and its length.

#include "ir/folding/evaluate.hpp"
#include "ir/function.hpp"

namespace kiln::ir::interpreter {

using Register = u32;

struct Step {
  enum class Kind : u8 {
    /// Computes one lane of a lane-wise op, by calling `meaning`.
    compute,
    move,
    jump,
    /// Jumps unless `in[0]` equals `in[1]`.
    jump_unless,
    /// The test of a `for`: jumps once the index `in[0]` has reached the end `in[1]` in the
    /// direction of the step `in[2]`. The index is of `type`, and the step of `result`.
    jump_at_end,
    /// Adds a `for`'s step to its index, with saturation. Its operands are those of `jump_at_end`.
    step_index,
    /// Starts to count the trips of loop `out`.
    enter_loop,
    /// Counts a trip of loop `out`, and jumps.
    next_trip,
    // The rest run `inst` as a whole.
    position,
    reference,
    check,
    access,
    fence,
    fail,
    /// An async copy or an op on a split barrier. At a wait, the unit stops until the phase has
    /// ended.
    async,
    /// A barrier or a plane op: the unit stops until its whole scope is there.
    collective_op,
    exit,
  };

  Kind kind = Kind::exit;
  Scalar type = Scalar::boolean;
  Scalar result = Scalar::boolean;
  /// For an atomic update: nothing uses its result.
  bool drops_result = false;
  Register out = 0;
  /// The first register of each operand.
  std::array<Register, 5> in = {};
  /// For a jump, the step that it goes to. For an access, an index into `roots`, and for a
  /// collective op, one into `nests`.
  u32 target = 0;
  Meaning meaning = nullptr;
  const Inst* inst = nullptr;
};

struct Root {
  Value value;
  Space space = Space::global;
  /// A buffer's index among the parameters, or an array's offset in its space.
  u64 place = 0;
  /// The size of an array.
  u64 bytes = 0;
};

struct Code {
  /// Math functions and prints must have been lowered. The kernel must outlive this.
  explicit Code(const Function& kernel);

  std::vector<Step> steps;
  /// The registers that a unit starts with, which hold the constants.
  std::vector<u64> registers;
  /// The first register of each parameter.
  std::vector<Register> parameters;
  std::vector<Root> roots;
  /// The first register of each value that has one.
  ValueMap<std::optional<Register>> firsts;
  /// The loops around each collective op.
  std::vector<std::vector<u32>> nests;
  /// The bytes of the constant space.
  std::string tables;
  u32 loop_count = 0;
  u64 shared_bytes = 0;
  u64 local_bytes = 0;
};

}  // namespace kiln::ir::interpreter
