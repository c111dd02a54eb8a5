#pragma once

// Scaled dot-product attention. docs/attention.md gives the order of its sums.

#include <optional>

#include "kiln/kernels/arguments.hpp"
#include "kiln/runtime/tensor.hpp"

namespace kiln::kernels {

/// Which keys a query sees by its position.
enum class Causal : u8 {
  /// All of them.
  none,
  /// Query i sees the keys 0 to i.
  from_start,
  /// The last query sees all keys, and each one before it a key fewer. It suits a key cache.
  from_end,
};

/// The score of one key for one query, and where it stands.
struct AttentionScore {
  /// After the scale and the soft cap, and before the mask is added.
  Val<f32> value;
  /// The flat index over the axes before the heads.
  Val<Index> batch;
  /// The query's head.
  Val<Index> head;
  /// The query's position among the keys. Under `Causal::from_end` the last is at the last key.
  Val<Index> query;
  /// The key's position.
  Val<Index> key;
};

/// Gives a new value for each score that is seen. With -inf it hides the key.
class ScoreFunction {
 public:
  /// `function` takes `const AttentionScore&` and then parameters as a kernel does, one for each of
  /// the `arguments`, which it only reads. It returns a `Val<f32>`.
  template <class Function, class... Arguments>
    requires(!std::same_as<Function, ScoreFunction>)
  ScoreFunction(Function function, const Arguments&... arguments)
      : lambda_(std::move(function), &Function::operator(), arguments...) {}

  /// For Kiln's own use.
  const detail::BoundLambda<Val<f32>, AttentionScore>& lambda() const { return lambda_; }

 private:
  detail::BoundLambda<Val<f32>, AttentionScore> lambda_;
};

/// The scale and the masking of `attention`, and how it splits its keys.
struct AttentionOptions {
  /// What the products of queries and keys are multiplied by. By default 1 / sqrt(head size).
  std::optional<f64> scale;
  /// Which keys a query sees by its position.
  Causal causal = Causal::none;
  /// Broadcast to (..., heads, queries, keys). It holds bools, true where a key is seen, or floats
  /// that are added to the scaled products.
  std::optional<AnyTensor> mask;
  /// Integers, broadcast to the axes before the heads: how many keys each sequence has, from 0 to
  /// all. The keys and values beyond may hold anything.
  std::optional<AnyTensor> key_lengths;
  /// Splits the keys into slices of this many, rounded up to a multiple of 64, which run in
  /// parallel and are merged in order. By default the keys are split where there are few queries.
  std::optional<Index> keys_per_part;
  /// A query sees only keys that are less than so far from its position. The others cost no work.
  std::optional<Index> window;
  /// Each scaled product x becomes `soft_cap * tanh(x / soft_cap)`.
  std::optional<f64> soft_cap;
  /// It takes no inputs of f64.
  std::optional<ScoreFunction> score;
  /// For a paged cache, whose keys and values have the shape (pages, key heads, keys of a page,
  /// size). These integers give the pages of each sequence in order, on their last axis. The other
  /// axes are broadcast to those before the heads. Pages beyond the length, or hidden by `causal`
  /// or `window`, are not looked up.
  std::optional<AnyTensor> page_table;
};

/// `softmax(scale * queries * keys^T + mask) * values`, with sums in f32, or in f64 for that type.
///
///     queries (..., heads, Q, D)      keys   (..., key heads, K, D)
///     output  (..., heads, Q, E)      values (..., key heads, K, E)
///
/// The inputs are of f16, bf16, f32 or f64, and the keys have the values' type. D and E are at most
/// 8192. Head h uses key head h / (heads / key heads). The axes before the heads are broadcast to
/// the output's, and matrices are one head. A query that sees no key gives zeros.
void attention(const detail::Queue& queue, const AnyTensor& queries, const AnyTensor& keys,
               const AnyTensor& values, const AnyTensor& output,
               const AttentionOptions& options = {});

}  // namespace kiln::kernels
