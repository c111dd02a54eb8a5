// Records arrays, tables, slices, and the places of the fields of structs.

#include "core/format.hpp"
#include "frontend/memory/either.hpp"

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

/// `struct_bytes` is 0 unless the elements are structs.
Value element_count(Recorder& recorder, Handle view, u32 struct_bytes) {
  const Recorder::Entry& entry = recorder.entry(view);
  if (entry.either) {
    return either_value(recorder, *entry.either,
                        [&](Handle side) { return element_count(recorder, side, struct_bytes); });
  }
  if (entry.span) {
    return entry.span->count;
  }
  ir::Builder builder = recorder.builder();
  const Value length = builder.make(Op::length, {entry.value});
  const Index parts = parts_of(recorder, entry.value, struct_bytes);
  return parts == 1 ? length : builder.make(Op::div, {length, builder.index(parts)});
}

/// The slice is checked only where `wanted` is true.
Handle slice_where(Recorder& recorder, Handle view, u32 struct_bytes, Value first, Value length,
                   Value wanted) {
  ir::Builder builder = recorder.builder();
  const Recorder::Entry& entry = recorder.entry(view);
  if (const auto sides = entry.either) {
    const Value is_first = builder.both(wanted, recorder.value(sides->condition));
    const Value is_second = builder.both(wanted, builder.negate(is_first));
    const Handle of_first =
        slice_where(recorder, sides->references[0], struct_bytes, first, length, is_first);
    return either(
        sides->condition, of_first,
        slice_where(recorder, sides->references[1], struct_bytes, first, length, is_second), {});
  }
  if (recorder.options().checked) {
    // A check names an array, and a span of structs may have none yet.
    const Value named = entry.span ? recorder.allocator().array(Scalar::u32, ir::Space::local, 0,
                                                                entry.span->columns->declared_at)
                                   : entry.value;
    // A negative count stands in for the end, so that one check refuses it too.
    const Value negative = builder.make(Op::lt, {length, builder.index(0)});
    const Value end = builder.select(negative, length, builder.make(Op::add, {first, length}));
    const Value all = element_count(recorder, view, struct_bytes);
    const Value starts_inside = recorder.checked(FaultKind::slice, named, first, all, wanted);
    const Value fits = recorder.checked(FaultKind::slice, named, end, all, starts_inside);
    length = builder.select(fits, length, builder.index(0));
  }
  if (entry.span) {
    Recorder::Entry part;
    part.span = std::make_shared<Recorder::ColumnSpan>(Recorder::ColumnSpan{
        entry.span->columns, builder.make(Op::add, {entry.span->first, first}), length});
    return recorder.remember(std::move(part));
  }
  if (const Index parts = parts_of(recorder, entry.value, struct_bytes); parts != 1) {
    first = builder.make(Op::mul, {first, builder.index(parts)});
    length = builder.make(Op::mul, {length, builder.index(parts)});
  }
  return recorder.remember(builder.make(Op::slice, {entry.value, first, length}));
}

/// Gives the array that holds a field of a local array of structs, and moves `index` into it.
Value locate_in_columns(Recorder& recorder, const Recorder::ColumnSpan& span, u32 offset,
                        ir::Type type, Recorder::Entry& index) {
  ir::Builder builder = recorder.folding_builder();
  Index length = span.columns->length;
  index.value = builder.make(Op::add, {span.first, index.value});
  for (const Recorder::Step& step : index.steps) {
    index.value = builder.make(
        Op::add, {builder.make(Op::mul, {index.value, builder.index(step.count)}), step.index});
    length = std::min<Index>(length * step.count, ir::max_array_length);
  }
  Value& array = span.columns->arrays[offset];
  array =
      array ? array
            : recorder.allocator().array(type, ir::Space::local, length, span.columns->declared_at);
  return index.indexed = array;
}

/// Gives a view of the memory as the field's own type, and moves `index` into it.
Value locate_in_memory(Recorder& recorder, Value structs, u32 struct_bytes, u32 offset,
                       ir::Type type, Recorder::Entry& index) {
  ir::Builder builder = recorder.builder();
  const ir::Space space = builder.type(structs).space;
  const auto lane_bytes = u32(size_of({type.scalar}));
  const auto is_unaligned = [&](const Recorder::Step& step) {
    return step.stride % lane_bytes != 0;
  };
  if (struct_bytes % lane_bytes != 0 || offset % lane_bytes != 0 ||
      std::ranges::any_of(index.steps, is_unaligned)) {
    recorder.fail("a struct has a field that is not aligned to its size.");
  }
  index.indexed = structs;
  // A bool is read through bytes, since a reference to bool cannot be reinterpreted.
  const Scalar lane = type.is_line() && type.scalar == Scalar::boolean ? Scalar::u8 : type.scalar;
  Value reference = recorder.add(Op::reinterpret, {structs}, {ir::Type(lane).in(space)}).result();
  const Value start =
      builder.make(Op::mul, {index.value, builder.index(struct_bytes / lane_bytes)});
  Value within = builder.index(offset / lane_bytes);
  for (ir::Builder folding = recorder.folding_builder(); const Recorder::Step& step : index.steps) {
    within = folding.make(
        Op::add,
        {folding.make(Op::mul, {step.index, folding.index(step.stride / lane_bytes)}), within});
  }
  index.value = builder.make(Op::add, {start, within});
  if (type.is_line()) {
    reference = builder.make(Op::slice, {reference, index.value, builder.index(type.width)});
    reference = builder.make(Op::reinterpret, type.in(space), {reference});
    index.value = builder.index(0);
  }
  return reference;
}

}  // namespace

