#include "backends/ptx/matrix_instructions.hpp"

#include <bit>

#include "backends/native.hpp"
#include "core/format.hpp"
#include "ir/analyses/reference.hpp"
#include "ir/lowering/lowering.hpp"

namespace kiln::ptx {
namespace {

using namespace ir;

/// For 8-bit floats, sm_89 and sm_90 keep only 13 bits of the fraction of a sum.
constexpr u32 fp8_promotion_interval = 128;

std::string ptx_name(Scalar type) {
  return is_signed(type) ? format("s{}", bit_width(type)) : std::string(name_of(type));
}

bool runs_along_k(MatrixRole role, MatrixLayout layout) {
  return layout.column_major == (role == MatrixRole::right);
}

/// The `wgmma` matrix descriptor of the tile that starts at `first`: its address, strides and
/// swizzle.
Value descriptor(Builder& b, MatrixRole role, const MatrixAddress& matrix, Coordinate first) {
  const auto span = u32(matrix.layout.swizzle);
  const auto size = u32(size_of(b.type(matrix.memory).element()));
  const u32 width = span / size;
  const u32 run = matrix.layout.column_major ? first.column : first.row;
  const u32 along = matrix.layout.column_major ? first.row : first.column;
  const Value panel = b.make(Op::mul, {matrix.stride, b.index(along / width)});
  const Value within = b.make(Op::add, {panel, b.index(Wide{run} * width + along % width)});
  const auto field = [&](Value bytes) {
    const Value low = b.both(b.cast(bytes, Scalar::u32), b.integer(Scalar::u32, 0x3ffff));
    return b.make(Op::shr, {low, b.integer(Scalar::u32, 4)});
  };
  const Value leading = runs_along_k(role, matrix.layout)
                            ? b.index(16)
                            : b.make(Op::mul, {matrix.stride, b.index(size)});
  // The tiles of a matrix share all but one addition, which cannot carry out of the address's
  // field.
  const Value corner = b.either(field(address_of(b, matrix.memory, matrix.offset)),
                                b.make(Op::shl, {field(leading), b.integer(Scalar::u32, 16)}));
  const Value lower = b.make(Op::add, {corner, field(b.make(Op::mul, {within, b.index(size)}))});
  const u64 mode = 8 - std::countr_zero(span);
  return b.either(b.cast(lower, Scalar::u64),
                  b.integer(Scalar::u64, u64{8} * span / 16 << 32 | mode << 62));
}

/// The `wgmma` instructions for 64 rows and `part.n` columns from `first` on, and `part.k` of k
/// from `first_k` on, as one committed group. It is one piece of text, so that nothing comes
/// between them. Their descriptors are appended to `operands`, and follow the sums in the text.
std::string group_product(Builder& b, const MatrixShape& part, Coordinate first, u32 first_k,
                          const MatrixAddress& left, const MatrixAddress& right, bool from_zero,
                          Values& operands) {
  const size_t registers = part.n / 2;
  const u32 step = 256 / bit_width(part.input);
  std::string options = is_float(part.input) ? ", 1, 1" : "";
  if (bit_width(part.input) == 16) {
    options += format(", {:d}, {:d}", !runs_along_k(MatrixRole::left, left.layout),
                      !runs_along_k(MatrixRole::right, right.layout));
  }
  std::string text = "{ .reg .pred adds; setp.ne.b32 adds, 1, 0;";
  text += from_zero ? " .reg .pred starts; setp.ne.b32 starts, 0, 0;" : "";
  text += "\n\twgmma.fence.sync.aligned;";
  for (u32 k = 0; k < part.k; k += step) {
    const size_t next = registers + size_t{2} * (k / step);
    text += format(
        "\n\twgmma.mma_async.sync.aligned.m64n{0}k{1}.{2}.{3}.{3} {4}, ${5}, ${6}, {7}{8};", part.n,
        step, ptx_name(part.accumulator), ptx_name(part.input), register_list(0, registers), next,
        next + 1, from_zero && k == 0 ? "starts" : "adds", options);
    operands.push_back(descriptor(b, MatrixRole::left, left, {first.row, first_k + k}));
    operands.push_back(descriptor(b, MatrixRole::right, right, {first_k + k, first.column}));
  }
  return text + "\n\twgmma.commit_group.sync.aligned; }";
}

Value multiply_tile(Builder& b, const MatrixShape& instruction, Value sums, Value left,
                    Value right) {
  const size_t left_words = b.type(left).width;
  return add_native(
      b,
      format("+mma.sync.aligned.m16n8k{0}.row.col.{1}.{2}.{2}.{1} {3}, {4}, {5}, {3};",
             instruction.k, ptx_name(instruction.accumulator), ptx_name(instruction.input),
             register_list(0, 4), register_list(4, left_words),
             register_list(4 + left_words, b.type(right).width)),
      {sums, left, right}, b.type(sums));
}

Values load_operand_words(Builder& b, const FragmentKind& kind, const FragmentLayout& layout,
                          const MatrixAddress& from) {
  const bool transposes = !runs_along_k(kind.role, from.layout);
  if (b.type(from.memory).space != Space::shared ||
      offset_alignment(b.function(), from.memory) < 16 ||
      (transposes && bit_width(kind.type()) != 16)) {
    return {};
  }
  // Each word holds one of `ldmatrix`'s 8x8 matrices, and each lane gives the address of one of
  // their rows.
  const u32 per_word = 32 / bit_width(kind.type());
  const u32 at_once = std::min(layout.count() / per_word, 4U);
  FragmentLayout addresses;
  for (const u32 bit : {1, 2, 4}) {
    addresses.unit.push_back(from.layout.column_major ? Coordinate{0, bit} : Coordinate{bit, 0});
  }
  for (u32 block = 1; block < at_once; block *= 2) {
    addresses.unit.push_back(layout.coordinate_of(block * per_word));
  }
  const auto unit = first_coordinate(b, addresses);
  const std::string text = format("ldmatrix.sync.aligned.m8n8.x{}{}.shared.b16 {}, [${}];", at_once,
                                  transposes ? ".trans" : "", register_list(0, at_once), at_once);
  Values words;
  for (u32 first = 0; first < layout.count(); first += at_once * per_word) {
    const Value address =
        address_of(b, from.memory, from.index(b, unit, layout.coordinate_of(first)));
    const Value loaded =
        add_native(b, text, {b.cast(address, Scalar::u32)}, Type(Scalar::u32, u8(at_once)));
    std::ranges::copy(b.lanes(loaded), std::back_inserter(words));
  }
  return words;
}

Value wait_for_group_product(Builder& b, Value sums) {
  return add_native(b, "+wgmma.wait_group.sync.aligned 0;", {sums}, b.type(sums));
}

Value start_group_product(Builder& b, const MatrixShape& shape, u32 first_row, Value sums,
                          const MatrixAddress& left, const MatrixAddress& right) {
  Values operands = {sums};
  const std::string text = group_product(b, shape, {first_row, 0}, 0, left, right, false, operands);
  return add_native(b, "+" + text, operands, b.type(sums));
}

/// Like `start_group_product`, but it multiplies into partial accumulators and adds those to `sums`
/// in f32 (see `promotion_interval`). It waits for each product itself.
Value add_group_product(Builder& b, const MatrixShape& shape, u32 first_row, Value sums,
                        const MatrixAddress& left, const MatrixAddress& right) {
  // A partial accumulator needs registers beside the whole one, which may take half of them.
  constexpr u32 most_columns = 128;
  MatrixShape run = shape;
  run.n = std::min(shape.n, most_columns);
  run.k = std::min(shape.k, fp8_promotion_interval);
  Values totals = b.lanes(sums);
  for (u32 column = 0; column < shape.n; column += run.n) {
    for (u32 k = 0; k < shape.k; k += run.k) {
      Values operands;
      const std::string text =
          group_product(b, run, {first_row, column}, k, left, right, true, operands);
      const Value started = add_native(b, text, operands, Type(run.accumulator, u8(run.n / 2)));
      for (u32 i = column / 2; const Value sum : b.lanes(wait_for_group_product(b, started))) {
        totals[i] = b.make(Op::add, {totals[i], sum});
        ++i;
      }
    }
  }
  return b.line(totals);
}

class Units : public MatrixUnits, public GroupProducts {
 public:
  explicit Units(Target target) : target_(std::move(target)) {}

