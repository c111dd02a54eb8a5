// A branch or loop that holds a barrier stays at cube level, outside the loops over planes, and so
// does one that jumps out in a kernel with barriers. Its results and arguments are kept in
// variables or scratch memory. All else moves into loops over planes.

#include <algorithm>
#include <utility>

#include "backends/cpu/lockstep/lockstep.hpp"
#include "backends/cpu/lockstep/plane_loops.hpp"
#include "ir/analyses/control.hpp"
#include "ir/lowering/counted_loops.hpp"
#include "ir/rewrite.hpp"

namespace kiln::cpu {
namespace {

using namespace ir;

bool needs_cube(const Inst& inst) {
  return contains(
      inst, [](const Inst& each) { return each.op == Op::barrier || each.op == Op::cube_any; });
}

bool is_cut(const Function& kernel) {
  return std::ranges::any_of(kernel.body.insts, needs_cube);
}

bool stays_at_cube_level(const Inst& inst, bool is_kernel_cut) {
  return !inst.regions.empty() && (needs_cube(inst) || (is_kernel_cut && jumps_out(inst)));
}

/// Leaves one `unit_pos`, at the top.
void gather_positions(Function& kernel) {
  Value position;
  rewrite(kernel, [&](Builder& builder, const Inst& inst) {
    if (!position && !has_effect(inst.op, declares)) {
      position = builder.make(Op::unit_pos, {});
    }
    return inst.op == Op::unit_pos ? position : Value{};
  });
}

class Cutter {
 public:
  Cutter(Function& kernel, const Target& target)
      : kernel_(kernel),
        lanes_(kernel, target.plane_dim),
        loops_(kernel, target, lanes_),
        is_cut_(is_cut(kernel)) {}

  void run() {
    InstList old;
    old.splice(old.end(), kernel_.body.insts);
    Builder cube(kernel_, kernel_.body, kernel_.body.insts.end(), kernel_.location);
    while (has_effect(old.front().op, declares)) {
      cube.take(old, old.begin());
    }
    emit(cube, old, {});
  }

 private:
  struct CubeLoop {
    Inst* old = nullptr;
    Label label{};
  };

  void emit(Builder cube, InstList& insts, const Values& yielded) {
    for (auto next = insts.begin(); next != insts.end();) {
      const auto inst = next++;
      cube.location = inst->location;
      if (inst->op == Op::barrier) {
        // The open loop is closed later, so that stores to scratch memory can still go into it. No
        // other unit sees those.
        barrier_due_ = true;
      } else if (inst->op == Op::cube_any) {
        emit_vote(cube, *inst);
      } else if (is_terminator(inst->op)) {
        emit_terminator(cube, *inst, yielded);
      } else if (stays_at_cube_level(*inst, is_cut_)) {
        emit_construct(cube, *inst);
      } else {
        place(cube, insts, inst);
      }
    }
  }

  void pass_barrier() {
    if (std::exchange(barrier_due_, false)) {
      loops_.close();
    }
  }

  void place(Builder& cube, InstList& from, InstList::iterator inst) {
    const auto is_for_cube = [&] {
      return lanes_.of(inst->result()).scope >= Scope::cube &&
             std::ranges::all_of(inst->operands,
                                 [&](Value v) { return loops_.is_ready_for_cube(v); });
    };
    const bool is_early_load = inst->op == Op::load && (barrier_due_ || !loops_.is_open());
    if (is_early_load) {
      pass_barrier();
    }
    if ((is_pure(inst->op) || is_early_load) && is_for_cube()) {
      inst->operands.transform([&](Value operand) { return loops_.for_cube(cube, operand); });
      loops_.outside(cube).take(from, inst);
    } else if (!loops_.defer(from, inst)) {
      pass_barrier();
      move_into_loop(cube, from, inst);
    }
  }

