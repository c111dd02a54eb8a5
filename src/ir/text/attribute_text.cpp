#include "ir/text/attribute_text.hpp"

#include "core/format.hpp"

namespace kiln::ir {
namespace {

constexpr u64 max_u32 = 0xffffffff;

constexpr std::string_view hex_digits = "0123456789abcdef";

// In the order of each enum.
constexpr std::string_view axis_names[] = {"x", "y", "z", "flat"};
constexpr std::string_view local_names[] = {"pooled", "restricted"};
constexpr std::string_view check_names[] = {"read", "write", "update", "slice"};
constexpr std::string_view approximation_names[] = {"reciprocal", "sqrt", "rsqrt", "exp2",
                                                    "log2",       "sin",  "cos"};
constexpr std::string_view fallback_names[] = {"none", "common", "rare"};
constexpr std::string_view role_names[] = {"left", "right", "accumulator"};
constexpr std::string_view major_names[] = {"rows", "columns"};

struct Writer {
  template <class Enum>
  static std::string word(std::span<const std::string_view> names, Enum value) {
    return format(" {}", names[size_t(value)]);
  }

  static std::string text_of(Swizzle swizzle) {
    return swizzle == Swizzle::none ? "" : format(" swizzle {}", int(swizzle));
  }

  std::string operator()(None) const { return {}; }
  std::string operator()(Number number) const { return format(" {}", number.value); }
  std::string operator()(GridAxis axis) const { return word(axis_names, axis); }
  std::string operator()(LocalKind kind) const { return word(local_names, kind); }
  std::string operator()(Approximation kind) const { return word(approximation_names, kind); }
  std::string operator()(Scope scope) const { return word(scope_names, scope); }
  std::string operator()(TextId) const { return " " + in_quotes(function.text_of(inst)); }
  std::string operator()(Label label) const { return format(" ^{}", number_of(label)); }

  std::string operator()(BlockSlice at) const { return format(" {} {}", at.axis, at.first); }
  std::string operator()(TensorRows rows) const {
    return rows == TensorRows::any ? "" : " aligned";
  }

  std::string operator()(Fallback fallback) const {
    return fallback == Fallback::none ? "" : " fallback" + word(fallback_names, fallback);
  }

  std::string operator()(const Allocation& array) const {
    std::string text =
        format(" {}{}", array.length, array.offset ? format(" at {}", *array.offset) : "");
    if (array.contents) {
      text += " holding \"";
      for (const char byte : function.texts.at(size_t(*array.contents))) {
        text += {hex_digits[u8(byte) / 16], hex_digits[u8(byte) % 16]};
      }
      text += '"';
    }
    return text;
  }

  std::string operator()(const BoundsCheck& check) const {
    return word(check_names, check.kind) + (check.axis ? format(" axis {}", *check.axis) : "");
  }

  std::string operator()(MemoryAccess access) const {
    const std::string ordering = word(scope_names, access.scope) + word(order_names, access.order);
    return (has_effect(inst.op, atomic) ? ordering : "") +
           (access.pitch != 0 ? format(" pitch {}", access.pitch) : "") +
           (access.once ? " once" : "");
  }

  std::string operator()(const BoxTransfer& transfer) const {
    return format(" {} {}{}{}", transfer.box.rows, transfer.box.columns,
                  text_of(transfer.box.swizzle), transfer.is_for_cluster ? " cluster" : "");
  }

  std::string operator()(const FragmentKind& kind) const {
    const auto& [m, n, k, input, accumulator, scope] = kind.shape;
    return format("{} {} {} {} {} {}{}", word(role_names, kind.role), m, n, k, name_of(input),
                  name_of(accumulator), word(scope_names, scope));
  }

  std::string operator()(MatrixLayout layout) const {
    return word(major_names, layout.column_major) + text_of(layout.swizzle);
  }

  std::string operator()(const LayoutPair& pair) const {
    return (*this)(pair[0]) + (*this)(pair[1]);
  }

  const Function& function;
  const Inst& inst;
  const std::function<size_t(Label)>& number_of;
};

struct Reader {
  u32 side() const { return u32(in.number(max_fragment_side)); }

