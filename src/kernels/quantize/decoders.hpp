#pragma once

// Any operand as a function that gives blocks.

#include "kiln/kernels/decoded.hpp"
#include "kiln/kernels/quantize.hpp"

namespace kiln::kernels {

/// It gives the matrix as `argument()` has it: transposed, if the operand is column-major. The two
/// operands of one kernel must differ in `is_second`.
std::shared_ptr<const detail::Decoder> decoder_of(const Operand& operand, bool is_second);

/// What a kernel keeps of an operand. It holds no tensor.
class BlockSource {
 public:
  /// The decoder's parameters start at position `first`.
  BlockSource(const Operand& operand, const detail::Decoder& decoder, size_t first)
      : record_(decoder.record),
        first_(first),
        transposes_(operand.facts().column_major),
        where_(decoder.where) {}

  /// A piece of the operand itself. Its marker means nothing: it is for views and for `dot`, or
  /// else needs a Choice.
  Block<Any<7>> load(const Piece& piece) const;

 private:
  std::function<detail::Handle(const Piece&, size_t)> record_;
  size_t first_;
  bool transposes_;
  detail::Where where_;
};

/// Tells the kernels of two decoders apart, unless they are the caller's and of one type.
std::string key_of(const detail::Decoder& decoder);

/// `words`, of the shape {rows, n} and `word_bits` bits each, as fields of `bits` bits, from the
/// low ones up. Each is shifted to the lowest bits of an element, or to the highest, and its
/// neighbours fill the rest.
template <class Word>
Block<u32> fields_of(const Block<Word>& words, Index word_bits, Index bits,
                     bool is_highest = false) {
  const std::vector<Index> sides = words.shape();
  const auto shifted = [&](const Val<Word>& word, const Val<u32>& number) {
    const Val<u32> place = number * u32(bits);
    return is_highest ? cast<u32>(word) << (u32(32 - bits) - place) : cast<u32>(word) >> place;
  };
  return elementwise(shifted, words.reshape({sides[0], sides[1], 1}),
                     Block<u32>::iota({word_bits / bits}, 0))
      .reshape({sides[0], sides[1] * word_bits / bits});
}

/// `dequantize` for a decoded operand.
void decode_all(const detail::Queue& queue, const Operand& operand, const AnyTensor& output);

}  // namespace kiln::kernels