  void move_into_loop(Builder& cube, InstList& from, InstList::iterator inst) {
    loops_.inside(cube);
    walk_inst(*inst, [&](Inst& each) {
      each.operands.transform([&](Value operand) {
        return kernel_.type(operand).is_reference() ? operand : loops_.for_plane(cube, operand);
      });
      for (const Region& region : each.regions) {
        std::ranges::for_each(region.args, [&](Value arg) { loops_.define_inside(arg); });
      }
      std::ranges::for_each(each.results, [&](Value result) { loops_.define_inside(result); });
      // In a kernel without barriers, an exit goes on to the next plane.
      if (each.op == Op::exit) {
        each.op = Op::continue_;
        each.attribute = loops_.label();
      }
    });
    loops_.inside(cube).take(from, inst);
  }

  void emit_vote(Builder& cube, const Inst& vote) {
    const Value found = cube.variable(Scalar::boolean);
    const Value mask = loops_.for_plane(cube, vote.operands[0]);
    loops_.outside(cube).set(found, cube.boolean(false));
    Builder inside = loops_.inside(cube);
    inside.set(found, inside.either(inside.get(found), inside.make(Op::plane_any, {mask})));
    loops_.close();
    kernel_.replace_uses(vote.result(), cube.get(found));
  }

  void emit_terminator(Builder& cube, const Inst& inst, const Values& yielded) {
    if (inst.op == Op::continue_ || inst.op == Op::break_) {
      const CubeLoop loop = cube_loops_.at(inst.label());
      if (inst.op == Op::break_) {
        loops_.assign(cube, loop.old->results, inst.operands);
      } else {
        emit_continuing(cube, *loop.old, inst.operands);
      }
      cube.finish(inst.op, {}, loop.label);
    } else {
      loops_.assign(cube, inst.op == Op::yield ? yielded : Values(), inst.operands);
      cube.finish(inst.op);
    }
  }

  /// Each `continue` gets a copy of the continuing region, so that it assigns the body's arguments
  /// directly.
  void emit_continuing(Builder& cube, const Inst& loop, const Values& passed) {
    const Region& continuing = loop.continuing();
    ValueMap<Value> renamed;
    for (size_t i = 0; i < passed.size(); ++i) {
      renamed[continuing.args[i]] = passed[i];
    }
    Region copy(nullptr);
    Builder copier = cube.at_end(copy);
    copy_insts(copier, continuing.insts.begin(), continuing.insts.end(), renamed);
    for (const Inst& inst : continuing.insts) {
      for (const Value result : inst.results) {
        lanes_.add_copy(renamed[result], result);
      }
    }
    for (auto next = copy.insts.begin(); next->op != Op::yield;) {
      const auto inst = next++;
      place(cube, copy.insts, inst);
    }
    loops_.assign(cube, loop.body().args, copy.terminator().operands);
  }

  void emit_construct(Builder& cube, Inst& old) {
    for (const Value result : old.results) {
      loops_.define_stored(cube, result);
    }
    if (old.op == Op::loop) {
      for (const Value arg : old.body().args) {
        loops_.define_stored(cube, arg);
      }
      loops_.assign(cube, old.body().args, old.operands);
      Inst& loop = cube.add_loop();
      cube_loops_[old.label()] = {&old, loop.label()};
      emit(cube.at_end(loop.body()), old.body().insts, {});
      cube.at_end(loop.continuing()).finish(Op::yield);
      return;
    }
    loops_.close();
    Values operands = old.operands;
    operands[0] = loops_.for_cube(cube, operands[0]);
    Inst& branch = cube.add(old.op, operands);
    branch.add_regions(old.regions.size());
    for (size_t i = 0; i < old.regions.size(); ++i) {
      emit(cube.at_end(branch.regions[i]), old.regions[i].insts, old.results);
    }
  }

  Function& kernel_;
  Uniformity lanes_;
  PlaneLoops loops_;
  bool is_cut_;
  bool barrier_due_ = false;
  std::map<Label, CubeLoop> cube_loops_;
};

}  // namespace

void cut_at_barriers(Function& kernel, const Target& target) {
  // The cutter knows no `for`.
  expand_for_lockstep(kernel, target, [cut = is_cut(kernel)](const Inst& loop) {
    return stays_at_cube_level(loop, cut);
  });
  gather_positions(kernel);
  Cutter(kernel, target).run();
}

}  // namespace kiln::cpu
