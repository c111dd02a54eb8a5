// Runs each unit until it must wait for others.

#include "ir/interpreter/machine.hpp"

#include <algorithm>

#include "core/format.hpp"
#include "ir/analyses/reference.hpp"

namespace kiln::ir::interpreter {
namespace {

using Kind = Step::Kind;

/// How often a loop is tested for a deadlock, in trips. The length of most short cycles divides it.
constexpr u64 trips_between_deadlock_tests = 5040;

bool is_at_collective_op(const Unit& unit) {
  return unit.step->kind == Kind::collective_op;
}

bool is_at_wait(const Unit& unit) {
  return unit.step->inst->op == Op::barrier_wait;
}

bool has_ended(const Step& test, const u64* registers) {
  const Wide distance = integer_value(test.type, registers[test.in[1]]) -
                        integer_value(test.type, registers[test.in[0]]);
  const Wide step = integer_value(test.result, registers[test.in[2]]);
  return step > 0 ? distance <= 0 : step == 0 || distance >= 0;
}

u64 stepped_index(const Step& step, const u64* registers) {
  const Wide next = integer_value(step.type, registers[step.in[0]]) +
                    integer_value(step.result, registers[step.in[2]]);
  return integer_bits(step.type, std::clamp(next, lowest(step.type), highest(step.type)));
}

/// The size of the narrowest number that the kernel could address in a space.
u64 grain_of(const Function& kernel, Space space) {
  u64 grain = sizeof(u64);
  walk(kernel.body, [&](const Inst& inst) {
    for (const Value operand : inst.operands) {
      const Type type = kernel.type(operand);
      grain = type.space == space ? std::min<u64>(grain, size_of({type.scalar})) : grain;
    }
  });
  return grain;
}

}  // namespace

Machine::Machine(const Function& kernel, const Code& code, const Launch& launch)
    : kernel_(kernel),
      code_(code),
      launch_(launch),
      has_fences_(contains(kernel.body, [](const Inst& inst) { return inst.op == Op::fence; })),
      first_registers_(code.registers),
      global_history_(grain_of(kernel, Space::global), false),
      shared_history_(grain_of(kernel, Space::shared), true) {
  const Unit model{.trips = std::vector<u64>(code.loop_count)};
  for (size_t i = 0; i < kernel.params.size(); ++i) {
    const Type type = kernel.type(kernel.params[i].value);
    const bool is_buffer = type.is_reference();
    first_registers_[code.parameters[i] + (is_buffer ? 1 : 0)] =
        is_buffer ? launch.actuals[i].length : launch.actuals[i].bits & all_ones(type.scalar);
  }
  cluster_.assign(kernel.cluster_dim, {std::vector(kernel.cube_dim(), model)});
  const Effects effects = effects_of(kernel);
  for (const Root& root : code.roots) {
    root_bytes_.push_back(root.space == Space::global
                              ? launch.actuals[root.place].length *
                                    size_of(kernel.type(root.value).element())
                              : root.bytes);
    is_contended_.push_back(root.space != Space::local && root.space != Space::scratch &&
                            std::ranges::any_of(effects.written, [&](Value written) {
                              return may_alias(kernel, root.value, written);
                            }));
  }
}

bool Machine::tracks_every_written_byte() const {
  const auto overlap = [&](size_t a, size_t b) {
    const auto start = [&](size_t i) { return reinterpret_cast<u64>(launch_.actuals[i].data); };
    return start(a) < start(b) + root_bytes_[b] && start(b) < start(a) + root_bytes_[a];
  };
  // The first roots are the parameters.
  for (size_t a = 0; a < kernel_.params.size(); ++a) {
    for (size_t b = 0; b < kernel_.params.size(); ++b) {
      if (is_contended_[a] && !is_contended_[b] && overlap(a, b)) {
        return false;
      }
    }
  }
  return true;
}

Outcome Machine::run(Index cluster) {
  steps_ = 0;
  shared_history_.clear();
  for (Index flat_pos = cluster * std::ssize(cluster_); Cube& cube : cluster_) {
    cube_ = &cube;
    start_cube(flat_pos++);
  }
  const bool has_ended = run_cluster() && step_limit_ != 0;
  return {has_ended, finding_.has_value(), steps_};
}

Outcome Machine::speculate(Index cluster, Speculation& speculation, u64 step_limit) {
  speculation.clear();
  speculation_ = &speculation;
  step_limit_ = step_limit;
  released_.clear();
  finding_.reset();
  unwritten_read_ = nullptr;
  return run(cluster);
}

bool Machine::try_commit(Speculation& speculation, const Outcome& outcome) {
  const bool is_finding_final = finding_ && unwritten_read_ == nullptr;
  if (!outcome.has_ended || (outcome.has_finding && !is_finding_final) ||
      speculation.conflicts_with(global_history_)) {
    return false;
  }
  speculation.commit(global_history_);
  return true;
}

void Machine::start_cube(Index flat_pos) {
  const auto [x, y, z] = launch_.cubes;
  Cube& cube = *cube_;
  cube.flat_pos = flat_pos;
  cube.pos = {flat_pos % x, flat_pos / x % y, flat_pos / x / y};
  cube.shared.reset(code_.shared_bytes);
  released_.erase(released_.lower_bound(cube.shared.data.data()),
                  released_.lower_bound(cube.shared.data.data() + cube.shared.data.size()));
  for (u32 number = 0; Unit& unit : cube.units) {
    unit.now = {u32(flat_pos), number++};
    unit.step = code_.steps.data();
    unit.is_waiting = false;
    unit.registers = first_registers_;
    unit.local.reset(code_.local_bytes);
    unit.known = {};
    unit.fenced = {};
    unit.observed = {};
    unit.started = {};
    unit.groups.clear();
  }
  cube.barriers.clear();
  cube.visits.clear();
}

bool Machine::run_cluster() {
  const auto find = [&](const auto& test) -> Unit* {
    for (Cube& cube : cluster_) {
      cube_ = &cube;
      if (const auto found = std::ranges::find_if(cube.units, test); found != cube.units.end()) {
        return &*found;
      }
    }
    return nullptr;
  };
  while (true) {
    const u64 ended_before = phases_ended_;
    for (Cube& cube : cluster_) {
      cube_ = &cube;
      if (!run_cube()) {
        return false;
      }
    }
    if (Unit* held = find(is_at_wait)) {
      if (phases_ended_ == ended_before) {
        report_barrier_deadlock(*held);
        return false;
      }
    } else if (const Unit* caller = find(is_at_collective_op)) {
      if (!pass_cluster_barrier(*caller)) {
        return false;
      }
    } else {
      break;
    }
  }
  for (Cube& cube : cluster_) {
    cube_ = &cube;
    check_async_ops_ended();
  }
  return true;
}

bool Machine::run_cube() {
  const std::span<Unit> units = cube_->units;
  while (true) {
    for (size_t first = 0; first < units.size(); first += launch_.plane_dim) {
      if (!run_plane(
              units.subspan(first, std::min<size_t>(launch_.plane_dim, units.size() - first)))) {
        return false;
      }
    }
    const auto caller = std::ranges::find_if(units, is_at_collective_op);
    if (caller == units.end() || !std::ranges::all_of(units, &Unit::is_waiting) ||
        caller->step->inst->scope() == Scope::cluster) {
      return true;
    }
    if (!are_together(units, *caller)) {
      return false;
    }
    // Another cube may yet end the phase that they wait for.
    if (!pass(units, *caller->step)) {
      return true;
    }
  }
}

/// Runs the plane until it ends or waits for another. Returns false if it can never go on.
bool Machine::run_plane(std::span<Unit> plane) {
  const auto is_at_plane_op = [](const Unit& unit) {
    return is_plane_op(unit.step->inst->op) || unit.step->inst->op == Op::sync_plane;
  };
  while (std::ranges::all_of(plane, [&](Unit& unit) { return unit.is_waiting || advance(unit); })) {
    const auto caller = std::ranges::find_if(plane, is_at_plane_op);
    if (caller == plane.end() || !std::ranges::all_of(plane, &Unit::is_waiting)) {
      return true;
    }
    if (!are_together(plane, *caller)) {
      break;
    }
    pass(plane, *caller->step);
  }
  return false;
}

/// Runs the unit to its next collective op, wait or exit. Returns false if it is in an endless
/// loop, or past the step limit.
bool Machine::advance(Unit& unit) {
  u64* const r = unit.registers.data();
  earlier_.step = nullptr;
  for (const Step* next = unit.step;;) {
    const Step& step = *next++;
    ++steps_;
    const auto jump = [&] { next = &code_.steps[step.target]; };
    switch (step.kind) {
      case Kind::compute:
        r[step.out] =
            step.meaning({step.type, step.result, r[step.in[0]], r[step.in[1]], r[step.in[2]]});
        break;
      case Kind::move:
        r[step.out] = r[step.in[0]];
        break;
      case Kind::jump:
        jump();
        break;
      case Kind::jump_unless:
        if (r[step.in[0]] != r[step.in[1]]) {
          jump();
        }
        break;
      case Kind::jump_at_end:
        if (has_ended(step, r)) {
          jump();
        }
        break;
      case Kind::step_index:
        r[step.in[0]] = stepped_index(step, r);
        break;
      case Kind::enter_loop:
        unit.trips[step.out] = 0;
        break;
      case Kind::next_trip:
        unit.step = &step;
        if (steps_ > step_limit_ ||
            (++unit.trips[step.out] % trips_between_deadlock_tests == 0 && is_stuck(unit))) {
          return false;
        }
        jump();
        break;
      case Kind::position:
        r[step.out] = position(unit, *step.inst);
        break;
      case Kind::reference:
        derive_reference(unit, step);
        break;
      case Kind::check:
        check(unit, step);
        break;
      case Kind::access:
        access(unit, step);
        break;
      case Kind::fence:
        fence(unit, *step.inst);
        break;
      case Kind::async:
        if (!run_async(unit, step)) {
          unit.step = &step;
          return true;
        }
        break;
      case Kind::fail:
        if (r[step.in[0]] != 0) {
          const FaultSite site{{}, FaultKind::assertion, kernel_.text_of(*step.inst)};
          report(*step.inst, unit, describe_deed(site, 0, 0));
        }
        break;
      case Kind::collective_op:
      case Kind::exit:
        unit.step = &step;
        unit.is_waiting = true;
        return true;
    }
  }
}

/// A unit whose registers and memory are as they were some trips ago can go on only if another unit
/// acts. No device promises that one will.
bool Machine::is_stuck(const Unit& unit) {
  if (earlier_.step != unit.step || earlier_.changes != changes_ ||
      earlier_.registers != unit.registers) {
    earlier_ = {unit.step, changes_, unit.registers};
    return false;
  }
  report(*unit.step->inst, unit, "is in a deadlock: this loop changes nothing and never ends",
         ". Units can wait for each other only at a sync_cube(), and cubes not at all.");
  return true;
}

u64 Machine::position(const Unit& unit, const Inst& inst) const {
  if (is_of(inst.op, Family::grid_position)) {
    const auto axis = inst.as<GridAxis>();
    const auto [x, y, z] = launch_.cubes;
    if (axis == GridAxis::flat) {
      return inst.op == Op::cube_pos ? cube_->flat_pos : x * y * z;
    }
    return inst.op == Op::cube_pos ? cube_->pos[size_t(axis)] : launch_.cubes[size_t(axis)];
  }
  return inst.op == Op::lane_pos    ? unit.now.unit % launch_.plane_dim
         : inst.op == Op::plane_pos ? unit.now.unit / launch_.plane_dim
                                    : unit.now.unit;
}

void Machine::report(const Inst& inst, const Unit& unit, const std::string& deed,
                     const std::string& rest) {
  if (!finding_) {
    finding_ = message_at(inst.location, format("kernel '{}' {} (cube {}, unit {}){}", kernel_.name,
                                                deed, unit.now.cube, unit.now.unit, rest));
  }
}

}  // namespace kiln::ir::interpreter
