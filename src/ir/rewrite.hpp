#pragma once

// The ways in which passes change a function.

#include <functional>

#include "ir/builder.hpp"

namespace kiln::ir {

/// Values that stand for others from now on.
class Substitution {
 public:
  void set(Value from, Value to) { map_[from] = to; }
  void set(const Values& from, const Values& to);
  /// Follows replacements to their end.
  Value operator()(Value value) const;
  void apply(Inst& inst) const;

 private:
  ValueMap<Value> map_;
};

/// What to do with an instruction.
struct Edit {
  /// Keeps it.
  Edit() = default;
  /// Replaces its one result, or keeps it if given no value.
  Edit(Value replacement) : result(replacement), removes(bool(replacement)) {}
  /// Removes an instruction that has no result.
  static Edit remove() {
    Edit edit;
    edit.removes = true;
    return edit;
  }

  Value result;
  bool removes = false;
};

/// Offers `edit` each instruction in order, with its operands brought up to date and a builder
/// that stands before it. What the builder adds is not offered.
void rewrite(Function& function, const std::function<Edit(Builder&, Inst&)>& edit);

/// Appends copies of instructions, with new values and loop labels. `renamed` gains each of them,
/// and may already say what values from outside become. A jump to a loop outside is unchanged.
void copy_insts(Builder& builder, InstList::const_iterator first, InstList::const_iterator last,
                ValueMap<Value>& renamed);

/// What `value` became under `copy_insts`.
inline Value renamed_or_same(const ValueMap<Value>& renamed, Value value) {
  const Value found = renamed.at(value);
  return found ? found : value;
}

}  // namespace kiln::ir
