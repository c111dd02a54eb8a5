// No edit here moves a name or parts units that were together, so the program stays sound.

#include "conformance/random/program.hpp"

namespace conformance::random {
namespace {

using S = Statement::Kind;

bool declares(const Statement& statement) {
  return statement.kind == S::variable || statement.kind == S::value ||
         statement.kind == S::exchange || statement.kind == S::plane_sum;
}

void shrink_block(Block& block, const std::function<bool()>& still_fails) {
  for (auto i = std::ssize(block) - 1; i >= 0; --i) {
    const Statement original = block[i];
    if (declares(original)) {
      block[i] = {original.kind == S::variable ? S::variable : S::value, 0, {Expression{}}};
      if (!still_fails()) {
        block[i] = original;
      }
      continue;
    }
    block.erase(block.begin() + i);
    if (!still_fails()) {
      for (Block& nested : block.insert(block.begin() + i, original)->blocks) {
        shrink_block(nested, still_fails);
      }
    }
  }
}

}  // namespace

void shrink(Program& program, const std::function<bool(const Program&)>& fails) {
  // What one round takes out can free more for the next.
  for (int round = 0; round < 2; ++round) {
    shrink_block(program.body, [&] { return fails(program); });
  }
}

}  // namespace conformance::random
