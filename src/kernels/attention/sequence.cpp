// What a query sees, and the terms of its softmax.

#include <numbers>

#include "kernels/attention/design.hpp"

namespace kiln::kernels {
namespace {

Val<Index> length_of(const AttentionDesign& design, const Inputs& in, const Val<Index>& batch) {
  const Val<Index> most = in.keys.extent(-2) * (design.is_paged ? in.page_table.extent(-1) : 1);
  if (!design.has_lengths) {
    return most;
  }
  const Val<Index> given = in.lengths.load_index(in.lengths.start(batch, 1));
  assert_((given >= 0) & (given <= most), "attention's key lengths must be within its keys");
  return clamp(given, 0, most);
}

}  // namespace

Sequence::Sequence(const AttentionDesign& design, const Inputs& in, const Val<Index>& head)
    : design_(design),
      in_(in),
      key_head_(head / design.group),
      batch_(head / in.queries.extent(-3)),
      length_(length_of(design, in, batch_)) {}

Val<Index> Sequence::position(const Val<Index>& query) const {
  return query + in_.shift + (design_.causal == Causal::from_end ? length_ : 0);
}

Val<Index> Sequence::first_key(const Val<Index>& query) const {
  return design_.has_window ? max(position(query) - in_.window + 1, 0) : 0;
}

Val<Index> Sequence::end_key(const Val<Index>& query) const {
  return design_.causal != Causal::none ? clamp(position(query) + 1, 0, length_)
         : design_.has_window           ? min(position(query) + in_.window, length_)
                                        : length_;
}

Block<Any<0>> Sequence::load(const Cache& cache, const Val<Index>& first, Index size) const {
  return design_.is_paged
             ? gather(cache, first, key_step, size, first, first + key_step)
             : cache.load(Strided(cache).origin(key_head_, {first, 0}), {key_step, size});
}

Block<Any<0>> Sequence::gather(const Cache& cache, const Val<Index>& first, Index count, Index size,
                               const Val<Index>& from, const Val<Index>& end) const {
  const auto address = [&](const Val<Index>& key) -> Val<Index> {
    if (!design_.is_paged) {
      return Strided(cache).start(key_head_, 2) + key * cache.stride(-2);
    }
    const Strided& table = in_.page_table;
    const Val<Index> page =
        table.load_index(table.start(batch_, 1) + key / cache.extent(-2) * table.stride(-1));
    const Val<bool> exists = (page >= 0) & (page < cache.extent(0));
    assert_(exists, "attention's page table must name pages of its cache");
    const Val<Index> matrix = page * cache.extent(-3) + key_head_ % cache.extent(-3);
    return select(exists,
                  Strided(cache).start(matrix, 2) + key % cache.extent(-2) * cache.stride(-2), -1);
  };
  const Block<Index> starts = Block<Index>::iota({count, 1}, 0).map([&](const Val<Index>& row) {
    const Val<Index> key = first + row;
    return select((key >= from) & (key < end) & (cache.extent(-1) > 0),
                  [&] { return address(key); }, -1);
  });
  return cache.storage().load(starts + Block<Index>::iota({1, size}, 1) * cache.stride(-1),
                              starts >= 0);
}

std::pair<Number, Val<bool>> Sequence::mask(const Val<Index>& head, const Val<Index>& query,
                                            const Val<Index>& key, const Val<bool>& exists) const {
  if (design_.mask == MaskKind::none) {
    return {0, exists};
  }
  const Strided& all = in_.mask;
  const Val<Index> address = all.start(head, 2) + query * all.stride(-2) + key * all.stride(-1);
  const auto read = [&] { return all.load(address, 1, exists)[0]; };
  if (design_.mask == MaskKind::bytes) {
    return {0, read() != 0};
  }
  // A mask of f64 that is beyond the working type's range hides nothing.
  const Val<bool> hides = [&] {
    const Choice<Working> own({widened(all.type())});
    return read() == -infinity;
  }();
  return {read(), exists & !hides};
}

Number Sequence::capped(const Number& score) const {
  const Number cap = cast<Working>(in_.cap);
  return design_.has_cap ? cap * tanh(score / cap) : score;
}

Number Sequence::adjusted(const Number& score, const Val<Index>& head, const Val<Index>& query,
                          const Val<Index>& key) const {
  if (!design_.has_function) {
    return capped(score);
  }
  return cast<Working>(in_.function(
      {cast<f32>(capped(score)), batch_, head % in_.queries.extent(-3), position(query), key}));
}

Number strict(const Number& score) {
  return fma(score, 0, score);
}

/// The greatest of their bits takes fewer shuffles than their sum.
Block<Working> spoilers_of(const Block<Any<0>>& values) {
  const Block<u32> bits = bit_cast<u32>(cast<f32>(cast<Working>(values) * 0)) & 0x7fffffffU;
  return cast<Working>(bit_cast<f32>(bits.max(1))).transposed();
}

Number base_of(const Number& greatest) {
  return select(greatest == -infinity, 0, greatest);
}

/// In f32 it takes about half of the instructions of `exp`, whose range it does not need. Its
/// relative error is under 3e-7, plus 2e-8 times the difference.
Number weight_of(const Number& difference) {
  const Val<bool> is_tiny = difference < -80;
  if (element_type<Working>().scalar == Scalar::f64) {
    return select(is_tiny, 0, exp(select(is_tiny, 0, difference)));
  }
  // Adding it rounds to an integer, and leaves that with the exponent's bias in the low bits.
  constexpr f32 rounder = 0x1.8p23F + 127;
  // For 2^r, with r within a half of 0. The highest power is first.
  constexpr std::array fit = {0x1.3cea88p-7F, 0x1.c6b752p-5F, 0x1.ebf9bcp-3F, 0x1.62e42ap-1F, 1.0F};
  const Val<f32> x = cast<f32>(difference);
  const Val<f32> rounded = fma(x, std::numbers::log2e_v<f32>, rounder);
  const Val<f32> rest = fma(x, std::numbers::log2e_v<f32>, rounder - rounded);
  Var<f32> power = 0x1.5bba14p-10F;
  for (const f32 coefficient : fit) {
    power = fma(power, rest, coefficient);
  }
  return cast<Working>(select(is_tiny, 0, power * bit_cast<f32>(bit_cast<u32>(rounded) << 23)));
}

Number divided(const Number& sum, const Number& total) {
  return select(total == 0, 0, (sum + 0) / total);
}

}  // namespace kiln::kernels
