// Every branch and loop is built anew, with variables in place of its results and arguments.
//
// A construct's *level* is the cube if it holds a barrier, and otherwise the plane. A construct
// that is uniform at its level stays as it is. Any other is masked: it runs if some lane of its
// level is active, and a jump out of it only turns lanes off. Since some lane is active, an access
// with a uniform address needs no mask.

#include <algorithm>

#include "backends/cpu/lockstep/lockstep.hpp"
#include "backends/cpu/lockstep/walk_lanes.hpp"
#include "ir/analyses/control.hpp"
#include "ir/analyses/uniformity.hpp"
#include "ir/lowering/lowering.hpp"
#include "ir/rewrite.hpp"
#include "kiln/core/error.hpp"

namespace kiln::cpu {
namespace {

using namespace ir;

/// Which lanes run.
struct Mask {
  Value active;
  /// Some lane of the cube is active, but perhaps none of this plane.
  bool may_be_empty = false;
};

/// A place that terminators go to, with a variable for each value that they pass.
struct Join {
  Values variables;
  /// Whether several terminators may go here one after another, each with some lanes or none.
  bool masked = false;
  /// Whether each variable takes only the active lanes. One with a stride takes the whole plane.
  std::vector<bool> blends;
  /// If set, a variable that gathers the lanes that have arrived.
  Value arrived;
  /// No lane has arrived yet, so none has a value to keep.
  bool is_untouched = false;
};

struct LoopState {
  bool masked = false;
  bool at_cube_level = false;
  Label label{};
  Join after;
  Join continuing;
};

class Masker {
 public:
  Masker(Function& kernel, const Target& target, const Walks& walks)
      : kernel_(kernel), target_(target), walks_(walks), lanes_(kernel, target.plane_dim) {}

  void run() {
    // A strip masks its own padding.
    const bool is_ragged =
        kernel_.cube_dim() % target_.plane_dim != 0 &&
        !contains(kernel_.body, [](const Inst& inst) { return inst.op == Op::strip_cubes; });
    InstList old;
    old.splice(old.end(), kernel_.body.insts);
    Builder b(kernel_, kernel_.body, kernel_.body.insts.end(), kernel_.location);
    while (has_effect(old.front().op, declares)) {
      b.take(old, old.begin());
    }
    exit_is_masked_ = lanes_.exit_scope() < level(std::ranges::any_of(old, has_barrier));
    units_ = kernel_.is_called ? kernel_.params.back().value
             : is_ragged ? b.make(Op::lt, {b.make(Op::unit_pos, {}), b.index(kernel_.cube_dim())})
                         : b.boolean(true);
    emit(b, old, {units_}, nullptr, nullptr);
    b.finish(Op::exit);
  }

 private:
  static Scope level(bool at_cube_level) { return at_cube_level ? Scope::cube : Scope::plane; }

  static Value any(Builder& b, Value mask, bool at_cube_level) {
    return b.make(at_cube_level ? Op::cube_any : Op::plane_any, {mask});
  }

  bool loses_lanes(const Inst& construct) {
    return jumps_out(construct, [&](const Inst& jump) {
      return jump.op == Op::exit ? exit_is_masked_ : loops_[jump.label()].masked;
    });
  }

  Join make_join(Builder& b, const Values& values, bool masked, bool gathers) {
    Join made{.masked = masked};
    for (const Value value : values) {
      made.variables.push_back(fresh_variable(b, kernel_.type(value)));
      made.blends.push_back(masked && !lanes_.of(value).stride);
    }
    made.arrived = gathers ? fresh_variable(b, Scalar::boolean) : Value{};
    return made;
  }

  static Value fresh_variable(Builder& b, Type type) {
    const Value variable = b.variable(type);
    b.set(variable, b.zero(type));
    return variable;
  }

  static void arrive(Builder& b, const Join& to, const Values& values, Mask mask) {
    for (size_t i = 0; i < values.size(); ++i) {
      Value takes = to.blends[i] && !to.is_untouched ? mask.active : b.boolean(true);
      if (!to.blends[i] && mask.may_be_empty && to.masked) {
        takes = any(b, mask.active, false);
      }
      b.set(to.variables[i], b.select(takes, values[i], b.get(to.variables[i])));
    }
    if (to.arrived) {
      b.set(to.arrived, b.either(b.get(to.arrived), mask.active));
    }
  }

