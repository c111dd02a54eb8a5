#pragma once

// A key's *rank* is an integer whose ascending order is the wanted order of the keys.

#include "kiln/blocks.hpp"

namespace kiln::kernels {

using Key = Any<0>;
/// A kernel chooses these two as `rank_type` and `signed_rank_type` say.
using Rank = Any<1>;
using SignedRank = Any<3>;

/// u32, or u64 for keys of that size.
ElementType rank_type();
ElementType signed_rank_type();

/// It has no more bits than the key.
Val<Rank> rank_of(const Val<Key>& key, bool descending);

/// A signed number in the same order as the ranks, since vectors compare those faster.
Val<SignedRank> with_sign(const Val<Rank>& rank);

/// Where `is_there` is false, the rank precedes none.
Block<SignedRank> signed_ranks(const Block<Key>& keys, const Block<bool>& is_there,
                               bool descending);

}  // namespace kiln::kernels
