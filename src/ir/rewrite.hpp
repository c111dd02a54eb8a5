#pragma once

// The ways in which passes change a function.

#include <functional>

#include "ir/builder.hpp"

namespace kiln::ir {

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

/// Calls `edit` on each instruction in order, with a builder that inserts before it. The
/// instructions that the builder adds are not visited.
void rewrite(Function& function, const std::function<Edit(Builder&, Inst&)>& edit);

/// The operands and the attribute that an instruction's copy gets.
using Translate = std::function<std::pair<Values, Attribute>(const Inst&)>;

/// Appends a copy of an instruction of `source`, which may be another function, with all that is
/// nested in it. `renamed` gets the copy of each value that it defines.
Inst& copy_translated(Builder& builder, const Function& source, const Inst& inst,
                      ValueMap<Value>& renamed, const Translate& translate);

/// Appends copies of instructions, with new values and loop labels. `renamed` maps each old value
/// to its copy, and may already map values from outside. A jump to a loop outside is unchanged.
void copy_insts(Builder& builder, InstList::const_iterator first, InstList::const_iterator last,
                ValueMap<Value>& renamed);

/// Like `copy_insts` for one instruction. Gives the copy.
Inst& copy_inst(Builder& builder, const Inst& inst, ValueMap<Value>& renamed);

/// What `value` became under `copy_insts`.
inline Value renamed_or_same(const ValueMap<Value>& renamed, Value value) {
  const Value found = renamed.at(value);
  return found ? found : value;
}

}  // namespace kiln::ir
