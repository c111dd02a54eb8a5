// Flash attention. A cube takes some queries and one slice of the keys, in steps of an online
// softmax. Only the steps at the edges of what its queries see look at positions.

#include "kernels/attention/design.hpp"
#include "kernels/numbers.hpp"

namespace kiln::kernels {
namespace {

using Floats = Block<Working>;

/// What each query has gathered so far.
struct Softmax {
  Softmax(Index rows, Index size)
      : most(Floats::full({rows, 1}, -infinity)),
        total(Floats::full({rows, 1}, 0)),
        sums(Floats::full({rows, size}, 0)) {}

  void add(const Floats& scores, const Block<Any<0>>& values, const AttentionDesign& design) {
    const auto weigh = [&](const Floats& x) {
      return design.is_approximate ? exp(x) : x.map(weight_of);
    };
    const Floats next = max(most, scores.max(1));
    const Floats base = next.map(base_of);
    const Floats weights = weigh(scores - base);
    const Floats decay = weigh(most - base);
    total = total * decay + weights.sum(1);
    sums = design.rounds_weights ? dot(cast<Any<0>>(weights), values, sums * decay)
                                 : dot(weights, values, sums * decay);
    most = next;
  }

  Var<Floats> most;
  Var<Floats> total;
  Var<Floats> sums;
};

}  // namespace

void attend(const AttentionDesign& design, const Inputs& in) {
  const Index rows = design.heads * design.queries;
  const Val<Index> count = in.queries.extent(-2);
  const Val<Index> boxes = divide_up(count, design.queries);
  const Val<Index> slices = in.slices.extent(0);
  const Val<Index> slice = cube_pos() % slices;
  // The last queries see the most keys, so they start first.
  const Val<Index> first_query = (boxes - 1 - cube_pos() / slices % boxes) * design.queries;
  const Val<Index> last_query = min(first_query + design.queries, count) - 1;
  const Val<Index> head = cube_pos() / slices / boxes * design.heads;
  // Selecting by this lets the compiler skip the rows beyond the last query.
  const Block<bool> exists =
      Block<Index>::iota({rows, 1}, 0) < (count - first_query) * design.heads;
  const auto shape = [&](Index size) {
    return design.heads == 1 ? std::vector{rows, size} : std::vector{rows, Index{1}, size};
  };
  const auto origin = Strided(in.queries).origin(head, {first_query, 0});
  const auto loaded = in.queries.load(origin, shape(design.key_size));
  const auto queries = design.heads == 1 ? loaded : loaded.reshape({rows, design.key_size});

  const Sequence sequence(design, in, head);
  const Val<Index> from = max(sequence.first_key(first_query), slice * in.keys_in_slice);
  const Val<Index> end = min(sequence.end_key(last_query), (slice + 1) * in.keys_in_slice);
  const bool is_masked = design.mask != MaskKind::none || design.has_function;
  const bool hides =
      is_masked || design.has_window || (design.causal != Causal::none && design.queries > 1);
  const bool gathers = design.has_lengths || design.is_paged;
  // For one query an edge may cost no more than another step. One loop then serves for all.
  const bool looks_at_all = is_masked || (design.queries == 1 && !hides && !gathers);
  Softmax softmax(rows, design.value_size);

  const auto take_whole = [&](const Val<Index>& first) {
    const auto keys = sequence.load(in.keys, first, design.key_size);
    const auto score = [&](const Number& each) { return sequence.capped(strict(each * in.scale)); };
    const Floats scores = dot<Working>(queries, keys.transposed()).map(score);
    softmax.add(scores, sequence.load(in.values, first, design.value_size), design);
  };
  const auto take_edge = [&](const Val<Index>& first) {
    const auto load = [&](const Cache& cache, Index size) {
      return gathers ? sequence.gather(cache, first, key_step, size, from, end)
                     : sequence.load(cache, first, size);
    };
    const auto score = [&](const Val<Index>& row, const Val<i32>& key, const Number& product,
                           const Number& spoiler) {
      const Val<Index> query = min(first_query + row % design.queries, last_query);
      const Val<Index> own_head = head + row / design.queries;
      const auto in_step = [&](const Val<Index>& at) {
        return cast<i32>(clamp(at - first, 0, key_step));
      };
      const auto mask = sequence.mask(
          own_head, query, first + key,
          (key >= in_step(sequence.first_key(query))) & (key < in_step(sequence.end_key(query))));
      const auto seen = [&] {
        const Number scaled = strict(product * in.scale);
        const Number own = sequence.adjusted(scaled, own_head, query, first + key);
        // The caller's function may hide a key, but not a NaN.
        const Number added = (design.has_function ? scaled * 0 + spoiler : spoiler) + mask.first;
        return is_masked ? select(own == -infinity, own, strict(own + added)) : own + spoiler;
      };
      return design.has_function ? select(mask.second, seen, -infinity)
                                 : select(mask.second, seen(), -infinity);
    };
    // A weight of 0 would not hide a value that is not finite. So that spoils its score instead.
    const auto values = [&] { return load(in.values, design.value_size); };
    const Floats spoilers = hides ? spoilers_of(values()) : Floats::full({1}, 0);
    const Floats products = dot<Working>(queries, load(in.keys, design.key_size).transposed());
    const Floats scores = elementwise(score, Block<Index>::iota({rows, 1}, 0),
                                      Block<i32>::iota({1, key_step}, 1), products, spoilers);
    const auto finite = [](const Val<Any<0>>& value) { return select(isfinite(value), value, 0); };
    softmax.add(scores, hides ? values().map(finite) : values(), design);
  };

  // Every query sees all of the steps from `inner` up to `inner_end`. Edges lie on both sides.
  const Val<Index> outer = from & -key_step;
  const Val<Index> inner = max(outer, (sequence.first_key(last_query) + key_step - 1) & -key_step);
  const Val<Index> inner_end = max(inner, min(sequence.end_key(first_query), end) & -key_step);
  const auto walk = [&](const Val<bool>& is_front) {
    if (!looks_at_all) {
      for (const auto first : range(inner, select(is_front, inner, inner_end), key_step)) {
        take_whole(first);
      }
    }
    const Val<Index> edge = looks_at_all ? outer : select(is_front, outer, inner_end);
    for (const auto first : range(edge, select(is_front, min(inner, end), end), key_step)) {
      take_edge(first);
    }
  };
  if (design.has_window && !looks_at_all) {
    for (const auto side : range(2)) {
      walk(side == 0);
    }
  } else {
    walk(false);
  }

  const auto shaped = [&](const Floats& block) {
    const Floats kept = select(exists, block, 0);
    return design.heads == 1 ? kept : kept.reshape(shape(block.shape()[1]));
  };
  if_(slices == 1, [&] {
    const Floats results = elementwise(divided, softmax.sums, softmax.total);
    in.output.store(origin, cast<Any<3>>(shaped(results)));
  }).else_([&] {
    in.slices.store({slice, head, first_query, 0}, shaped(softmax.sums));
    in.slices.store({slice, head, first_query, design.value_size}, shaped(softmax.most));
    in.slices.store({slice, head, first_query, design.value_size + 1}, shaped(softmax.total));
  });
}

}  // namespace kiln::kernels