  Value multiply(Builder& b, const MatrixShape& instruction, Value sums, Value left,
                 Value right) const override {
    return multiply_tile(b, instruction, sums, left, right);
  }

  std::optional<u32> promotion_interval(Scalar input) const override {
    const bool is_rough = (target_.generation == 89 || target_.generation == 90) &&
                          is_float(input) && bit_width(input) == 8;
    return is_rough ? std::optional(fp8_promotion_interval) : std::nullopt;
  }

  Values load_operand(Builder& b, const FragmentKind& kind, const FragmentLayout& layout,
                      const MatrixAddress& from) const override {
    return load_operand_words(b, kind, layout, from);
  }

  const GroupProducts* group_products() const override { return this; }

  bool takes(const Function& kernel, const Inst& start) const override {
    return runs_as_wgmma(kernel, target_, start);
  }

  Value start(Builder& b, const MatrixShape& shape, u32 first_row, Value sums,
              const MatrixAddress& left, const MatrixAddress& right) const override {
    const auto add = promotion_interval(shape.input) ? add_group_product : start_group_product;
    return add(b, shape, first_row, sums, left, right);
  }

  Value wait(Builder& b, Value sums) const override { return wait_for_group_product(b, sums); }

 private:
  Target target_;
};

}  // namespace

std::shared_ptr<const MatrixUnits> matrix_units(const Target& target) {
  return std::make_shared<Units>(target);
}

bool runs_as_wgmma(const Function& kernel, const Target& target, const Inst& start) {
  const MatrixShape shape = kind_of(kernel, start.operands[0]).shape;
  const auto can_read = [&](MatrixRole role, MatrixLayout layout) {
    return layout.swizzle != Swizzle::none &&
           (runs_along_k(role, layout) || bit_width(shape.input) == 16);
  };
  return instruction_for(shape, target) && can_read(MatrixRole::left, start.as<LayoutPair>()[0]) &&
         can_read(MatrixRole::right, start.as<LayoutPair>()[1]);
}

std::string register_list(size_t first, size_t count) {
  std::string list;
  for (size_t i = first; i < first + count; ++i) {
    list += format("{}${}", i == first ? "{" : ", ", i);
  }
  return list + "}";
}

}  // namespace kiln::ptx
