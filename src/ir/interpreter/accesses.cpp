// References, checks, loads, stores and atomics.

#include <algorithm>
#include <cstring>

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
  Bytes& arrays = root.space == Space::local ? unit.local : cube_->shared;
  const Actual* buffer = root.space == Space::global ? &launch_.actuals[root.place] : nullptr;
  const u64 root_bytes =
      buffer != nullptr ? buffer->length * size_of(kernel_.type(root.value).element()) : root.bytes;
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
  if (offset < 0 || offset + bytes > root_bytes) {
    report(inst, unit,
           describe_access(unit, step) + ", which reaches beyond " + describe(kernel_, root.value));
    return;
  }
  const auto load_from = [&](const void* from) {
    for (u32 lane = 0; lane < type.width; ++lane) {
      u64& value = r[step.out + lane];
      std::memcpy(&value, static_cast<const char*>(from) + lane * lane_bytes, lane_bytes);
      value = type.scalar == Scalar::boolean ? u64{value != 0} : value;
    }
  };
  if (root.space == Space::constant) {
    load_from(&code_.tables[root.place + u64(offset)]);
    return;
  }
  std::byte* const place =
      (buffer != nullptr ? buffer->data : &arrays.data[root.place]) + u64(offset);
  u8* const written =
      (buffer != nullptr ? buffer->written : &arrays.written[root.place]) + u64(offset);

  const u64 changes_before = changes_;
  const bool is_unwritten = std::count(written, written + bytes, 0) != 0;
  const bool wrote =
      has_effect(inst.op, atomic) ? update(unit, step, place) : has_effect(inst.op, writes);
  if (inst.op == Op::load) {
    load_from(place);
  }
  for (u32 lane = 0; inst.op == Op::store && lane < type.width; ++lane) {
    store(place + lane * lane_bytes, &r[step.in[2] + lane], lane_bytes);
  }
  if (is_contended_[step.target]) {
    look_for_race(unit, step, place, bytes, wrote,
                  inst.op == Op::store && changes_ == changes_before);
  }
  if (is_unwritten && has_effect(inst.op, reads)) {
    note_unwritten(unit, step, wrote);
  }
  if (wrote) {
    std::fill_n(written, bytes, 1);
  }
  if (wrote && releases(inst.order())) {
    ++unit.now.releases;
  }
}

void Machine::store(std::byte* place, const void* value, size_t bytes) {
  changes_ += std::memcmp(place, value, bytes) != 0 ? 1 : 0;
  std::memcpy(place, value, bytes);
}

bool Machine::update(Unit& unit, const Step& step, std::byte* place) {
  u64* const r = unit.registers.data();
  const Inst& inst = *step.inst;
  const Scalar type = kernel_.type(inst.operands[0]).scalar;
  u64 old = 0;
  std::memcpy(&old, place, size_of({type}));
  const bool wrote =
      inst.op == Op::atomic_compare_exchange ? old == r[step.in[2]] : has_effect(inst.op, writes);
  if (wrote) {
    const u64 next = updated(inst.op, type, old, r[step.in[2]], r[step.in[3]]);
    store(place, &next, size_of({type}));
  }
  if (!inst.results.empty()) {
    r[step.out] = old;
  }
  synchronize(unit, inst, place, wrote);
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
