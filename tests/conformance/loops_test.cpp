// while_, jumps, and variables that loops carry.

#include <optional>

#include "conformance/support/harness.hpp"

namespace conformance {
namespace {

using Values = std::vector<Val<i32>>;

TEST_CASE("a variable declared in a loop starts afresh on each trip") {
  const auto sum = [](const Values& x) {
    Var<i32> total = 0;
    for (const auto i : range(x[0], x[1] + 1)) {
      Var<i32> t = 0;
      t += i;
      total += t;
    }
    return Values{total};
  };
  expect_results({1, 5}, sum, {15});
}

TEST_CASE("variables that trade places on each trip are updated together") {
  const auto trade = [](const Values& x) {
    Var<i32> a = x[0];
    Var<i32> b = x[1];
    for ([[maybe_unused]] const auto trip : range(x[2])) {
      const Var<i32> held = a;
      a = b;
      b = held;
    }
    Var<i32> p = x[3];
    Var<i32> q = x[4];
    for ([[maybe_unused]] const auto trip : range(x[5])) {
      const auto sum = p + q;
      p = q;
      q = sum;
    }
    return Values{a, b, p, q};
  };
  expect_results({3, 8, 5, 2, 1, 6}, trade, {8, 3, 18, 29});
}

TEST_CASE("a variable from before a loop keeps its value though its handle dies in the loop") {
  const auto sum = [](const Values& in) {
    std::optional<Var<i32>> x(in[0]);
    Var<i32> s = 0;
    for (const auto i : range(in[1])) {
      const auto shifted = *x + i;
      x.reset();
      const Var<i32> y = 2 * shifted;
      s += y;
    }
    return Values{s};
  };
  expect_results({7, 4}, sum, {68});
}

TEST_CASE("each unit leaves a while_ on its own trip") {
  expect_same_function(
      [](const Val<i32>& x) -> Val<i32> {
        Var<i32> n = x;
        Var<i32> steps = 0;
        while_([&] { return n > 1; },
               [&] {
                 n = select(n % 2 == 0, n / 2, 3 * n + 1);
                 steps += 1;
               });
        return steps * 10 + n;
      },
      [](i32 n) {
        i32 steps = 0;
        for (; n > 1; ++steps) {
          n = n % 2 == 0 ? n / 2 : 3 * n + 1;
        }
        return steps * 10 + n;
      });
}

TEST_CASE("the condition of a while_ runs once more than its body, and after a continue_") {
  expect_same_function(
      [](const Val<i32>& x) -> Val<i32> {
        Var<i32> asked = 0;
        Var<i32> sum = 0;
        while_([&] { return asked++ < x && asked < 12; },
               [&](Loop loop) {
                 if_(asked % 3 == 0, [&] { continue_(loop); });
                 sum += asked;
               });
        return sum * 100 + asked;
      },
      [](i32 x) {
        i32 asked = 0;
        i32 sum = 0;
        for (++asked; asked <= x && asked < 12; ++asked) {
          sum += asked % 3 == 0 ? 0 : asked;
        }
        return sum * 100 + asked;
      });
}

TEST_CASE("a value that is uniform on each trip differs after units leave on different trips") {
  expect_same_function(
      [](const Val<i32>& x) -> Val<i32> {
        Var<i32> power = 1;
        Var<i32> last = -1;
        Var<bool> flip = false;
        for (const auto i : range(Val<i32>(12))) {
          power *= 3;
          flip = !flip;
          if_(i >= x, [&] { break_(i); });
          last = i;
        }
        Var<i32> after = 0;
        for (const auto i : range(last)) {
          after += i;
        }
        return select(flip, power, -power) + after;
      },
      [](i32 x) {
        const i32 trips = std::clamp(x + 1, 1, 12);
        const i32 last = std::clamp(x, 0, 12) - 1;
        i32 power = 1;
        for (i32 i = 0; i < trips; ++i) {
          power *= 3;
        }
        return (trips % 2 == 1 ? power : -power) + (last > 0 ? last * (last - 1) / 2 : 0);
      });
}

TEST_CASE("a uniform update is missed by the units that continue_ before it") {
  expect_same_function(
      [](const Val<i32>& x) -> Val<i32> {
        Var<i32> count = 0;
        Var<i32> sum = 0;
        for (const auto i : range(Val<i32>(6))) {
          sum = sum * 3 + count;
          if_((x >> i & 1) == 1, [&] { continue_(i); });
          count += 1;
          if_(count == 4, [&] { break_(i); });
        }
        return sum * 10 + count;
      },
      [](i32 x) {
        i32 count = 0;
        i32 sum = 0;
        for (i32 i = 0; i < 6 && count < 4; ++i) {
          sum = sum * 3 + count;
          count += 1 - (x >> i & 1);
        }
        return sum * 10 + count;
      });
}

i32 jumps_on_host(i32 x) {
  u32 trail = 0;
  const auto mark = [&](i32 step) { trail = trail * 7 + step; };
  for (i32 i = 0; i < 4; ++i) {
    for (i32 j = 0; j < 3; ++j) {
      for (i32 k = 0; k < (x & 3) + 1; ++k) {
        mark(1);
        switch ((x + 3 + i * 5 + j * 3 + k) % 13) {
          case 12:
            return i32(trail);
          case 5:
            goto next_i;
          case 2:
            goto after_j;
          case 3:
            goto next_j;
          case 7:
            goto after_k;
          case 8:
            continue;
          default:
            mark(2);
        }
      }
    after_k:
      mark(3);
    next_j:;
    }
  after_j:
    mark(4);
  next_i:;
  }
  return i32(trail);
}

TEST_CASE("break_ and continue_ reach any enclosing loop") {
  expect_same_function(
      [](const Val<i32>& x) -> Val<i32> {
        Var<u32> trail = 0;
        const auto mark = [&](int step) { trail = trail * 7 + step; };
        for (const auto i : range(Val<i32>(4))) {
          for (const auto j : range(Val<i32>(3))) {
            for (const auto k : range((x & 3) + 1)) {
              mark(1);
              switch_((x + 3 + i * 5 + j * 3 + k) % 13)
                  .case_(12, [&] { break_(i); })
                  .case_(5, [&] { continue_(i); })
                  .case_(2, [&] { break_(j); })
                  .case_(3, [&] { continue_(j); })
                  .case_(7, [&] { break_(k); })
                  .case_(8, [&] { continue_(k); });
              mark(2);
            }
            mark(3);
          }
          mark(4);
        }
        return cast<i32>(trail);
      },
      jumps_on_host);
}

TEST_CASE("code after a jump never runs") {
  expect_same_function(
      [](const Val<i32>& x) -> Val<i32> {
        Var<i32> y = 0;
        for (const auto i : range(x)) {
          y += 1;
          if_(i < 2, [&] {
            continue_(i);
            y += 1000;
          }).else_([&] {
            break_(i);
            for (const auto j : range(x)) {
              y += j;
            }
          });
          y += 2000;
        }
        while_([] { return true; },
               [&](Loop loop) {
                 y += 10;
                 break_(loop);
                 y = -1;
               });
        while_([] { return false; }, [&] { y = -2; });
        return y;
      },
      [](i32 x) { return std::clamp(x, 0, 3) + 10; });
}

TEST_CASE("a loop with a uniform condition ends when the units that entered it have left") {
  expect_same_function(
      [](const Val<i32>& x) -> Val<i32> {
        Var<i32> y = 0;
        if_(x > 4, [&] {
          while_([] { return true; },
                 [&](Loop outer) {
                   while_([] { return true; },
                          [&](Loop inner) {
                            y += 3;
                            if_(y > x * 2, [&] { break_(outer); });
                            if_(y % 2 == 0, [&] { break_(inner); });
                          });
                   y += 2;
                 });
        });
        return y;
      },
      [](i32 x) {
        i32 y = 0;
        while (x > 4) {
          y += 3;
          if (y > x * 2) {
            break;
          }
          y += y % 2 == 0 ? 2 : 0;
        }
        return y;
      });
}

TEST_CASE("variables swap and rotate in a branch in a loop") {
  expect_same_function(
      [](const Val<i32>& x) -> Val<i32> {
        std::vector<Var<i32>> v = {1, 2, 3};
        for (const auto i : range(Val<i32>(5))) {
          if_((x >> i & 1) == 1, [&] { std::swap(v[0], v[1]); }).else_([&] {
            std::swap(v[0], v[2]);
            std::swap(v[1], v[2]);
          });
        }
        return v[0] * 100 + v[1] * 10 + v[2];
      },
      [](i32 x) {
        std::array v = {1, 2, 3};
        for (i32 i = 0; i < 5; ++i) {
          v = (x >> i & 1) == 1 ? std::array{v[1], v[0], v[2]} : std::array{v[2], v[0], v[1]};
        }
        return v[0] * 100 + v[1] * 10 + v[2];
      });
}

TEST_CASE("what a loop with no trips would do is not done before it") {
  const auto idle = kernel("idle", [](In<i32> x, Val<Index> far, Val<i32> trips, InOut<i32> out) {
    Var<i32> sum = 5;
    for (const auto i : range(trips)) {
      sum += x[far] + 100 / trips + i;
      out[far] = 1;
    }
    for (const auto i : range(x[unit_pos()])) {
      sum += x[far] + i;
    }
    out[unit_pos()] = sum;
  });
  const auto out = sentinels<i32>(3);
  launch(idle, Grid{1, 3}, upload<i32>({0, -1, 0}), Index{1} << 40, 0, out);
  expect(out, {5, 5, 5});
}

TEST_CASE("a loop that carries nothing, and holds only a branch, makes all its trips") {
  const auto mark = kernel(
      "mark",
      [](Val<Index> trips, Out<i32> out) {
        for (const auto i : range(trips)) {
          if_(unit_pos() == 2 * i, [&] { out[i] = 1; });
        }
        for (const auto i : range(12)) {
          if_(unit_pos() + 4 == i, [&] { out[8 + i] = 2; });
        }
      },
      unchecked);
  const auto out = sentinels<i32>(20);
  launch(mark, Grid{1, 7}, 8, out);
  expect_each(out, [](Index i) { return i < 4 ? 1 : i >= 12 && i < 19 ? 2 : untouched<i32>; });
}

TEST_CASE("a loop sees on each trip what the trip before stored") {
  const auto feed_back = kernel("feed_back", [](InOut<i32> x, Val<i32> trips) {
    const auto mine = x.slice(absolute_pos() * 2, 2);
    for (const auto i : range(trips)) {
      mine[i % 2] = mine[0] * 2 + mine[1];
    }
  });
  for (const Index units : {1, 5}) {
    const auto x = counting<i32>(2 * units, 1);
    launch(feed_back, Grid{1, units}, x, 5);
    expect_each(x, [](Index place) {
      std::array mine = {place / 2 * 2 + 1, place / 2 * 2 + 2};
      for (int i = 0; i < 5; ++i) {
        mine[i % 2] = mine[0] * 2 + mine[1];
      }
      return mine[place % 2];
    });
  }
}

}  // namespace
}  // namespace conformance
