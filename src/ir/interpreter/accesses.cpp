// References, checks, loads, stores and atomics.

#include <algorithm>

#include "core/format.hpp"
#include "ir/analyses/reference.hpp"
#include "ir/folding/evaluate.hpp"
#include "ir/interpreter/machine.hpp"

namespace kiln::ir::interpreter {
namespace {

constexpr Index any_cube = -1;

/// `written` is false for a compare-exchange that failed, which counts as a read.
FaultKind kind_of(Op access, bool written = true) {
  return !written || !has_effect(access, writes) ? FaultKind::read
         : !has_effect(access, reads)            ? FaultKind::write
                                                 : FaultKind::update;
}

/// The value that an atomic stores.
u64 updated(Op op, Scalar type, u64 old, u64 first, u64 second) {
  if (op == Op::atomic_compare_exchange) {
    return second;
  }
  const std::optional<Op> join = combining_op(op);
  return join ? meaning_of(*join)({type, type, old, first}) : first;
}

}  // namespace

void Machine::derive_reference(Unit& unit, const Step& step) const {
  u64* const r = unit.registers.data();
  const u64 from = size_of(kernel_.type(step.inst->operands[0]).element());
  const u64 to = size_of(kernel_.type(step.inst->result()).element());
  const bool is_slice = step.inst->op == Op::slice;
  r[step.out] = r[step.in[0]] + (is_slice ? r[step.in[1]] * from : 0);
  r[step.out + 1] = is_slice ? r[step.in[2]] : r[step.in[0] + 1] * from / to;
}

void Machine::check(Unit& unit, const Step& step) {
  u64* const r = unit.registers.data();
  const Inst& inst = *step.inst;
  const auto kind = inst.as<BoundsCheck>().kind;
  const u64 index = r[step.in[1]];
  const u64 size = r[step.in[2]];
  const bool is_wanted = r[step.in[3]] != 0;
  const bool is_inside = kind == FaultKind::slice ? index <= size : index < size;
  r[step.out] = is_wanted && is_inside ? 1 : 0;
  if (is_wanted && !is_inside && !finding_) {
    const FaultSite site{inst.location, kind, describe_checked(kernel_, inst)};
    report(inst, unit, describe_deed(site, i64(index), i64(size)));
  }
}

void Machine::access(Unit& unit, const Step& step) {
  u64* const r = unit.registers.data();
  const Inst& inst = *step.inst;
  const Type type = kernel_.type(inst.operands[0]);
  if (!inst.results.empty()) {
    std::fill_n(r + step.out, type.width, 0);
  }
  if (r[step.in[inst.operands.size() - 1]] == 0) {
    return;
  }

  const Root& root = code_.roots[step.target];
  const u64 lane_bytes = size_of({type.scalar});
  const u64 bytes = lane_bytes * type.width;
  const u64 index = r[step.in[1]];
  const u64 length = r[step.in[0] + 1];
  const Wide offset = Wide(i64(r[step.in[0]])) + Wide(index) * bytes;
  // A kernel without checks gets here too.
  if (index >= length) {
    const FaultSite site{inst.location, kind_of(inst.op), describe(kernel_, inst.operands[0])};
    report(inst, unit, describe_deed(site, i64(index), i64(length)));
    return;
  }
  if (offset < 0 || offset + bytes > root_bytes_[step.target]) {
    report(inst, unit,
           describe_access(unit, step) + ", which reaches beyond " + describe(kernel_, root.value));
    return;
  }
  const auto load_lanes = [&](const auto& bits_at) {
    for (u32 lane = 0; lane < type.width; ++lane) {
      const u64 bits = bits_at(lane * lane_bytes);
      r[step.out + lane] = type.scalar == Scalar::boolean ? u64{bits != 0} : bits;
    }
  };
  if (root.space == Space::constant) {
    const char* const from = &code_.tables[root.place + u64(offset)];
    load_lanes([&](u64 at) { return read_bits(from + at, lane_bytes); });
    return;
  }
  const Place place =
      start_of(step.target, root.space == Space::local ? unit.local : cube_->shared) + u64(offset);

  const u64 changes_before = changes_;
  const bool reads_unwritten = has_effect(inst.op, reads) && !is_written(place, bytes);
  const bool wrote =
      has_effect(inst.op, atomic) ? update(unit, step, place) : has_effect(inst.op, writes);
  if (inst.op == Op::load) {
    load_lanes([&](u64 at) { return load(place + at, lane_bytes); });
  }
  for (u32 lane = 0; inst.op == Op::store && lane < type.width; ++lane) {
    store(place + lane * lane_bytes, r[step.in[2] + lane], lane_bytes);
  }
  if (is_contended_[step.target]) {
    look_for_race(unit, step, place.data, bytes, wrote,
                  inst.op == Op::store && changes_ == changes_before);
  }
  if (reads_unwritten) {
    note_unwritten(unit, step, wrote);
  }
  if (wrote && releases(inst.order())) {
    ++unit.now.releases;
  }
}

Place Machine::start_of(size_t root, Bytes& arrays) const {
  const u64 place = code_.roots[root].place;
  if (code_.roots[root].space != Space::global) {
    return {&arrays.data[place], &arrays.written[place]};
  }
  const Actual& buffer = launch_.actuals[place];
  return {buffer.data, buffer.written, speculation_ != nullptr && is_contended_[root]};
}

u64 Machine::load(const Place& from, u64 bytes) const {
  return from.is_buffered ? speculation_->load(from, bytes) : read_bits(from.data, bytes);
}

void Machine::store(const Place& to, u64 bits, u64 bytes) {
  changes_ += load(to, bytes) != read_bits(&bits, bytes) ? 1 : 0;
  write(to, bits, bytes);
}

void Machine::write(const Place& to, u64 bits, u64 bytes) const {
  if (to.is_buffered) {
    speculation_->store(to, bits, bytes);
  } else {
    write_bits(to.data, to.written, bits, bytes);
  }
}

bool Machine::is_written(const Place& place, u64 bytes) const {
  return place.is_buffered ? speculation_->is_written(place, bytes)
                           : std::count(place.written, place.written + bytes, 0) == 0;
}

bool Machine::update(Unit& unit, const Step& step, const Place& place) {
  u64* const r = unit.registers.data();
  const Inst& inst = *step.inst;
  const Scalar type = kernel_.type(inst.operands[0]).scalar;
  if (place.is_buffered && (inst.order() != Order::relaxed || has_fences_)) {
    // Only a cluster in its turn sees what the earlier ones have released.
    step_limit_ = 0;
  } else if (place.is_buffered && step.drops_result && inst.scope() == Scope::device) {
    if (const std::optional<Op> join = combining_op(inst.op)) {
      // This counts as no change, so a speculation misses no deadlock that a serial run would find.
      speculation_->defer_update(place, meaning_of(*join), type, r[step.in[2]]);
      return true;
    }
  }
  const u64 bytes = size_of({type});
  const u64 old = load(place, bytes);
  const bool wrote =
      inst.op == Op::atomic_compare_exchange ? old == r[step.in[2]] : has_effect(inst.op, writes);
  if (wrote) {
    store(place, updated(inst.op, type, old, r[step.in[2]], r[step.in[3]]), bytes);
  }
  if (!inst.results.empty() && !step.drops_result) {
    r[step.out] = old;
  }
  if (place.is_buffered) {
    speculation_->note_atomic(place, bytes, wrote);
  }
  synchronize(unit, inst, place.data, wrote);
  return wrote;
}

/// Applies an atomic's acquire and release. An update continues a release sequence, and a store
/// ends it.
void Machine::synchronize(Unit& unit, const Inst& inst, const std::byte* place, bool wrote) {
  if (inst.op == Op::atomic_store) {
    released_.erase(place);
  }
  if (inst.order() == Order::relaxed && !has_fences_) {
    return;
  }
  std::vector<VectorClock*> in_scope = {&released_[place][cube_->flat_pos]};
  if (inst.scope() == Scope::device) {
    in_scope.push_back(&released_[place][any_cube]);
  }
  for (size_t level = 0; level < in_scope.size() && has_effect(inst.op, reads); ++level) {
    if (acquires(inst.order()) || has_fences_) {
      (acquires(inst.order()) ? unit.known : unit.observed.at(level)).add(*in_scope[level]);
    }
  }
  for (size_t level = 0; level < in_scope.size() && wrote; ++level) {
    in_scope[level]->add(releases(inst.order()) ? unit.known : unit.fenced.at(level));
    if (releases(inst.order())) {
      in_scope[level]->add(unit.now);
    }
  }
}

void Machine::fence(Unit& unit, const Inst& inst) {
  const size_t levels = inst.scope() == Scope::device ? 2 : 1;
  for (size_t level = 0; level < levels && acquires(inst.order()); ++level) {
    unit.known.add(unit.observed.at(level));
  }
  for (size_t level = 0; level < levels && releases(inst.order()); ++level) {
    unit.fenced.at(level) = unit.known;
    unit.fenced.at(level).add(unit.now);
  }
  unit.now.releases += releases(inst.order()) ? 1 : 0;
}

void Machine::look_for_race(Unit& unit, const Step& step, const std::byte* place, u64 bytes,
                            bool wrote, bool changes_nothing) {
  const Inst& inst = *step.inst;
  // An async product may read its operands until it is waited for.
  const bool is_async = inst.op == Op::load && inst.scope() == Scope::group;
  const AccessRecord recorded{&inst, is_async ? start_on(unit, Queue::products, inst) : unit.now};
  const RacingAccess* racing =
      history_of(code_.roots[step.target].space)
          .add(reinterpret_cast<u64>(place), bytes, recorded,
               {unit.now, unit.known, wrote, has_effect(inst.op, atomic), changes_nothing});
  if (racing != nullptr) {
    report_race(unit, inst, describe_access(unit, step, wrote), *racing);
  }
}

void Machine::report_race(const Unit& unit, const Inst& inst, const std::string& deed,
                          const RacingAccess& racing) {
  if (finding_ && unwritten_read_ != racing.inst) {
    return;
  }
  finding_.reset();
  unwritten_read_ = nullptr;
  const std::string place = to_string(racing.inst->location);
  if (racing.when.unit >= cube_->units.size()) {
    const Op op = racing.inst->op;
    report(inst, unit, deed,
           format(" while the {} started at {} is in flight. {}",
                  op == Op::load ? "product" : "copy", place,
                  op == Op::load_box ? "Wait on its barrier first."
                                     : "Wait for it first, and then synchronise the units."));
    return;
  }
  constexpr std::array nouns = {"read", "write", "update"};
  report(inst, unit, deed,
         format(" in a race with the {} at {} (cube {}, unit {}). {}",
                nouns.at(size_t(kind_of(racing.inst->op, racing.wrote))), place, racing.when.cube,
                racing.when.unit,
                racing.when.cube != unit.now.cube &&
                        racing.when.cube / cluster_.size() == unit.now.cube / cluster_.size()
                    ? "Make these cubes of one cluster wait for each other first."
                : racing.when.cube != unit.now.cube
                    ? "Cubes run in any order: use two launches, or make both atomic."
                : is_async(inst.op) ? "Wait until it is done before the copy starts."
                                    : "Put a sync_cube() between them, or make both atomic."));
}

/// Reports a read of memory that nothing has written. If a unit that runs later writes it, the
/// report of that race replaces this one.
void Machine::note_unwritten(const Unit& unit, const Step& step, bool wrote) {
  if (!finding_) {
    report(*step.inst, unit, describe_access(unit, step, wrote) + ", which nothing has written");
    unwritten_read_ = step.inst;
  }
}

std::string Machine::describe_access(const Unit& unit, const Step& step, bool wrote) const {
  constexpr std::array verbs = {"read", "wrote", "updated"};
  return format("{} element {} of {}", verbs.at(size_t(kind_of(step.inst->op, wrote))),
                i64(unit.registers[step.in[1]]), describe(kernel_, step.inst->operands[0]));
}

}  // namespace kiln::ir::interpreter
