#pragma once

#include <kiln/kiln.hpp>

namespace common {

/// In a kernel: where one of the `tokens` that a decoder was given stands in its text.
///
/// The positions of padding are negative. It must stay out of the cache, and it sees no key.
inline kiln::Val<kiln::Index> position_of(const kiln::TensorIn<int>& lengths,
                                          kiln::Val<kiln::Index> text, kiln::Val<kiln::Index> token,
                                          kiln::Val<kiln::Index> tokens) {
  return kiln::cast<kiln::Index>(lengths[{text}]) - tokens + token;
}

}  // namespace common
