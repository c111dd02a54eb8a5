// Arrays in structs, local arrays of structs, and atomics on fields and on 16 bits.

#include "conformance/support/harness.hpp"

namespace conformance {
namespace {

using test::says;

struct Corner {
  friend bool operator==(const Corner&, const Corner&) = default;

  i16 at[2];
  f64 weight;
};
KILN_STRUCT(Corner, at, weight);

struct Face {
  friend bool operator==(const Face&, const Face&) = default;

  u8 id;
  std::array<Corner, 2> corners;
  i32 grid[2][2];
};
KILN_STRUCT(Face, id, corners, grid);

constexpr Face first = {1, {{{{2, 3}, 0.5}, {{4, 5}, 1.5}}}, {{6, 7}, {8, 9}}};

TEST_CASE("an array in a struct is indexed in memory, in a variable and in a value") {
  const auto edit = kernel("edit", [](InOut<Face> faces, Val<Face> given, Out<Face> copies) {
    const auto i = unit_pos();
    const auto before = faces[i];
    faces[i].corners[i % 2].at[i / 2] += given.grid[i / 2][i % 2];
    Var<Face> own = before;
    own.grid[i % 2][1] = before.corners[i % 2].at[i / 2];
    own.corners[0] = own.corners[i / 2];
    copies[i] = select(i == 3, given, own);
    copies[i].grid[0][0] = plane_shuffle(own, 1).grid[1][1];
  });
  const auto faces = upload(std::vector(4, first));
  const auto copies = sentinels<Face>(4);
  launch(edit, Grid{1, 4}, faces, first, copies);
  std::vector edited(4, first);
  std::vector copied(4, first);
  for (size_t i = 0; i < 4; ++i) {
    i16& sum = edited[i].corners.at(i % 2).at[i / 2];
    sum = i16(sum + i16(first.grid[i / 2][i % 2]));
    if (i != 3) {
      copied[i].grid[i % 2][1] = first.corners.at(i % 2).at[i / 2];
      copied[i].corners[0] = first.corners.at(i / 2);
    }
    copied[i].grid[0][0] = 4;
  }
  CHECK(faces.read() == edited);
  CHECK(copies.read() == copied);
}

TEST_CASE("an index beyond an array in a struct is a fault, and spares the next field") {
  const auto spill = kernel("spill", [](InOut<Face> faces) { faces[0].grid[0][unit_pos()] = 0; });
  const auto faces = upload(std::vector{first});
  launch(spill, Grid{1, 3}, faces);
  CHECK_THAT(next_fault(), says("an index is outside an array of 2") && says("unit 2"));
  Face wanted = first;
  wanted.grid[0][0] = wanted.grid[0][1] = 0;
  CHECK(faces.read().front() == wanted);
}

struct Counters {
  i32 counts[4];
  i32 total;
};
KILN_STRUCT(Counters, counts, total);

TEST_CASE("a masked load gives what was there before the stores that follow it") {
  const auto exchange = kernel("exchange", [](Out<i32> out) {
    const auto i = cast<i32>(absolute_pos());
    Var<Counters> changed = Counters{{1, 2, 3, 4}, 0};
    Var<Counters> copy = changed;
    const Val<Counters> before = changed;
    changed.counts[0] += 9;
    changed.counts[1] = 77;
    if_(i % 3 == 0, [&] { std::swap(changed, copy); });
    out[i] = copy.counts[0] * 3 + changed.counts[i / 4 % 4] + before.counts[i % 2] * 5;
  });
  const auto out = sentinels<i32>(64);
  launch(exchange, Grid{2, 32}, out);
  expect_each(out, [](Index i) {
    return (i % 3 == 0 ? 31 + i / 4 % 4 : 3 + std::array{10, 77, 3, 4}.at(i / 4 % 4)) +
           (1 + i % 2) * 5;
  });
}

TEST_CASE("a local array of structs serves as a stack") {
  const auto stack_up = kernel("stack_up", [](Out<f64> out) {
    const auto stack = local<Corner>(6).slice(1, 5);
    const auto depth = unit_pos();
    for (auto top : range(depth)) {
      stack[top] = Corner{{1, 2}, 0.25};
      stack[top].at[top % 2] = 10 * top;
    }
    Var<f64> sum = 0;
    for (auto top : range(min(depth, stack.size()))) {
      const Val<Corner> corner = stack[top];
      sum += corner.weight + cast<f64>(corner.at[0] + corner.at[1]);
    }
    out[depth] = sum;
  });
  const auto out = sentinels<f64>(7);
  launch(stack_up, Grid{1, 7}, out);
  CHECK_THAT(next_fault(),
             says("wrote element 5 of the local array of line ") && says("which has 5"));
  expect(out, {0, 2.25, 13.5, 35.75, 67, 109.25, 109.25});
}

TEST_CASE("atomics act on the fields of structs and the elements of tensors") {
  const auto tally = kernel("tally", [](InOut<Face> faces, TensorOut<i32> counts) {
    const auto i = absolute_pos();
    atomic_add(faces[i % 2].corners[1].weight, 1);
    atomic_max(faces[0].corners[0].at[i % 2], i);
    atomic_sub(faces[1].grid[i % 2][0], 2);
    atomic_add(counts[{i % 2, i % 3}], 1);
  });
  const auto faces = upload(std::vector(2, first));
  const auto counts = upload(std::vector(6, 0));
  launch(tally, Grid{4, 15}, faces, Tensor(counts, {2, 3}));
  std::vector wanted(2, first);
  wanted[0].corners = {{{{58, 59}, 0.5}, {{4, 5}, 31.5}}};
  wanted[1].corners[1].weight = 31.5;
  wanted[1].grid[0][0] -= 60;
  wanted[1].grid[1][0] -= 60;
  CHECK(faces.read() == wanted);
  expect(counts, std::vector(6, 10));
}

TEMPLATE_TEST_CASE("16-bit atomics leave their neighbours alone", "", i16, u16, f16, bf16) {
  using T = TestType;
  const auto update = kernel("update", [](InOut<T> x, Out<i32> tickets) {
    const auto own = cast<T>(absolute_pos());
    const auto near = shared<T>(3);
    if_(unit_pos() < 3, [&] { near[unit_pos()] = 0; });
    sync_cube();
    atomic_add(near, 1, 1);
    atomic_add(tickets, cast<i32>(atomic_add(x, 0, 1, Order::acq_rel)), 1);
    atomic_max(x, 1, own);
    atomic_min(x, 2, own + 3);
    atomic_compare_exchange(x, 3, 20, 21);
    atomic_compare_exchange(x, 4, 7, 8);
    atomic_exchange(x, 5, atomic_load(x, 8) + 1);
    atomic_store(x, 6, 2);
    sync_cube();
    if_(unit_pos() == 0, [&] { atomic_sub(x, 7, near[0] + near[1] + near[2] - 20); });
  });
  const auto x =
      upload(std::vector<T>{T(0), T(20), T(20), T(20), T(20), T(20), T(20), T(20), T(30)});
  const auto tickets = upload(std::vector(75, 0));
  launch(update, Grid{3, 25}, x, tickets);
  expect(x, {T(75), T(74), T(3), T(21), T(20), T(31), T(2), T(5), T(30)});
  expect(tickets, std::vector(75, 1));
}

}  // namespace
}  // namespace conformance
