#include "ir/calls/calls.hpp"
#include "ir/lowering/lowering.hpp"
#include "ir/passes/passes.hpp"
#include "ir/rewrite.hpp"

namespace kiln::ir {
namespace {

/// A report's size, cube and unit.
using Context = std::array<Value, 3>;

/// Whether a value can be had again at the end, for a few instructions and no register until then.
bool is_fixed(const Function& kernel, Value value, int depth = 0) {
  constexpr int max_depth = 2;
  const Inst* inst = kernel.definition(value);
  if (inst == nullptr) {
    return kernel.owner_of(value) == nullptr;
  }
  return is_pure(inst->op) && depth <= max_depth &&
         std::ranges::all_of(inst->operands,
                             [&](Value operand) { return is_fixed(kernel, operand, depth + 1); });
}

Value copy_of(Builder& b, Value value) {
  const Inst* inst = b.function().definition(value);
  if (inst == nullptr) {
    return value;
  }
  Values operands = inst->operands;
  for (Value& operand : operands) {
    operand = copy_of(b, operand);
  }
  return b.make(inst->op, b.type(value), operands, inst->attribute);
}

/// The state is a *code* and an index. The code is 0 until a unit faults. It then has the site,
/// plus one, and above that the number of the site's context.
class Deferrer {
 public:
  explicit Deferrer(Builder b) : code_(b.variable(Scalar::u32)), index_(b.variable(Scalar::i64)) {
    std::ranges::generate(kept_, [&] { return b.variable(Scalar::i64); });
  }

  void keep(Builder& b, const Inst& report) {
    const Function& kernel = b.function();
    const Value code = b.get(code_);
    const Value is_first = b.both(report.mask(), b.make(Op::eq, {code, b.zero(Scalar::u32)}));
    const auto set = [&](Value variable, Value value) {
      b.set(variable, b.select(is_first, value, b.get(variable)));
    };
    Context context;
    for (size_t i = 0; i < context.size(); ++i) {
      const bool has_room = contexts_.size() + 1 < most_contexts;
      context.at(i) =
          has_room && is_fixed(kernel, report.operands[i + 1]) ? report.operands[i + 1] : Value();
      if (!context.at(i)) {
        set(kept_.at(i), report.operands[i + 1]);
      }
    }
    const size_t number = std::ranges::find(contexts_, context) - contexts_.begin();
    if (number == contexts_.size()) {
      contexts_.push_back(context);
    }
    set(code_, b.integer(Scalar::u32, number << site_bits | (report.number() + 1)));
    set(index_, report.operands[0]);
  }

  /// A function reports its own fault as it ends. It is told of an earlier one, which must win, by
  /// a negative unit.
  void silence_after_fault(Builder& b, Inst& call) const {
    const size_t unit = cube_operand(call) + 1;
    const Value is_clean = b.make(Op::eq, {b.get(code_), b.zero(Scalar::u32)});
    call.operands.set(unit, b.select(is_clean, call.operands[unit], b.index(-1)));
  }

  /// Reports the kept fault, which is from one of the sites so far.
  void report(Builder& before) const {
    if (contexts_.empty()) {
      return;
    }
    const Value code = before.get(code_);
    before.when(before.make(Op::ne, {code, before.zero(Scalar::u32)}), [&](Builder& b) {
      const Value number = b.make(Op::shr, {code, b.integer(Scalar::u32, site_bits)});
      Values operands = {b.get(index_)};
      for (size_t i = 0; i < kept_.size(); ++i) {
        Value chosen;
        for (size_t each = 0; each < contexts_.size(); ++each) {
          if (each > 0 && contexts_[each].at(i) == contexts_[each - 1].at(i)) {
            continue;
          }
          const Value own =
              contexts_[each].at(i) ? copy_of(b, contexts_[each].at(i)) : b.get(kept_.at(i));
          chosen =
              chosen ? b.select(b.make(Op::lt, {number, b.integer(Scalar::u32, each)}), chosen, own)
                     : own;
        }
        operands.push_back(chosen);
      }
      const Value site = b.both(b.make(Op::add, {code, b.integer(Scalar::u32, -1)}),
                                b.integer(Scalar::u32, (1 << site_bits) - 1));
      operands.insert(operands.end(),
                      {b.cast(site, Scalar::i64),
                       b.function().is_called ? b.make(Op::le, {b.index(0), operands.back()})
                                              : b.boolean(true)});
      b.add(Op::report_at, operands);
    });
  }

 private:
  static constexpr size_t most_contexts = size_t{1} << (32 - site_bits);

  Value code_;
  Value index_;
  /// For the parts of a context that are not fixed, and so have no value there.
  Context kept_;
  std::vector<Context> contexts_;
};

}  // namespace

void defer_reports(Function& kernel) {
  const auto is_one = [](const Inst& inst) { return inst.op == Op::report; };
  if (!contains(kernel.body, is_one)) {
    return;
  }
  Deferrer deferrer(Builder(kernel, kernel.body.insts.back()));
  // An exit in a loop may follow any check of that loop, so each statement's checks come first.
  for (Inst& statement : kernel.body.insts) {
    std::vector<Inst*> exits;
    walk_inst(statement, [&](Inst& inst) {
      if (inst.op == Op::exit) {
        exits.push_back(&inst);
      } else if (is_one(inst)) {
        Builder b(kernel, inst);
        deferrer.keep(b, inst);
      } else if (inst.op == Op::call) {
        Builder b(kernel, inst);
        deferrer.silence_after_fault(b, inst);
      }
    });
    for (const Inst* exit : exits) {
      Builder b(kernel, *exit);
      deferrer.report(b);
    }
  }
  rewrite(kernel,
          [&](Builder&, const Inst& inst) { return is_one(inst) ? Edit::remove() : Edit(); });
  promote_locals(kernel);
  simplify(kernel);
}

}  // namespace kiln::ir
