#include "ir/rewrite.hpp"

namespace kiln::ir {
namespace {

void rewrite_region(Function& function, Region& region, Substitution& substitution,
                    const std::function<Edit(Builder&, Inst&)>& edit) {
  for (auto inst = region.insts.begin(); inst != region.insts.end();) {
    substitution.apply(*inst);
    Builder builder(function, region, inst, inst->location);
    const Edit change = edit(builder, *inst);
    if (change.removes) {
      if (change.result) {
        substitution.set(inst->result(), change.result);
      }
      inst = region.insts.erase(inst);
      continue;
    }
    for (Region& nested : inst->regions) {
      rewrite_region(function, nested, substitution, edit);
    }
    ++inst;
  }
}

struct Copier {
  void copy(Builder& builder, const Inst& inst) {
    Inst& made = builder.add(inst.op, inst.operands, {}, inst.imm);
    made.scope = inst.scope;
    made.order = inst.order;
    made.offset = inst.offset;
    made.location = inst.location;
    for (Value& operand : made.operands) {
      operand = renamed_or_same(renamed, operand);
    }
    if (inst.op == Op::loop) {
      labels[inst.imm] = function.new_label();
    }
    if (info(inst.op).attribute == Attribute::label && labels.contains(inst.imm)) {
      made.imm = labels[inst.imm];
    }
    made.regions.resize(inst.regions.size());
    for (size_t i = 0; i < inst.regions.size(); ++i) {
      for (const Value arg : inst.regions[i].args) {
        renamed[arg] = made.regions[i].args.emplace_back(function.add_value(function.type(arg)));
      }
      Builder inside = builder.at_end(made.regions[i]);
      for (const Inst& nested : inst.regions[i].insts) {
        copy(inside, nested);
      }
    }
    for (const Value result : inst.results) {
      renamed[result] = function.add_result(made, function.type(result));
    }
  }

  Function& function;
  ValueMap<Value>& renamed;
  std::map<u64, u64> labels;
};

}  // namespace

void Substitution::set(const Values& from, const Values& to) {
  for (size_t i = 0; i < from.size(); ++i) {
    set(from[i], to[i]);
  }
}

Value Substitution::operator()(Value value) const {
  while (const Value next = map_.at(value)) {
    value = next;
  }
  return value;
}

void Substitution::apply(Inst& inst) const {
  for (Value& operand : inst.operands) {
    operand = (*this)(operand);
  }
}

void rewrite(Function& function, const std::function<Edit(Builder&, Inst&)>& edit) {
  Substitution substitution;
  rewrite_region(function, function.body, substitution, edit);
}

void copy_insts(Builder& builder, InstList::const_iterator first, InstList::const_iterator last,
                ValueMap<Value>& renamed) {
  Copier copier{builder.function(), renamed, {}};
  for (; first != last; ++first) {
    copier.copy(builder, *first);
  }
}

}  // namespace kiln::ir
