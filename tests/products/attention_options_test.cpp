// Windows, soft caps, score functions, paged caches and mixed types.

#include <cmath>

#include "products/support.hpp"

namespace products {
namespace {

using kernels::AttentionScore;
using kernels::ScoreFunction;

/// It gets the score, and the position (batch, head, query's position among the keys, key).
using Adjustment = std::function<f64(f64, const Shape&)>;

/// Two sequences, with four heads and two key heads of 8.
struct Problem {
  Problem(Random& random, Index query_count, Index key_count, Scalar cache = Scalar::f32)
      : type(cache),
        queries(random.array(Scalar::f32, {2, 4, query_count, 8})),
        keys(random.array(cache, {2, 2, key_count, 8})),
        values(random.array(cache, {2, 2, key_count, 8})) {}

  /// For queries at the end of the keys.
  Array wanted(const Adjustment& adjust) const {
    Array output(queries.shape);
    for_each_position({2, 4, queries.shape[2]}, [&](const Shape& row) {
      f64 total = 0;
      for (Index key = 0; key < keys.shape[2]; ++key) {
        f64 score = 0;
        for (Index i = 0; i < 8; ++i) {
          score += queries.at(joined(row, {i})) * keys.at({row[0], row[1] / 2, key, i});
        }
        const Index position = row[2] + keys.shape[2] - queries.shape[2];
        const f64 weight = std::exp(adjust(score / std::sqrt(8), {row[0], row[1], position, key}));
        total += weight;
        for (Index i = 0; i < 8 && weight != 0; ++i) {
          output.at(joined(row, {i})) += weight * values.at({row[0], row[1] / 2, key, i});
        }
      }
      for (Index i = 0; i < 8; ++i) {
        output.at(joined(row, {i})) /= total;
      }
    });
    return output;
  }

  Placed run(const AttentionOptions& options) const {
    Placed output = blank(Scalar::f32, queries.shape);
    kernels::attention(device(), dense(Scalar::f32, queries), dense(type, keys),
                       dense(type, values), output, options);
    return output;
  }

