#include "ir/rewrite.hpp"

namespace kiln::ir {
namespace {

void rewrite_region(Function& function, Region& region,
                    const std::function<Edit(Builder&, Inst&)>& edit) {
  for (auto inst = region.insts.begin(); inst != region.insts.end();) {
    Builder builder(function, *inst);
    const Edit change = edit(builder, *inst);
    if (change.removes) {
      if (change.result) {
        function.replace_uses(inst->result(), change.result);
      }
      inst = inst->erase();
      continue;
    }
    for (Region& nested : inst->regions) {
      rewrite_region(function, nested, edit);
    }
    ++inst;
  }
}

/// Copies within one function.
struct Copier {
  Inst& copy(Builder& builder, const Inst& inst) {
    return copy_translated(builder, function, inst, renamed,
                           [this](const Inst& each) { return translate(each); });
  }

  std::pair<Values, Attribute> translate(const Inst& inst) {
    Values operands = inst.operands;
    for (Value& operand : operands) {
      operand = renamed_or_same(renamed, operand);
    }
    if (is_loop(inst.op)) {
      labels[inst.label()] = function.new_label();
    }
    const bool is_renamed =
        std::holds_alternative<Label>(inst.attribute) && labels.contains(inst.label());
    return {std::move(operands), is_renamed ? Attribute(labels[inst.label()]) : inst.attribute};
  }

  Function& function;
  ValueMap<Value>& renamed;
  std::map<Label, Label> labels;
};

}  // namespace

void rewrite(Function& function, const std::function<Edit(Builder&, Inst&)>& edit) {
  rewrite_region(function, function.body, edit);
}

Inst& copy_translated(Builder& builder, const Function& source, const Inst& inst,
                      ValueMap<Value>& renamed, const Translate& translate) {
  auto [operands, attribute] = translate(inst);
  Inst& made = builder.add(inst.op, std::move(operands), {}, attribute);
  made.location = inst.location;
  made.add_regions(inst.regions.size());
  for (size_t i = 0; i < inst.regions.size(); ++i) {
    for (const Value arg : inst.regions[i].args) {
      renamed[arg] = made.regions[i].args.add(source.type(arg));
    }
    Builder inside = builder.at_end(made.regions[i]);
    for (const Inst& nested : inst.regions[i].insts) {
      copy_translated(inside, source, nested, renamed, translate);
    }
  }
  for (const Value result : inst.results) {
    renamed[result] = made.results.add(source.type(result));
  }
  return made;
}

Inst& copy_inst(Builder& builder, const Inst& inst, ValueMap<Value>& renamed) {
  return Copier{builder.function(), renamed, {}}.copy(builder, inst);
}

void copy_insts(Builder& builder, InstList::const_iterator first, InstList::const_iterator last,
                ValueMap<Value>& renamed) {
  Copier copier{builder.function(), renamed, {}};
  for (; first != last; ++first) {
    copier.copy(builder, *first);
  }
}

}  // namespace kiln::ir
