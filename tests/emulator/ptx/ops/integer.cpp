// Integer arithmetic.

#include "ptx/block.hpp"
#include "ptx/decoder.hpp"

namespace emulator {
namespace {

using Wide = __int128;

constexpr std::string_view integers = "u16 u32 u64 s16 s32 s64";
constexpr std::string_view integers_or_pairs = "u16 u32 u64 s16 s32 s64 u16x2 s16x2";
constexpr std::string_view words = "u32 u64 s32 s64";

/// The spec leaves the result of a division by zero open.
constexpr Bits unspecified = 0x7a7b7c7d7e7f7172;

enum Part : std::uint8_t { low, high, whole };

Wide value_of(Type type, Bits bits) {
  const Bits extended = type.extend(bits);
  return type.is_signed() ? Wide{static_cast<std::int64_t>(extended)} : Wide{extended};
}

Bits saturate_s32(Wide value) {
  return static_cast<Bits>(std::clamp<Wide>(value, INT32_MIN, INT32_MAX));
}

Bits product(const Form& form, Bits a, Bits b) {
  const Type type = form.type;
  if (form.mode != high) {
    return type.extend(a) * type.extend(b);
  }
  using Unsigned = unsigned __int128;
  const Unsigned full =
      static_cast<Unsigned>(value_of(type, a)) * static_cast<Unsigned>(value_of(type, b));
  return static_cast<Bits>(full >> type.bits);
}

/// Applies a function of two values to a scalar, or to both halves of a 16x2 pair.
template <class Function>
Handler elementwise(const Decoder& in, Function function) {
  if (!in.form.type.is_pair) {
    return lanewise(function);
  }
  in.require(90, 80);
  return lanewise([](Inputs x) {
    return (Function{}(x) & 0xffff) | Function{}(Inputs{x.form, x.a >> 16, x.b >> 16}) << 16;
  });
}

enum Chain : std::uint8_t { chain_add, chain_subtract, chain_multiply };

/// Slots: result, a, b, c (for a product), carry in, carry out.
void run_chain(Warp& warp, const Instruction& instruction, Mask lanes) {
  const Form& form = instruction.form;
  for (const int lane : Lanes{lanes}) {
    const auto operand = [&](int number) -> Bits& {
      return warp.row(instruction.slots[number])[lane];
    };
    const bool multiplies = form.option == chain_multiply;
    const Wide left =
        form.type.truncate(multiplies ? product(form, operand(1), operand(2)) : operand(1));
    const Wide right = Wide{form.type.truncate(operand(multiplies ? 3 : 2))} + (operand(4) & 1);
    const Wide total = form.option == chain_subtract ? left - right : left + right;
    operand(0) = static_cast<Bits>(total);
    operand(5) = static_cast<Bits>(total >> form.type.bits);
  }
}

template <Chain Kind, bool CarriesIn>
Handler decode_chain(Decoder& in) {
  in.form.option = Kind;
  in.form.type = in.take_type(words);
  in.uniform_operands(Kind == chain_multiply ? 3 : 2);
  if (Kind == chain_multiply) {
    in.form.mode = in.take_one("lo hi");
  } else {
    in.add(no_slot);
  }
  in.add(CarriesIn ? in.linker.carry() : in.linker.constant(0));
  in.add(in.take("cc") ? in.linker.carry() : no_slot);
  return run_chain;
}

Handler decode_add(Decoder& in) {
  if (in.has("cc")) {
    return decode_chain<chain_add, false>(in);
  }
  in.form.type = in.take_type(integers_or_pairs);
  in.uniform_operands(2);
  if (in.form.type == s32 && in.take("sat")) {
    return lanewise([](Inputs x) { return saturate_s32(value_of(s32, x.a) + value_of(s32, x.b)); });
  }
  return elementwise(in, [](Inputs x) { return x.a + x.b; });
}

Handler decode_sub(Decoder& in) {
  if (in.has("cc")) {
    return decode_chain<chain_subtract, false>(in);
  }
  in.form.type = in.take_type(integers);
  in.uniform_operands(2);
  if (in.form.type == s32 && in.take("sat")) {
    return lanewise([](Inputs x) { return saturate_s32(value_of(s32, x.a) - value_of(s32, x.b)); });
  }
  return lanewise([](Inputs x) { return x.a - x.b; });
}

/// mul is a mad that adds zero.
template <bool Adds>
Handler decode_multiply(Decoder& in) {
  if (Adds && in.has("cc")) {
    return decode_chain<chain_multiply, false>(in);
  }
  Form& form = in.form;
  form.type = in.take_type(integers);
  form.mode = in.take_one(form.type.bits == 64 ? "lo hi" : "lo hi wide");
  const Type result = form.mode == whole ? form.type.widened() : form.type;
  in.result(result);
  in.source(form.type);
  in.source(form.type);
  in.add(Adds ? in.source_slot(in.next(), result, Fit::exact) : in.linker.constant(0));
  if (Adds && form.mode == high && form.type == s32 && in.take("sat")) {
    return lanewise([](Inputs x) {
      return saturate_s32(value_of(s32, product(x.form, x.a, x.b)) + value_of(s32, x.c));
    });
  }
  if (form.mode == low) {
    return lanewise([](Inputs x) { return x.a * x.b + x.c; });
  }
  return lanewise([](Inputs x) { return product(x.form, x.a, x.b) + x.c; });
}

template <bool Adds>
Handler decode_multiply24(Decoder& in) {
  in.form.type = in.take_type("u32 s32");
  in.form.mode = in.take_one("lo hi");
  in.uniform_operands(Adds ? 3 : 2);
  if (!Adds) {
    in.add(in.linker.constant(0));
  }
  return lanewise([](Inputs x) {
    const Type factor{x.form.type.kind, 24};
    return (factor.extend(x.a) * factor.extend(x.b) >> (x.form.mode == high ? 16 : 0)) + x.c;
  });
}

template <bool Remainder>
Handler decode_divide(Decoder& in) {
  in.form.type = in.take_type(integers);
  in.uniform_operands(2);
  return lanewise([](Inputs x) {
    const Wide a = value_of(x.form.type, x.a);
    const Wide b = value_of(x.form.type, x.b);
    return b == 0 ? unspecified : static_cast<Bits>(Remainder ? a % b : a / b);
  });
}

template <bool Largest>
Handler decode_extreme(Decoder& in) {
  Form& form = in.form;
  form.type = in.take_type(integers_or_pairs);
  form.saturate = form.type.is_signed() && form.type.register_bits() == 32 && in.take("relu");
  if (form.saturate) {
    in.require(90, 80);
  }
  in.uniform_operands(2);
  return elementwise(in, [](Inputs x) {
    const Wide a = value_of(x.form.type, x.a);
    const Wide b = value_of(x.form.type, x.b);
    const Wide chosen = Largest ? std::max(a, b) : std::min(a, b);
    return static_cast<Bits>(x.form.saturate && chosen < 0 ? 0 : chosen);
  });
}

/// ptxas assumes that the result is never negative, so the type's least value does not reliably
/// wrap. It gives junk with the sign bit clear, which is harmless only to code that discards it.
void run_abs(Warp& warp, const Instruction& instruction, Mask lanes) {
  const Type type = instruction.form.type;
  const Bits largest = (Bits{1} << (type.bits - 1)) - 1;
  for (const int lane : Lanes{lanes}) {
    const Wide value = value_of(type, warp.row(instruction.slots[1])[lane]);
    const auto magnitude = static_cast<Bits>(value < 0 ? -value : value);
    warp.row(instruction.slots[0])[lane] =
        magnitude <= largest ? magnitude : warp.block().grid().random.junk() & largest;
  }
}

template <bool Absolute>
Handler decode_sign(Decoder& in) {
  in.form.type = in.take_type("s16 s32 s64");
  in.uniform_operands(1);
  return Absolute ? run_abs : lanewise([](Inputs x) { return -x.a; });
}

Handler decode_sad(Decoder& in) {
  in.form.type = in.take_type(integers);
  in.uniform_operands(3);
  return lanewise([](Inputs x) {
    return x.c + (value_of(x.form.type, x.a) < value_of(x.form.type, x.b) ? x.b - x.a : x.a - x.b);
  });
}

/// dp4a and dp2a: `Terms` elements of a, each times a byte of b.
template <int Terms>
Handler decode_dot(Decoder& in) {
  in.form.type = in.take_type("u32 s32");
  in.form.source_type = in.take_type("u32 s32");
  in.form.mode = Terms == 2 ? in.take_one("lo hi") : std::uint8_t{low};
  in.uniform_operands(3);
  return lanewise([](Inputs x) {
    const Type element{x.form.type.kind, 32 / Terms};
    const Type byte{x.form.source_type.kind, 8};
    Bits sum = x.c;
    for (int i = 0; i < Terms; ++i) {
      sum += element.extend(x.a >> (i * element.bits)) *
             byte.extend(x.b >> (8 * (i + 2 * x.form.mode)));
    }
    return sum;
  });
}

}  // namespace

std::span<const Opcode> integer_opcodes() {
  static constexpr Opcode opcodes[] = {
      {"add", decode_add},
      {"sub", decode_sub},
      {"addc", decode_chain<chain_add, true>},
      {"subc", decode_chain<chain_subtract, true>},
      {"madc", decode_chain<chain_multiply, true>},
      {"mul", decode_multiply<false>},
      {"mad", decode_multiply<true>},
      {"mul24", decode_multiply24<false>},
      {"mad24", decode_multiply24<true>},
      {"div", decode_divide<false>},
      {"rem", decode_divide<true>},
      {"min", decode_extreme<false>},
      {"max", decode_extreme<true>},
      {"neg", decode_sign<false>},
      {"abs", decode_sign<true>},
      {"sad", decode_sad},
      {"dp4a", decode_dot<4>},
      {"dp2a", decode_dot<2>},
  };
  return opcodes;
}

}  // namespace emulator
