// The reduction of a huge angle, by Payne and Hanek's method, in words as wide as the float.
//
// The angle is an integer m times 2^e. The bits of 2/pi that only add multiples of 2 pi are
// skipped. The next three words, times m, give the angle as a fraction of 2 pi, to two words. That
// is enough, since no f32 is nearer than 2^-30 right angles to a multiple of one, and no f64 nearer
// than 2^-62.

#include <bit>

#include "ir/math/formulas.hpp"

namespace kiln::ir::math {
namespace {

int word_bits(Expr x) {
  return by_width(x, 32, 64);
}

Expr low_bits(Expr word, int count) {
  return word & word.integer((Wide{1} << count) - 1);
}

/// The bits of 2/pi from the one of weight 2^-(first + 1) on. `first` may be negative.
u64 two_over_pi_bits(int first, int count) {
  u64 bits = 0;
  for (int place = first; place < first + count; ++place) {
    const u64 bit = place < 0 ? 0 : coefficients::two_over_pi[place / 64] >> (63 - place % 64);
    bits = 2 * bits + (bit & 1);
  }
  return bits;
}

/// Three words of 2/pi from bit `first + offset` on, for an offset up to `most`.
///
/// Each bit of the offset shifts a row of constants, so nothing is read from memory.
std::vector<Expr> two_over_pi_window(int first, Expr offset, int most) {
  const int width = word_bits(offset);
  const int choices = int(std::bit_ceil(unsigned(most / width + 1)));
  std::vector<Expr> words;
  words.reserve(choices + 3);
  for (int word = 0; word < choices + 3; ++word) {
    words.push_back(offset.integer(two_over_pi_bits(first + word * width, width)));
  }
  for (int step = choices / 2; step > 0; step /= 2) {
    const Expr stays = equal(offset & offset.integer(Wide{step} * width), offset.integer(0));
    for (size_t i = 0; i + step < words.size(); ++i) {
      words[i] = select(stays, words[i], words[i + step]);
    }
    words.erase(words.end() - step, words.end());
  }
  // Shifts take their counts modulo the width. The right shift takes two steps, so that it can drop
  // a whole word.
  const Expr complement = offset.apply(Op::not_);
  for (size_t i = 0; i < 3; ++i) {
    const Expr upper = words[i].apply(Op::shl, offset);
    words[i] = upper | (words[i + 1] >> 1).apply(Op::shr, complement);
  }
  words.pop_back();
  return words;
}

/// How far an angle lies from the nearest right angle, in radians. It is given as a fraction of 2
/// pi, in two words.
Expr to_radians(Expr high, Expr low, Scalar type) {
  // Three pieces that each fit a float. The first one is signed.
  const int width = word_bits(high);
  const int piece = (2 * width - 1) / 3;
  const int last_piece = 2 * width - 2 - 2 * piece;
  const Scalar signed_word = integer_type(width, true);
  const Expr first = ((high << 2).bit_cast(signed_word) >> (width - piece)).cast(type);
  const Expr from_high = high << (width - last_piece);
  const Expr middle = low_bits(from_high | (low >> last_piece), piece);
  const Expr second = middle.bit_cast(signed_word).cast(type);
  const Expr third = low_bits(low, last_piece).bit_cast(signed_word).cast(type);

  const f64 unit = std::ldexp(1.0, -piece);
  const Expr head = fma(second, unit, first);
  const Expr tail = fma(third, std::ldexp(unit, -last_piece), fma(second, unit, first - head));
  const std::span<const f64> half_pi = numbers_for(head, coefficients::half_pi);
  const f64 radians = half_pi[0] * unit;
  return fma(head, radians, fma(head, half_pi[1] * unit, tail * radians));
}

/// Reduces a finite angle of at least 2^`least`.
Angle reduce_huge(Expr a, int least) {
  const int width = word_bits(a);
  const int shift = fraction_bits(a);
  const Expr bits = a.bit_cast(integer_type(width, false));
  const Expr m = low_bits(bits, shift) | bits.integer(Wide{1} << shift);
  const Expr offset = (bits >> shift) - bits.integer(exponent_bias(a) + least);
  const std::vector<Expr> window =
      two_over_pi_window(least - shift - 2, offset, exponent_bias(a) - least);

  const Expr lowest = m.apply(Op::mul_hi, window[2]);
  const Expr low = m * window[1] + lowest;
  const Expr carry = (low < lowest).cast(bits.type().scalar);
  const Expr upper = m.apply(Op::mul_hi, window[1]);
  const Expr high = m * window[0] + upper + carry;

  const Expr quadrant = (high + high.integer(Wide{1} << (width - 3))) >> (width - 2);
  return {to_radians(high, low, a.type().scalar), quadrant.bit_cast(integer_type(width, true))};
}

}  // namespace

Angle reduce_if_huge(Expr a, int exponent, Angle ordinary, Branching branching) {
  const Expr is_huge = a > std::ldexp(1.0, exponent);
  const std::vector<Expr> parts =
      mend_if(is_huge, {ordinary.r, ordinary.quadrant}, branching, [&](Builder& builder) {
        const Expr angle = a.in(builder);
        const Angle huge = reduce_huge(angle, exponent);
        // An infinity has become NaN in the ordinary way.
        const Expr applies = (angle < infinity) & is_huge;
        return std::vector{select(applies, huge.r, ordinary.r),
                           select(applies, huge.quadrant, ordinary.quadrant)};
      });
  return {parts[0], parts[1]};
}

}  // namespace kiln::ir::math
