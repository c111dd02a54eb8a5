#include "kernels/strided/transposed_square.hpp"

#include <deque>

namespace kiln::kernels {
namespace {

/// One shuffle round of a transpose. It pairs the numbers whose indices differ in the bit `apart`.
/// Lanes that have `bit` read the upper of a pair, and the others the lower. `source(half)` gives
/// the lane to read, for the pair's lower result (0) or its upper (1).
template <class Source>
Numbers exchanged(const Numbers& square, size_t apart, int bit, const Source& source) {
  Numbers results;
  for (size_t i = 0; i < square.size(); ++i) {
    const Val<Index> lane = source(int((i & apart) != 0));
    results.push_back(select((lane_pos() & bit) != 0, plane_shuffle(square[i | apart], lane),
                             plane_shuffle(square[i & ~apart], lane)));
  }
  return results;
}

/// Swaps `bit`, and each higher bit, between the lane index and the number's index.
Numbers swapped_from(int bit, const Numbers& square) {
  const auto source = [&](int half) { return (lane_pos() & ~bit) | (half * bit); };
  return size_t(bit) == square.size() ? square
                                      : swapped_from(2 * bit, exchanged(square, bit, bit, source));
}

}  // namespace

Numbers transposed_square(const Numbers& square) {
  // Interleaving twice transposes each 4x4 block, with one instruction for each result on x86.
  const auto interleaved = [](int half) {
    return (lane_pos() & ~3) | (2 * half) | (lane_pos() >> 1 & 1);
  };
  return swapped_from(4, exchanged(exchanged(square, 2, 1, interleaved), 1, 1, interleaved));
}

}  // namespace kiln::kernels
