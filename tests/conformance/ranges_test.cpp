// Counting loops, whose index never wraps.

#include <fmt/core.h>

#include "conformance/support/harness.hpp"
#include "conformance/support/operations.hpp"

namespace conformance {
namespace {

using Exact = __int128;

struct Bounds {
  Exact start;
  Exact end;
  Exact step;
};

/// No test has more trips, so a loop that wraps fails instead of hanging.
constexpr int most_trips = 20;

/// A digest of the indices that a loop visits.
u64 visited_on_host(Bounds bounds) {
  u64 digest = 1;
  for (Exact i = bounds.start;
       (bounds.step > 0 && i < bounds.end) || (bounds.step < 0 && i > bounds.end);
       i += bounds.step) {
    digest = digest * 1000003 + u64(i);
  }
  return digest;
}

template <class Range>
Val<u64> visited(const Range& indices) {
  Var<u64> digest = 1;
  Var<i32> trips = 0;
  for (const auto i : indices) {
    digest = digest * 1000003 + cast<u64>(i);
    if_(++trips > most_trips, [&] { break_(i); });
  }
  return digest;
}

/// Those of the interesting bounds that the types hold.
std::vector<Bounds> bounds_for(Scalar type, bool signed_step) {
  const Exact count = Exact{1} << bits_in(type);
  const Exact low = is_signed_integer(type) ? -count / 2 : 0;
  const Exact high = low + count - 1;
  const Exact longest = signed_step ? count / 2 - 1 : count - 1;
  std::vector<Bounds> all = {{high - 5, high, 3},
                             {low + 5, low, -3},
                             {0, 4, 1},
                             {0, 12, 4},
                             {10, 0, -3},
                             {low, high, longest},
                             {high, low, -count / 2},
                             {2, 9, -3},
                             {9, 2, 3},
                             {5, 5, 1},
                             {5, 5, -1},
                             {2, 9, 0},
                             {9, 2, 0},
                             {high - 3, high, 1},
                             {low + 3, low, -1},
                             {high - 1, high, longest},
                             {low + 1, low, -100},
                             {low, high, count / 8 + 1},
                             {high, low, -count / 8 - 1},
                             {high, high, 1},
                             {low, low, -1},
                             {high, low, 1},
                             {low, high, -1},
                             {count / 2 - 4, high, count / 4}};
  std::erase_if(all, [&](Bounds bounds) { return bounds.step < 0 && !signed_step; });
  return all;
}

std::string describe(Bounds bounds) {
  return fmt::format("range({}, {}, {})", bounds.start, bounds.end, bounds.step);
}

/// Three numbers for each loop, wrapped to the type.
AnyBuffer upload_bounds(Scalar type, const std::vector<Bounds>& all) {
  Numbers numbers{type};
  for (const auto [start, end, step] : all) {
    for (const Exact value : {start, end, step}) {
      numbers.bits.push_back(from_integer(type, i64(value)));
    }
  }
  return upload(numbers);
}

void expect_visits(const AnyBuffer& out, const std::vector<Bounds>& loops) {
  std::vector<u64> wanted(loops.size());
  std::ranges::transform(loops, wanted.begin(), visited_on_host);
  expect_bits(out, wanted, [&](Index i) { return describe(loops[i]); });
}

TEST_CASE("a range of each integer type stops at its end, however near the type's limits") {
  using T = Any<0>;
  for (const Scalar type : integer_types) {
    INFO(to_string({type}));
    const std::vector<Bounds> all = bounds_for(type, is_signed_integer(type));
    const Index count = std::ssize(all);
    // The first few run again, once with a constant step and once with all three constant.
    constexpr Index constants = 3;
    const auto loops = compose_kernel(
        "ranges",
        [=](In<T> x, Out<u64> out) {
          const auto at = [&](const Val<Index>& i) {
            return range(x[3 * i], x[3 * i + 1], x[3 * i + 2]);
          };
          const auto fixed = [&](Exact value) {
            return constant<T>(type, from_integer(type, i64(value)));
          };
          out[unit_pos()] = visited(at(unit_pos()));
          if_(unit_pos() == 0, [&] {
            for (const auto i : range(count)) {
              out[count + i] = visited(at(i));
            }
            for (Index i = 0; i < constants; ++i) {
              const auto [start, end, step] = all[i];
              out[2 * count + 2 * i] = visited(range(x[3 * i], x[3 * i + 1], i64(step)));
              out[2 * count + 2 * i + 1] = visited(range(fixed(start), fixed(end), i64(step)));
            }
          });
        },
        unchecked);
    std::vector<Bounds> wanted = all;
    wanted.insert(wanted.end(), all.begin(), all.end());
    for (Index i = 0; i < constants; ++i) {
      wanted.insert(wanted.end(), 2, all[i]);
    }
    const auto out = sentinels<u64>(std::ssize(wanted));
    launch(loops, Grid{1, count}, upload_bounds(type, all), out);
    expect_visits(out, wanted);
  }
}

template <class T>
void check_signed_steps() {
  const auto loops = kernel("signed_steps", [](In<T> x, Out<u64> out) {
    const auto i = unit_pos();
    out[i] = visited(range(x[3 * i], x[3 * i + 1], cast<std::make_signed_t<T>>(x[3 * i + 2])));
    out[cube_dim() + i] = visited(range(x[3], x[4], -3));
  });
  std::vector<Bounds> all = bounds_for(detail::scalar_of<T>(), true);
  const Index count = std::ssize(all);
  const auto out = sentinels<u64>(2 * count);
  launch(loops, Grid{1, count}, upload_bounds(detail::scalar_of<T>(), all), out);
  all.insert(all.end(), count, {5, 0, -3});
  expect_visits(out, all);
}

TEST_CASE("an unsigned range takes a signed step, and counts down without passing zero") {
  check_signed_steps<u8>();
  check_signed_steps<u32>();
  check_signed_steps<u64>();
}

TEST_CASE("a negative step counts down, and gives no trips towards a higher end") {
  const auto sums = [](const std::vector<Val<i32>>& x) {
    Var<i32> sum = 0;
    for (const auto i : range(x[0], x[1], x[4])) {
      sum += i;
    }
    Var<i32> trips = 0;
    for ([[maybe_unused]] const auto i : range(x[2], x[3], x[4])) {
      trips += 1;
    }
    return std::vector<Val<i32>>{sum, trips};
  };
  expect_results({10, 0, 2, 9, -3}, sums, {22, 0});
}

TEST_CASE("a range reads its bounds and its step once") {
  expect_same_function(
      [](const Val<i32>& x) -> Val<i32> {
        Var<i32> start = 1;
        Var<i32> end = x;
        Var<i32> step = 2;
        Var<i32> sum = 0;
        for (const auto i : range(start, end, step)) {
          start += 5, end -= 1, step += 1;
          sum += i;
        }
        return sum;
      },
      [](i32 x) { return x > 0 ? (x / 2) * (x / 2) : 0; });
}

TEST_CASE("an Index range crosses the limits of 32 bits, even in a small grid") {
  static constexpr Index top = Index{1} << 31;
  const auto loops = kernel("wide_ranges", [](In<i32> x, Out<u64> out) {
    const auto i = unit_pos();
    out[4 * i] = visited(range(top - 3 + i, top + 4));
    out[4 * i + 1] = visited(range(i, 4 * top, top - 1));
    out[4 * i + 2] = visited(range(i + 1, x.size(), top - 2));
    out[4 * i + 3] = visited(range(2 - top, -top - i, -1));
  });
  const auto out = sentinels<u64>(20);
  launch(loops, Grid{1, 5}, counting<i32>(9, 0), out);
  std::vector<Bounds> all;
  for (Index i = 0; i < 5; ++i) {
    all.insert(all.end(), {{top - 3 + i, top + 4, 1},
                           {i, Exact{4} * top, top - 1},
                           {i + 1, 9, top - 2},
                           {2 - top, -top - i, -1}});
  }
  expect_visits(out, all);
}

TEST_CASE("a grid-stride loop visits each element once") {
  const auto add_one = kernel("add_one", [](InOut<i32> x) {
    for (const auto i : range(absolute_pos(), x.size(), cube_count() * cube_dim())) {
      x[i] += 1;
    }
  });
  for (const Index size : {0, 1, 20, 63, 64, 200}) {
    const auto x = counting<i32>(size + 1, 0);
    launch(add_one, Grid{3, 21}, x.slice(0, size));
    expect_each(x, [&](Index i) { return i + Index(i < size); });
  }
}

}  // namespace
}  // namespace conformance
