// Async copies and barriers.
//
// A copy moves its bytes at once, but the accesses are recorded in an epoch of its agent (see
// races.hpp). So a unit that accesses those bytes before it has synchronised with the copy's end
// races with it.

#include <cstring>
#include <ranges>

#include "core/format.hpp"
#include "ir/analyses/reference.hpp"
#include "ir/interpreter/machine.hpp"

namespace kiln::ir::interpreter {
namespace {

constexpr u32 no_phase = ~0U;
constexpr u32 agents_of_a_unit = 4;
/// The most arrivals or bytes that an mbarrier can count.
constexpr Index max_barrier_count = (1 << 20) - 1;

}  // namespace

u64 Machine::operand(const Unit& unit, Value value) const {
  return unit.registers[*code_.firsts.at(value)];
}

u32 Machine::agent_of(const Unit& unit, Queue queue) const {
  return (u32(queue) + 1) * u32(cube_->units.size()) + unit.now.unit;
}

Epoch Machine::start_on(Unit& unit, Queue queue, const Inst& inst) {
  Started& started = unit.started.at(size_t(queue));
  started.last = {&inst, {unit.now.cube, agent_of(unit, queue), no_phase, started.serial}};
  return started.last.when;
}

/// Checks and records an access to `count` elements, and gives their address. Null if any is out of
/// bounds.
Place Machine::access_elements(Unit& unit, const Step& step, Cube& in, Value reference, Index index,
                               Index count, bool writes, const Epoch& when) {
  const auto root = std::ranges::find(code_.roots, root_of(kernel_, reference), &Root::value);
  const auto root_number = size_t(root - code_.roots.begin());
  const u64 size = size_of(kernel_.type(reference).element());
  const Register first = *code_.firsts.at(reference);
  const Wide offset = Wide(i64(unit.registers[first])) + Wide(index) * size;
  const Op op = step.inst->op;
  const auto deed = [&] {
    return format("{} element {} of {}",
                  is_of(op, Family::split_barrier) ? "used the barrier at"
                  : writes                         ? "copied to"
                                                   : "copied from",
                  index, describe(kernel_, reference));
  };
  const auto length = Index(unit.registers[first + 1]);
  if (index < 0 || index > length - count || offset < 0 ||
      offset + Wide(count) * size > root_bytes_[root_number]) {
    report(*step.inst, unit, format("{}, which has {}", deed(), length));
    return {};
  }
  const Place place = start_of(root_number, in.shared) + u64(offset);
  if (is_contended_[root_number]) {
    if (const RacingAccess* racing = history_of(root->space)
                                         .add(reinterpret_cast<u64>(place.data), count * size,
                                              {step.inst, when}, {unit.now, unit.known, writes})) {
      report_race(unit, *step.inst, deed(), *racing);
    }
  }
  if (writes && !place.is_buffered) {
    std::fill_n(place.written, count * size, 1);
  } else if (!writes && !is_written(place, count * size)) {
    report(*step.inst, unit, deed() + ", which nothing has written");
  }
  return place;
}

void Machine::transfer(const Place& to, const Place& from, u64 bytes, Scalar type) const {
  const u64 size = size_of({type});
  for (u64 at = 0; at < bytes; at += size) {
    write(to + at, load(from + at, size), size);
  }
}

void Machine::copy(Unit& unit, const Step& step) {
  const Values& operands = step.inst->operands;
  const auto number = [&](size_t i) { return Index(operand(unit, operands[i])); };
  const Type type = kernel_.type(operands[0]);
  const Index lanes = std::clamp<Index>(number(4), 0, type.width);
  const Epoch when = start_on(unit, Queue::copies, *step.inst);
  const auto first = Index(u64(number(3)) * type.width);
  const Place from =
      lanes > 0 ? access_elements(unit, step, *cube_, operands[2], first, lanes, false, when)
                : Place();
  const Place to = access_elements(unit, step, *cube_, operands[0], number(1), 1, true, when);
  if (to.data != nullptr) {
    const u64 bytes = from.data != nullptr ? lanes * size_of({type.scalar}) : 0;
    transfer(to, from, bytes, type.scalar);
    std::memset(to.data + bytes, 0, size_of(type.element()) - bytes);
  }
}

void Machine::move_box(Unit& unit, const Step& step, Cube& in) {
  const BoxMove move(*step.inst);
  const auto number = [&](Value value) { return Index(operand(unit, value)); };
  const bool loads = step.inst->op == Op::load_box;
  const auto size = Index(size_of(kernel_.type(move.shared).element()));
  const Index columns = move.box.columns;
  const bool is_negative = std::ranges::any_of(move.start, [&](Value v) { return number(v) < 0; });
  if (u64(number(move.at)) * size % box_alignment(move.box.swizzle) != 0 ||
      u64(number(move.start.back())) * size % 16 != 0 || (is_negative && !loads)) {
    report(*step.inst, unit,
           format("moved a box that starts badly: at element {} of its array, and {} of its row",
                  number(move.at), number(move.start.back())));
    return;
  }
  BarrierState* barrier = loads ? barrier_at(unit, step, in, move.barriers, move.barrier) : nullptr;
  if (loads && barrier == nullptr) {
    return;
  }
  const Epoch when = loads ? Epoch{barrier->cube, barrier->agent, no_phase, barrier->ended}
                           : start_on(unit, Queue::stores, *step.inst);
  const Place near = access_elements(unit, step, in, move.shared, number(move.at),
                                     move.box.rows * columns, loads, when);
  for (Index i = 0; near.data != nullptr && i < move.box.rows * columns; ++i) {
    Wide far = number(move.offset);
    bool is_inside = true;
    for (size_t axis = 0, rank = move.start.size(); axis < rank && is_inside; ++axis) {
      const Wide position = Wide(number(move.start[axis])) + (axis + 1 == rank   ? i % columns
                                                              : axis + 2 == rank ? i / columns
                                                                                 : 0);
      is_inside = position >= 0 && position < number(move.extents[axis]);
      far += is_inside ? position * number(move.strides[axis]) : 0;
    }
    const Place own = near + swizzled_byte(i * size, move.box.swizzle);
    const Place other =
        is_inside ? access_elements(unit, step, in, move.tensor, Index(far), 1, !loads, when)
                  : Place();
    if (other.data != nullptr) {
      transfer(loads ? own : other, loads ? other : own, size, kernel_.type(move.shared).scalar);
    } else if (loads) {
      std::memset(own.data, 0, size);
    }
  }
  if (loads) {
    barrier->last_box = {step.inst, when};
    barrier->bytes -= move.box.rows * columns * size;
    end_phase_if_done(*barrier);
  }
}

BarrierState* Machine::barrier_at(Unit& unit, const Step& step, Cube& in, Value barriers,
                                  Value index) {
  const bool makes = step.inst->op == Op::barrier_init;
  const std::byte* place =
      access_elements(unit, step, in, barriers, Index(operand(unit, index)), 1, makes, unit.now)
          .data;
  if (place != nullptr && makes) {
    const auto arrivals = Index(operand(unit, step.inst->operands[2]));
    if (arrivals < 1 || arrivals > max_barrier_count || cube_->barriers.contains(place)) {
      report(*step.inst, unit, format("made a barrier twice, or for {} arrivals", arrivals));
    }
    const auto agent = u32(agents_of_a_unit * cube_->units.size() + cube_->barriers.size());
    cube_->barriers.insert({place, {unit.now.cube, agent, arrivals, arrivals}});
  }
  const auto found = in.barriers.find(place);
  if (found == in.barriers.end()) {
    report(*step.inst, unit, "used a barrier that has not been made");
  }
  return found != in.barriers.end() ? &found->second : nullptr;
}

void Machine::arrive(Unit& unit, const Step& step, BarrierState& barrier) {
  if (barrier.pending == 0) {
    report(*step.inst, unit,
           format("made one arrival too many at a barrier that takes {}", barrier.arrivals));
    return;
  }
  if (barrier.seen < barrier.ended) {
    report(
        *step.inst, unit,
        format("arrived at a barrier that takes {} arrivals before any wait saw its phase {} end",
               barrier.arrivals, barrier.ended - 1));
  }
  const bool is_signal = step.inst->op == Op::barrier_signal;
  const auto bytes = is_signal ? 0 : Index(operand(unit, step.inst->operands[2]));
  if (bytes < 0 || bytes > max_barrier_count) {
    report(*step.inst, unit,
           format("expected {} bytes, and the most is {}", bytes, max_barrier_count));
    return;
  }
  if (barrier.cube == unit.now.cube) {
    barrier.brought.add(unit.known);
    barrier.brought.add(unit.now);
  } else {
    VectorClock own = unit.known;
    own.add(unit.now);
    barrier.brought.add_for_shared(own);
  }
  ++unit.now.releases;
  barrier.bytes += bytes;
  --barrier.pending;
  end_phase_if_done(barrier);
}

void Machine::signal(Unit& unit, const Step& step) {
  const Values& operands = step.inst->operands;
  const u64 position = operand(unit, operands[2]);
  if (position >= cluster_.size()) {
    report(*step.inst, unit,
           format("arrived in cube {} of a cluster of {}", i64(position), cluster_.size()));
    return;
  }
  Cube& host = cluster_[position];
  if (&host != cube_) {
    host.visits[{unit.now.cube, unit.now.unit}] = {step.inst, unit.now};
  }
  if (BarrierState* barrier = barrier_at(unit, step, host, operands[0], operands[1])) {
    arrive(unit, step, *barrier);
  }
}

void Machine::end_phase_if_done(BarrierState& barrier) {
  if (barrier.pending == 0 && barrier.bytes == 0) {
    barrier.pending = barrier.arrivals;
    barrier.done = barrier.brought;
    barrier.done.add(barrier.cube, barrier.agent, ++barrier.ended);
    ++phases_ended_;
  }
}

bool Machine::pass_wait(Unit& unit, const Step& step, BarrierState& barrier) {
  if (barrier.ended % 2 == operand(unit, step.inst->operands[2])) {
    return false;
  }
  // A wait sees only the parity. Unless the unit knows that the phase before this one has ended, on
  // a device it could pass two phases early.
  if (unit.known.limit(unit.now.cube, barrier.agent) + 1 < barrier.ended) {
    report(*step.inst, unit,
           format("waited on the wrong phase: for phase {} of a barrier, with nothing to say that "
                  "phase {} has ended",
                  barrier.ended - 1, barrier.ended - 2));
  }
  barrier.seen = barrier.ended;
  unit.known.add(barrier.done);
  return true;
}

bool Machine::run_async(Unit& unit, const Step& step) {
  const Inst& inst = *step.inst;
  const auto close = [&](Queue queue) { return ++unit.started.at(size_t(queue)).serial; };
  if (inst.op == Op::copy_async) {
    copy(unit, step);
  } else if (inst.op == Op::commit_copies) {
    unit.groups.push_back(close(Queue::copies));
  } else if (inst.op == Op::wait_copies) {
    for (; unit.groups.size() > inst.number(); unit.groups.erase(unit.groups.begin())) {
      unit.known.add(unit.now.cube, agent_of(unit, Queue::copies), unit.groups.front());
    }
  } else if (inst.op == Op::wait_stores || inst.op == Op::wait_products) {
    const Queue queue = inst.op == Op::wait_products ? Queue::products : Queue::stores;
    unit.known.add(unit.now.cube, agent_of(unit, queue), close(queue));
  } else if (is_of(inst.op, Family::box_copy)) {
    for (Cube& cube : BoxMove(inst).is_for_cluster ? std::span(cluster_) : std::span(cube_, 1)) {
      move_box(unit, step, cube);
    }
  } else if (inst.op == Op::barrier_signal) {
    signal(unit, step);
  } else if (BarrierState* barrier =
                 barrier_at(unit, step, *cube_, inst.operands[0], inst.operands[1])) {
    if (inst.op == Op::barrier_track) {
      barrier->brought.add(unit.now.cube, agent_of(unit, Queue::copies), close(Queue::copies));
    } else if (inst.op == Op::barrier_arrive) {
      arrive(unit, step, *barrier);
    }
    return inst.op != Op::barrier_wait || pass_wait(unit, step, *barrier);
  }
  return true;
}

void Machine::report_barrier_deadlock(Unit& unit) {
  const Inst& wait = *unit.step->inst;
  const BarrierState& barrier =
      *barrier_at(unit, *unit.step, *cube_, wait.operands[0], wait.operands[1]);
  report(wait, unit,
         format("is in a deadlock: it waits for phase {} of a barrier, which has had {} of its {} "
                "arrivals, and {} bytes {} than they expected",
                barrier.ended, barrier.arrivals - barrier.pending, barrier.arrivals,
                std::abs(barrier.bytes), barrier.bytes < 0 ? "more" : "fewer"),
         ". Check the phase, and those counts.");
}

/// At a cube's end, reports each async op and each arrival from another cube that no unit waited
/// for.
void Machine::check_async_ops_ended() {
  std::vector<AccessRecord> last;
  for (const Unit& unit : cube_->units) {
    for (const Started& started : unit.started) {
      if (started.last.inst != nullptr) {
        last.push_back(started.last);
      }
    }
  }
  for (const auto& [place, barrier] : cube_->barriers) {
    if (barrier.last_box.inst != nullptr) {
      last.push_back(barrier.last_box);
    }
  }
  for (const AccessRecord& recorded : last) {
    if (std::ranges::none_of(cube_->units, [&](const Unit& unit) {
          return unit.known.covers(recorded.when, true);
        })) {
      const size_t agent = recorded.when.unit;
      report(
          *recorded.inst,
          cube_->units[agent < agents_of_a_unit * cube_->units.size() ? agent % cube_->units.size()
                                                                      : 0],
          format("ended with this {} in flight",
                 recorded.inst->op == Op::load ? "product" : "copy"),
          ". Wait for it first.");
    }
  }
  for (const auto& visit : cube_->visits | std::views::values) {
    const auto knows = [&](const Unit& unit) { return unit.known.covers(visit.when, true); };
    if (std::ranges::none_of(cube_->units, knows)) {
      report(*visit.inst, cluster_[visit.when.cube % cluster_.size()].units[visit.when.unit],
             format("arrived in cube {}, which may have ended", cube_->flat_pos),
             ". End the kernel with a sync_cluster().");
    }
  }
}

}  // namespace kiln::ir::interpreter
