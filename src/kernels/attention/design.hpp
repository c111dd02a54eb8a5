#pragma once

// What attention's two kernels are recorded from, and what they have in common.

#include "kernels/strided/floats.hpp"
#include "kiln/blocks.hpp"
#include "kiln/kernels/attention.hpp"

namespace kiln::kernels {

/// The keys of one step of the online softmax. It decides the order of the sums.
inline constexpr Index key_step = 64;
/// Behind a slice's sums: the greatest score, and the sum of the weights.
inline constexpr Index statistics = 2;

enum class MaskKind : u8 { none, bytes, added };

/// It holds nothing that follows from the number of keys, and of the queries only whether there is
/// one.
struct AttentionDesign {
  friend bool operator==(const AttentionDesign&, const AttentionDesign&) = default;
  size_t hash_of_config() const { return size_t(key_size + queries); }

  /// D and E, but at least 1.
  Index key_size = 1;
  Index value_size = 1;
  /// The heads for each key head.
  Index group = 1;
  Causal causal = Causal::none;
  MaskKind mask = MaskKind::none;
  bool has_lengths = false;
  bool has_window = false;
  bool has_cap = false;
  bool has_function = false;
  bool is_paged = false;
  /// A cube takes so many heads of one group, and so many queries of each. With no heads, every
  /// query is left to `finish`.
  Index heads = 0;
  Index queries = 0;
  /// Whether the weights are rounded to the values' type, for the matrix units.
  bool rounds_weights = false;
  /// Whether the fast kernel has `fast_math`, whose errors vanish in that rounding.
  bool is_approximate = false;
};

using Cache = TensorIn<Any<0>>;

/// The queries, the mask and the output have the same batch and heads. The lengths and the page
/// table have that batch.
struct Inputs {
  TensorIn<Any<1>> queries;
  Cache keys;
  Cache values;
  Strided mask;
  Strided lengths;
  Strided page_table;
  TensorInOut<Any<3>> output;
  /// (slices, heads, queries, E + statistics), where the keys have several slices.
  TensorInOut<Working> slices;
  Val<Index> keys_in_slice;
  /// The position of the first query: from the start of the keys, or from their end.
  Val<Index> shift;
  Val<Index> window;
  Number scale;
  Number cap;
  std::function<Val<f32>(const AttentionScore&)> function;
};

/// The keys and values of one head, and which of them its queries see.
class Sequence {
 public:
  /// `head` is the flat index over the batch and the heads. A length out of range is a fault.
  Sequence(const AttentionDesign& design, const Inputs& in, const Val<Index>& head);

  /// By its position, a query sees the keys from the first up to the end.
  Val<Index> first_key(const Val<Index>& query) const;
  Val<Index> end_key(const Val<Index>& query) const;

  /// A step of keys or of values, all of which exist.
  Block<Any<0>> load(const Cache& cache, const Val<Index>& first, Index size) const;
  /// `count` of them, with zeros for those that are not from `from` up to `end`.
  Block<Any<0>> gather(const Cache& cache, const Val<Index>& first, Index count, Index size,
                       const Val<Index>& from, const Val<Index>& end) const;

  /// What the mask adds to a score, and whether it lets the key be seen.
  std::pair<Number, Val<bool>> mask(const Val<Index>& head, const Val<Index>& query,
                                    const Val<Index>& key, const Val<bool>& exists) const;
  Number capped(const Number& score) const;
  /// After the soft cap and the caller's function.
  Number adjusted(const Number& score, const Val<Index>& head, const Val<Index>& query,
                  const Val<Index>& key) const;

 private:
  Val<Index> position(const Val<Index>& query) const;

  const AttentionDesign& design_;
  const Inputs& in_;
  /// Flat over the batch and the key heads.
  Val<Index> key_head_;
  Val<Index> batch_;
  Val<Index> length_;
};

/// An infinity becomes a NaN, so that a score that has overflowed does not pass for a hidden key.
Number strict(const Number& score);
/// A row with a NaN for each value that is not finite, and 0 for the others.
Block<Working> spoilers_of(const Block<Any<0>>& values);
/// What is taken from scores before `exp`. Where all are -inf, their weights are then 0.
Number base_of(const Number& greatest);
/// `exp` of a number that is not positive. It is 0 below e^-80, which no total can show, since a
/// CPU is many times slower where a result underflows.
Number weight_of(const Number& difference);
/// The zero that is added hides the sign of a sum's, which keys that are not seen can change.
Number divided(const Number& sum, const Number& total);

/// The fast kernel. It leaves a row that is not finite wherever a score or a sum has overflowed, or
/// a key or a value that the query sees is not finite.
void attend(const AttentionDesign& design, const Inputs& in);
/// A cube for each query merges its slices. If the result is not finite, or there is none, it
/// computes that in a way that is slow, but takes any head and any numbers.
void finish(const AttentionDesign& design, const Inputs& in);

}  // namespace kiln::kernels