  Scalar type;
  Array queries;
  Array keys;
  Array values;
};

f64 causal(f64 score, const Shape& at) {
  return at[3] <= at[2] ? score : -HUGE_VAL;
}

TEST_CASE("f32 queries attend to a cache of f16, and are not rounded", "[device]") {
  Random random(1);
  const Problem problem(random, 1, 70, Scalar::f16);
  expect_near(problem.run({}), problem.wanted(causal), 2e-5);
}

TEST_CASE("a window hides the keys that are farther, whatever they hold", "[device]") {
  Random random(2);
  Problem problem(random, 3, 300);
  for_each_position({2, 2, 147, 8},
                    [&](const Shape& at) { problem.keys.at(at) = problem.values.at(at) = NAN; });
  for (const Index window : {1, 151}) {
    const auto near = [&](f64 score, const Shape& at) {
      return at[2] - at[3] < window ? causal(score, at) : -HUGE_VAL;
    };
    expect_near(problem.run({.causal = Causal::from_end, .keys_per_part = 192, .window = window}),
                problem.wanted(near), 2e-5);
  }
}

TEST_CASE("a window without causal masking reaches both ways, and skips what it hides", "[large]") {
  Random random(3);
  const Problem problem(random, 400, 400);
  const auto near = [](f64 score, const Shape& at) {
    return std::abs(at[2] - at[3]) < 130 ? score : -HUGE_VAL;
  };
  expect_near(problem.run({.window = 130}), problem.wanted(near), 2e-5);

  // `check` refuses to read what was never written, which here is all but the last two steps.
  const Device check = Device::open("check");
  const Tensor<f32> cache = check.empty<f32>({1024, 1});
  cache.storage().as<f32>().slice(896, 128).write(std::vector<f32>(128, 2));
  const Tensor<f32> output = check.empty<f32>({1, 1});
  kernels::attention(check, cache.slice(0, 1023, 1), cache, cache, output,
                     {.causal = Causal::from_end, .keys_per_part = 1024, .window = 100});
  CHECK(output.read()[0] == 2);
}

TEST_CASE("a soft cap and then a function with a table change each score", "[device]") {
  Random random(4);
  const Problem problem(random, 5, 70);
  const std::vector<f32> slopes = {0.5F, 0.25F, 0.125F, 0, 1, 0, 0.5F, 0.25F};
  const ScoreFunction sloped(
      [](const AttentionScore& score, In<f32> slope) {
        const Val<f32> distance = cast<f32>(score.query - score.key);
        return select(score.key % 3 == 1, -INFINITY,
                      score.value - slope[4 * score.batch + score.head] * distance);
      },
      device().upload(slopes));
  const auto adjust = [&](f64 score, const Shape& at) {
    const f64 own = 1.5 * std::tanh(score / 1.5) - slopes[4 * at[0] + at[1]] * f64(at[2] - at[3]);
    return at[3] % 3 == 1 ? -HUGE_VAL : causal(own, at);
  };
  expect_near(problem.run({.causal = Causal::from_end, .soft_cap = 1.5, .score = sloped}),
              problem.wanted(adjust), 2e-5);
}

TEST_CASE("a soft cap brings scores that overflow back into range", "[large]") {
  const Placed output = blank(Scalar::f32, {1, 1});
  kernels::attention(device(), dense(Scalar::f32, Array({1, 1}, 1e30)),
                     dense(Scalar::f32, Array({2, 1}, {1e30, -1e30})),
                     dense(Scalar::f32, Array({2, 1}, {1, 3})), output, {.soft_cap = 1});
  expect_near(output, Array({1, 1}, 1 + 2 / (1 + std::exp(2))), 1e-6);
}

TEST_CASE("a function that clamps its score hides neither an overflow nor an infinite value",
          "[large]") {
  const auto attend = [](const std::vector<f64>& keys, const std::vector<f64>& values) {
    const Placed output = blank(Scalar::f32, {1, 1});
    const auto clamped = [](const AttentionScore& score) {
      return max(min(score.value, 0), -1000);
    };
    kernels::attention(device(), dense(Scalar::f32, Array({1, 1}, 1e30)),
                       dense(Scalar::f32, Array({2, 1}, keys)),
                       dense(Scalar::f32, Array({2, 1}, values)), output, {.score = clamped});
    return output.read().values[0];
  };
  CHECK(attend({-1e30, 0}, {1, 3}) == 3);
  CHECK(attend({0, 0}, {HUGE_VAL, 3}) == HUGE_VAL);
}

TEST_CASE("a score function sees what it captures as that is at each call", "[large]") {
  Random random(5);
  const Problem problem(random, 1, 9);
  for (const f32 factor : {2.0F, -1.0F}) {
    const auto scaled = [factor](const AttentionScore& score) { return score.value * factor; };
    expect_near(problem.run({.score = scaled}),
                problem.wanted([&](f64 score, const Shape&) { return score * factor; }), 2e-5);
  }
}

TEST_CASE("a paged cache gives the bits of the same keys in one piece", "[device]") {
  Random random(6);
  const Index queries = device().name() == "cpu" ? GENERATE(1, 4) : 1;
  const Problem problem(random, queries, 96);
  // Pages of 24 keys. The second sequence has 30 keys, so its last two pages are not looked up.
  const Array table({2, 4}, {5, 0, 3, 6, 2, 4, -1, 99});
  const auto paged = [&](const Array& whole) {
    Array pages({7, 2, 24, 8}, NAN);
    for_each_position(whole.shape, [&](const Shape& at) {
      if (at[0] == 0 || at[2] < 30) {
        pages.at({Index(table.at({at[0], at[2] / 24})), at[1], at[2] % 24, at[3]}) = whole.at(at);
      }
    });
    return dense(Scalar::f32, pages);
  };
  AttentionOptions options = {.causal = Causal::from_end,
                              .key_lengths = dense(Scalar::i32, Array({2}, {96, 30})).tensor};
  const Array wanted = problem.run(options).read();
  options.page_table = dense(Scalar::i32, table).tensor;
  const Placed output = blank(Scalar::f32, wanted.shape);
  kernels::attention(device(), dense(Scalar::f32, problem.queries), paged(problem.keys),
                     paged(problem.values), output, options);
  expect_same(output.read(), wanted);
}

}  // namespace
}  // namespace products
