#pragma once

// What every plan of a matmul starts from, and ends in.

#include "kiln/kernels/matmul.hpp"

namespace kiln::kernels {

inline bool is_packed(const Operand& operand) {
  return operand.scales().has_value();
}

/// The operands, once they are known to go together. Both have the output's batch.
struct Problem {
  Problem(const Operand& a, const Operand& b, detail::Where where);

  Index m() const { return output[output.size() - 2]; }
  Index n() const { return output.back(); }
  Index k() const { return left.shape().back(); }
  Index batches() const;
  Space space() const;
  /// The target's instruction for these types, if it has one.
  const MatrixShape* instruction(const Target& target, Scope scope) const;

  Operand left;
  Operand right;
  /// Of the multiplication.
  Scalar input;
  Scalar sum;
  std::vector<Index> output;
  /// Whether the stage loaders take the operands: neither is decoded, and their types do not mix.
  bool can_stage = true;
  /// Whether the destination needs the whole cube, which rules out persistent cubes.
  bool stores_by_cubes = false;
  /// How many cubes run at once, as far as the width of a tile follows that.
  Index workers = 8;
};

/// A plan without its tensors. It serves all operands with those shapes, strides and facts.
struct Recipe {
  /// Of the output.
  Index boxes = 0;
  /// Of K.
  Index parts = 1;
  std::function<SinkLaunch(const Operand& left, const Operand& right)> with;
};

using Planned = std::variant<Recipe, Refusal>;

/// The matmul in blocks. The sides of its usual tile are doubled `larger` times in turn.
Planned plan_in_blocks(const Target& target, const Problem& problem, Index k_parts, int larger);

}  // namespace kiln::kernels
