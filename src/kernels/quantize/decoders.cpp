#include "kernels/quantize/decoders.hpp"

#include "kernels/messages.hpp"
#include "kernels/numbers.hpp"
#include "kernels/strided/strided.hpp"

namespace kiln::kernels {
namespace {

template <class T>
auto origin_in(const TensorIn<T>& tensor, const Piece& piece, Index per_element) {
  return Strided(tensor).origin(piece.batch, {piece.row, piece.column / per_element});
}

/// A scale for each run of `count` values in the piece. `packing` is that of its rows.
template <class Scale>
Block<f32> scales_of(const TensorIn<Scale>& scales, const Packing& packing, const Piece& piece,
                     Index count) {
  if (packing.block_rows == 1 && packing.block_columns == count) {
    return cast<f32>(
        scales.load(origin_in(scales, piece, count), {piece.rows, piece.columns / count}));
  }
  const auto scale = [&](const Val<Index>& row, const Val<Index>& run) {
    const auto block = [](const Val<Index>& position, Index side) {
      return side == 0 ? Val<Index>(0) : position / side;
    };
    const auto at = Strided(scales).origin(
        piece.batch, {block(piece.row + row, packing.block_rows),
                      block(piece.column + run * count, packing.block_columns)});
    return cast<f32>(scales.load_or(at, cast<Scale>(Val<f32>(1))));
  };
  return elementwise(scale, Block<Index>::iota({piece.rows, 1}, 0),
                     Block<Index>::iota({1, piece.columns / count}, 1));
}

template <class Word, class Scale>
detail::Decoder unpacker(const Operand& operand) {
  const Operand runs = operand.facts().column_major ? operand.transposed() : operand;
  const OperandFacts& facts = runs.facts();
  const Index word_bits = 8 * bytes_of(facts.type);
  const auto unpack = [packing = facts.packing, word_bits,
                       is_signed = is_signed_integer(facts.type)](
                          const Piece& piece, TensorIn<Word> words, TensorIn<Scale> scales) {
    const int bits = packing.bits;
    const u32 mask = (1U << bits) - 1;
    // With its sign flipped, a signed value is an unsigned one less half of its range.
    const i32 half = is_signed ? 1 << (bits - 1) : 0;
    const Block<u32> flipped =
        cast<u32>(words.load(origin_in(words, piece, word_bits / bits),
                             {piece.rows, piece.columns * bits / word_bits})) ^
        (~0U / mask * half);
    const Block<f32> values =
        cast<f32>(cast<i32>(fields_of(flipped, word_bits, bits) & mask) - half);
    const Index count = std::gcd(packing.block_columns, piece.columns);
    const Index runs_of_row = piece.columns / count;
    return (values.reshape({piece.rows, runs_of_row, count}) *
            scales_of(scales, packing, piece, count).reshape({piece.rows, runs_of_row, 1}))
        .reshape({piece.rows, piece.columns});
  };
  return {{.granule = word_bits / facts.packing.bits},
          Scalar::f32,
          facts.key(),
          detail::BoundLambda(unpack, &decltype(unpack)::operator(), runs.argument(),
                              runs.scales().value())};
}

template <class Element, class Scale>
detail::Decoder own_decoder(const Operand& operand) {
  if (operand.scales()) {
    return unpacker<Element, Scale>(operand);
  }
  const auto load = [](const Piece& piece, TensorIn<Element> tensor) {
    const auto zero = cast<Element>(Val<u32>(0));
    return tensor.load(origin_in(tensor, piece, 1), {piece.rows, piece.columns}, zero);
  };
  return {{},
          operand.facts().type,
          "plain",
          detail::BoundLambda(load, &decltype(load)::operator(), operand.argument())};
}

}  // namespace

std::shared_ptr<const detail::Decoder> decoder_of(const Operand& operand, bool is_second) {
  return operand.decoder()
             ? operand.decoder()
             : std::make_shared<detail::Decoder>(is_second ? own_decoder<Any<5>, Any<7>>(operand)
                                                           : own_decoder<Any<4>, Any<6>>(operand));
}

Block<Any<7>> BlockSource::load(const Piece& piece) const {
  const Piece own =
      transposes_ ? Piece{piece.column, piece.row, piece.columns, piece.rows, piece.batch} : piece;
  const Block<Any<7>> block(record_(own, first_));
  if (block.shape() != std::vector{own.rows, own.columns}) {
    fail(format("a decoder gives a block of shape {} for a piece of {}", listed(block.shape()),
                listed(std::array{own.rows, own.columns})),
         where_);
  }
  return transposes_ ? block.transposed() : block;
}

std::string key_of(const detail::Decoder& decoder) {
  return format("[{} {}]", decoder.identity, decoder.key);
}

}  // namespace kiln::kernels
