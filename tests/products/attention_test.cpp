#include <cmath>

#include "products/support.hpp"

namespace products {
namespace {

/// An attention problem with one batch axis before the heads. The mask is additive, and there is a
/// key length for each position of that axis.
struct Problem {
  Array wanted() const {
    Array output({queries.shape[0], queries.shape[1], queries.shape[2], values.shape[3]});
    const Index group = queries.shape[1] / keys.shape[1];
    for_each_position({output.shape.begin(), output.shape.end() - 1}, [&](const Shape& row) {
      const auto length = Index(lengths.values[row[0]]);
      const Index seen = causal == Causal::none       ? length
                         : causal == Causal::from_end ? row[2] + 1 + length - queries.shape[2]
                                                      : std::min(row[2] + 1, length);
      f64 total = 0;
      std::vector<f64> sums(values.shape[3]);
      for (Index key = 0; key < seen; ++key) {
        f64 score = 0;
        for (Index i = 0; i < queries.shape[3]; ++i) {
          score += queries.at(joined(row, {i})) * keys.at({row[0], row[1] / group, key, i});
        }
        const f64 weight = std::exp(score * scale + mask.at(joined(row, {key})));
        total += weight;
        for (Index i = 0; i < std::ssize(sums); ++i) {
          sums[i] += weight * values.at({row[0], row[1] / group, key, i});
        }
      }
      for (Index i = 0; i < std::ssize(sums); ++i) {
        output.at(joined(row, {i})) = total == 0 ? 0 : sums[i] / total;
      }
    });
    return output;
  }

  /// What lies beyond a sequence's length must not count.
  Array spoiled(const Array& array) const {
    return array_of(array.shape, [&](const Shape& at) {
      return f64(at[2]) < lengths.values[at[0]] ? array.at(at) : NAN;
    });
  }

