// Records arrays, slices, loads, stores, atomics and barriers, with their bounds checks.

#include <algorithm>

#include "core/format.hpp"
#include "frontend/recorder.hpp"
#include "ir/analyses/reference.hpp"

namespace kiln::detail::record {
namespace {

using ir::Op;
using ir::Value;

/// In the IR, an array of structs is one of unsigned integers. This gives how many each struct
/// takes.
Index parts_of(Recorder& recorder, Value reference, u32 struct_bytes) {
  return struct_bytes == 0
             ? 1
             : Index(struct_bytes / size_of(recorder.function().type(reference).element()));
}

Value element_count(Recorder& recorder, Value reference, u32 struct_bytes) {
  ir::Builder builder = recorder.builder();
  const Value length = builder.make(Op::length, {reference});
  const Index parts = parts_of(recorder, reference, struct_bytes);
  return parts == 1 ? length : builder.make(Op::div, {length, builder.index(parts)});
}

/// The mask of an access to an element. A tensor's is checked on each axis.
Value checked(Recorder& recorder, FaultKind kind, const Place& place, Value wanted = {}) {
  const Value reference = recorder.value(place.reference);
  const Recorder::Entry& index = recorder.entry(place.index);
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

Handle new_array(bool shared, TypePattern type, Index size, Where where) {
  KILN_TRANSCRIBE(new_array, shared, type, size, where)
  Recorder& recorder = Recorder::at(where);
  if (size < 0 || size > Index(ir::max_array_length)) {
    recorder.fail(format("an array cannot have {} elements.", size));
  }
  const ir::Space space = shared ? ir::Space::shared : ir::Space::local;
  const ir::Type element = recorder.resolve(type);
  const Index parts = std::max<Index>(1, Index(type.struct_bytes / size_of(element.element())));
  return recorder.remember(
      recorder.allocator().array(element, space, size * parts, recorder.location()));
}

Handle size(Handle reference, TypePattern type, Where where) {
  KILN_TRANSCRIBE(size, reference, type, where)
  Recorder& recorder = Recorder::at(where);
  return recorder.remember(element_count(recorder, recorder.value(reference), type.struct_bytes));
}

void prefetch(const Place& place) {
  KILN_TRANSCRIBE(prefetch, place)
  Recorder& recorder = Recorder::at(place.where);
  recorder.add(Op::prefetch, {recorder.value(place.reference), recorder.value(place.index)}, {});
}

Handle slice(Handle reference, TypePattern type, Handle offset, Handle count, Where where) {
  KILN_TRANSCRIBE(slice, reference, type, offset, count, where)
  Recorder& recorder = Recorder::at(where);
  ir::Builder builder = recorder.builder();
  const Value whole = recorder.value(reference);
  Value first = recorder.value(offset);
  Value length = recorder.value(count);
  if (recorder.options().checked) {
    // A negative count stands in for the end, so that one check refuses it too.
    const Value negative = builder.make(Op::lt, {length, builder.index(0)});
    const Value end = builder.select(negative, length, builder.make(Op::add, {first, length}));
    const Value all = element_count(recorder, whole, type.struct_bytes);
    const Value starts_inside = recorder.checked(FaultKind::slice, whole, first, all);
    const Value fits = recorder.checked(FaultKind::slice, whole, end, all, starts_inside);
    length = builder.select(fits, length, builder.index(0));
  }
  if (const Index parts = parts_of(recorder, whole, type.struct_bytes); parts != 1) {
    first = builder.make(Op::mul, {first, builder.index(parts)});
    length = builder.make(Op::mul, {length, builder.index(parts)});
  }
  return recorder.remember(builder.make(Op::slice, {whole, first, length}));
}

Handle reinterpret(Handle reference, TypePattern type, Where where) {
  KILN_TRANSCRIBE(reinterpret, reference, type, where)
  Recorder& recorder = Recorder::at(where);
  const Value source = recorder.value(reference);
  const ir::Type view = recorder.resolve(type).in(recorder.function().type(source).space);
  return recorder.remember(recorder.add(Op::reinterpret, {source}, {view}).result());
}

Place field(const Place& whole, u32 struct_bytes, u32 offset, TypePattern type) {
  KILN_TRANSCRIBE(field, whole, struct_bytes, offset, type)
  Recorder& recorder = Recorder::at(whole.where);
  ir::Builder builder = recorder.builder();
  const Value structs = recorder.value(whole.reference);
  const ir::Space space = builder.type(structs).space;
  const auto lane_bytes = u32(size_of({type.scalar}));
  if (struct_bytes % lane_bytes != 0 || offset % lane_bytes != 0) {
    recorder.fail("a struct has a field that is not aligned to its size.");
  }
  Recorder::Entry index = recorder.entry(whole.index);
  index.indexed = structs;
  index.is_flat = index.coordinates.empty();
  if (index.is_flat) {
    index.coordinates = {{index.value, element_count(recorder, structs, struct_bytes)}};
  }

  // A bool is read through bytes, since a reference to bool cannot be reinterpreted.
  const bool is_line = type.width > 1;
  const Scalar lane = is_line && type.scalar == Scalar::boolean ? Scalar::u8 : type.scalar;
  Value reference = recorder.add(Op::reinterpret, {structs}, {ir::Type(lane).in(space)}).result();
  const Value start =
      builder.make(Op::mul, {index.value, builder.index(struct_bytes / lane_bytes)});
  index.value = builder.make(Op::add, {start, builder.index(offset / lane_bytes)});
  if (is_line) {
    reference = builder.make(Op::slice, {reference, index.value, builder.index(type.width)});
    reference = builder.make(Op::reinterpret, recorder.resolve(type).in(space), {reference});
    index.value = builder.index(0);
  }
  return {recorder.remember(reference), recorder.remember(std::move(index)), whole.where};
}

Handle load(const Place& place) {
  KILN_TRANSCRIBE(load, place)
  Recorder& recorder = Recorder::at(place.where);
  const Value reference = recorder.value(place.reference);
  const Value index = recorder.value(place.index);
  const Value mask = checked(recorder, FaultKind::read, place);
  return recorder.remember(recorder.builder().make(Op::load, {reference, index, mask}));
}

Handle load_or(const Place& place, Handle fallback) {
  KILN_TRANSCRIBE(load_or, place, fallback)
  Recorder& recorder = Recorder::at(place.where);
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
  const Value reference = recorder.value(place.reference);
  const Value index = recorder.value(place.index);
  const Value mask = checked(recorder, FaultKind::write, place);
  recorder.builder().add(Op::store, {reference, index, recorder.value(value), mask});
}

Handle load_where(const Place& place, Handle wanted) {
  KILN_TRANSCRIBE(load_where, place, wanted)
  Recorder& recorder = Recorder::at(place.where);
  const Value mask = checked(recorder, FaultKind::read, place, recorder.value(wanted));
  return recorder.remember(recorder.builder().make(
      Op::load, {recorder.value(place.reference), recorder.value(place.index), mask}));
}

void store_where(const Place& place, Handle value, Handle wanted) {
  KILN_TRANSCRIBE(store_where, place, value, wanted)
  Recorder& recorder = Recorder::at(place.where);
  const Value mask = checked(recorder, FaultKind::write, place, recorder.value(wanted));
  recorder.builder().add(Op::store, {recorder.value(place.reference), recorder.value(place.index),
                                     recorder.value(value), mask});
}

void store_if_inside(const Place& place, Handle value) {
  KILN_TRANSCRIBE(store_if_inside, place, value)
  Recorder& recorder = Recorder::at(place.where);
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
  return Recorder::at(where).function().cluster_dim;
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
