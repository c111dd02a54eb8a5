// The decoders of GGUF's formats. Every product in them is exact, or is rounded as the format's
// reference rounds it.

#include "kernels/checks.hpp"
#include "kernels/messages.hpp"
#include "kernels/numbers.hpp"
#include "kernels/quantize/decoders.hpp"
#include "kiln/kernels/tile.hpp"

namespace kiln::kernels {
namespace {

/// The blocks of a piece. What it gives has the axes (rows, blocks, ...).
class Blocks {
 public:
  template <class Word>
  Blocks(const Block<Word>& words, Index bytes)
      : fields_(std::bind_front(fields_of<Word>, words, 8 * Index{sizeof(Word)})),
        rows_(words.shape()[0]),
        count_(words.shape()[1] * Index{sizeof(Word)} / bytes) {}

  /// The fields of `length` bytes from `first` on, as `fields_of` gives them.
  Block<u32> fields(Index first, Index length, Index bits, bool is_highest = false) const {
    const Block<u32> all = fields_(bits, is_highest);
    return all.reshape({rows_, count_, all.shape()[1] / count_})
        .slice(2, first * 8 / bits, length * 8 / bits);
  }
  Block<u32> bytes(Index first, Index length) const { return fields(first, length, 8) & 255U; }
  Block<f32> half(Index first) const {
    return cast<f32>(bit_cast<f16>(cast<u16>(bytes(first, 1) | bytes(first + 1, 1) << 8U)));
  }
  /// The same fields in runs of bytes: the lowest field of each byte of a run, then the next one.
  Block<u32> planes(Index first, Index length, Index run, Index bits,
                    bool is_highest = false) const {
    return fields(first, length, bits, is_highest)
        .reshape({rows_, count_ * length / run, run, 8 / bits})
        .transposed()
        .reshape({rows_, count_, length * 8 / bits});
  }
  /// With one block for each `length` elements.
  template <class T>
  Block<T> split(const Block<T>& block, Index length) const {
    return block.reshape({rows_, count_ * block.shape()[2] / length, length});
  }