  /// Replaces the values, but for their uses in `except`.
  void receive(Builder& b, const Join& from, const Values& values, const Region* except = nullptr) {
    for (size_t i = 0; i < values.size(); ++i) {
      const Value received = b.get(from.variables[i]);
      kernel_.replace_uses(values[i], received, [&](const Inst& user) {
        return except == nullptr || user.region() != except;
      });
      originals_[received] = values[i];
    }
  }

  /// Moves `insts` to the builder, with masks. `loop` is set if they are the body of a masked loop
  /// that has no early `continue`.
  void emit(Builder b, InstList& insts, Mask mask, const Join* yield, const LoopState* loop) {
    while (!insts.empty()) {
      Inst& inst = insts.front();
      b.location = inst.location;
      if (is_terminator(inst.op)) {
        emit_terminator(b, inst, mask, yield);
        return;
      }
      if (inst.regions.empty()) {
        const Value own = inst.op == Op::load ? inst.mask() : Value();
        add_mask(b, inst, mask);
        b.take(insts, insts.begin());
        if (own) {
          zero_where_off(b, inst, own);
        }
        continue;
      }
      const Value survivors = emit_construct(b, inst, mask);
      insts.pop_front();
      if (!survivors) {
        continue;
      }
      mask.active = survivors;
      if (loop != nullptr) {
        b.break_unless(any(b, survivors, loop->at_cube_level), loop->label);
        mask.may_be_empty = loop->at_cube_level;
        continue;
      }
      const bool at_cube_level = std::ranges::any_of(insts, has_barrier);
      b.when(any(b, survivors, at_cube_level), [&](Builder& inside) {
        emit(inside, insts, {survivors, at_cube_level}, yield, nullptr);
      });
      return;
    }
  }

  void emit_terminator(Builder& b, const Inst& inst, Mask mask, const Join* yield) {
    if (inst.op == Op::yield) {
      arrive(b, *yield, inst.operands, mask);
    } else if (inst.op == Op::exit) {
      if (!exit_is_masked_) {
        b.finish(Op::exit);
      }
    } else {
      const LoopState& loop = loops_[inst.label()];
      arrive(b, inst.op == Op::break_ ? loop.after : loop.continuing, inst.operands, mask);
      if (!loop.masked) {
        b.finish(inst.op, {}, loop.label);
      }
    }
  }

  void add_mask(Builder& b, Inst& inst, Mask mask) {
    if (is_access(inst.op) || inst.op == Op::report || inst.op == Op::call) {
      const bool once = is_access(inst.op) && !has_effect(inst.op, atomic) &&
                        std::ranges::all_of(inst.operands, [&](Value v) { return is_uniform(v); });
      const Value needed = !once               ? mask.active
                           : mask.may_be_empty ? any(b, mask.active, false)
                                               : b.boolean(true);
      inst.set_mask(b.both(needed, inst.mask()));
    } else if (inst.op == Op::plane_all) {
      inst.operands.set(0, b.either(b.negate(mask.active), inst.operands[0]));
    } else if (inst.op == Op::plane_any || inst.op == Op::plane_ballot) {
      inst.operands.set(0, b.both(mask.active, inst.operands[0]));
    }
    const bool needs_all =
        inst.op == Op::plane_shuffle || inst.op == Op::plane_ballot || inst.op == Op::sync_plane;
    if (mask.active != units_ && (needs_all || inst.op == Op::barrier)) {
      Value missing = b.both(units_, b.negate(mask.active));
      missing = needs_all ? b.both(missing, any(b, mask.active, false)) : missing;
      add_report(b, needs_all ? FaultKind::plane_op : FaultKind::barrier, {}, b.index(0),
                 b.index(0), missing);
    }
  }

  /// Only a load's own mask must give 0. Nothing uses the lanes that control flow has turned off.
  void zero_where_off(Builder& b, const Inst& load, Value own) {
    if (kernel_.bits(own) != 1) {
      const Type type = kernel_.type(load.result());
      const Inst& choice = b.add(Op::select, {own, load.result(), b.zero(type)}, {type});
      kernel_.replace_uses(load.result(), choice.result(),
                           [&](const Inst& user) { return &user != &choice; });
      originals_[choice.result()] = load.result();
    }
  }

  /// The analysis knows only the old values, and `receive` replaces some.
  Variation variation(Value value) const {
    const Value old = originals_.at(value);
    return lanes_.of(old ? old : value);
  }

  bool is_uniform(Value value) const { return variation(value).is_uniform(); }

