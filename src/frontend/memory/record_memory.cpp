// Records loads, stores, atomics and barriers, with their bounds checks.

#include <algorithm>

#include "frontend/memory/either.hpp"
#include "ir/analyses/reference.hpp"

namespace kiln::detail::record {
namespace {

using ir::Op;
using ir::Value;

/// Marks a function's start. If `select` has chosen the view, the function calls itself for each
/// side, in a branch.
#define KILN_ON_EITHER_SIDE(call)                                                  \
  if (const auto sides = recorder.entry(place.reference).either) {                 \
    return on_either_side(*sides, place, [&](const Place& side) { return call; }); \
  }

template <class Access>
auto on_either_side(const Recorder::Either& sides, const Place& place, const Access& access) {
  using Result = decltype(access(place));
  const Handle branch = open_if(sides.condition, place.where);
  const auto record_side = [&](size_t side) {
    Handle value;
    if constexpr (std::is_void_v<Result>) {
      access(side_of(sides, side, place));
    } else {
      value = access(side_of(sides, side, place));
    }
    if (value.recording == 0) {
      close_block(place.where);
      return value;
    }
    return close_block_with(branch, value, place.where);
  };
  record_side(0);
  open_else(branch, place.where);
  return static_cast<Result>(record_side(1));
}

/// The mask of an access to an element. A tensor's is checked on each axis.
Value checked(Recorder& recorder, FaultKind kind, const Place& place, Value wanted = {}) {
  const Value reference = recorder.value(place.reference);
  const Recorder::Entry& index = recorder.entry(place.index);
  if (index.has_item) {
    wanted = wanted ? recorder.folding_builder().both(wanted, index.has_item) : index.has_item;
  }
  if (index.coordinates.empty() || !recorder.options().checked) {
    return recorder.checked(kind, reference, index.value, {}, wanted);
  }
  ir::Builder builder = recorder.builder();
  Value mask = wanted ? wanted : builder.boolean(true);
  u32 axis = 0;
  for (const auto& [position, extent] : index.coordinates) {
    mask =
        recorder.checked(kind, index.indexed ? index.indexed : reference, position, extent, mask);
    recorder.function().definition(mask)->as<ir::BoundsCheck>().axis =
        index.is_flat ? std::nullopt : std::optional(axis++);
  }
  return mask;
}

/// The mask of an access that may be out of bounds without a fault.
Value inside(Recorder& recorder, const Place& place) {
  ir::Builder builder = recorder.builder();
  const Recorder::Entry& index = recorder.entry(place.index);
  std::vector<Recorder::Coordinate> coordinates = index.coordinates;
  if (coordinates.empty()) {
    coordinates.push_back(
        {index.value, builder.make(Op::length, {recorder.value(place.reference)})});
  }
  Value mask;
  for (const auto& [position, extent] : coordinates) {
    const Value from_start = builder.make(Op::le, {builder.index(0), position});
    const Value within = builder.both(from_start, builder.make(Op::lt, {position, extent}));
    mask = mask ? builder.both(mask, within) : within;
  }
  return mask;
}

}  // namespace

void prefetch(const Place& place) {
  KILN_TRANSCRIBE(prefetch, place)
  Recorder& recorder = Recorder::at(place.where);
  KILN_ON_EITHER_SIDE(prefetch(side))
  recorder.add(Op::prefetch, {recorder.value(place.reference), recorder.value(place.index)}, {});
}

Handle load(const Place& place) {
  KILN_TRANSCRIBE(load, place)
  Recorder& recorder = Recorder::at(place.where);
  KILN_ON_EITHER_SIDE(load(side))
  const Value reference = recorder.value(place.reference);
  const Value index = recorder.value(place.index);
  const Value mask = checked(recorder, FaultKind::read, place);
  return recorder.remember(recorder.builder().make(Op::load, {reference, index, mask}));
}

Handle load_or(const Place& place, Handle fallback) {
  KILN_TRANSCRIBE(load_or, place, fallback)
  Recorder& recorder = Recorder::at(place.where);
  KILN_ON_EITHER_SIDE(load_or(side, fallback))
  ir::Builder builder = recorder.builder();
  const Value reference = recorder.value(place.reference);
  const Value index = recorder.value(place.index);
  const Value mask = inside(recorder, place);
  const Value loaded = builder.make(Op::load, {reference, index, mask});
  return recorder.remember(builder.select(mask, loaded, recorder.value(fallback)));
}

void store(const Place& place, Handle value) {
  KILN_TRANSCRIBE(store, place, value)
  Recorder& recorder = Recorder::at(place.where);
  KILN_ON_EITHER_SIDE(store(side, value))
  const Value reference = recorder.value(place.reference);
  const Value index = recorder.value(place.index);
  const Value mask = checked(recorder, FaultKind::write, place);
  recorder.builder().add(Op::store, {reference, index, recorder.value(value), mask});
}

Handle load_where(const Place& place, Handle wanted) {
  KILN_TRANSCRIBE(load_where, place, wanted)
  Recorder& recorder = Recorder::at(place.where);
  KILN_ON_EITHER_SIDE(load_where(side, wanted))
  const Value mask = checked(recorder, FaultKind::read, place, recorder.value(wanted));
  return recorder.remember(recorder.builder().make(
      Op::load, {recorder.value(place.reference), recorder.value(place.index), mask}));
}

void store_where(const Place& place, Handle value, Handle wanted) {
  KILN_TRANSCRIBE(store_where, place, value, wanted)
  Recorder& recorder = Recorder::at(place.where);
  KILN_ON_EITHER_SIDE(store_where(side, value, wanted))
  const Value mask = checked(recorder, FaultKind::write, place, recorder.value(wanted));
  recorder.builder().add(Op::store, {recorder.value(place.reference), recorder.value(place.index),
                                     recorder.value(value), mask});
}

void store_if_inside(const Place& place, Handle value) {
  KILN_TRANSCRIBE(store_if_inside, place, value)
  Recorder& recorder = Recorder::at(place.where);
  KILN_ON_EITHER_SIDE(store_if_inside(side, value))
  ir::Builder builder = recorder.builder();
  const Value reference = recorder.value(place.reference);
  const Value index = recorder.value(place.index);
  const Value mask = inside(recorder, place);
  builder.add(Op::store, {reference, index, recorder.value(value), mask});
}

Handle atomic(std::string_view name, const Place& place, std::initializer_list<Handle> values,
              Order order, Scope scope) {
  KILN_TRANSCRIBE(atomic, name, place, values, order, scope)
  Recorder& recorder = Recorder::at(place.where);
  KILN_ON_EITHER_SIDE(atomic(name, side, values, order, scope))
  ir::Function& function = recorder.function();
  const Op code = ir::op_named(name).value();
  const Value reference = recorder.value(place.reference);
  const ir::Type type = function.type(reference);
  const bool reads = ir::has_effect(code, ir::reads);
  // The kernel cannot see what an update of an Out reads, but the runtime must know of it.
  const auto param =
      std::ranges::find(function.params, ir::root_of(function, reference), &ir::Param::value);
  if (reads && param != function.params.end() && param->access == ir::Access::out) {
    param->access = ir::Access::inout;
  }

  ir::Values operands = {reference, recorder.value(place.index)};
  for (const Handle value : values) {
    operands.push_back(recorder.value(value));
  }
  const FaultKind kind = !reads                             ? FaultKind::write
                         : ir::has_effect(code, ir::writes) ? FaultKind::update
                                                            : FaultKind::read;
  operands.push_back(checked(recorder, kind, place));
  const Scope needed =
      type.space == ir::Space::shared && scope == Scope::device ? Scope::cube : scope;
  const ir::Inst& inst = recorder.add(code, operands, std::vector<ir::Type>(reads, type.element()),
                                      ir::MemoryAccess{0, needed, order});
  return reads ? recorder.remember(inst.result()) : Handle{};
}

void fence(Order order, Scope scope, Where where) {
  KILN_TRANSCRIBE(fence, order, scope, where)
  Recorder::at(where).add(Op::fence, {}, {}, ir::MemoryAccess{0, scope, order});
}

void sync_plane(Where where) {
  KILN_TRANSCRIBE(sync_plane, where)
  Recorder::at(where).builder().add(Op::sync_plane, {});
}

void barrier(Where where) {
  KILN_TRANSCRIBE(barrier, where)
  Recorder::at(where).builder().add(Op::barrier, {}, {}, Scope::cube);
}

u32 cluster_dim(Where where) {
  KILN_TRANSCRIBE(cluster_dim, where)
  return Recorder::at(where).options().cluster;
}

void sync_cluster(Where where) {
  KILN_TRANSCRIBE(sync_cluster, where)
  const Scope scope = cluster_dim(where) > 1 ? Scope::cluster : Scope::cube;
  Recorder::at(where).builder().add(Op::barrier, {}, {}, scope);
}

void keep_registers(u32 count, Where where) {
  KILN_TRANSCRIBE(keep_registers, count, where)
  Recorder::at(where).add(Op::keep_registers, {}, {}, ir::Number{count});
}

}  // namespace kiln::detail::record
