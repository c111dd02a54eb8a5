// Logic, shifts and bit fields.

#include "ptx/decoder.hpp"

namespace emulator {
namespace {

template <int Sources, class Function>
Handler logic(Decoder& in, Function function) {
  in.form.type = in.take_type("pred b16 b32 b64");
  in.uniform_operands(Sources);
  return lanewise(function);
}

Handler decode_cnot(Decoder& in) {
  in.form.type = in.take_type("b16 b32 b64");
  in.uniform_operands(1);
  return lanewise([](Inputs x) { return Bits{x.form.type.truncate(x.a) == 0}; });
}

Handler decode_lop3(Decoder& in) {
  in.form.type = in.take_type("b32");
  in.uniform_operands(4);
  return lanewise([](Inputs x) {
    Bits result = 0;
    for (int row = 0; row < 8; ++row) {
      if ((x.d >> row & 1) != 0) {
        result |= ((row & 4) != 0 ? x.a : ~x.a) & ((row & 2) != 0 ? x.b : ~x.b) &
                  ((row & 1) != 0 ? x.c : ~x.c);
      }
    }
    return result;
  });
}

Handler decode_shl(Decoder& in) {
  in.form.type = in.take_type("b16 b32 b64");
  in.uniform_operands(1);
  in.source(u32);
  return lanewise([](Inputs x) { return u32.truncate(x.b) >= 64 ? 0 : x.a << (x.b & 63); });
}

Handler decode_shr(Decoder& in) {
  in.form.type = in.take_type("b16 b32 b64 u16 u32 u64 s16 s32 s64");
  in.uniform_operands(1);
  in.source(u32);
  if (in.form.type.is_signed()) {
    return lanewise([](Inputs x) {
      const auto value = static_cast<std::int64_t>(x.form.type.extend(x.a));
      return static_cast<Bits>(value >> std::min<Bits>(u32.truncate(x.b), 63));
    });
  }
  return lanewise([](Inputs x) {
    return u32.truncate(x.b) >= 64 ? 0 : x.form.type.truncate(x.a) >> (x.b & 63);
  });
}

/// Takes .wrap or .clamp, which says what a count of 32 or more means.
void take_count_mode(Decoder& in) {
  in.form.saturate = in.take_one("wrap clamp") == 1;
}

unsigned count_of(const Form& form, Bits count) {
  return static_cast<unsigned>(form.saturate ? std::min<Bits>(u32.truncate(count), 32)
                                             : count & 31);
}

Handler decode_shf(Decoder& in) {
  in.form.type = in.take_type("b32");
  in.form.mode = in.take_one("l r");
  take_count_mode(in);
  in.uniform_operands(3);
  return lanewise([](Inputs x) {
    const unsigned count = count_of(x.form, x.c);
    return (x.b << 32 | u32.truncate(x.a)) >> (x.form.mode == 0 ? 32 - count : count);
  });
}

Handler decode_bmsk(Decoder& in) {
  in.require(70, 76);
  in.form.type = in.take_type("b32");
  take_count_mode(in);
  in.uniform_operands(2);
  return lanewise(
      [](Inputs x) { return low_mask(count_of(x.form, x.b)) << count_of(x.form, x.a); });
}

Handler decode_szext(Decoder& in) {
  in.require(70, 76);
  in.form.type = in.take_type("u32 s32");
  take_count_mode(in);
  in.uniform_operands(2);
  return lanewise([](Inputs x) {
    const auto bits = static_cast<std::uint8_t>(count_of(x.form, x.b));
    return bits == 0 ? 0 : Type{x.form.type.kind, bits}.extend(x.a);
  });
}

template <class Function>
Handler count(Decoder& in, std::string_view types, Function function) {
  in.form.type = in.take_type(types);
  in.result(u32);
  in.source(in.form.type);
  return lanewise(function);
}

Handler decode_popc(Decoder& in) {
  return count(in, "b32 b64",
               [](Inputs x) -> Bits { return std::popcount(x.form.type.truncate(x.a)); });
}

Handler decode_clz(Decoder& in) {
  return count(in, "b32 b64", [](Inputs x) -> Bits {
    return x.form.type.bits - std::bit_width(x.form.type.truncate(x.a));
  });
}

Handler decode_bfind(Decoder& in) {
  in.form.mode = in.take("shiftamt") ? 1 : 0;
  return count(in, "u32 u64 s32 s64", [](Inputs x) -> Bits {
    const Bits value = x.form.type.extend(x.a);
    const Bits width = std::bit_width(x.form.type.is_signed() && value >> 63 != 0 ? ~value : value);
    return x.form.mode == 1 && width != 0 ? x.form.type.bits - width : width - 1;
  });
}

Handler decode_brev(Decoder& in) {
  in.form.type = in.take_type("b32 b64");
  in.uniform_operands(1);
  return lanewise([](Inputs x) {
    Bits result = 0;
    for (int bit = 0; bit < x.form.type.bits; ++bit) {
      result = result << 1 | (x.a >> bit & 1);
    }
    return result;
  });
}

Handler decode_bfe(Decoder& in) {
  in.form.type = in.take_type("u32 u64 s32 s64");
  in.uniform_operands(1);
  in.source(u32);
  in.source(u32);
  return lanewise([](Inputs x) -> Bits {
    const Type type = x.form.type;
    const Bits start = x.b & 0xff;
    const Bits length = x.c & 0xff;
    if (length == 0 || (start >= type.bits && !type.is_signed())) {
      return 0;
    }
    // A signed field that starts past the end is all sign, as is one of the top bit alone.
    const Bits first = std::min<Bits>(start, type.bits - 1);
    const auto inside = static_cast<std::uint8_t>(std::min(length, type.bits - first));
    return Type{type.kind, inside}.extend(x.a >> first);
  });
}

Handler decode_bfi(Decoder& in) {
  in.form.type = in.take_type("b32 b64");
  in.uniform_operands(2);
  in.source(u32);
  in.source(u32);
  return lanewise([](Inputs x) {
    const Bits start = x.c & 0xff;
    if (start >= 64) {
      return x.b;
    }
    const Bits field = low_mask(x.d & 0xff) << start;
    return (x.b & ~field) | (x.a << start & field);
  });
}

Handler decode_prmt(Decoder& in) {
  in.form.type = in.take_type("b32");
  in.form.mode = static_cast<std::uint8_t>(in.take_any("f4e b4e rc8 ecl ecr rc16") + 1);
  in.uniform_operands(3);
  return lanewise([](Inputs x) {
    // Each named mode stands for one of four selectors.
    static constexpr std::uint16_t selectors[6][4] = {
        {0x3210, 0x4321, 0x5432, 0x6543}, {0x5670, 0x6701, 0x7012, 0x0123},
        {0x0000, 0x1111, 0x2222, 0x3333}, {0x3210, 0x3211, 0x3222, 0x3333},
        {0x0000, 0x1110, 0x2210, 0x3210}, {0x1010, 0x3232, 0x1010, 0x3232}};
    const Bits selector = x.form.mode == 0 ? x.c : selectors[x.form.mode - 1][x.c & 3];
    const Bits bytes = x.b << 32 | u32.truncate(x.a);
    Bits result = 0;
    for (int i = 0; i < 4; ++i) {
      const Bits choice = selector >> (4 * i);
      const Bits byte = bytes >> (8 * (choice & 7)) & 0xff;
      result |= ((choice & 8) != 0 ? (byte >> 7) * 0xff : byte) << (8 * i);
    }
    return result;
  });
}

}  // namespace

std::span<const Opcode> bit_opcodes() {
  static constexpr Opcode opcodes[] = {
      {"and", [](Decoder& in) { return logic<2>(in, [](Inputs x) { return x.a & x.b; }); }},
      {"or", [](Decoder& in) { return logic<2>(in, [](Inputs x) { return x.a | x.b; }); }},
      {"xor", [](Decoder& in) { return logic<2>(in, [](Inputs x) { return x.a ^ x.b; }); }},
      {"not", [](Decoder& in) { return logic<1>(in, [](Inputs x) { return ~x.a; }); }},
      {"cnot", decode_cnot},
      {"lop3", decode_lop3},
      {"shl", decode_shl},
      {"shr", decode_shr},
      {"shf", decode_shf},
      {"bmsk", decode_bmsk},
      {"szext", decode_szext},
      {"popc", decode_popc},
      {"clz", decode_clz},
      {"bfind", decode_bfind},
      {"brev", decode_brev},
      {"bfe", decode_bfe},
      {"bfi", decode_bfi},
      {"prmt", decode_prmt},
  };
  return opcodes;
}

}  // namespace emulator
