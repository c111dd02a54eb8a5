// Records constants, conversions, operators and lanes, by the rules of C++ for integers.

#include "core/format.hpp"
#include "frontend/recorder.hpp"

namespace kiln::detail::record {
namespace {

using ir::Op;
using ir::Value;

/// C++'s integer promotion.
Scalar promoted(Scalar type) {
  return is_integer(type) && bit_width(type) < 32 ? Scalar::i32 : type;
}

/// C++'s usual arithmetic conversions, for two integers.
Scalar usual_type(Scalar a, Scalar b) {
  a = promoted(a);
  b = promoted(b);
  if (bit_width(a) != bit_width(b)) {
    return bit_width(a) > bit_width(b) ? a : b;
  }
  return is_signed(a) ? b : a;
}

Value fitting_constant(Recorder& recorder, HostNumber number, ir::Type type) {
  const auto bits = convert_host_number(number.type, number.bits, type.scalar);
  const auto is_zero = [](Scalar scalar, u64 pattern) {
    return scalar == Scalar::e2m1x2 || !is_float(scalar) ? pattern == 0
                                                         : float_value(scalar, pattern) == 0;
  };
  if (!bits) {
    recorder.fail(
        format("the number {0} does not fit {1}. Use a wider type, or convert it on the "
               "host with {1}({0}).",
               format_number(number.type, number.bits), name_of(type.scalar)));
  }
  if (is_zero(type.scalar, *bits) && !is_zero(number.type, number.bits)) {
    recorder.fail(
        format("the number {0} does not fit {1}: it would become 0. Compute in a wider "
               "type, or round it on the host with {1}({0}).",
               format_number(number.type, number.bits), name_of(type.scalar)));
  }
  return recorder.function().constant(type, *bits);
}

Value converted(ir::Builder builder, Value value, ir::Type type) {
  if (builder.type(value).scalar != type.scalar) {
    value = builder.cast(value, type.scalar);
  }
  return builder.type(value) == type ? value : builder.make(Op::splat, type, {value});
}

Value term_as(Recorder& recorder, const Term& term, ir::Type type, Conversion conversion) {
  if (!term.is_host) {
    return converted(recorder.builder(), recorder.value(term.handle), type);
  }
  const auto [from, bits] = term.number;
  return conversion == Conversion::usual && is_integer(from) && is_integer(type.scalar)
             ? recorder.function().constant(type,
                                            integer_bits(type.scalar, integer_value(from, bits)))
             : fitting_constant(recorder, term.number, type);
}

/// The type of the lanes in which an operation on the terms works. `nominal` is what C++ sees.
Scalar working_type(Recorder& recorder, std::span<const Term> terms, Scalar nominal,
                    Conversion conversion) {
  if (!is_integer(nominal)) {
    return nominal;
  }
  std::optional<Scalar> type;
  for (const Term& term : terms) {
    const Scalar own = term.is_host ? term.number.type
                                    : recorder.function().type(recorder.value(term.handle)).scalar;
    if (is_integer(own) && (!term.is_host || conversion == Conversion::usual)) {
      type = !type || type == own ? own : usual_type(*type, own);
    }
  }
  return conversion == Conversion::usual ? promoted(type.value_or(nominal))
                                         : type.value_or(nominal);
}

/// Gives the value's handle. If promotion has made it wider than the `Any` that C++ sees, its entry
/// says so.
Handle remember_as(Recorder& recorder, Value value, const TypePattern& type) {
  Recorder::Entry entry{value};
  const Scalar nominal = recorder.resolve(type).scalar;
  const Scalar real = recorder.function().type(value).scalar;
  if (type.marker >= 0 && is_integer(real) && real != nominal) {
    entry.promoted_from = nominal;
  }
  return recorder.remember(std::move(entry));
}

void require_lane(const Recorder& recorder, ir::Type type, int lane) {
  if (lane < 0 || lane >= type.width) {
    recorder.fail(format("a line of {} has no lane {}.", int(type.width), lane));
  }
}

Value lane_of(Recorder& recorder, Value line, int lane) {
  const ir::Type type = recorder.function().type(line);
  require_lane(recorder, type, lane);
  return type.is_line() ? recorder.builder().make(Op::extract, {line}, ir::Number{u64(lane)})
                        : line;
}

/// `candidates[index]`, or 0 if there is none.
Value picked(ir::Builder builder, Value index, std::span<const Value> candidates) {
  Value result = builder.zero(builder.type(candidates[0]));
  for (size_t i = 0; i < candidates.size(); ++i) {
    result = builder.select(builder.make(Op::eq, {index, builder.index(i)}), candidates[i], result);
  }
  return result;
}

}  // namespace

Handle zero(TypePattern type, Where where) {
  KILN_TRANSCRIBE(zero, type, where)
  Recorder& recorder = Recorder::at(where);
  return recorder.remember(recorder.builder().zero(recorder.resolve(type)));
}

Handle constant(HostNumber number, TypePattern type, Where where) {
  KILN_TRANSCRIBE(constant, number, type, where)
  Recorder& recorder = Recorder::at(where);
  return recorder.remember(fitting_constant(recorder, number, recorder.resolve(type)));
}

Handle convert(Handle value, TypePattern type, Where where) {
  KILN_TRANSCRIBE(convert, value, type, where)
  Recorder& recorder = Recorder::at(where);
  ir::Builder builder = recorder.builder();
  const ir::Type wanted = recorder.resolve(type);
  const Value given = recorder.value(value);
  const Value result = converted(builder, value.is_variable ? builder.get(given) : given, wanted);
  return result == given ? value : recorder.remember(result);
}

Handle read(Handle value, TypePattern type, Where where) {
  KILN_TRANSCRIBE(read, value, type, where)
  Recorder& recorder = Recorder::at(where);
  const bool stays =
      type.marker >= 0 && recorder.entry(value).promoted_from == recorder.resolve(type).scalar;
  return stays ? value : convert(value, type, where);
}

Handle combine(std::string_view name, std::initializer_list<Term> terms, TypePattern type,
               Conversion conversion, Where where) {
  KILN_TRANSCRIBE(combine, name, terms, type, conversion, where)
  Recorder& recorder = Recorder::at(where);
  const Op op = ir::op_named(name).value();
  const std::span all(terms.begin(), terms.size());
  const auto operands =
      op == Op::plane_shuffle ? all.first(1) : all.subspan(op == Op::select ? 1 : 0);
  const bool shifts = op == Op::shl || op == Op::shr;
  const ir::Type nominal = recorder.resolve(type);
  const ir::Type working = nominal.with(
      working_type(recorder, shifts ? operands.first(1) : operands, nominal.scalar, conversion));
  const ir::Type each = op == Op::make_line ? ir::Type{working.scalar} : working;
  ir::Values values;
  for (const Term& term : all) {
    const bool is_converted = &term >= &operands.front() && &term <= &operands.back();
    values.push_back(is_converted ? term_as(recorder, term, each, conversion)
                                  : recorder.value(term.handle));
  }
  const ir::Type result = ir::is_comparison(op) ? working.with(Scalar::boolean) : working;
  return remember_as(recorder, recorder.add(op, values, {result}).result(), type);
}

Handle lane(Handle line, int lane) {
  KILN_TRANSCRIBE(record::lane, line, lane)
  Recorder& recorder = Recorder::at({});
  Recorder::Entry part{lane_of(recorder, recorder.value(line), lane)};
  part.promoted_from = recorder.entry(line).promoted_from;
  return recorder.remember(std::move(part));
}

Handle with_lane(Handle line, int lane, Term value, Where where) {
  KILN_TRANSCRIBE(with_lane, line, lane, value, where)
  Recorder& recorder = Recorder::at(where);
  const Value whole = recorder.value(line);
  const ir::Type type = recorder.function().type(whole);
  require_lane(recorder, type, lane);
  ir::Values lanes;
  for (int i = 0; i < type.width; ++i) {
    lanes.push_back(i == lane ? term_as(recorder, value, {type.scalar}, Conversion::fewest)
                              : lane_of(recorder, whole, i));
  }
  Recorder::Entry changed{type.is_line() ? recorder.builder().make(Op::make_line, type, lanes)
                                         : lanes[0]};
  changed.promoted_from = recorder.entry(line).promoted_from;
  return recorder.remember(std::move(changed));
}

Handle lane_at(Handle line, Handle index, Where where) {
  KILN_TRANSCRIBE(lane_at, line, index, where)
  Recorder& recorder = Recorder::at(where);
  ir::Builder builder = recorder.folding_builder();
  const ir::Values lanes = builder.lanes(recorder.value(line));
  recorder.checked_position(recorder.value(index), u32(lanes.size()), "a line");
  Recorder::Entry part{picked(builder, recorder.value(index), lanes)};
  part.promoted_from = recorder.entry(line).promoted_from;
  return recorder.remember(std::move(part));
}

Handle with_lane_at(Handle line, Handle index, Term value, Where where) {
  KILN_TRANSCRIBE(with_lane_at, line, index, value, where)
  Recorder& recorder = Recorder::at(where);
  ir::Builder builder = recorder.folding_builder();
  ir::Values lanes = builder.lanes(recorder.value(line));
  const Value position = recorder.value(index);
  recorder.checked_position(position, u32(lanes.size()), "a line");
  const Value given = term_as(recorder, value, builder.type(lanes[0]), Conversion::fewest);
  for (size_t i = 0; i < lanes.size(); ++i) {
    lanes[i] = builder.select(builder.make(Op::eq, {position, builder.index(i)}), given, lanes[i]);
  }
  Recorder::Entry changed{builder.line(lanes)};
  changed.promoted_from = recorder.entry(line).promoted_from;
  return recorder.remember(std::move(changed));
}

std::vector<Handle> item_at(std::span<const Handle> values, u32 count, Handle index, Where where) {
  KILN_TRANSCRIBE(item_at, values, count, index, where)
  Recorder& recorder = Recorder::at(where);
  const Value position = recorder.value(index);
  recorder.checked_position(position, count, "an array");
  std::vector<Handle> item(values.size() / count);
  for (size_t leaf = 0; leaf < item.size(); ++leaf) {
    ir::Values candidates;
    for (size_t i = leaf; i < values.size(); i += item.size()) {
      candidates.push_back(recorder.value(values[i]));
    }
    item[leaf] = recorder.remember(picked(recorder.folding_builder(), position, candidates));
  }
  return item;
}

void require_unpromoted(Handle value, Where where) {
  KILN_TRANSCRIBE(require_unpromoted, value, where)
  Recorder& recorder = Recorder::at(where);
  if (const std::optional<Scalar> nominal = recorder.entry(value).promoted_from) {
    recorder.fail(
        format("arithmetic has promoted this Any from {} to {}. Say which is meant, with cast<T>.",
               name_of(*nominal), name_of(recorder.function().type(recorder.value(value)).scalar)));
  }
}

Handle arm(Term value, TypePattern type, Where where) {
  KILN_TRANSCRIBE(arm, value, type, where)
  Recorder& recorder = Recorder::at(where);
  const ir::Type nominal = recorder.resolve(type);
  const Scalar lanes = type.marker >= 0 ? promoted(nominal.scalar) : nominal.scalar;
  if (!value.is_host &&
      promoted(recorder.function().type(recorder.value(value.handle)).scalar) != promoted(lanes)) {
    require_unpromoted(value.handle, where);
  }
  return remember_as(recorder, term_as(recorder, value, nominal.with(lanes), Conversion::fewest),
                     type);
}

Scalar scalar_type(Handle value) {
  KILN_TRANSCRIBE(scalar_type, value)
  Recorder& recorder = Recorder::at({});
  return recorder.function().type(recorder.value(value)).scalar;
}

}  // namespace kiln::detail::record