 private:
  /// Each call gives a block of its own, which is then computed where it is used, and not stored.
  std::function<Block<u32>(Index bits, bool is_highest)> fields_;
  Index rows_;
  Index count_;
};

Block<f32> as_float(const Block<u32>& bits) {
  return cast<f32>(bit_cast<i32>(bits));
}

/// `a * b + c`, where the product is exact.
Block<f32> exact_fma(const Block<f32>& a, const Block<f32>& b, const Block<f32>& c) {
  return current_target().fast_fma ? fma(a, b, c) : a * b + c;
}

/// An f16 scale, then 16 bytes of values that are 8 too large.
Block<f32> q4_0(const Blocks& in) {
  return exact_fma(as_float(in.planes(2, 16, 16, 4) & 15U), in.half(0), in.half(0) * -8);
}

/// An f16 scale, the fifth bit of each value, and then 16 bytes. The values are 16 too large.
Block<f32> q5_0(const Blocks& in) {
  const Block<bool> has_fifth = bit_cast<i32>(in.fields(2, 4, 1, true)) < 0;
  return exact_fma(as_float(in.planes(6, 16, 16, 4) & 15U), in.half(0),
                   select(has_fifth, 0, in.half(0) * -16));
}

/// An f16 scale, then 32 signed bytes. They stay in the highest bits, which saves a shift.
Block<f32> q8_0(const Blocks& in) {
  return as_float(in.fields(2, 32, 8, true) & 0xff000000U) * (in.half(0) * 0x1p-24F);
}

/// Two f16 factors; for each 32 values, a scale and a minimum of 6 bits that those multiply; and
/// then 128 bytes of values.
Block<f32> q4_k(const Blocks& in) {
  // The first four are the low bits of four bytes. The others have their high two bits there.
  const auto six_bits = [&](Index first, u32 shift) {
    return as_float(join(in.bytes(first, 4) & 63U,
                         (in.bytes(12, 4) >> shift & 15U) | (in.bytes(first, 4) >> 6U) << 4U, 2));
  };
  return exact_fma(in.split(as_float(in.planes(16, 128, 32, 4) & 15U), 32),
                   in.split(in.half(0) * six_bits(4, 0), 1),
                   in.split(-in.half(2) * six_bits(8, 4), 1));
}

/// The low four bits of each value, the high two, a signed byte for each 16 values, and the f16
/// factor of those scales. The values are 32 too large.
Block<f32> q6_k(const Blocks& in) {
  const Block<u32> high = in.planes(128, 64, 32, 2) << 4U & 48U;
  const Block<f32> values = as_float((in.planes(0, 128, 64, 4) & 15U) + high - 32U);
  const Block<f32> scales = cast<f32>(bit_cast<i32>(in.fields(192, 16, 8, true)) >> 24);
  return in.split(values, 16) * in.split(in.half(208) * scales, 1);
}

/// An exponent with a bias of 127, then 16 bytes of e2m1.
Block<f32> mxfp4(const Blocks& in) {
  const auto value = [](const Val<u32>& code) {
    // Twice each of the eight magnitudes, as the digits of one number.
    const Val<i32> twice = bit_cast<i32>(0xc8643210U >> (code << 2U & 28U) & 15U);
    return cast<f32>(select((code & 8U) != 0U, -twice, twice));
  };
  const auto half_scale = [](const Val<u32>& exponent) {
    return bit_cast<f32>(select(exponent < 2U, 0x200000U << exponent, (exponent - 1U) << 23U));
  };
  return in.planes(1, 16, 16, 4).map(value) * in.bytes(0, 1).map(half_scale);
}

struct Format {
  const char* name;
  GgufBlock block;
  /// So many blocks are loaded together. They make whole words of 32 bits, or for Q6_K of 16.
  Index together;
  Block<f32> (*decode)(const Blocks&);
};

const Format& format_of(GgufFormat which, detail::Where where = {}) {
  static constexpr std::array<Format, 6> all = {{{"Q4_0", {32, 18}, 2, q4_0},
                                                 {"Q5_0", {32, 22}, 2, q5_0},
                                                 {"Q8_0", {32, 34}, 2, q8_0},
                                                 {"Q4_K", {256, 144}, 1, q4_k},
                                                 {"Q6_K", {256, 210}, 1, q6_k},
                                                 {"MXFP4", {32, 17}, 4, mxfp4}}};
  if (size_t(which) >= all.size()) {
    fail(format("there is no GGUF format {}", int(which)), where);
  }
  return all.at(size_t(which));
}

template <class Word>
detail::Decoder decoder_in_words(const AnyTensor& bytes, const Format& own, Scalar type) {
  constexpr Index size = sizeof(Word);
  const auto decode = [&own, type](const Piece& piece, TensorIn<Word> words) {
    const auto words_before = [&](const auto& column) {
      return column / (own.block.values * own.together) * (own.block.bytes * own.together / size);
    };
    const Block<Word> loaded = words.load({piece.row, words_before(piece.column)},
                                          {piece.rows, words_before(piece.columns)});
    const Choice<TileNumber> result({type});
    return cast<TileNumber>(own.decode({loaded, own.block.bytes}))
        .reshape({piece.rows, piece.columns});
  };
  const auto shape = bytes.shape();
  const AnyTensor words(bytes.storage().template as<Word>(), {shape[0], shape[1] / size},
                        {bytes.strides()[0] / size, 1}, bytes.offset() / size);
  return {
      {shape[0], shape[1] / own.block.bytes * own.block.values, own.block.values * own.together},
      type,
      format("{} {}", own.name, int(type)),
      detail::BoundLambda(decode, &decltype(decode)::operator(), words)};
}

}  // namespace

GgufBlock block_of(GgufFormat format) {
  return format_of(format).block;
}

Operand gguf_operand(const AnyTensor& bytes, GgufFormat format, Scalar type, detail::Where where) {
  const Format& own = format_of(format, where);
  const auto shape = bytes.shape();
  if (bytes.storage().element_type() != ElementType{Scalar::u8} || shape.size() != 2 ||
      shape[1] % own.block.bytes != 0 || (bytes.strides()[1] != 1 && bytes.size() > 0)) {
    fail(
        fmt::format("a matrix of {} needs u8 on two axes, in contiguous rows that are multiples of "
                    "{} bytes, not {} with strides {}",
                    own.name, own.block.bytes, described(bytes), listed(bytes.strides())),
        where);
  }
  // The widest words that tile both the rows and what is loaded together.
  Index size = std::gcd(std::gcd<Index>(bytes.alignment(), 4), own.block.bytes * own.together);
  size = std::gcd(std::gcd(size, shape[1]), shape[0] > 1 ? bytes.strides()[0] : 0);
  const auto make = size == 4   ? decoder_in_words<u32>
                    : size == 2 ? decoder_in_words<u16>
                                : decoder_in_words<u8>;
  return {std::make_shared<detail::Decoder>(make(bytes, own, type)), where};
}

}  // namespace kiln::kernels
