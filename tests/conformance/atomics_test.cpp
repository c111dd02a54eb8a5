// The order of atomics is free, so these tests accept every order and nothing else.

#include "conformance/support/harness.hpp"

namespace conformance {
namespace {

using T = Any<0>;

constexpr std::array atomic_types = {Scalar::i32, Scalar::u32, Scalar::i64, Scalar::u64};

/// Those whose order does not matter.
constexpr std::array commuting = {Operation::add,  Operation::sub, Operation::min, Operation::max,
                                  Operation::and_, Operation::or_, Operation::xor_};

Val<T> update(Operation operation, const InOut<T>& memory, const Val<Index>& i, const Val<T>& v) {
  switch (operation) {
    case Operation::add:
      return atomic_add(memory, i, v);
    case Operation::sub:
      return atomic_sub(memory, i, v);
    case Operation::min:
      return atomic_min(memory, i, v);
    case Operation::max:
      return atomic_max(memory, i, v);
    case Operation::and_:
      return atomic_and(memory, i, v);
    case Operation::or_:
      return atomic_or(memory, i, v);
    default:
      return atomic_xor(memory, i, v);
  }
}

/// Runs `body` on the buffer, or on a copy in shared memory that is written back. One cube only.
void in_either_space(bool in_shared, const InOut<T>& buffer, Index size,
                     const std::function<void(const InOut<T>&)>& body) {
  if (!in_shared) {
    body(buffer);
    return;
  }
  const auto copy = shared<T>(size);
  for (const auto i : range(unit_pos(), size, cube_dim())) {
    copy[i] = buffer[i];
  }
  sync_cube();
  body(copy);
  sync_cube();
  for (const auto i : range(unit_pos(), size, cube_dim())) {
    buffer[i] = copy[i];
  }
}

TEST_CASE("each atomic returns the old value and leaves the right one") {
  constexpr Index rows = std::ssize(commuting) + 4;
  const auto apart = kernel(
      "apart",
      [](InOut<T> cells, In<T> x, Const<bool> in_shared, Out<T> old) {
        const Index n = cube_dim();
        in_either_space(*in_shared, cells, rows * n, [&](const InOut<T>& memory) {
          const auto value = x[(unit_pos() + 5) % n];
          Var<Index> i = unit_pos();
          for (const Operation operation : commuting) {
            old[i] = update(operation, memory, i, value);
            i += n;
          }
          old[i] = atomic_exchange(memory, i, value);
          old[i + n] = atomic_compare_exchange(memory, i + n, x[unit_pos() / 2 * 2], value);
          old[i + 2 * n] = atomic_load(memory, i + 2 * n);
          old[i + 3 * n] = memory[i + 3 * n];
          atomic_store(memory, i + 3 * n, value);
        });
      },
      unchecked);
  for (const Scalar type : atomic_types) {
    const Numbers x = edge_values(type);
    const Index n = x.size();
    Numbers before{type};
    std::vector<u64> after;
    for (Index i = 0; i < rows * n; ++i) {
      const Index row = i / n - std::ssize(commuting);
      const u64 held = x.bits[i % n];
      const u64 value = x.bits[(i + 5) % n];
      const bool replaces = row == 0 || row == 3 || (row == 1 && held == x.bits[i % n / 2 * 2]);
      before.bits.push_back(held);
      after.push_back(row < 0    ? expected(commuting[i / n], type, held, value)
                      : replaces ? value
                                 : held);
    }
    for (const bool in_shared : {false, true}) {
      CAPTURE(in_shared);
      const AnyBuffer cells = upload(before);
      const AnyBuffer old = sentinels({type}, rows * n);
      launch(apart, Grid{1, n}, cells, upload(x), in_shared, old);
      expect_bits(old, before.bits);
      expect_bits(cells, after);
    }
  }
}

TEST_CASE("updates that collide are all applied, by the active units only") {
  // For each operation: a uniform address, one with a uniform value too, and three scattered ones.
  constexpr Index size = 5 * std::ssize(commuting);
  const auto collide = kernel(
      "collide",
      [](InOut<T> cells, In<T> x, Const<bool> in_shared) {
        in_either_space(*in_shared, cells, size, [&](const InOut<T>& memory) {
          const auto i = absolute_pos();
          if_(i % 8 == 1 || i == 36, [&] {
            Index first = 0;
            for (const Operation operation : commuting) {
              update(operation, memory, first, x[i]);
              update(operation, memory, first + 1, x[0]);
              update(operation, memory, first + 2 + i % 3, x[i]);
              first += 5;
            }
          });
        });
      },
      unchecked);
  for (const auto& [type, in_shared] : {std::pair{Scalar::i32, false},
                                        {Scalar::u64, false},
                                        {Scalar::u32, true},
                                        {Scalar::i64, true}}) {
    const Index cubes = in_shared ? 1 : 2;
    const Numbers x = random_values(type, cubes * 37, 15);
    Numbers wanted = random_values(type, size, 16);
    const AnyBuffer cells = upload(wanted);
    launch(collide, Grid{cubes, 37}, cells, upload(x), in_shared);
    for (Index i = 0; i < x.size(); ++i) {
      for (Index first = 0; first < size && (i % 8 == 1 || i == 36); first += 5) {
        for (const Index k : {first, first + 1, first + 2 + i % 3}) {
          wanted.bits[k] = expected(commuting[first / 5], wanted.type, wanted.bits[k],
                                    x.bits[k == first + 1 ? 0 : i]);
        }
      }
    }
    expect_bits(cells, wanted.bits);
  }
}

TEST_CASE("colliding atomics return the values of one serial order") {
  constexpr Index units = 74;
  const auto race = kernel("race", [](InOut<T> cells, Const<bool> in_shared, Out<T> old) {
    in_either_space(*in_shared, cells, 5, [&](const InOut<T>& memory) {
      const auto i = absolute_pos();
      const auto mine = cast<T>(i + 1);
      old[i] = atomic_add(memory, 0, 1);
      old[units + i] = atomic_add(memory, 1 + i % 2, mine);
      old[2 * units + i] = atomic_exchange(memory, 3, mine);
      old[3 * units + i] = atomic_compare_exchange(memory, 4, 0, mine);
    });
  });
  for (const auto& [type, in_shared] : {std::pair{Scalar::u32, false},
                                        {Scalar::i64, false},
                                        {Scalar::i32, true},
                                        {Scalar::u64, true}}) {
    INFO(to_string({type}));
    const AnyBuffer cells = upload(Numbers{type, {0, 0, 0, 0, 0}});
    const AnyBuffer old = sentinels({type}, 4 * units);
    launch(race, in_shared ? Grid{1, units} : Grid{2, units / 2}, cells, in_shared, old);
    const std::vector<u64> last = download(cells).bits;
    const std::vector<u64> seen = download(old).bits;

    // Follows the history of one cell: each value must have been seen by exactly one unit.
    const auto replay = [&](Index row, Index first, Index stride, const auto& next) {
      u64 value = 0;
      for (Index step = first; step < units; step += stride) {
        Index unit = first;
        while (unit < units && seen[row * units + unit] != value) {
          unit += stride;
        }
        REQUIRE(unit < units);
        value = next(value, u64(unit + 1));
      }
      return value;
    };
    CHECK(replay(0, 0, 1, [](u64 value, u64) { return value + 1; }) == last[0]);
    CHECK(replay(1, 0, 2, std::plus()) == last[1]);
    CHECK(replay(1, 1, 2, std::plus()) == last[2]);
    CHECK(replay(2, 0, 1, [](u64, u64 mine) { return mine; }) == last[3]);
    REQUIRE(last[4] - 1 < units);
    for (Index unit = 0; unit < units; ++unit) {
      CHECK(seen[3 * units + unit] == (u64(unit + 1) == last[4] ? 0 : last[4]));
    }
  }
}

TEST_CASE("a loop of compare and exchange lets every unit through") {
  const auto multiply = kernel("multiply", [](InOut<u32> cell) {
    const auto factor = cast<u32>(absolute_pos()) * 2 + 3;
    Var<u32> seen = atomic_load(cell, 0);
    while_([] { return true; },
           [&](Loop loop) {
             const auto old = atomic_compare_exchange(cell, 0, seen, seen * factor);
             if_(old == seen, [&] { break_(loop); });
             seen = old;
           });
  });
  const auto cell = upload<u32>({1});
  launch(multiply, Grid{3, 19}, cell);
  u32 product = 1;
  for (u32 i = 0; i < 3 * 19; ++i) {
    product *= i * 2 + 3;
  }
  expect(cell, {product});
}

TEST_CASE("many cubes build one histogram through shared memory") {
  const auto histogram = kernel("histogram", [](In<u8> x, Out<u32> counts) {
    const auto bins = shared<u32>(16);
    if_(unit_pos() < 16, [&] { bins[unit_pos()] = 0; });
    sync_cube();
    for (const auto i : range(absolute_pos(), x.size(), cube_count() * cube_dim())) {
      atomic_add(bins, x[i] % 16, 1);
    }
    sync_cube();
    if_(unit_pos() < 16, [&] { atomic_add(counts.slice(1, 16), unit_pos(), bins[unit_pos()]); });
  });
  const Numbers x = random_values(Scalar::u8, 3000, 17);
  std::vector<u32> wanted(17, 7);
  const auto counts = upload(wanted);
  launch(histogram, Grid{40, 33}, upload(x), counts);
  for (const u64 value : x.bits) {
    ++wanted[1 + value % 16];
  }
  expect(counts, wanted);
}

TEST_CASE("equal atomics are neither merged nor moved out of a loop") {
  const auto repeat = kernel("repeat", [](InOut<i32> cells, Val<i32> trips, Out<i32> out) {
    const auto i = unit_pos();
    Var<i32> sum = cells[i];
    for ([[maybe_unused]] const auto trip : range(trips)) {
      sum += atomic_add(cells, i, 1);
      sum += atomic_add(cells, i, 1);
      sum += atomic_load(cells, i);
    }
    out[i] = sum + cells[i] * 1000;
  });
  const auto out = sentinels<i32>(5);
  launch(repeat, Grid{1, 5}, counting<i32>(5, 0), 2, out);
  expect_each(out, [](Index i) { return 7 * i + 12 + (i + 4) * 1000; });
}

}  // namespace
}  // namespace conformance