  /// Emits a branch or a loop. Returns the lanes that are active after it, or no value if it turns
  /// none off.
  Value emit_construct(Builder& b, Inst& inst, Mask mask) {
    const bool at_cube_level = has_barrier(inst);
    const bool loses = loses_lanes(inst);
    const Scope agreed =
        is_loop(inst.op) ? lanes_.loop_scope(inst) : variation(inst.operands[0]).scope;
    const bool masked = agreed < level(at_cube_level) || (at_cube_level && mask.may_be_empty) ||
                        (loses && is_loop(inst.op));
    const Join after = make_join(b, inst.results, masked, loses);
    const auto build = [&](Builder& inside) {
      const Mask entering = {mask.active, at_cube_level && (masked || mask.may_be_empty)};
      if (is_loop(inst.op) && agreed < Scope::plane &&
          walks_.from(inst.label()) >= target_.plane_dim) {
        emit_walk(inside, inst, {inst.first_values().begin(), inst.first_values().end()},
                  entering.active, after);
      } else if (inst.op == Op::for_) {
        require_uniform_bounds(inst);
        emit_for(inside, inst, entering, {masked, false, inst.label(), after, {}});
      } else if (inst.op == Op::loop) {
        emit_loop(inside, inst, entering, {masked, at_cube_level, {}, after, {}});
      } else if (masked) {
        emit_masked_branch(inside, inst, entering, after);
      } else {
        emit_uniform_branch(inside, inst, entering, after);
      }
    };
    if (mask.may_be_empty && !at_cube_level) {
      b.when(any(b, mask.active, false), build);
    } else {
      build(b);
    }
    receive(b, after, inst.results);
    return loses ? b.get(after.arrived) : Value{};
  }

  void emit_uniform_branch(Builder& b, Inst& old, Mask mask, const Join& after) {
    Inst& branch = b.add(old.op, old.operands, {}, old.attribute);
    branch.add_regions(old.regions.size());
    for (size_t i = 0; i < old.regions.size(); ++i) {
      Builder inside = b.at_end(branch.regions[i]);
      emit(inside, old.regions[i].insts, mask, &after, nullptr);
      inside.finish(Op::yield);
    }
  }

  void emit_masked_branch(Builder& b, Inst& old, Mask mask, const Join& after) {
    std::vector<std::pair<InstList*, Value>> arms;
    Value remaining = mask.active;
    for (size_t i = 0; i < old.regions.size(); ++i) {
      Value taking = remaining;
      if (i + 1 < old.regions.size()) {
        const Value chosen = old.op == Op::if_
                                 ? old.operands[0]
                                 : b.make(Op::eq, {old.operands[0], old.operands[i + 1]});
        taking = b.both(mask.active, chosen);
        remaining = b.both(remaining, b.negate(chosen));
      }
      arms.emplace_back(&old.regions[i].insts, taking);
    }
    // The first arm to give results need not blend them. If it does nothing else, an arm that no
    // lane takes then costs nothing at all.
    std::ranges::stable_partition(
        arms, [](const auto& arm) { return arm.first->front().op == Op::yield; });
    Join first = after;
    first.is_untouched = true;
    for (const auto& [arm, taking] : arms) {
      const Join* join = arm == arms[0].first ? &first : &after;
      if (arm->size() == 1) {
        // A lone terminator only passes values on under its mask, so it needs no branch.
        emit(b, *arm, {taking, true}, join, nullptr);
      } else {
        const bool at_cube_level = std::ranges::any_of(*arm, has_barrier);
        b.when(any(b, taking, at_cube_level), [&, insts = arm, lanes = taking](Builder& inside) {
          emit(inside, *insts, {lanes, at_cube_level}, join, nullptr);
        });
      }
    }
  }

  static Values values_of(Builder& b, const Join& join) {
    Values values;
    for (const Value variable : join.variables) {
      values.push_back(b.get(variable));
    }
    return values;
  }

  void emit_walk(Builder& b, const Inst& loop, const Values& first, Value lanes,
                 const Join& after) {
    const auto how = [&](Value value) { return variation(value); };
    arrive(b, after, walk_lanes(b, loop, first, lanes, how, target_.plane_dim), {lanes, true});
  }