Handle new_array(bool shared, TypePattern type, Index size, Where where) {
  KILN_TRANSCRIBE(new_array, shared, type, size, where)
  Recorder& recorder = Recorder::at(where);
  if (size < 0 || size > Index(ir::max_array_length)) {
    recorder.fail(format("an array cannot have {} elements.", size));
  }
  if (!shared && type.struct_bytes != 0) {
    Recorder::Entry structs;
    structs.span = std::make_shared<Recorder::ColumnSpan>(Recorder::ColumnSpan{
        std::make_shared<Recorder::Columns>(Recorder::Columns{size, recorder.location()}),
        recorder.builder().index(0), recorder.builder().index(size)});
    return recorder.remember(std::move(structs));
  }
  const ir::Space space = shared ? ir::Space::shared : ir::Space::local;
  const ir::Type element = recorder.resolve(type);
  const Index parts = std::max<Index>(1, Index(type.struct_bytes / size_of(element.element())));
  return recorder.remember(
      recorder.allocator().array(element, space, size * parts, recorder.location()));
}

Handle new_table(TypePattern type, std::string_view bytes, Where where) {
  KILN_TRANSCRIBE(new_table, type, bytes, where)
  Recorder& recorder = Recorder::at(where);
  if (bytes.size() > ir::max_table_bytes) {
    recorder.fail(
        format("a constant table has {} bytes, and the most is {}. Pass it as an In buffer.",
               bytes.size(), ir::max_table_bytes));
  }
  return recorder.remember(recorder.table(recorder.resolve(type), bytes, recorder.location()));
}

Handle either(Handle condition, Handle first, Handle second, Where where) {
  KILN_TRANSCRIBE(either, condition, first, second, where)
  Recorder& recorder = Recorder::at(where);
  for (const Handle used : {condition, first, second}) {
    recorder.entry(used);
  }
  Recorder::Entry both;
  both.either = std::make_shared<Recorder::Either>(Recorder::Either{condition, {first, second}});
  return recorder.remember(std::move(both));
}

Handle size(Handle reference, TypePattern type, Where where) {
  KILN_TRANSCRIBE(size, reference, type, where)
  Recorder& recorder = Recorder::at(where);
  return recorder.remember(element_count(recorder, reference, type.struct_bytes));
}

Handle slice(Handle reference, TypePattern type, Handle offset, Handle count, Where where) {
  KILN_TRANSCRIBE(slice, reference, type, offset, count, where)
  Recorder& recorder = Recorder::at(where);
  return slice_where(recorder, reference, type.struct_bytes, recorder.value(offset),
                     recorder.value(count), recorder.builder().boolean(true));
}

Handle reinterpret(Handle reference, TypePattern type, Where where) {
  KILN_TRANSCRIBE(reinterpret, reference, type, where)
  Recorder& recorder = Recorder::at(where);
  if (const auto sides = recorder.entry(reference).either) {
    const Handle first = reinterpret(sides->references[0], type, where);
    return either(sides->condition, first, reinterpret(sides->references[1], type, where), where);
  }
  const Value source = recorder.value(reference);
  const ir::Type view = recorder.resolve(type).in(recorder.function().type(source).space);
  return recorder.remember(recorder.add(Op::reinterpret, {source}, {view}).result());
}

Place item(const Place& whole, Handle index, u32 count, u32 stride) {
  KILN_TRANSCRIBE(item, whole, index, count, stride)
  Recorder& recorder = Recorder::at(whole.where);
  if (const auto sides = recorder.entry(whole.reference).either) {
    return either_place(recorder, *sides, [&](size_t side) {
      return item(side_of(*sides, side, whole), index, count, stride);
    });
  }
  const Value is_inside = recorder.checked_position(recorder.value(index), count, "an array");
  Recorder::Entry inner = recorder.entry(whole.index);
  inner.steps.push_back({recorder.value(index), count, stride});
  inner.has_item =
      inner.has_item ? recorder.folding_builder().both(inner.has_item, is_inside) : is_inside;
  return {whole.reference, recorder.remember(std::move(inner)), whole.where};
}

Place field(const Place& whole, u32 struct_bytes, u32 offset, TypePattern type) {
  KILN_TRANSCRIBE(field, whole, struct_bytes, offset, type)
  Recorder& recorder = Recorder::at(whole.where);
  const Recorder::Entry& structs = recorder.entry(whole.reference);
  if (const auto sides = structs.either) {
    return either_place(recorder, *sides, [&](size_t side) {
      return field(side_of(*sides, side, whole), struct_bytes, offset, type);
    });
  }
  Recorder::Entry index = recorder.entry(whole.index);
  index.is_flat = index.coordinates.empty();
  if (index.is_flat) {
    index.coordinates = {{index.value, element_count(recorder, whole.reference, struct_bytes)}};
  }
  const Value reference = structs.span ? locate_in_columns(recorder, *structs.span, offset,
                                                           recorder.resolve(type), index)
                                       : locate_in_memory(recorder, structs.value, struct_bytes,
                                                          offset, recorder.resolve(type), index);
  return {recorder.remember(reference), recorder.remember(std::move(index)), whole.where};
}

}  // namespace kiln::detail::record
