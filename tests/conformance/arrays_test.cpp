// Local and shared arrays.

#include <numeric>

#include "conformance/support/harness.hpp"

namespace conformance {
namespace {

TEST_CASE("a local array with constant indices follows branches and loops") {
  expect_same_function(
      [](const Val<i32>& x) -> Val<i32> {
        const auto a = local<i32>(3);
        a[0] = 1, a[1] = 2, a[2] = x;
        for (const auto i : range(x)) {
          if_(i % 2 == 0, [&] { a[0] += a[1]; }).else_([&] { a.slice(1, 2)[0] += a[2]; });
        }
        return a[0] * 1000 + a[1] + cast<i32>(a.size());
      },
      [](i32 x) {
        std::array a = {1, 2, x};
        for (i32 i = 0; i < x; ++i) {
          a[i % 2] += a[i % 2 + 1];
        }
        return a[0] * 1000 + a[1] + 3;
      });
}

TEST_CASE("each unit sorts a local array of its own, with indices found at run time") {
  expect_same_function(
      [](const Val<i32>& x) -> Val<i32> {
        const auto a = local<i32>(6);
        for (const auto i : range(Val<i32>(6))) {
          const auto value = (x + 4) * (i + 3) * (i + 1) % 10;
          Var<i32> hole = i;
          while_([&] { return hole > 0 && a[hole - 1] > value; },
                 [&] {
                   a[hole] = a[hole - 1];
                   hole -= 1;
                 });
          a[hole] = value;
        }
        Var<i32> digits = a.load_or(x, 7);
        for (int i = 0; i < 6; ++i) {
          digits = digits * 10 + a[i];
        }
        return digits;
      },
      [](i32 x) {
        std::array<i32, 6> a{};
        for (i32 i = 0; i < 6; ++i) {
          a[i] = (x + 4) * (i + 3) * (i + 1) % 10;
        }
        std::ranges::sort(a);
        i32 digits = x >= 0 && x < 6 ? a[x] : 7;
        for (const i32 digit : a) {
          digits = digits * 10 + digit;
        }
        return digits;
      });
}

TEST_CASE("local and shared arrays hold every type, and keep it across barriers") {
  const auto pass_around = kernel("pass_around", [](In<Element> x, Val<Index> n, Out<Element> out) {
    const auto me = unit_pos();
    const auto mine = local<Element>(3);
    const auto ours = shared<Element>(cube_dim());
    for (const auto k : range(n)) {
      mine[(k + me) % 3] = x[3 * absolute_pos() + k];
    }
    ours[me] = mine[1];
    sync_cube();
    mine[me % 2] = ours[cube_dim() - 1 - me];
    sync_cube();
    for (const auto k : range(n)) {
      out[3 * absolute_pos() + k] = mine[k];
    }
  });
  constexpr Index cube = 35;
  const std::vector<ElementType> elements = {
      {Scalar::boolean}, {Scalar::i8},    {Scalar::u16},    {Scalar::f32},
      {Scalar::i64},     {Scalar::u8, 4}, {Scalar::f32, 4}, {Scalar::boolean, 2}};
  for (const ElementType element : elements) {
    const Scalar type = element.scalar;
    const u8 width = element.width;
    const Numbers x = random_values(type, 6 * cube * width, 7);
    const AnyBuffer out = sentinels({type, width}, 6 * cube);
    launch(pass_around, Grid{2, cube}, upload(x).lines(width), 3, out);
    std::vector<u64> wanted;
    for (Index i = 0; i < out.size(); ++i) {
      const Index me = i / 3 % cube;
      const bool replaced = i % 3 == me % 2;
      const Index owner = replaced ? cube - 1 - me : me;
      const Index slot = replaced ? 1 : i % 3;
      const Index source = 3 * (i / 3 - me + owner) + (slot + 3 - owner % 3) % 3;
      std::copy_n(&x.bits[source * width], width, std::back_inserter(wanted));
    }
    expect_bits(out, wanted);
  }
}

TEST_CASE("two large local arrays stay apart, in every unit") {
  const auto tables = kernel("tables", [](Out<i64> out) {
    const auto me = absolute_pos();
    const auto bytes = local<u8>(101);
    const auto words = local<i64>(101);
    for (const auto k : range(101)) {
      bytes[k] = cast<u8>((k + me) % 101);
      words[100 - k] = k * 1000 + me;
    }
    out[me] = words[bytes[me % 7]];
  });
  const auto out = sentinels<i64>(Index{2} * 19);
  launch(tables, Grid{2, 19}, out);
  expect_each(out, [](Index me) { return (100 - (me % 7 + me) % 101) * 1000 + me; });
}

TEST_CASE("each cube has its own shared array, with no barrier at its end") {
  const auto reverse = kernel("reverse", [](Out<i32> out) {
    const auto cells = shared<i32>(4);
    cells[unit_pos()] = cast<i32>(100 * cube_pos() + unit_pos());
    sync_cube();
    out[absolute_pos()] = cells[3 - unit_pos()];
  });
  const auto out = sentinels<i32>(2000);
  launch(reverse, Grid{500, 4}, out);
  expect(out.slice(4, 4), {103, 102, 101, 100});
  expect_each(out, [](Index i) { return i / 4 * 100 + 3 - i % 4; });
  const std::vector<i32> got = out.read();
  CHECK(std::accumulate(got.begin(), got.end(), 0) == 49903000);
}

TEST_CASE("shared arrays of mixed sizes are each aligned to their element") {
  const auto mixed = compose_kernel("mixed", [](In<f32> x, Const<bool> loaded, Out<f64> out) {
    const auto bytes = shared<u8>(3);
    const auto reals = shared<f64>(2);
    const auto line = shared<Line<f32, 4>>(1);
    const auto one = *loaded ? Val<f32>(x[0]) : Val<f32>(1);
    if_(unit_pos() == 0, [&] {
      for (int i = 0; i < 3; ++i) {
        bytes[i] = cast<u8>(one);
      }
      reals[0] = cast<f64>(one) - 0.5;
      reals[1] = cast<f64>(one) + 0.5;
      line[0] = make_line(one, 2, 3, 4);
    });
    sync_cube();
    if_(unit_pos() == cube_dim() - 1, [&] {
      const auto four = line[0];
      out[0] = cast<f64>(bytes[0] + bytes[1] + bytes[2]) + reals[0] + reals[1] +
               cast<f64>(four[0] + four[1] + four[2] + four[3]);
    });
  });
  for (const bool loaded : {false, true}) {
    const auto out = sentinels<f64>(1);
    launch(mixed, Grid{1, 40}, upload<f32>({1}), loaded, out);
    expect(out, {15});
  }
}

TEST_CASE("shared arrays share memory only when their lives do not meet") {
  const auto phases = kernel("phases", [](Val<i32> trips, Out<i32> out) {
    const auto me = unit_pos();
    const auto next = (me + 1) % cube_dim();
    const auto carried = shared<i32>(cube_dim());
    const auto early = shared<i32>(cube_dim());
    const auto late = shared<i32>(cube_dim());
    const auto last = shared<i32>(cube_dim());
    Var<i32> value = cast<i32>(me);
    carried[me] = value * 3;
    for ([[maybe_unused]] const auto trip : range(trips)) {
      sync_cube();
      // Within one trip this is the array's last use, but the next trip reads it again.
      value += carried[next];
      sync_cube();
      early[me] = value;
      sync_cube();
      // No barrier parts this read of one array from the write of the other.
      late[me] = early[next] + 1;
      sync_cube();
      value = late[next];
    }
    last[me] = value;
    sync_cube();
    out[me] = last[next];
  });
  constexpr Index cube = 70;
  const auto out = sentinels<i32>(cube);
  launch(phases, Grid{1, cube}, 3, out);
  expect_each(out, [](Index me) {
    Index value = (me + 7) % cube;
    for (Index trip = 0; trip < 3; ++trip) {
      value += 3 * ((me + 4 + 2 * trip) % cube) + 1;
    }
    return value;
  });
}

TEST_CASE("a cube may use 64 KiB of shared memory, or all that its device has") {
  const auto fill = kernel("fill", [](Out<i32> out) {
    const auto size = Index(std::min<u64>(65536, current_target().max_shared_bytes) / 4);
    const Index step = size / 32;
    const auto cells = shared<i32>(size);
    cells[unit_pos() * step + step - 1] = cast<i32>(absolute_pos());
    sync_cube();
    out[absolute_pos()] = cells[size - 1 - unit_pos() * step];
  });
  const auto out = sentinels<i32>(64);
  launch(fill, Grid{2, 32}, out);
  expect_each(out, [](Index i) { return i ^ 31; });
}

TEST_CASE("arrays of unlike types overlay when there is no room for both") {
  const auto in_turn = kernel("in_turn", [](Out<u32> out) {
    const auto bytes = Index(std::min<u64>(65536, current_target().max_shared_bytes));
    const auto me = unit_pos();
    const auto other = 7 - me;
    const auto small = shared<u8>(bytes);
    small[bytes - 1 - me] = cast<u8>(me + 1);
    sync_cube();
    Var<u32> sum = cast<u32>(small[bytes - 1 - other]);
    sync_cube();
    const auto wide = shared<f64>(bytes / 8);
    wide[me] = cast<f64>(me) * 10.1;
    sync_cube();
    sum += cast<u32>(wide[other] * 10 + 0.5);
    sync_cube();
    const auto counts = shared<u32>(bytes / 4);
    counts[me] = 1000;
    sync_cube();
    out[me] = sum + atomic_add(counts, other, 1);
  });
  const auto out = sentinels<u32>(8);
  launch(in_turn, Grid{1, 8}, out);
  expect_each(out, [](Index i) { return 1001 + 102 * (7 - i); });
}

TEST_CASE("units write neighbouring bytes of memory that also holds wide numbers") {
  const auto in_turn = kernel("in_turn", [](Out<u64> out) {
    const auto bytes = Index(std::min<u64>(65536, current_target().max_shared_bytes));
    const auto me = unit_pos();
    const auto other = 31 - me;
    const auto wide = shared<u64>(bytes / 8);
    wide[me] = cast<u64>(me) << 40;
    sync_cube();
    const Val<u64> first = wide[other];
    sync_cube();
    const auto small = shared<u8>(bytes);
    small[me] = cast<u8>(200 + me);
    sync_cube();
    out[me] = first + cast<u64>(small[other]);
  });
  const auto out = sentinels<u64>(32);
  launch(in_turn, Grid{1, 32}, out);
  expect_each(out, [](Index i) { return (u64(31 - i) << 40) + 231 - i; });
}

TEST_CASE("a tiled product of matrices goes through shared memory") {
  static constexpr Index tile = 8;
  constexpr Index n = 11;
  const auto multiply = kernel("multiply", [](In<i32> a, In<i32> b, Val<Index> size, Out<i32> c) {
    const auto left = shared<i32>(tile * tile);
    const auto right = shared<i32>(tile * tile);
    const auto x = unit_pos_x();
    const auto y = unit_pos_y();
    const auto row = absolute_pos_y();
    const auto column = absolute_pos_x();
    Var<i32> sum = 0;
    for (const auto k : range(0, size, tile)) {
      left[unit_pos()] = select(k + x < size, a.load_or(row * size + k + x, 0), 0);
      right[unit_pos()] = b.load_or((k + y) * size + column, 0);
      sync_cube();
      for (const auto j : range(tile)) {
        sum += left[y * tile + j] * right[j * tile + x];
      }
      sync_cube();
    }
    if_(row < size && column < size, [&] { c[row * size + column] = sum; });
  });
  const auto c = sentinels<i32>(n * n);
  launch(multiply, Grid::covering({n, n}, {tile, tile}), counting<i32>(n * n, 1),
         counting<i32>(n * n, -50), n, c);
  expect_each(c, [](Index i) {
    Index sum = 0;
    for (Index k = 0; k < n; ++k) {
      sum += (i / n * n + k + 1) * (k * n + i % n - 50);
    }
    return sum;
  });
}

}  // namespace
}  // namespace conformance
