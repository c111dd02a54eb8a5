// Attention's last launch, with a cube for each query. Where it must compute a query, nothing can
// overflow. It then walks the keys three times: for the greatest score, for the total of the
// weights, and for the values.

#include "kernels/attention/design.hpp"

namespace kiln::kernels {
namespace {

using Floats = Block<Working>;

/// A score. Where its value has overflowed, `reduced` holds it times `shrink()` squared.
struct WideScore {
  Number value;
  Number reduced;
};

f64 shrink() {
  return by_precision(0x1p-80, 0x1p-540);
}

Number restored(const Number& reduced) {
  return reduced * (1 / shrink()) * (1 / shrink());
}

Number weight_beside(const WideScore& own, const WideScore& most) {
  const Number difference =
      select(own.value == most.value, restored(own.reduced - most.reduced), own.value - most.value);
  return select(own.reduced == -infinity, 0, exp(difference));
}

/// `plain * scale + added`. `small` gives `plain` times `shrink()` squared, without overflow.
WideScore wide_score(const Number& plain, const std::function<Number()>& get_small,
                     const Number& scale, const Number& added) {
  Var<Working> value = plain * scale + added;
  Var<Working> reduced = 0;
  if_(!isfinite(value), [&] {
    const Number small = get_small();
    reduced = select(isfinite(plain), plain * shrink() * (scale * shrink()), small * scale) +
              added * shrink() * shrink();
    // A tiny scale brings a product that has overflowed back into range.
    const Number direct = small * (scale * (1 / shrink())) * (1 / shrink()) + added;
    value = select(isfinite(direct) & !isfinite(plain), direct, restored(reduced));
    reduced = select(isfinite(value), 0, reduced);
  });
  return {value, reduced};
}

/// The query of this cube.
class Query {
 public:
  Query(const AttentionDesign& design, const Inputs& in, const Val<Index>& head,
        const Val<Index>& number)
      : design_(design),
        in_(in),
        head_(head),
        number_(number),
        sequence_(design, in, head),
        own_(cast<Working>(in.queries.load(Strided(in.queries).origin(head, {number, 0}),
                                           {1, design.key_size}))) {}

  /// Calls `visit(key, score)` for each key that it sees.
  void for_each_key(const std::function<void(const Val<Index>&, const WideScore&)>& visit) const {
    for (const auto key : range(sequence_.first_key(number_), sequence_.end_key(number_))) {
      const auto mask = sequence_.mask(head_, number_, key, true);
      if_(mask.second, [&] { visit(key, score(key, mask.first)); });
    }
  }

  Floats row(const Cache& cache, const Val<Index>& key, Index size) const {
    return cast<Working>(sequence_.gather(cache, key, 1, size, key, key + 1));
  }

 private:
  WideScore score(const Val<Index>& key, const Number& added) const {
    const Floats other = row(in_.keys, key, design_.key_size);
    const auto product = [&](f64 factor) {
      return (own_ * factor * (other * factor)).sum(1).item();
    };
    const auto scaled = [&](const Number& more) {
      return wide_score(
          product(1), [&] { return product(shrink()); }, cast<Working>(in_.scale), more);
    };
    if (!design_.has_cap && !design_.has_function) {
      return scaled(added);
    }
    const Number own = sequence_.adjusted(scaled(0).value, head_, number_, key);
    return wide_score(own, [&] { return own * shrink() * shrink(); }, 1, added);
  }

  const AttentionDesign& design_;
  const Inputs& in_;
  Val<Index> head_;
  Val<Index> number_;
  Sequence sequence_;
  Floats own_;
};

WideScore greatest_score(const Query& query) {
  Var<Working> value = -infinity;
  Var<Working> reduced = -infinity;
  query.for_each_key([&](const Val<Index>& /*key*/, const WideScore& own) {
    if_((own.value > value) | ((own.value == value) & (own.reduced > reduced)), [&] {
      value = own.value;
      reduced = own.reduced;
    });
  });
  return {value, reduced};
}

Floats attend_safely(const Query& query, const Cache& values, Index size) {
  const WideScore most = greatest_score(query);
  CompensatedSum<> weights;
  query.for_each_key([&](const Val<Index>& /*key*/, const WideScore& score) {
    weights.add(weight_beside(score, most));
  });
  // Kahan's summation.
  Var<Floats> sums = Floats::full({1, size}, 0);
  Var<Floats> excess = sums;
  query.for_each_key([&](const Val<Index>& key, const WideScore& score) {
    // The shares add up to a half, which leaves the sums room for their rounding.
    const Number share = divided(weight_beside(score, most), weights.total * 2);
    const Floats value = query.row(values, key, size);
    // A share that has underflowed still carries an infinity. A score of -inf hides its key.
    const Floats term = select(isinf(value) & (share == 0), value, share * value);
    if_(score.reduced != -infinity, [&] {
      const Floats next = sums + (term - excess);
      excess = select(isfinite(next), next - sums - (term - excess), 0);
      sums = next;
    });
  });
  return sums.map([](const Number& sum) { return unscaled_mean(sum, 2); });
}

/// A slice that saw no key has a weight of 0, and so changes no bit.
Floats merged(const TensorInOut<Working>& slices, const Val<Index>& head, const Val<Index>& query,
              Index size) {
  Var<Working> greatest = -infinity;
  for (const auto slice : range(slices.extent(0))) {
    greatest = max(greatest, slices[{slice, head, query, size}]);
  }
  Var<Floats> sums = Floats::full({1, size}, 0);
  Var<Working> total = 0;
  for (const auto slice : range(slices.extent(0))) {
    const Number weight = weight_of(slices[{slice, head, query, size}] - base_of(greatest));
    sums += slices.load({slice, head, query, 0}, {1, size}) * weight;
    total += slices[{slice, head, query, size + 1}] * weight;
  }
  const Number whole = total;
  return sums.map([&](const Number& sum) { return divided(sum, whole); });
}

}  // namespace

void finish(const AttentionDesign& design, const Inputs& in) {
  const Index size = design.value_size;
  const Val<Index> head = cube_pos() / in.queries.extent(-2);
  const Val<Index> query = cube_pos() % in.queries.extent(-2);
  const auto origin = Strided(in.output).origin(head, {query, 0});
  const auto compute = [&] {
    const bool has_wide_mask = design.mask == MaskKind::added && in.mask.type() == Scalar::f64;
    const Choice<Working> wide({has_wide_mask ? Scalar::f64 : element_type<Working>().scalar});
    in.output.store(origin,
                    cast<Any<3>>(attend_safely(Query(design, in, head, query), in.values, size)));
  };
  if (design.heads == 0) {
    compute();
    return;
  }
  if_(in.slices.extent(0) > 1,
      [&] { in.output.store(origin, cast<Any<3>>(merged(in.slices, head, query, size))); });
  if_((!isfinite(in.output.load(origin, {1, size}))).sum(1).item() > 0, compute);
}

}  // namespace kiln::kernels