  Array queries;
  Array keys;
  Array values;
  Array lengths;
  f64 scale = 1;
  Causal causal = Causal::none;
  Array mask{{1}, 0};
};

AnyTensor bools(const Array& array) {
  return {dense(Scalar::u8, array).tensor.storage().as({Scalar::boolean}), array.shape};
}

void draw_mask(Problem& problem, AttentionOptions& options, Scalar type, Random& random) {
  Shape shape = problem.queries.shape;
  shape.back() = problem.keys.shape[2];
  for (int axis = 0; axis < 3; ++axis) {
    shape[axis] = random.below(2) == 0 ? 1 : shape[axis];
  }
  const bool is_boolean = random.below(2) == 0;
  problem.mask = is_boolean ? Array(shape, 0) : random.array(type, shape);
  for (f64& value : problem.mask.values) {
    value = random.below(4) == 0 ? -HUGE_VAL : value;
  }
  const auto is_seen = [&](const Shape& at) { return f64(problem.mask.at(at) == 0); };
  options.mask =
      is_boolean ? bools(array_of(shape, is_seen)) : random.placed(type, problem.mask).tensor;
}

void check(const Problem& problem, const AttentionOptions& options, Scalar type, Random& random) {
  const Array wanted = problem.wanted();
  const Placed output = random.output(random.one_of({type, Scalar::f32}), wanted.shape);
  kernels::attention(device(), random.placed(type, problem.queries),
                     random.placed(type, problem.spoiled(problem.keys)),
                     random.placed(type, problem.spoiled(problem.values)), output, options);
  // Matrix units round each weight to the inputs' type.
  expect_near(output, wanted, type == Scalar::f64 ? 1e-12 : 4 * roundoff(type) + 2e-5);
}

TEST_CASE("attention of any shape, layout, mask and type matches f64", "[device][random]") {
  for_each_seed(seeds(24, 9), [](Random& random) {
    const Scalar type = random.real_type();
    const Index batch = random.one_of({1, 2});
    const Index key_heads = random.one_of({1, 2});
    const Index heads = key_heads * random.one_of({1, 1, 3});
    const Index queries = batch * heads > 4 ? 3 : random.one_of({1, 5, 19, 50});
    const Index keys = random.one_of({1, 13, 64, 100});
    const Index size = random.one_of({3, 16, 20, 40});
    const Index value_size = random.one_of<Index>({size, size, 7});
    Problem problem = {random.array(type, {batch, heads, queries, size}),
                       random.array(type, {batch, key_heads, keys, size}),
                       random.array(type, {batch, key_heads, keys, value_size}),
                       Array({batch}, f64(keys)),
                       1 / std::sqrt(size),
                       Causal(random.below(3))};
    AttentionOptions options = {.causal = problem.causal};
    if (random.below(3) == 0) {
      options.scale = problem.scale = -0.3;
    }
    if (random.below(2) == 0) {
      draw_mask(problem, options, type, random);
    }
    if (random.below(3) == 0) {
      std::ranges::generate(problem.lengths.values, [&] { return f64(random.below(keys + 1)); });
      options.key_lengths =
          dense(random.one_of({Scalar::i32, Scalar::i64}), problem.lengths).tensor;
    }
    if (random.below(2) == 0) {
      options.keys_per_part = 64;
    }
    INFO(keys << " keys of " << size << " " << to_string(ElementType{type}));
    check(problem, options, type, random);
  });
}

TEST_CASE("one query reads whole steps of keys, and a ragged one", "[large]") {
  Random random(3);
  const Problem problem = {
      random.array(Scalar::f32, {2, 4, 1, 32}), random.array(Scalar::f32, {2, 2, 200, 32}),
      random.array(Scalar::f32, {2, 2, 200, 16}), Array({2}, {128, 151}), 0.25};
  check(problem, {.scale = 0.25, .key_lengths = dense(Scalar::i32, problem.lengths).tensor},
        Scalar::f32, random);
}

TEST_CASE("attention fits a device with 32 KiB of shared memory", "[little_memory]") {
  Random random(5);
  const auto with = [&](Scalar type, Index heads, Index queries, Index size) {
    const Problem problem = {random.array(type, {1, heads, queries, size}),
                             random.array(type, {1, 1, 70, size}),
                             random.array(type, {1, 1, 70, size}),
                             Array({1}, 70),
                             1 / std::sqrt(size),
                             Causal::from_end};
    INFO(heads << " heads of " << size << ", and " << queries << " queries");
    check(problem, {.causal = problem.causal, .window = 100}, type, random);
  };
  with(Scalar::f64, 1, 3, 2);
  with(Scalar::f32, 1, 5, 80);
  with(Scalar::f32, 64, 1, 128);
}

TEST_CASE("large heads run, with tiles or without", "[device]") {
  Random random(2);
  for (const Index size : {512, 1030}) {
    const Scalar type = size == 512 ? Scalar::f16 : Scalar::f32;
    const Problem problem = {random.array(type, {1, 2, 2, size}),
                             random.array(type, {1, 1, 5, size}),
                             random.array(type, {1, 1, 5, size}),
                             Array({1}, 5),
                             1 / std::sqrt(size),
                             Causal::from_end};
    check(problem, {.causal = problem.causal}, type, random);
  }
}

TEST_CASE("a key or a value that a query does not see changes none of its bits",
          "[device][random][extremes]") {
  for_each_seed(seeds(6, 3), [](Random& random) {
    const Scalar type = random.real_type();
    const Index queries = random.one_of({2, 21});
    const Index keys = random.one_of({30, 128});
    const Shape shape = {keys, random.one_of({5, 16})};
    // The last query sees all keys, and the others none of the last few.
    const bool is_causal = random.below(3) == 0;
    const Index hidden = is_causal ? 1 : 9;
    const auto hides = [&](const Shape& at) {
      return at[0] < queries - 1 && at[1] >= keys - hidden;
    };
    AttentionOptions options = {.keys_per_part = random.one_of({64, 128})};
    if (is_causal) {
      options.causal = Causal::from_end;
    } else if (random.below(2) == 0) {
      options.mask =
          bools(array_of({queries, keys}, [&](const Shape& at) { return f64(!hides(at)); }));
    } else {
      const auto added = [&](const Shape& at) { return hides(at) ? -HUGE_VAL : 0; };
      options.mask = dense(type, array_of({queries, keys}, added)).tensor;
    }
    const Placed q = dense(type, random.array(type, {queries, shape[1]}));
    std::array inputs = {random.array(type, shape), random.array(type, shape)};
    const auto attend = [&] {
      const Placed output = blank(type, {queries, shape[1]});
      kernels::attention(device(), q, dense(type, inputs[0]), dense(type, inputs[1]), output,
                         options);
      return output.read();
    };
    Array wanted = attend();
    for (Array& input : inputs) {
      std::generate(input.values.end() - hidden * shape[1], input.values.end(), [&] {
        return random.one_of<f64>({NAN, HUGE_VAL, -HUGE_VAL, largest_of(type)});
      });
    }
    inputs[0].values.back() = NAN;
    std::fill(wanted.values.end() - shape[1], wanted.values.end(), NAN);
    expect_same(attend(), wanted);
  });
}

TEST_CASE("causal attention does not read a cache behind its last query", "[device]") {
  const Buffer<f32> cache = device().empty<f32>(256);
  cache.slice(0, 20).write(std::vector<f32>(20, 1));
  const Placed output = blank(Scalar::f32, {5, 4});
  kernels::attention(device(), Tensor(cache.slice(0, 20), {5, 4}), Tensor(cache, {64, 4}),
                     Tensor(cache, {64, 4}), output, {.causal = Causal::from_start});
  expect_near(output, Array({5, 4}, 1));
}

TEST_CASE("attention where a mask or a scale brings scores to the range's end", "[device]") {
  const auto attend = [](f64 query, const std::vector<f64>& keys,
                         const kernels::AttentionOptions& options) {
    const Placed output = blank(Scalar::f32, {1, 1});
    kernels::attention(device(), dense(Scalar::f32, Array({1, 1}, query)),
                       dense(Scalar::f32, Array({2, 1}, keys)),
                       dense(Scalar::f32, Array({2, 1}, {1, 3})), output, options);
    return output.read().values[0];
  };
  const auto mask = [](Scalar type, f64 first, f64 second) {
    return kernels::AttentionOptions{.mask = dense(type, Array({2}, {first, second})).tensor};
  };
  const f64 least = std::numeric_limits<f32>::lowest();
  CHECK(attend(1, {-0x1p116, -0x1p117}, mask(Scalar::f32, least, least)) == 1);
  CHECK(attend(1, {-0x1p126, 0}, {.scale = 4}) == 3);
  CHECK(attend(0x1p66, {-0x1p63, 0}, {.scale = 0x1p-126}) == Approx(3 - 2 / (1 + std::exp(8))));
  if (device().target().has(Feature::float64)) {
    CHECK(attend(0, {0, 0}, mask(Scalar::f64, 0, 1e300)) == 3);
    CHECK(attend(0, {0, 0}, mask(Scalar::f64, -1e300, -1e300)) == 2);
    CHECK(attend(0, {0, 0}, mask(Scalar::f64, -1e300, -2e300)) == 1);
  }
}

TEST_CASE("attention on extreme queries and values", "[device][extremes]") {
  for_each_seed(extreme_seeds(), [](Random& random) {
    const Scalar type = random.real_type();
    const Index count = random.one_of({3, 70});
    // A query is one number, so that a score is rounded once. Each column of values is of one kind.
    const Array q = random.extremes(type, 1);
    const Array k =
        array_of({count, 1}, [&](const Shape&) { return f64(random.one_of({2, 4, 8})); });
    const Array v = random.extremes(type, count);
    const Index kinds = v.shape[0];
    // With only the first two kinds, it is the scores that overflow.
    for (const Index columns : {Index{2}, kinds}) {
      std::vector<Bounded> wanted;
      for_each_position({kinds, columns}, [&](const Shape& at) {
        const Wide query = q.values[at[0]];
        const Wide top =
            query * (query > 0 ? std::ranges::max(k.values) : std::ranges::min(k.values));
        Wide total = 0;
        Wide sum = 0;
        Wide reach = 0;
        for (Index key = 0; key < count; ++key) {
          const Wide weight = std::max(std::exp(query * k.values[key] - top), 1e-1000L);
          const Wide value = v.at({at[1], key});
          total += weight;
          sum += weight * value;
          reach = std::max(reach, std::isfinite(value) ? std::abs(value) : 0);
        }
        // A score of -inf hides its key.
        wanted.push_back({query == -HUGE_VALL ? 0 : sum / total,
                          reach * (roundoff(type) * 4 +
                                   roundoff(type == Scalar::f64 ? type : Scalar::f32) * 128) +
                              4 * f64(count) * least_of(type)});
      });
      const Placed output = blank(type, {kinds, columns});
      kernels::attention(device(), dense(type, q), dense(type, k),
                         dense(type, v).tensor.slice(0, 0, columns).permute({1, 0}), output);
      expect_within(output, wanted);
    }
  });
}

TEST_CASE("many keys are summed in slices, however many queries there are", "[large]") {
  const Placed tenth = dense(Scalar::f32, Array({1}, 0.1F));
  const AnyTensor keys = tenth.tensor.broadcast({16, 200'000, 1});
  const Placed output = blank(Scalar::f32, {16, 1, 1});
  kernels::attention(device(), keys.slice(1, 0, 1), keys, keys, output);
  expect_near(output, Array({16, 1, 1}, 0.1F), 1e-5);
}

TEST_CASE("equal scores give the mean of the values that are seen, or 0 for none", "[device]") {
  const Placed query = dense(Scalar::f16, Array({3, 1}, 0));
  const Placed keys = dense(Scalar::f16, Array({256, 1}, 1));
  const Placed values =
      dense(Scalar::f16, array_of({256, 1}, [](const Shape& at) { return f64(at[0]); }));
  const Placed output = blank(Scalar::f32, {3, 1});
  kernels::attention(device(), query, keys, values, output);
  expect_same(output.read(), Array({3, 1}, 127.5));
  const AnyTensor mask = bools(array_of(
      {3, 256}, [](const Shape& at) { return f64(at[0] == 0 || (at[0] == 1 && at[1] >= 254)); }));
  for (const Index part : {256, 64}) {
    kernels::attention(device(), query, keys, values, output,
                       {.mask = mask, .keys_per_part = part});
    expect_same(output.read(), Array({3, 1}, {127.5, 254.5, 0}));
  }
  kernels::attention(device(), query, keys.tensor.slice(0, 0, 0), values.tensor.slice(0, 0, 0),
                     output);
  expect_same(output.read(), Array({3, 1}, 0));
}

TEST_CASE("huge scores do not overflow, and a batch shares one set of keys", "[large]") {
  const Placed queries = dense(Scalar::f32, Array({2, 1, 1, 1}, {1e4, -1e4}));
  const Placed keys = dense(Scalar::f32, Array({3, 1}, {1, 3, 2}));
  const Placed output = blank(Scalar::f32, {2, 1, 1, 1});
  kernels::attention(device(), queries, keys, keys, output);
  expect_same(output.read(), Array({2, 1, 1, 1}, {3, 1}));
}

TEST_CASE("queries whose key slices need too much memory take several launches", "[large]") {
  // 1100 queries with 64 key slices of 258 floats need 69 MiB. Query i sees 2997 + i keys.
  const Placed zeros = dense(Scalar::f32, Array({4096, 1}, 0));
  const Placed values =
      dense(Scalar::f32, array_of({4096, 1}, [](const Shape& at) { return f64(at[0]); }));
  const Tensor output(device().empty<f32>(Index{1100} * 256), {1100, 256});
  kernels::attention(device(), zeros.tensor.slice(0, 0, 1100), zeros,
                     values.tensor.broadcast({4096, 256}), output,
                     {.causal = Causal::from_end, .keys_per_part = 64});
  std::vector<f32> wanted;
  for (int query = 0; query < 1100; ++query) {
    wanted.insert(wanted.end(), 256, f32(2996 + query) / 2);
  }
  CHECK((output.read() == wanted));
}

}  // namespace
}  // namespace products
