// The code for numbers that stands between the ops on blocks.

#include "core/format.hpp"
#include "ir/analyses/uniformity.hpp"
#include "ir/blocks/blocks.hpp"
#include "ir/rewrite.hpp"

namespace kiln::ir {
namespace {

void give_to_first_unit(Builder& b, Inst& inst) {
  const Value is_first = b.make(Op::eq, {b.make(Op::unit_pos, {}), b.index(0)});
  inst.set_mask(b.both(inst.mask(), is_first));
  if (inst.results.empty() || !b.function().is_used(inst.result())) {
    return;
  }
  Builder after = b.before(*inst.region(), std::next(inst.position()));
  const Value cell = b.declare(Op::array, b.type(inst.result()).in(Space::shared), Allocation{1});
  const Inst& store = after.add(Op::store, {cell, b.index(0), inst.result(), is_first});
  after.add(Op::barrier, {}, {}, Scope::cube);
  const Value seen = after.make(Op::load, {cell, b.index(0), b.boolean(true)});
  b.function().replace_uses(inst.result(), seen, [&](const Inst& user) { return &user != &store; });
}

void run_once(Function& kernel, Region& region) {
  std::vector<Inst*> all;
  for (Inst& inst : region.insts) {
    all.push_back(&inst);
  }
  for (Inst* inst : all) {
    Builder b(kernel, *inst);
    const bool is_seen =
        is_access(inst->op) && kernel.type(inst->operands[0]).space != Space::local;
    if (is_seen || inst->op == Op::fence) {
      b.add(Op::barrier, {}, {}, Scope::cube);
    }
    if ((is_seen && inst->op != Op::load) || inst->op == Op::print) {
      give_to_first_unit(b, *inst);
    }
    for (Region& nested : inst->regions) {
      if (!is_block_function(inst->op)) {
        run_once(kernel, nested);
      }
    }
  }
}

class UniformityCheck {
 public:
  UniformityCheck(Function& kernel, const Target& target)
      : kernel_(kernel), units_(kernel, target.plane_dim) {}

  /// `split` is the branch or loop, if any, that only some units may be in.
  void visit(const Region& region, const Inst* split) {
    for (const Inst& inst : region.insts) {
      const auto is_block = [&](Value value) { return kernel_.type(value).is_block(); };
      if (is_block_op(inst.op) || std::ranges::any_of(inst.operands, is_block)) {
        require_whole_cube(inst, split != nullptr ? split : partial_exit_);
      }
      if (is_block_op(inst.op)) {
        walk_inst(inst, [&](const Inst& each) { require_same_numbers(each, inst); });
        continue;
      }
      if (inst.op == Op::exit && split != nullptr) {
        partial_exit_ = split;
      }
      const bool splits = is_loop(inst.op) ? units_.loop_scope(inst) < Scope::cube
                                           : is_branch(inst.op) && differs(inst.operands[0]);
      for (const Region& nested : inst.regions) {
        visit(nested, split == nullptr && splits ? &inst : split);
      }
    }
  }

 private:
  bool differs(Value value) const { return units_.of(value).scope < Scope::cube; }

  void require_whole_cube(const Inst& inst, const Inst* split) const {
    if (split != nullptr) {
      fail_at(inst.location,
              format("in kernel '{}', the whole cube must reach each use of a block, and the "
                     "condition of the {} at line {} can differ among its {} units.",
                     kernel_.name, is_loop(split->op) ? "loop" : "branch", split->location.line,
                     kernel_.cube_dim()));
    }
  }

  void require_same_numbers(const Inst& inst, const Inst& block_op) const {
    for (const Value operand : inst.operands) {
      if (differs(operand)) {
        fail_at(block_op.location,
                format("in kernel '{}', a block takes the value of line {}, which can differ among "
                       "the cube's {} units. Pass such values through a shared array.",
                       kernel_.name, kernel_.owner_of(operand)->location.line, kernel_.cube_dim()));
      }
    }
  }

  const Function& kernel_;
  Uniformity units_;
  const Inst* partial_exit_ = nullptr;
};

}  // namespace

bool uses_blocks(const Function& kernel) {
  return kernel.blocks || contains(kernel.body, [&](const Inst& inst) {
           return is_block_op(inst.op) || std::ranges::any_of(inst.results, [&](Value result) {
                    return kernel.type(result).shape.rank() > 0;
                  });
         });
}

void require_uniform_blocks(Function& kernel, const Target& target) {
  if (kernel.cube_dim() > 1) {
    UniformityCheck(kernel, target).visit(kernel.body, nullptr);
  }
}

void run_scalar_code_once(Function& kernel, u32 units) {
  if (kernel.blocks) {
    kernel.blocks.reset();
    kernel.cube = {units, 1, 1};
    run_once(kernel, kernel.body);
  }
}

}  // namespace kiln::ir
