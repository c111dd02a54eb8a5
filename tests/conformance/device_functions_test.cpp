// Functions that are called, and early returns.

#include "conformance/support/harness.hpp"

namespace conformance {
namespace {

using test::says;

constexpr FunctionOptions called = {.noinline = true};

Val<i32> collatz_steps(const Val<i32>& start) {
  return device_function(
      "collatz_steps",
      [&](Return<i32> return_) {
        if_(start < 1, [&] { return_(-1); });
        Var<i32> n = start;
        for (auto step : range(Val<i32>(12))) {
          if_(n == 1, [&] { return_(step); });
          n = select(n % 2 == 0, n / 2, 3 * n + 1);
        }
        return 99;
      },
      called);
}

i32 collatz_steps(i32 n) {
  for (i32 step = 0; n >= 1 && step < 12; ++step, n = n % 2 == 0 ? n / 2 : 3 * n + 1) {
    if (n == 1) {
      return step;
    }
  }
  return n < 1 ? -1 : 99;
}

TEST_CASE("a function returns early from a branch and a loop, wherever it is called") {
  expect_same_function(
      [](const Val<i32>& n) {
        Var<i32> sum = collatz_steps(n);
        if_(n % 3 == 0, [&] { sum += 100 * collatz_steps(n + 1); });
        for (auto i : range(n % 4)) {
          sum += collatz_steps(i + sum % 7);
        }
        return Val<i32>(sum);
      },
      [](i32 n) {
        i32 sum = collatz_steps(n) + (n % 3 == 0 ? 100 * collatz_steps(n + 1) : 0);
        for (i32 i = 0; i < n % 4; ++i) {
          sum += collatz_steps(i + sum % 7);
        }
        return sum;
      });
}

TEST_CASE("any helper returns early, with a value or without") {
  expect_same_function(
      [](const Val<i32>& n) {
        Var<i32> extra = 0;
        returning([&](Return<> return_) {
          if_(n > 10, [&] { return_(); });
          extra = 1000;
        });
        return extra + returning([&](Return<i32> outer) {
                 return 2 * returning([&](Return<i32> inner) {
                          if_(n < 0, [&] { outer(7); }).else_if(n < 5, [&] { inner(n); });
                          return n * n;
                        });
               });
      },
      [](i32 n) {
        return (n > 10 ? 0 : 1000) + (n < 0 ? 7 : n < 5 ? 2 * n : 2 * n * n);
      });
}

TEST_CASE("an early return gives a pair") {
  expect_same_function(
      [](const Val<i32>& n) {
        const auto [scale, sum] = device_function(
            "split",
            [&](Return<std::pair<f32, i32>> return_) {
              if_(n < 2, [&] { return_({0.5, n}); });
              Var<i32> total = 0;
              for (const Val<i32>& item : Val<std::array<i32, 2>>{n, 3}) {
                total += item;
              }
              return std::pair(ldexp(1.0f, n % 4), Val<i32>(total));
            },
            called);
        return cast<i32>(scale * 2) * 100 + sum;
      },
      [](i32 n) { return n < 2 ? 100 + n : (200 << n % 4) + n + 3; });
}

struct Hit {
  f32 distance;
  Line<i16, 2> pixel;
  bool is_found;
};
KILN_STRUCT(Hit, distance, pixel, is_found);

TEST_CASE("a function takes and gives structs, lines, narrow floats and variables") {
  const auto trace = kernel("trace", [](Out<f32> out) {
    const auto i = cast<i32>(absolute_pos());
    Var<u32> state = 5;
    const auto probe = [&](const Val<Hit>& last, const Val<f16>& step) {
      return device_function(
          "probe",
          [&] {
            state = state * 3 + 1;
            const Val<Hit> hit = {last.distance + cast<f32>(step), last.pixel + 1, !last.is_found};
            return std::pair(hit, step * 2);
          },
          called);
    };
    const auto [first, twice] = probe({cast<f32>(i), make_line(cast<i16>(i), 2), i % 2 == 0}, 0.5);
    const Val<Hit> second = probe(first, twice).first;
    out[i] =
        second.distance +
        cast<f32>(select(second.is_found, second.pixel[0], second.pixel[1]) * 100 + state * 10000);
  });
  const auto out = sentinels<f32>(Index{2} * 21);
  launch(trace, Grid{2, 21}, out);
  expect_each(out,
              [](Index i) { return f64(i) + 1.5 + f64(i % 2 == 0 ? i + 2 : 4) * 100 + 490000; });
}

TEST_CASE("a function takes and gives a line of bools") {
  const auto flip = kernel("flip", [](In<Line<i32, 2>> x, Out<Line<i32, 2>> out) {
    const auto is_odd = x[unit_pos()] % 2 == 1;
    out[unit_pos()] = select(device_function("flip", [&] { return !is_odd; }, called), 7, 8);
  });
  const auto out = sentinels<i32>(4);
  launch(flip, Grid{1, 2}, upload(std::vector{1, 2, 4, 3}).lines(2), out.lines(2));
  expect(out, {8, 7, 7, 8});
}

TEST_CASE("nested functions use buffers, slices, tensors, positions, tables and local arrays") {
  const auto mix = kernel("mix", [](In<i32> a, TensorIn<i32> b, Out<i32> out, Out<i32> count) {
    const auto weigh = [](const In<i32>& row, const Val<Index>& i) {
      return device_function(
          "weigh",
          [&] {
            const auto copy = local<i32>(3);
            for (auto k : range(3)) {
              copy[k] = row[i + k] * constant_table<i32>({1, 10, 100})[k];
            }
            return copy[i % 3];
          },
          called);
    };
    const auto put = [&](const Val<Index>& column) {
      device_function(
          "put",
          [&] {
            const auto i = absolute_pos();
            out[2 * i + column] =
                weigh(a, i) + weigh(a.slice(column + 1, 60), i) + b[{column, unit_pos()}];
            atomic_add(count, 0, 1);
          },
          called);
    };
    put(0);
    if_(unit_pos() % 3 != 0, [&] { put(1); });
  });
  const auto out = sentinels<i32>(Index{2} * 57);
  const auto count = upload(std::vector{0});
  launch(mix, Grid{3, 19}, counting<i32>(70, 0),
         Tensor(counting<i32>(38, 500), {19, 2}).permute({1, 0}), out, count);
  expect_each(out, [](Index at) {
    const Index i = at / 2;
    const Index column = at % 2;
    const Index weight = std::array{1, 10, 100}.at(i % 3);
    return column == 1 && i % 19 % 3 == 0
               ? untouched<i32>
               : (2 * (i + i % 3) + column + 1) * weight + 500 + i % 19 * 2 + column;
  });
  expect(count, {57 + 36});
}

TEST_CASE("a function may meet other units, use shared memory, and end its unit") {
  const auto turn = kernel("turn", [](Out<i32> out) {
    const auto ring = shared<i32>(cube_dim());
    const auto rotate = [&](const Val<i32>& own) {
      return device_function(
          "rotate",
          [&] {
            ring[unit_pos()] = own;
            sync_cube();
            const Val<i32> next = ring[(unit_pos() + 1) % cube_dim()];
            sync_cube();
            return next;
          },
          called);
    };
    const Val<i32> moved = rotate(rotate(cast<i32>(unit_pos())));
    device_function("leave", [&] { if_(moved == 4, [] { exit_unit(); }); }, called);
    out[unit_pos()] = moved;
  });
  const auto out = sentinels<i32>(11);
  launch(turn, Grid{1, 11}, out);
  expect_each(out, [](Index i) { return i == 2 ? untouched<i32> : (i + 2) % 11; });
}

TEST_CASE("a fault in a function names its argument and its unit, and a unit's first fault wins") {
  const auto twice = kernel("twice", [](In<i32> a, In<i32> b, Val<i32> first, Out<i32> out) {
    const auto read = [](const In<i32>& from, const Val<Index>& i) {
      return device_function("read", [&] { return from[i] + 1; }, called);
    };
    const auto i = absolute_pos();
    const Val<i32> early = a[select(i == 45, first, 0)];
    out[i] = early + read(a, i) + read(b, select(i == 45, 77, i));
  });
  const auto data = counting<i32>(64, 0);
  const auto out = sentinels<i32>(64);
  launch(twice, Grid{2, 32}, data, data, 0, out);
  CHECK_THAT(next_fault(),
             says("kernel 'twice' read element 77 of argument 2, which has 64 (cube 1, unit 13)."));
  expect_each(out, [](Index i) { return i == 45 ? 47 : 2 * i + 2; });
  launch(twice, Grid{2, 32}, data, data, 99, out);
  CHECK_THAT(next_fault(), says("read element 99 of argument 1, which has 64 (cube 1, unit 13)."));
}

}  // namespace
}  // namespace conformance
