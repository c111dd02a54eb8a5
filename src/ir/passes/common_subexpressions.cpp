#include <algorithm>
#include <unordered_map>

#include "ir/passes/passes.hpp"
#include "ir/reference.hpp"
#include "ir/rewrite.hpp"

namespace kiln::ir {
namespace {

struct Expression {
  friend bool operator==(const Expression&, const Expression&) = default;

  Op op;
  Type type;
  u64 imm = 0;
  Values operands;
  /// For a load: which state of its root's memory it sees.
  u64 version = 0;
};

struct ExpressionHash {
  size_t operator()(const Expression& expression) const {
    u64 state = u64(expression.op) + expression.imm * 257 + expression.version * 65537;
    for (const Value operand : expression.operands) {
      state = state * 0x9e3779b97f4a7c15 + operand.id;
    }
    return state;
  }
};

class Reuser {
 public:
  explicit Reuser(Function& function) : function_(function) {}

  void visit(Region& region) {
    const size_t known_outside = log_.size();
    for (auto inst = region.insts.begin(); inst != region.insts.end();) {
      substitution_.apply(*inst);
      if (const Value earlier = find_or_remember(*inst)) {
        substitution_.set(inst->result(), earlier);
        inst = region.insts.erase(inst);
        continue;
      }
      if (!is_pure(inst->op)) {
        visit_effects(*inst);
      }
      ++inst;
    }
    for (; log_.size() > known_outside; log_.pop_back()) {
      available_.erase(log_.back());
    }
  }

 private:
  Value find_or_remember(const Inst& inst) {
    if (!is_pure(inst.op) && inst.op != Op::check && inst.op != Op::load) {
      return {};
    }
    Expression expression{inst.op, function_.type(inst.result()), inst.imm, inst.operands};
    if (inst.op == Op::load) {
      expression.version = version_of(inst.operands[0]);
    } else if (inst.op == Op::check) {
      // A second check of one index against one size can only repeat the first's fault.
      expression.imm = FaultKind(inst.imm) == FaultKind::slice;
      expression.operands.erase(expression.operands.begin());
    } else if (is_commutative(inst.op) && !is_float(expression.type.scalar)) {
      // Not floats: contraction goes by the order of operands, and compilers record in any order.
      std::ranges::sort(expression.operands);
    }
    return remember(std::move(expression), inst.result());
  }

  /// The value that the expression had already, if any.
  Value remember(Expression expression, Value value) {
    const auto [entry, is_new] = available_.try_emplace(expression, value);
    if (is_new) {
      log_.push_back(std::move(expression));
    }
    return is_new ? Value{} : entry->second;
  }

  u64 version_of(Value reference) {
    const auto [entry, is_new] = versions_.try_emplace(root_of(function_, reference));
    return is_new ? entry->second = ++last_version_ : entry->second;
  }

  void invalidate(const Effects& effects) {
    std::erase_if(versions_,
                  [&](auto entry) { return effects.may_change(function_, entry.first); });
  }

  void visit_effects(Inst& inst) {
    // Nested instructions may name references that have been removed.
    walk_inst(inst, [&](Inst& nested) { substitution_.apply(nested); });
    const Effects effects = effects_of(function_, inst);
    if (inst.op == Op::loop) {
      invalidate(effects);
    }
    for (Region& nested : inst.regions) {
      const std::map<Value, u64> before = versions_;
      visit(nested);
      versions_ = before;
    }
    invalidate(effects);
    if (inst.op == Op::store && function_.bits(inst.mask()) == 1) {
      const Value stored = inst.operands[2];
      const Values address = {inst.operands[0], inst.operands[1], inst.mask()};
      remember({Op::load, function_.type(stored), inst.imm, address, version_of(address[0])},
               stored);
    }
  }

  Function& function_;
  Substitution substitution_;
  std::unordered_map<Expression, Value, ExpressionHash> available_;
  std::vector<Expression> log_;
  std::map<Value, u64> versions_;
  u64 last_version_ = 0;
};

}  // namespace

void reuse_common_subexpressions(Function& kernel) {
  Reuser(kernel).visit(kernel.body);
}

}  // namespace kiln::ir
