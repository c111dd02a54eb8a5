// Moves and conversions.

#include "ptx/ops/ieee.hpp"

namespace emulator {
namespace {

constexpr std::string_view numbers = "u8 u16 u32 u64 s8 s16 s32 s64 f32 f64";
constexpr std::string_view integer_roundings = "rni rzi rmi rpi";

void run_pack(Warp& warp, const Instruction& instruction, Mask lanes) {
  const Type part = instruction.form.source_type;
  for (const int lane : Lanes{lanes}) {
    Bits packed = 0;
    for (int i = 0; i < instruction.form.count; ++i) {
      packed |= part.truncate(warp.row(instruction.slots[1 + i])[lane]) << (i * part.bits);
    }
    warp.row(instruction.slots[0])[lane] = packed;
  }
}

void run_unpack(Warp& warp, const Instruction& instruction, Mask lanes) {
  const Form& form = instruction.form;
  for (const int lane : Lanes{lanes}) {
    const Bits packed = warp.row(instruction.slots[form.count])[lane];
    for (int i = 0; i < form.count; ++i) {
      warp.row(instruction.slots[i])[lane] = packed >> (i * form.source_type.bits);
    }
  }
}

/// Sets the count and type of the parts of a packed value.
void take_parts(Decoder& in) {
  const std::size_t count = in.peek().parts.size();
  Form& form = in.form;
  if (form.type.kind != Type::untyped || (count != 2 && count != 4) || form.type.bits < count * 8) {
    in.refuse({"the type cannot hold ", count, " parts"});
  }
  form.count = static_cast<std::uint8_t>(count);
  form.source_type = {Type::untyped, static_cast<std::uint8_t>(form.type.bits / count)};
}

Handler decode_mov(Decoder& in) {
  Form& form = in.form;
  form.type = in.take_type("pred b16 b32 b64 u16 u32 u64 s16 s32 s64 f32 f64");
  if (in.peek().kind == Operand::vector) {
    take_parts(in);
    in.results(form.source_type, Fit::exact);
    in.source(form.type);
    return run_unpack;
  }
  in.result(form.type);
  if (in.peek().kind == Operand::vector) {
    take_parts(in);
    in.sources(form.source_type, Fit::exact);
    return run_pack;
  }
  if (const Declaration* variable = in.variable(in.peek())) {
    const Operand& operand = in.next();
    in.add(in.linker.address_of(operand.name, *variable, operand.value));
  } else {
    in.source(form.type);
  }
  return lanewise([](Inputs x) { return x.a; });
}

Bits largest(Type type) {
  return low_mask(type.bits - (type.is_signed() ? 1 : 0));
}

Bits smallest(Type type) {
  return type.is_signed() ? ~largest(type) : 0;
}

Bits integer_to_integer(const Inputs& x) {
  const Type to = x.form.type;
  const Bits value = x.form.source_type.extend(x.a);
  if (!x.form.saturate) {
    return to.extend(value);
  }
  if (x.form.source_type.is_signed() && value >> 63 != 0) {
    return to.is_signed() ? std::max(value, smallest(to)) : 0;
  }
  return std::min(value, largest(to));
}

template <class Real>
Bits integer_to_real(const Inputs& x) {
  const Bits value = x.form.source_type.extend(x.a);
  // A long double holds any 64-bit integer, so this rounds once.
  const auto exact = x.form.source_type.is_signed()
                         ? static_cast<long double>(static_cast<std::int64_t>(value))
                         : static_cast<long double>(value);
  return write_real(value == 0 ? Real{0} : static_cast<Real>(exact), false, x.form.saturate);
}

double read_source(const Inputs& x) {
  return read_real(x.form.source_type, x.a, x.form.ftz && x.form.source_type == f32);
}

Bits real_to_integer(const Inputs& x) {
  const Type to = x.form.type;
  const double value = std::nearbyint(read_source(x));
  if (std::isnan(value)) {
    return x.form.source_type == f64 || to.bits == 64 ? to.extend(Bits{1} << (to.bits - 1)) : 0;
  }
  const double limit = std::ldexp(1.0, to.bits - (to.is_signed() ? 1 : 0));
  if (value >= limit) {
    return largest(to);
  }
  if (value < 0) {
    return to.is_signed() && value > -limit ? static_cast<Bits>(static_cast<std::int64_t>(value))
                                            : smallest(to);
  }
  return static_cast<Bits>(value);
}

/// `form.mode` is 1 to round to a whole number.
Bits real_to_real(const Inputs& x) {
  const double value = x.form.mode == 1 ? std::nearbyint(read_source(x)) : read_source(x);
  return x.form.type == f32 ? write_real(static_cast<float>(value), x.form.ftz, x.form.saturate)
                            : write_real(value, false, x.form.saturate);
}

Handler decode_cvt(Decoder& in) {
  Form& form = in.form;
  const Type to = form.type = in.take_type(numbers);
  const Type from = form.source_type = in.take_type(numbers);
  form.ftz = (to == f32 || from == f32) && in.take("ftz");
  form.saturate = in.take("sat");
  in.result(to, Fit::or_wider);
  in.source(from, Fit::or_wider);
  if (!to.is_float() && !from.is_float()) {
    return lanewise([](Inputs x) { return integer_to_integer(x); });
  }
  if (!to.is_float()) {
    form.rounding = static_cast<Rounding>(in.take_one(integer_roundings));
    return rounded(form, [](Inputs x) { return real_to_integer(x); });
  }
  if (!from.is_float() || to.bits < from.bits) {
    form.rounding = static_cast<Rounding>(in.take_one(roundings));
  } else if (to == from && in.has(integer_roundings)) {
    form.rounding = static_cast<Rounding>(in.take_one(integer_roundings));
    form.mode = 1;
  }
  if (from.is_float()) {
    return rounded(form, [](Inputs x) { return real_to_real(x); });
  }
  return rounded(form, [](Inputs x) {
    return x.form.type == f32 ? integer_to_real<float>(x) : integer_to_real<double>(x);
  });
}

}  // namespace

std::span<const Opcode> move_opcodes() {
  static constexpr Opcode opcodes[] = {{"mov", decode_mov}, {"cvt", decode_cvt}};
  return opcodes;
}

}  // namespace emulator
