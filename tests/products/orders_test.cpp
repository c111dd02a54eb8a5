// The promise of the same bits, on inputs whose sums depend on their order.

#include <cmath>
#include <cstdio>

#include "kernels/matmul/choices.hpp"
#include "products/support.hpp"

namespace products {
namespace {

constexpr std::array<Index, 3> batch_sizes = {1, 3, 64};

/// The first so many positions of an axis.
AnyTensor first(const AnyTensor& tensor, int axis, Index count) {
  return tensor.slice(axis, 0, count);
}

Array head_of(const Array& array, const Shape& shape) {
  return array_of(shape, [&](const Shape& at) { return array.at(at); });
}

Array multiplied(const AnyTensor& a, const Operand& b, const kernels::MatmulOptions& options = {}) {
  Shape shape(a.shape().begin(), a.shape().end());
  shape.back() = b.shape().back();
  const Placed c = blank(Scalar::f32, shape);
  kernels::matmul(device(), a, b, c.tensor, options);
  return c.read();
}

TEST_CASE("a row of a reproducible product does not depend on its batch", "[order]") {
  const Reproducible mode;
  Random random(3);
  for (const Scalar type : {Scalar::f32, Scalar::f16}) {
    // The first shape uses split-K, and the second does not.
    const Index k = type == Scalar::f32 ? 2100 : 200;
    const Array rows = random.array(type, {70, k});
    const Placed a = dense(type, rows);
    const auto lay = type == Scalar::f32 ? dense : column_major;
    const Placed b = lay(type, random.array(type, {k, type == Scalar::f32 ? 8 : 72}));
    const Array all = multiplied(a, b.tensor);
    const Index n = all.shape[1];
    for (const Index count : batch_sizes) {
      expect_same(multiplied(first(a, 0, count), b.tensor), head_of(all, {count, n}));
    }
    const AnyTensor stacked(a.tensor.storage(), {3, 1, k}, {k, k, 1});
    expect_same(multiplied(stacked, b.tensor), head_of(all, {3, n}));
    expect_same(multiplied(column_major(type, head_of(rows, {3, k})), b.tensor),
                head_of(all, {3, n}));
    // These inputs do give other bits in another order, so the test can fail.
    const Array backwards =
        multiplied(first(a, 0, 3).slice(1, k - 1, k, -1), b.tensor.slice(0, k - 1, k, -1));
    CHECK(backwards.values != head_of(all, {3, n}).values);
  }
}

TEST_CASE("each candidate that claims the default's bits has them, and the rest are near",
          "[large]") {
  Random random(4);
  const Array a = random.array(Scalar::f32, {70, 2100});
  const Array b = random.array(Scalar::f32, {2100, 70});
  const Array wanted = product(a, b, {70, 70});
  const kernels::Problem problem(dense(Scalar::f32, a).tensor, dense(Scalar::f32, b).tensor, {});
  const Array usual = multiplied(problem.left.tensor(), problem.right);
  const std::vector<Candidate> candidates = kernels::matmul_candidates();
  int same = 0;
  int different = 0;
  for (size_t i = 1; i < candidates.size(); ++i) {
    INFO(candidates[i].name);
    const kernels::Planned plan = kernels::plan_candidate(device().target(), problem, {}, i);
    if (const auto* recipe = std::get_if<kernels::Recipe>(&plan)) {
      const Placed c = blank(Scalar::f32, {70, 70});
      CHECK_FALSE(recipe->with(problem.left, problem.right)
                      .launch(device(), Destination::last_arrival(c.tensor)));
      expect_near(c, wanted, 4e-3);
      CHECK((c.read().values == usual.values || !candidates[i].same_bits));
      ++(candidates[i].same_bits ? same : different);
    }
  }
  CHECK(same >= 2);
  CHECK(different >= 1);
}

TEST_CASE("tuning leaves a reproducible product's bits, and adds a bias once", "[large]") {
  const Reproducible mode;
  Random random(5);
  const Placed a = dense(Scalar::f32, random.array(Scalar::f32, {40, 2100}));
  const Placed b = dense(Scalar::f32, random.array(Scalar::f32, {2100, 24}));
  const Array bias = random.array(Scalar::f32, {40, 24});
  const auto in_place = [&] {
    const Placed c = dense(Scalar::f32, bias);
    kernels::matmul(device(), a.tensor, b.tensor, Destination::activated(c, c.tensor));
    return c.read();
  };
  const Array usual = in_place();
  // The fake clock slows down with each reading, so the default, which is timed first, is the
  // slowest.
  int readings = 0;
  const Tuning tuning({.seconds = 1000, .clock = [&] { return std::log(++readings); }});
  expect_same(in_place(), usual);
  CHECK(readings > 0);
}

TEST_CASE("a CPU adds each split-K slice in the order of K, and then the slices", "[workers]") {
  constexpr Index k = 8192;
  constexpr Index part = 1024;
  Random random(6);
  const Array a = random.array(Scalar::f32, {5, k});
  const Array b = random.array(Scalar::f32, {k, 7});
  const bool fuses = device().target().fast_fma;
  const Array wanted = array_of({5, 7}, [&](const Shape& at) {
    f32 total = 0;
    for (Index start = 0; start < k; start += part) {
      f32 sum = 0;
      for (Index i = start; i < start + part; ++i) {
        const auto x = f32(a.values[at[0] * k + i]);
        const auto y = f32(b.values[i * 7 + at[1]]);
        sum = fuses ? std::fma(x, y, sum) : sum + f32(f64(x) * y);
      }
      total += sum;
    }
    return f64(total);
  });
  for (int run = 0; run < 3; ++run) {
    expect_same(multiplied(dense(Scalar::f32, a), dense(Scalar::f32, b).tensor), wanted);
  }
}

TEST_CASE("few rows times columns that lie along K keep the order of K", "[vectors]") {
  Random random(9);
  for (const auto& [m, k] : {std::pair<Index, Index>{1, 1061}, {2, 20}}) {
    Array a = random.array(Scalar::f32, {m, k});
    Array b = random.array(Scalar::f32, {k, 37});
    // The first element's products underflow, and one more term of padding would change its -0.
    for (Index i = 0; i < k && m > 1; ++i) {
      a.at({0, i}) = -0x1p-100;
      b.at({i, 0}) = 0x1p-100;
    }
    const Placed left = dense(Scalar::f32, a);
    expect_same(multiplied(left, column_major(Scalar::f32, b).tensor),
                multiplied(left, dense(Scalar::f32, b).tensor));
  }
}

Array attended(const AnyTensor& queries, const AnyTensor& keys, const AttentionOptions& options) {
  const Placed output = blank(Scalar::f32, {queries.shape().begin(), queries.shape().end()});
  kernels::attention(device(), queries, keys, keys, output, options);
  return output.read();
}

TEST_CASE("a reproducible query does not depend on the others, or on its batch",
          "[order][workers]") {
  const Reproducible mode;
  Random random(7);
  const Index count = device().target().backend == Backend::cpu ? 2200 : 1100;
  const Placed keys = dense(Scalar::f16, random.array(Scalar::f16, {count, 8}));
  const Placed queries = dense(Scalar::f16, random.array(Scalar::f16, {64, 8}));
  const Array all = attended(queries, keys, {});
  for (const Index some : batch_sizes) {
    expect_same(attended(first(queries, 0, some), keys, {}), head_of(all, {some, 8}));
  }
  const AnyTensor stacked(queries.tensor.storage(), {3, 1, 1, 8}, {8, 8, 8, 1});
  expect_same(attended(stacked, keys, {}), head_of(all, {3, 8}));
  CHECK(attended(first(queries, 0, 3), keys, {.keys_per_part = count}).values !=
        head_of(all, {3, 8}).values);

  // Decoding a query by itself gives the bits that it has in a causal prompt.
  const Array prompt = attended(queries, keys, {.causal = Causal::from_start});
  const Array last = attended(queries.tensor.slice(0, 40, 1), first(keys, 0, 41), {});
  expect_same(last, array_of({1, 8}, [&](const Shape& at) { return prompt.at({40, at[1]}); }));
}

TEST_CASE("in the reproducible mode, f32 has a CPU's bits on every device", "[order][vectors]") {
  const Reproducible mode;
  Random random(11);
  const Array source = random.array(Scalar::f32, {8, 2200});
  const std::vector<f32> numbers(source.values.begin(), source.values.end());
  const auto run = [&](const Device& on) {
    const Tensor x(on.upload(numbers), {8, 2200});
    const Tensor keys = x.reshape({-1, 16});
    const std::array outputs = {on.empty<f32>({8, 8}), on.empty<f32>({3, 16}),
                                on.empty<f32>({8, 2200}), on.empty<f32>({8, 2200})};
    kernels::matmul(on, x, x.permute({1, 0}), outputs[0]);
    kernels::attention(on, keys.slice(0, 5, 3), keys, keys, outputs[1],
                       {.causal = Causal::from_end});
    kernels::layer_norm(on, x, outputs[2]);
    kernels::softmax(on, x, -1, outputs[3]);
    std::vector<std::vector<f32>> results;
    std::ranges::transform(outputs, std::back_inserter(results),
                           [](auto& each) { return each.read(); });
    return results;
  };
  const auto wanted = run(Device::open(device().name() == "cpu" ? "check" : "cpu"));
  auto got = run(device());
  // lavapipe, which alone runs skipped code, divides exactly although it does not promise to.
  const Target& own = device().target();
  if (!own.has(Feature::exact_division) && own.has(Feature::skipped_code)) {
    std::puts("SKIPPED: a CPU's bits in routines that divide: the device may divide inexactly");
    got.resize(1);
  }
  for (size_t i = 0; i < got.size(); ++i) {
    CAPTURE(i);
    CHECK((got[i] == wanted[i]));
  }
}

TEST_CASE("few queries that read their keys in place have the bits of many", "[vectors]") {
  Random random(10);
  const Placed keys = dense(Scalar::f32, random.array(Scalar::f32, {150, 32}));
  const Placed queries = dense(Scalar::f32, random.array(Scalar::f32, {9, 32}));
  expect_same(attended(first(queries, 0, 3), keys, {}),
              head_of(attended(queries, keys, {}), {3, 32}));
}

TEST_CASE("by default, few queries split their keys by the shapes alone", "[workers]") {
  Random random(8);
  const Placed keys = dense(Scalar::f32, random.array(Scalar::f32, {4096, 8}));
  const Placed query = dense(Scalar::f32, random.array(Scalar::f32, {1, 8}));
  const Array usual = attended(query, keys, {});
  expect_same(usual, attended(query, keys, {.keys_per_part = 256}));
  CHECK(usual.values != attended(query, keys, {.keys_per_part = 512}).values);
}

}  // namespace
}  // namespace products
