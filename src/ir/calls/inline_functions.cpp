#include "core/format.hpp"
#include "ir/calls/calls.hpp"
#include "ir/rewrite.hpp"

namespace kiln::ir {
namespace {

// In instructions.
/// A function this short costs no more than its call does.
constexpr size_t short_function = 50;
/// The copies of one function may add this much, which compiles in a few hundredths of a second.
constexpr size_t growth_budget = 2000;
/// A math function becomes about this many.
constexpr size_t math_length = 30;
constexpr size_t longest_kernel = 2'000'000;

size_t length_of(const Function& function) {
  size_t length = 0;
  walk(function.body, [&](const Inst& inst) {
    length += is_math_function(inst.op) ? math_length : is_of(inst.op, Family::variable) ? 0 : 1;
  });
  return length;
}

/// Copies one function into one caller, for any number of calls. The copies share its declarations,
/// since no two of them run at once.
class Inliner {
 public:
  Inliner(Function& caller, const Function& callee) : caller_(caller), callee_(callee) {}

  void replace(Inst& call) {
    for (size_t i = 0; i < callee_.params.size(); ++i) {
      renamed_[callee_.params[i].value] = call.operands[i];
    }
    Builder b(caller_, call);
    // These stay if the function never ends.
    Values results;
    for (const Value result : call.results) {
      results.push_back(b.zero(caller_.type(result)));
    }
    for (const Inst& inst : callee_.body.insts) {
      if (inst.op == Op::give) {
        results = operands_of(inst);
      } else if (!has_effect(inst.op, declares)) {
        if (inst.op != Op::exit) {
          copy(b, inst);
        }
      } else if (!renamed_.at(inst.result())) {
        Builder there = b;
        there.location = inst.location;
        renamed_[inst.result()] =
            there.declare(inst.op, callee_.type(inst.result()), attribute_of(inst));
      }
    }
    caller_.replace_uses(call.results, results);
    call.erase();
  }

 private:
  Values operands_of(const Inst& inst) const {
    Values operands;
    for (const Value operand : inst.operands) {
      const auto bits = callee_.bits(operand);
      operands.push_back(bits ? caller_.constant(callee_.type(operand), *bits)
                              : renamed_.at(operand));
    }
    return operands;
  }

  Attribute attribute_of(const Inst& inst) {
    Attribute attribute = inst.attribute;
    const auto move_text = [&](TextId& text) {
      text = caller_.add_text(callee_.texts.at(size_t(text)));
    };
    if (auto* text = std::get_if<TextId>(&attribute)) {
      move_text(*text);
    } else if (auto* array = std::get_if<Allocation>(&attribute); array && array->contents) {
      move_text(*array->contents);
    } else if (auto* label = std::get_if<Label>(&attribute)) {
      *label = is_loop(inst.op) ? labels_[*label] = caller_.new_label() : labels_.at(*label);
    }
    return attribute;
  }

  void copy(Builder& b, const Inst& inst) {
    copy_translated(b, callee_, inst, renamed_, [this](const Inst& each) {
      return std::pair{operands_of(each), attribute_of(each)};
    });
  }

  Function& caller_;
  const Function& callee_;
  ValueMap<Value> renamed_;
  std::map<Label, Label> labels_;
};

size_t depth_of(const Region& region) {
  size_t depth = 0;
  for (const Inst& inst : region.insts) {
    for (const Region& nested : inst.regions) {
      depth = std::max(depth, 1 + depth_of(nested));
    }
  }
  return depth;
}

/// Takes the functions in order, so each has its own callees inlined before it is judged.
void inline_functions(Function& kernel, bool inlines_all) {
  std::vector<std::map<Function*, std::vector<Inst*>>> calls(kernel.functions.size());
  const auto find_calls = [&](Function& caller) {
    walk(caller.body, [&](Inst& inst) {
      if (inst.op == Op::call) {
        calls[inst.number()][&caller].push_back(&inst);
      }
    });
  };
  if (!calls.empty()) {
    find_calls(kernel);
    std::ranges::for_each(kernel.functions, find_calls);
  }
  for (size_t i = 0; i < calls.size(); ++i) {
    const Function& callee = kernel.functions[i];
    const size_t length = length_of(callee);
    const size_t depth = depth_of(callee.body);
    size_t count = 0;
    bool fits = true;
    for (const auto& [caller, sites] : calls[i]) {
      count += sites.size();
      fits = fits && depth + depth_of(caller->body) <= max_nesting &&
             caller->value_count() + length * sites.size() <= longest_kernel;
    }
    if (inlines_all && !fits) {
      fail_at(callee.location,
              format("kernel '{}' must have its functions inlined on this device, and with the {} "
                     "calls of '{}' it would pass {} instructions or {} nested blocks.",
                     kernel.name, count, callee.name, longest_kernel, max_nesting));
    }
    const bool pays = length <= short_function || length * count <= length + growth_budget;
    if (inlines_all || (fits && pays && !callee.is_noinline)) {
      for (const auto& [caller, sites] : calls[i]) {
        Inliner inliner(*caller, callee);
        for (Inst* call : sites) {
          inliner.replace(*call);
        }
      }
    }
  }
  remove_unused_functions(kernel);
}

}  // namespace

void inline_short_functions(Function& kernel) {
  inline_functions(kernel, false);
}

void inline_all_functions(Function& kernel) {
  inline_functions(kernel, true);
}

}  // namespace kiln::ir
