// Records arrays, slices, loads, stores, atomics and barriers, with their bounds checks.

#include <algorithm>

#include "core/format.hpp"
#include "frontend/recorder.hpp"
#include "ir/reference.hpp"

namespace kiln::detail::record {
namespace {

using ir::Op;
using ir::Value;

/// The mask of an access that must lie inside the reference.
Value checked(Recorder& recorder, FaultKind kind, Value reference, Value index, Value mask = {}) {
  ir::Builder builder = recorder.builder();
  mask = mask ? mask : builder.boolean(true);
  if (!recorder.options().checked) {
    return mask;
  }
  const Value size = builder.make(Op::length, {reference});
  return builder.make(Op::check, {reference, index, size, mask}, u64(kind));
}

/// The mask of an access to an element. A tensor's is checked on each axis.
Value checked(Recorder& recorder, FaultKind kind, const Place& place) {
  const Value reference = recorder.value(place.reference);
  const Recorder::Entry& index = recorder.entry(place.index);
  if (index.coordinates.empty() || !recorder.options().checked) {
    return checked(recorder, kind, reference, index.value);
  }
  ir::Builder builder = recorder.builder();
  Value mask = builder.boolean(true);
  u64 axis = 0;
  for (const auto& [position, extent] : index.coordinates) {
    mask = builder.make(Op::check, {reference, position, extent, mask}, u64(kind));
    recorder.function().definition(mask)->offset = axis++;
  }
  return mask;
}

/// The mask of an access that may lie outside on purpose.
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

Handle new_array(bool shared, TypePattern type, Index size, Where where) {
  Recorder& recorder = Recorder::at(where);
  if (size < 0 || size > Index(ir::max_array_length)) {
    recorder.fail(format("an array cannot have {} elements.", size));
  }
  const ir::Space space = shared ? ir::Space::shared : ir::Space::local;
  return recorder.remember(
      recorder.allocator().array(recorder.resolve(type), space, size, recorder.location()));
}

Handle slice(Handle reference, Handle offset, Handle count, Where where) {
  Recorder& recorder = Recorder::at(where);
  ir::Builder builder = recorder.builder();
  const Value whole = recorder.value(reference);
  const Value first = recorder.value(offset);
  Value length = recorder.value(count);
  if (recorder.options().checked) {
    // A negative count stands in for the end, so that one check refuses it too.
    const Value negative = builder.make(Op::lt, {length, builder.index(0)});
    const Value end = builder.select(negative, length, builder.make(Op::add, {first, length}));
    const Value starts_inside = checked(recorder, FaultKind::slice, whole, first);
    const Value fits = checked(recorder, FaultKind::slice, whole, end, starts_inside);
    length = builder.select(fits, length, builder.index(0));
  }
  return recorder.remember(builder.make(Op::slice, {whole, first, length}));
}

Handle reinterpret(Handle reference, TypePattern type, Where where) {
  Recorder& recorder = Recorder::at(where);
  const Value source = recorder.value(reference);
  const ir::Type view = recorder.resolve(type).in(recorder.function().type(source).space);
  return recorder.remember(recorder.add(Op::reinterpret, {source}, {view}).result());
}

Handle load(const Place& place) {
  Recorder& recorder = Recorder::at(place.where);
  const Value reference = recorder.value(place.reference);
  const Value index = recorder.value(place.index);
  const Value mask = checked(recorder, FaultKind::read, place);
  return recorder.remember(recorder.builder().make(Op::load, {reference, index, mask}));
}

Handle load_or(const Place& place, Handle fallback) {
  Recorder& recorder = Recorder::at(place.where);
  ir::Builder builder = recorder.builder();
  const Value reference = recorder.value(place.reference);
  const Value index = recorder.value(place.index);
  const Value mask = inside(recorder, place);
  const Value loaded = builder.make(Op::load, {reference, index, mask});
  return recorder.remember(builder.select(mask, loaded, recorder.value(fallback)));
}

void store(const Place& place, Handle value) {
  Recorder& recorder = Recorder::at(place.where);
  const Value reference = recorder.value(place.reference);
  const Value index = recorder.value(place.index);
  const Value mask = checked(recorder, FaultKind::write, place);
  recorder.builder().add(Op::store, {reference, index, recorder.value(value), mask});
}

void store_if_inside(const Place& place, Handle value) {
  Recorder& recorder = Recorder::at(place.where);
  ir::Builder builder = recorder.builder();
  const Value reference = recorder.value(place.reference);
  const Value index = recorder.value(place.index);
  const Value mask = inside(recorder, place);
  builder.add(Op::store, {reference, index, recorder.value(value), mask});
}

Handle atomic(std::string_view name, const Place& place, std::initializer_list<Handle> values) {
  Recorder& recorder = Recorder::at(place.where);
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
  ir::Inst& inst = recorder.add(code, operands, std::vector<ir::Type>(reads, type.element()));
  inst.scope = type.space == ir::Space::shared ? ir::Scope::cube : ir::Scope::device;
  return reads ? recorder.remember(inst.result()) : Handle{};
}

void barrier(Where where) {
  Recorder::at(where).builder().add(Op::barrier, {}).scope = ir::Scope::cube;
}

}  // namespace kiln::detail::record
