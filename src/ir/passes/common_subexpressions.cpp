#include <algorithm>
#include <unordered_map>

#include "core/hash.hpp"
#include "ir/analyses/reference.hpp"
#include "ir/passes/passes.hpp"
#include "ir/rewrite.hpp"

namespace kiln::ir {
namespace {

struct Expression {
  friend bool operator==(const Expression&, const Expression&) = default;

  Op op;
  Type type;
  Attribute attribute;
  Values operands;
  /// For a load: which state of its root's memory it sees.
  u64 version = 0;
};

struct ExpressionHash {
  size_t operator()(const Expression& expression) const {
    const auto* lane = std::get_if<Number>(&expression.attribute);
    const u64 seed = u64(expression.op) | (lane != nullptr ? lane->value : expression.version) << 8;
    return hash_bytes(expression.operands.data(), expression.operands.size() * sizeof(Value), seed);
  }
};

class Reuser {
 public:
  explicit Reuser(Function& function) : function_(function) {}

  void visit(Region& region) {
    const size_t known_outside = log_.size();
    for (auto inst = region.insts.begin(); inst != region.insts.end();) {
      if (inst->op == Op::report && repeats_report(*inst)) {
        inst = region.insts.erase(inst);
        continue;
      }
      if (const Value earlier = find_or_remember(*inst)) {
        function_.replace_uses(inst->result(), earlier);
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
  /// A unit's first fault is the one that counts, and this can only follow the earlier one's.
  bool repeats_report(const Inst& report) {
    return bool(remember({Op::report, {}, {}, {report.mask()}}, report.mask()));
  }

  Value find_or_remember(const Inst& inst) {
    if (!is_pure(inst.op) && inst.op != Op::check && inst.op != Op::load) {
      return {};
    }
    Expression expression{inst.op, function_.type(inst.result()), inst.attribute, inst.operands};
    if (inst.op == Op::load) {
      expression.version = version_of(inst.operands[0]);
    } else if (inst.op == Op::check) {
      // A second check of one index against one size can only repeat the first's fault.
      expression.attribute = Number{inst.as<BoundsCheck>().kind == FaultKind::slice};
      expression.operands.erase(expression.operands.begin());
    } else if (is_commutative(inst.op) && !is_float(expression.type.scalar)) {
      // Float operands keep their order. Contraction depends on it, and sorting by id would make it
      // depend on the host compiler's order of evaluation.
      std::ranges::sort(expression.operands);
    }
    return remember(std::move(expression), inst.result());
  }

  /// Records the expression's value. Gives its earlier value, if it has one.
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
    const Effects effects = effects_of(function_, inst);
    if (is_loop(inst.op)) {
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
      remember({Op::load, function_.type(stored), inst.attribute, address, version_of(address[0])},
               stored);
    }
  }

  Function& function_;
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