  Swizzle swizzle() const {
    constexpr std::string_view sizes[] = {"32", "64", "128"};
    return in.accept_word("swizzle") ? Swizzle(32 << in.one_of(sizes)) : Swizzle::none;
  }

  std::optional<u32> number_after(std::string_view word) const {
    return in.accept_word(word) ? std::optional(u32(in.number(max_u32))) : std::nullopt;
  }

  void operator()(None&) const {}
  void operator()(Number& number) const { number = {in.number()}; }
  void operator()(GridAxis& axis) const { axis = GridAxis(in.one_of(axis_names)); }
  void operator()(LocalKind& kind) const { kind = LocalKind(in.one_of(local_names)); }
  void operator()(Scope& scope) const { scope = Scope(in.one_of(scope_names)); }
  void operator()(TextId& text) const { text = function.add_text(in.string()); }

  void operator()(Allocation& array) const {
    array = {in.number(), number_after("at")};
    if (!in.accept_word("holding")) {
      return;
    }
    const std::string digits = in.string();
    if (digits.size() % 2 != 0 || digits.find_first_not_of(hex_digits) != std::string::npos) {
      in.fail("a table holds two hex digits for each byte, in lower case.");
    }
    std::string bytes;
    for (size_t i = 0; i < digits.size(); i += 2) {
      bytes += char(hex_digits.find(digits[i]) * 16 + hex_digits.find(digits[i + 1]));
    }
    array.contents = function.add_text(std::move(bytes));
  }

  void operator()(BlockSlice& at) const { at = {u32(in.number(max_u32)), u32(in.number(max_u32))}; }
  void operator()(TensorRows& rows) const { rows = TensorRows(in.accept_word("aligned")); }

  void operator()(Approximation& kind) const {
    kind = Approximation(in.one_of(approximation_names));
  }

  void operator()(Fallback& fallback) const {
    fallback = in.accept_word("fallback") ? Fallback(in.one_of(fallback_names)) : Fallback::none;
  }

  void operator()(Label& label) const {
    in.expect('^');
    label = label_of(in.word("a loop's label"));
  }

  void operator()(BoundsCheck& check) const {
    check = {FaultKind(in.one_of(check_names)), number_after("axis")};
  }

  void operator()(MemoryAccess& access) const {
    if (has_effect(op, atomic)) {
      (*this)(access.scope);
      access.order = Order(in.one_of(order_names));
    }
    access.pitch = number_after("pitch").value_or(0);
    access.once = in.accept_word("once");
  }

  void operator()(BoxTransfer& transfer) const {
    transfer = {{side(), side(), swizzle()}, in.accept_word("cluster")};
  }

  void operator()(FragmentKind& kind) const {
    kind = {MatrixRole(in.one_of(role_names)),
            {side(), side(), side(), parse_element(in).scalar, parse_element(in).scalar,
             Scope(in.one_of(scope_names))}};
  }

  void operator()(MatrixLayout& layout) const { layout = {in.one_of(major_names) != 0, swizzle()}; }
  void operator()(LayoutPair& pair) const { std::ranges::for_each(pair, *this); }

  Scanner& in;
  Function& function;
  Op op;
  const std::function<Label(std::string_view)>& label_of;
};

}  // namespace

std::string in_quotes(std::string_view text) {
  std::string result = "\"";
  for (const char c : text) {
    const bool is_plain = c != '"' && c != '\\' && u8(c) >= ' ';
    result += is_plain ? std::string(1, c) : format("\\{:02x}", unsigned(u8(c)));
  }
  return result + '"';
}

std::string print_attribute(const Function& function, const Inst& inst,
                            const std::function<size_t(Label)>& number_of) {
  return std::visit(Writer{function, inst, number_of}, inst.attribute);
}

void parse_attribute(Scanner& in, Function& function, Inst& inst,
                     const std::function<Label(std::string_view)>& label_of) {
  std::visit(Reader{in, function, inst.op, label_of}, inst.attribute);
}

ElementType parse_element(Scanner& in) {
  const std::string_view name = in.word("a type");
  const auto element = kiln::parse_element(name);
  if (!element) {
    in.fail(format("'{}' is not a type.", name));
  }
  return *element;
}

}  // namespace kiln::ir
