#include "conformance/support/harness.hpp"

namespace conformance {
namespace {

TEST_CASE("nested branches assign only in the units that take them") {
  expect_same_function(
      [](const Val<i32>& x) -> Val<i32> {
        Var<i32> a = 1;
        Var<i32> b = 2;
        if_(x > 3, [&] {
          a = 10;
          if_(x % 2 == 0, [&] {
            b = a + x;
            if_(x == 8, [&] { a = b * 2; });
          }).else_([&] { a += b; });
          b += 100;
        }).else_([&] { if_(x < 0, [&] { b = 5; }).else_([&] { a = b; }); });
        return a * 1000 + b;
      },
      [](i32 x) {
        if (x <= 3) {
          return x < 0 ? 1005 : 2002;
        }
        return x % 2 != 0 ? 12102 : (x == 8 ? 36 : 10) * 1000 + 110 + x;
      });
}

TEST_CASE("an else_if chain takes the first arm that holds, and computes no later condition") {
  expect_same_function(
      [](const Val<i32>& x) -> Val<i32> {
        Var<i32> asked = 0;
        Var<i32> arm = -1;
        const auto ask = [&](const Val<bool>& answer) {
          asked += 1;
          return answer;
        };
        if_(ask(x < 0), [&] { arm = 0; })
            .else_if(ask(x % 3 == 0), [&] { arm = 1; })
            .else_if(ask(x % 2 == 0), [&] { arm = 2; })
            .else_([&] { arm = 3; });
        if_(x == 1, [&] { arm += 50; }).else_if(x < 5, [&] { arm += 20; });
        return asked * 100 + arm;
      },
      [](i32 x) {
        const i32 arm = x < 0 ? 0 : x % 3 == 0 ? 1 : x % 2 == 0 ? 2 : 3;
        return std::min(arm + 1, 3) * 100 + arm + (x == 1 ? 50 : x < 5 ? 20 : 0);
      });
}

TEST_CASE("a branch that changes its own condition does not enter the other arm") {
  expect_same_function(
      [](const Val<i32>& x) -> Val<i32> {
        Var<bool> odd = (x & 1) == 1;
        Var<i32> y = x;
        if_(odd, [&] { odd = false, y += 1; }).else_([&] { odd = true, y *= 10; });
        switch_(y).case_(2, [&] { y = 4; }).case_(4, [&] { y = 6; }).default_([&] { y += 1; });
        return select(odd, y, -y);
      },
      [](i32 x) {
        const i32 y = (x & 1) == 1 ? x + 1 : x * 10;
        return (y == 2 || y == 4 ? y + 2 : y + 1) * ((x & 1) == 1 ? -1 : 1);
      });
}

TEST_CASE("a switch_ runs one case, or its default, or nothing") {
  expect_same_function(
      [](const Val<i32>& x) -> Val<i32> {
        Var<i32> y = 1;
        switch_(x)
            .case_(-1, [&] { y = 20; })
            .case_({0, 7, 16}, [&] { y = x + 30; })
            .case_(4, [] {})
            .default_([&] {
              switch_(x % 3).case_(1, [&] { y = 50; }).case_(2, [&] { y = 60; });
              y += 1;
            });
        switch_(x).default_([&] { y *= 2; });
        return y;
      },
      [](i32 x) {
        if (x == -1 || x == 4) {
          return x == 4 ? 2 : 40;
        }
        const i32 by_default = x % 3 == 1 ? 51 : x % 3 == 2 ? 61 : 2;
        return 2 * (x == 0 || x == 7 || x == 16 ? x + 30 : by_default);
      });
}

TEST_CASE("a switch_ compares every bit of its selector's type") {
  expect_same_function(
      {255, 256, -128, 0, 1, -1, 128, 511, 2},
      [](const Val<i32>& x) -> Val<i32> {
        Var<i32> y = 0;
        switch_(cast<u8>(x)).case_(255, [&] { y += 1; }).case_(0, [&] { y += 2; });
        switch_(cast<i8>(x)).case_(-128, [&] { y += 10; }).case_(-1, [&] { y += 20; });
        switch_(cast<i64>(x) << 32).case_(0, [&] { y += 100; }).case_(i64{1} << 32, [&] {
          y += 200;
        });
        switch_(cast<u64>(x)).case_(~u64{0}, [&] { y += 1000; }).case_(0xffffffffU, [&] { y = 0; });
        return y;
      },
      [](i32 x) {
        return i32(u8(x) == 255) * 21 + i32(u8(x) == 0) * 2 + i32(u8(x) == 128) * 10 +
               i32(x == 0) * 100 + i32(x == 1) * 200 + i32(x == -1) * 1000;
      });
}

TEST_CASE("the right side of && and || runs only where the left does not decide") {
  expect_same_function(
      [](const Val<i32>& x) -> Val<i32> {
        Var<i32> trail = 0;
        const auto mark = [&](int bit, const Val<bool>& answer) {
          trail |= bit;
          return answer;
        };
        const auto result = (mark(1, x > 2) && mark(2, x % 2 == 0)) ||
                            (mark(4, x < 9) && !(mark(8, x == 0) || mark(16, x == 5)));
        return trail + select(result, 32, 0);
      },
      [](i32 x) {
        i32 trail = 0;
        const auto mark = [&](int bit, bool answer) {
          trail |= bit;
          return answer;
        };
        const bool result = (mark(1, x > 2) && mark(2, x % 2 == 0)) ||
                            (mark(4, x < 9) && !(mark(8, x == 0) || mark(16, x == 5)));
        return trail + (result ? 32 : 0);
      });
}

TEST_CASE("select computes only the chosen arm of two lambdas") {
  expect_same_function(
      [](const Val<i32>& x) -> Val<i32> {
        const auto table = local<i32>(4);
        for (int i = 0; i < 4; ++i) {
          table[i] = 10 * i + 5;
        }
        Var<i32> misses = 0;
        const auto found = select((x >= 0) & (x < 4), [&] { return Val<i32>(table[x]); },
                                  [&] { return select(x < 0, -1, [&] { return misses++ + x; }); });
        return found * 2 + misses;
      },
      [](i32 x) { return x < 0   ? -2
                         : x < 4 ? 20 * x + 10
                                 : 2 * x + 1; });
}

TEST_CASE("a guard keeps a read of the element before from running at the first") {
  const auto run_starts = kernel("run_starts", [](In<i32> a, Out<i32> flags, Out<i32> chained) {
    const auto i = absolute_pos();
    flags[i] = cast<i32>(i == 0 || a[i] != a[i - 1]);
    if_(i == 0, [&] {
      chained[i] = 1;
    }).else_if(a[i - 1] != a[i], [&] {
        chained[i] = 1;
      }).else_([&] { chained[i] = 0; });
  });
  for (const Grid& grid : {Grid{1, 6}, Grid{6, 1}}) {
    const auto flags = sentinels<i32>(6);
    const auto chained = sentinels<i32>(6);
    launch(run_starts, grid, upload<i32>({4, 4, 9, 9, 9, 2}), flags, chained);
    expect(flags, {1, 0, 1, 0, 0, 1});
    expect(chained, {1, 0, 1, 0, 0, 1});
  }
}

TEST_CASE("a branch that no unit takes has no effect, even on uniform addresses") {
  const auto never = kernel("never", [](In<i32> x, Val<Index> far, InOut<i32> out) {
    if_(x[unit_pos()] < 0, [&] {
      out[0] = x[far];
      out[far] = 1;
      atomic_add(out, 1, 1);
      while_([&] { return far > 0; }, [&] { out[2] += 1; });
    });
    if_(x[unit_pos()] == 18, [&] { out[3] = x[1]; });
  });
  const auto out = counting<i32>(4, 50);
  launch(never, Grid{1, 21}, counting<i32>(21, 0), Index{1} << 40, out);
  expect(out, {50, 51, 52, 1});
}

TEST_CASE("variables of every type merge after a divergent branch") {
  const auto merge = kernel("merge", [](In<Element> x, Out<Element> out) {
    const auto i = unit_pos();
    Var<Element> a = x[0];
    Var<Element> b = x[i];
    if_(i % 3 == 0, [&] { std::swap(a, b); }).else_if(i > 10, [&] { a = x[1]; });
    out[2 * i] = a;
    out[2 * i + 1] = b;
  });
  constexpr Index units = 19;
  for (const Scalar type : {Scalar::boolean, Scalar::i8, Scalar::u16, Scalar::i64, Scalar::f64}) {
    const Numbers x = random_values(type, units, 5);
    const AnyBuffer out = sentinels({type}, 2 * units);
    launch(merge, Grid{1, units}, upload(x), out);
    std::vector<u64> wanted;
    for (Index i = 0; i < units; ++i) {
      wanted.push_back(x.bits[i % 3 == 0 ? i : Index(i > 10)]);
      wanted.push_back(x.bits[i % 3 == 0 ? 0 : i]);
    }
    expect_bits(out, wanted);
  }
}

TEST_CASE("exit_unit ends only the units that reach it, from any depth") {
  const auto leave = kernel("leave", [](In<i32> x, InOut<i32> out) {
    const auto i = absolute_pos();
    const auto v = x[i];
    out[i] = 1;
    if_(cube_pos() == 1, [] { exit_unit(); });
    if_(v % 7 == 0, [&] {
      exit_unit();
      out[i] = -1;
    });
    for (const auto outer : range(3)) {
      for (const auto inner : range(v % 4)) {
        out[i] += 10;
        switch_(v % 5).case_(2, [&] { if_(outer + inner == 2, [] { exit_unit(); }); });
      }
    }
    out[i] += 1000;
    if_(v % 2 == 0, [] { exit_unit(); }).else_([&] {
      out[i] += 2000;
      exit_unit();
    });
    out[i] = -2;
  });
  const auto out = sentinels<i32>(Index{3} * 37);
  launch(leave, Grid{3, 37}, counting<i32>(out.size(), 0), out);
  expect_each(out, [](Index v) {
    i32 result = 1;
    if (v / 37 == 1 || v % 7 == 0) {
      return result;
    }
    for (i32 outer = 0; outer < 3; ++outer) {
      for (i32 inner = 0; inner < v % 4; ++inner) {
        result += 10;
        if (v % 5 == 2 && outer + inner == 2) {
          return result;
        }
      }
    }
    return result + (v % 2 == 0 ? 1000 : 3000);
  });
}

}  // namespace
}  // namespace conformance