  /// A `for` whose bounds the plane agrees on stays one, so that later passes know its index.
  void emit_for(Builder& b, Inst& old, Mask mask, LoopState state) {
    // Lanes that only `continue` are all back for the next trip.
    const bool sheds_lanes = state.masked && (!jumps_to(old, Op::break_).empty() || jumps_out(old));
    const bool one_way_round = continues_only_at_end(old);
    const Values args(old.carried().begin(), old.carried().end());
    const Join carried = make_join(b, args, state.masked && !one_way_round, sheds_lanes);
    Join entry = carried;
    entry.masked = false;
    entry.blends.assign(args.size(), false);
    arrive(b, entry, {old.first_values().begin(), old.first_values().end()}, mask);
    Inst& loop = b.add_for(old.start(), old.end(), old.step());
    loop.attribute = old.label();
    state.continuing = carried;
    // After a uniform `break`, the loop's results are what it carries.
    const Join after = state.after;
    if (!state.masked) {
      state.after = carried;
    }
    const LoopState& stored = loops_[old.label()] = std::move(state);

    Builder body = b.at_end(loop.body());
    kernel_.replace_uses(old.index(), loop.index());
    originals_[loop.index()] = old.index();
    receive(body, carried, args);
    Mask inside = mask;
    if (sheds_lanes) {
      inside.active = body.get(carried.arrived);
      body.set(carried.arrived, body.boolean(false));
    }
    const bool leaves_early = sheds_lanes && one_way_round;
    emit(body, old.body().insts, inside, nullptr, leaves_early ? &stored : nullptr);
    if (sheds_lanes && !one_way_round) {
      body.break_unless(any(body, body.get(carried.arrived), false), loop.label());
    }
    body.finish(Op::continue_, {}, loop.label());
    arrive(b, after, values_of(b, carried),
           sheds_lanes ? Mask{b.get(carried.arrived), true} : mask);
  }

  void emit_loop(Builder& b, Inst& old, Mask mask, LoopState state) {
    const Join carried = make_join(b, old.body().args, false, state.masked);
    arrive(b, carried, old.operands, mask);
    Inst& loop = b.add_loop();
    state.label = loop.label();
    const u32 walks_from = lanes_.loop_scope(old) < Scope::plane ? walks_.from(old.label()) : 0;
    if (walks_from > 0) {
      const Values reached = values_of(b, carried);
      for (size_t i = 0; i < reached.size(); ++i) {
        originals_[reached[i]] = old.body().args[i];
      }
      emit_walk(b, old, reached, b.get(carried.arrived), state.after);
    }
    Builder body = b.at_end(loop.body());
    const bool one_way_round = continues_only_at_end(old);
    state.continuing =
        make_join(body, old.continuing().args, state.masked && !one_way_round, state.masked);
    const LoopState& stored = loops_[old.label()] = std::move(state);

    receive(body, carried, old.body().args, &old.continuing());
    mask.active = stored.masked ? body.get(carried.arrived) : mask.active;
    if (walks_from > 0) {
      const Value count = body.make(Op::popcount, {body.make(Op::plane_ballot, {mask.active})});
      body.break_unless(body.make(Op::lt, {body.integer(Scalar::u64, walks_from), count}),
                        loop.label());
      body.set(carried.arrived, body.boolean(false));
    }
    emit(body, old.body().insts, mask, nullptr, stored.masked && one_way_round ? &stored : nullptr);
    if (stored.masked && !one_way_round) {
      body.break_unless(any(body, body.get(stored.continuing.arrived), stored.at_cube_level),
                        loop.label());
    }
    body.finish(Op::continue_, {}, loop.label());

    Builder next = b.at_end(loop.continuing());
    receive(next, carried, old.body().args);
    receive(next, stored.continuing, old.continuing().args);
    if (stored.masked) {
      mask.active = next.get(stored.continuing.arrived);
      next.set(carried.arrived, next.boolean(false));
    }
    emit(next, old.continuing().insts, mask, &carried, nullptr);
    next.finish(Op::yield);
  }

  void require_uniform_bounds(const Inst& loop) const {
    const auto agrees = [&](Value bound) { return lanes_.of(bound).is_uniform(); };
    if (!agrees(loop.start()) || !agrees(loop.end()) || !agrees(loop.step())) {
      throw CompilerBug(message_at(loop.location,
                                   "a bug in Kiln: this loop's bounds differ between lanes, and it "
                                   "was neither expanded nor walked."));
    }
  }

  Function& kernel_;
  const Target& target_;
  const Walks& walks_;
  Uniformity lanes_;
  /// The lanes that are not padding.
  Value units_;
  bool exit_is_masked_ = false;
  std::map<Label, LoopState> loops_;
  ValueMap<Value> originals_;
};

}  // namespace

void mask_divergence(Function& kernel, const Target& target, const Walks& walks) {
  if (kernel.is_called) {
    kernel.params.push_back(
        {kernel.add_parameter_value(Scalar::boolean), u32(kernel.params.size() + 1)});
  }
  Masker(kernel, target, walks).run();
}

}  // namespace kiln::cpu
