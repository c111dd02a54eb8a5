// The CPU's cost model, as its remarks tell it.

#include "jit/assembly.hpp"
#include "support/catch.hpp"

using namespace kiln;
using test::says;

namespace {

template <class Body>
std::string remarks_on(Body body, std::array<u32, 3> cube = {16, 16, 1},
                       const char* target = "cpu-avx2") {
  return test::stage_of(kernel("one", body), Target::named(target), jit::Stage::remarks, cube);
}

Val<Index> across() {
  return absolute_pos_y() * cube_count_x() + absolute_pos_x();
}

}  // namespace

TEST_CASE("planes run together while their values fit the registers, and no kernel can see it") {
  const auto twice = [](InOut<f32> x) { x[across()] *= 2; };
  CHECK_THAT(remarks_on(twice), says("runs 32 units in lockstep, where a plane has 8"));
  CHECK_THAT(remarks_on(twice, {16, 16, 1}, "cpu-avx512"),
             says("runs 32 units in lockstep, where a plane has 16"));

  const auto crowded = [](InOut<f32> x, Val<i32> n) {
    std::vector<Var<f32>> all(14, x[across()]);
    for ([[maybe_unused]] auto trip : range(n)) {
      for (size_t i = 0; i < all.size(); ++i) {
        all[i] = all[i] * all[(i + 1) % all.size()] + f32(i);
      }
    }
    x[across()] = all[0];
  };
  CHECK_THAT(remarks_on(crowded), says("runs 8 units"));
  CHECK_THAT(remarks_on(crowded, {16, 16, 1}, "cpu-avx512"), says("runs 32 units"));

  CHECK_THAT(remarks_on([](Out<f32> x) { x[across()] = cast<f32>(lane_pos()); }),
             says("runs 8 units"));
  CHECK_THAT(remarks_on([](InOut<f32> x) { x[across()] = plane_sum(x[across()]); }),
             says("runs 8 units"));
}

TEST_CASE("a plane is no wider than a row of a cube whose units meet") {
  const auto mirror = [](InOut<f32> x) {
    const auto tile = shared<f32>(cube_dim());
    tile[unit_pos()] = x[across()];
    sync_cube();
    x[across()] = tile[cube_dim() - 1 - unit_pos()];
  };
  CHECK_THAT(remarks_on(mirror, {8, 8, 1}, "cpu-avx512"), says("runs 8 units") && !says("gather"));
}

TEST_CASE("cubes go by columns where x steps through memory by rows, and otherwise by rows") {
  const auto down = [] { return absolute_pos_x() * cube_count_y() + absolute_pos_y(); };
  CHECK_THAT(remarks_on([=](InOut<f32> x) { x[down()] = x[across()]; }), says("column by column"));
  CHECK_THAT(remarks_on([](InOut<f32> x) { x[across()] *= 2; }), says("row by row"));
  const auto waits = [=](InOut<i32> x) {
    while_([&] { return atomic_load(x, down()) == 0; }, [] {});
    x[across()] = 1;
  };
  CHECK_THAT(remarks_on(waits), says("runs 8 units") && !says("its cubes"));
}

TEST_CASE("a sparse row is walked in scalar code, and a divergent loop of arithmetic is not") {
  const auto sparse = [](In<i32> starts, In<i32> columns, In<f32> x, Out<f32> y) {
    Var<f32> sum = 0;
    for (auto e : range(starts[absolute_pos()], starts[absolute_pos() + 1])) {
      sum += x[columns[e]];
    }
    y[absolute_pos()] = sum;
  };
  const int loop_line = __LINE__ - 5;
  CHECK_THAT(
      remarks_on(sparse, {256, 1, 1}),
      says(":" + std::to_string(loop_line) + ": this loop is scalar code, since") &&
          says(":" + std::to_string(loop_line + 1) +
               ": the check of argument 3 stays, since the index depends on a value that line") &&
          !says("check of argument 2") && !says("gather"));
  const auto settle = [](InOut<f32> x) {
    Var<f32> value = x[absolute_pos()];
    while_([&] { return value > 1; }, [&] { value = value * value * 0.01f + value * 0.5f; });
    x[absolute_pos()] = value;
  };
  CHECK_THAT(remarks_on(settle, {256, 1, 1}), !says("scalar code"));
}

TEMPLATE_TEST_CASE("an index that is linear but at a border is no gather, and has no check", "",
                   i32, u32, Index) {
  using Result = Val<TestType>;
  using I = const Result&;
  using Neighbour = Result (*)(I, I, I);
  const Neighbour neighbour = GENERATE(
      as<Neighbour>{}, [](I x, I step, I side) -> Result { return min(x + step, side - 1); },
      [](I x, I step, I side) -> Result { return (x + step) % side; },
      [](I x, I step, I side) -> Result {
        return select(x + step >= side, x + step - side + side - 1 - step, x + step);
      },
      [](I x, I, I side) -> Result { return x ^ side; });
  const auto blur = [=](In<f32> from, Out<f32> to, I width, I radius) {
    const Result x = cast<TestType>(absolute_pos_x());
    const Result y = cast<TestType>(absolute_pos_y());
    if_(x >= width, [] { exit_unit(); });
    Var<f32> sum = 0;
    for (auto step : range(radius)) {
      sum += from[y * width + neighbour(x, step, width)];
    }
    to[y * width + x] = sum;
  };
  CHECK_THAT(remarks_on(blur), !says("gather") && !says("check"));
}

TEST_CASE("a grid-stride loop of i32 is no gather") {
  const auto twice = [](InOut<f32> x, Val<i32> n) {
    for (auto i : range(cast<i32>(absolute_pos()), n, cast<i32>(cube_count()) * cube_dim())) {
      x[i] *= 2;
    }
  };
  CHECK_THAT(remarks_on(twice, {256, 1, 1}),
             !says("gather") && !says("scatter") && !says("scalar code"));
}

TEST_CASE("a unit that walks its own row reads runs, and a table is a gather") {
  const auto rows = [](In<f32> a, In<i32> picks, Out<f32> y, Val<i32> n) {
    const auto row = cast<i32>(absolute_pos());
    Var<f32> sum = a[picks[row]];
    for (auto j : range(n)) {
      sum += a[row * n + j];
    }
    y[row] = sum;
  };
  CHECK_THAT(
      remarks_on(rows, {256, 1, 1}),
      says("the read of argument 1 moves 4 elements for each unit and transposes them, since the "
           "distance") &&
          says("the read of argument 1 is a gather, since its index depends on a value that line"));
}

TEST_CASE("interleaved bytes are loads and shuffles, and are weighed in 16 bits") {
  const auto grey = kernel("grey", [](In<u8> rgb, Out<u8> y) {
    const auto i = absolute_pos();
    y[i] = cast<u8>((77 * rgb[3 * i] + 150 * rgb[3 * i + 1] + 29 * rgb[3 * i + 2]) >> 8);
  });
  for (const char* target : {"cpu-avx2", "cpu-avx512"}) {
    CHECK_THAT(test::assembly_of(grey, target),
               says("vpshufb") && says("vpmullw") && !says("vpinsrb"));
  }
}

TEST_CASE("a gather has offsets of 32 bits, and one of bytes has no branch for each lane") {
  const auto words = kernel("words", [](In<f32> x, In<i64> at, Out<f32> y) {
    y[absolute_pos()] = x[at[absolute_pos()]];
  });
  CHECK_THAT(test::assembly_of(words, "cpu-avx512"), says("vgatherdps") && !says("vgatherq"));
  const auto bytes = kernel(
      "bytes", [](In<u8> x, In<i32> at, Out<u8> y) { y[absolute_pos()] = x[at[absolute_pos()]]; });
  CHECK_THAT(test::stage_of(bytes, Target::named("cpu-avx2"), jit::Stage::llvm),
             says("insertelement <16 x i8>") && !says("masked.gather"));
}

TEST_CASE("a scan that breaks is scalar code, and one with no gather stays in lanes") {
  const auto find = [](In<u8> text, Out<i32> lengths, Val<i32> width) {
    Var<i32> k = 0;
    while_([&] { return k < width && text[absolute_pos() * width + k] != 0; }, [&] { k += 1; });
    lengths[absolute_pos()] = k;
  };
  CHECK_THAT(remarks_on(find, {256, 1, 1}), says("this loop is scalar code, since"));
  const auto down = [](In<u8> text, Out<i32> lengths, Val<i32> width) {
    Var<i32> k = 0;
    while_([&] { return k < width && text[k * width + absolute_pos()] != 0; }, [&] { k += 1; });
    lengths[absolute_pos()] = k;
  };
  CHECK_THAT(remarks_on(down, {256, 1, 1}), !says("scalar code"));
}

TEST_CASE("an atomic on a buffer has a remark, and so has a test that waits for a read") {
  const auto count = [](In<i32> at, InOut<i32> counts, InOut<f32> sums) {
    atomic_add(counts, at[absolute_pos()], 1);
    atomic_add(sums, at[absolute_pos()], 1.0F);
  };
  CHECK_THAT(
      remarks_on(count),
      says("the atomic on argument 2 is a locked instruction, if that buffer has over 8192") &&
          says("the atomic on argument 3 is a locked instruction."));
  const auto pick = [](In<i32> at, In<f32> x, Out<f32> y) {
    const auto i = absolute_pos();
    if_(i < at.size(), [&] { y[i] = x[at[i]]; });
  };
  CHECK_THAT(remarks_on(pick, {256, 1, 1}, "sm_80"), says("one test stands for the checks here"));
}

TEST_CASE("a loop over a window stays in lanes, though it gathers") {
  const auto pool = [](In<f32> x, Out<f32> y, Val<i32> side, Val<i32> step, Val<i32> width) {
    const auto first = cast<i32>(absolute_pos()) % side * step;
    Var<f32> sum = 0;
    for (auto k : range(first, min(first + 3, width))) {
      sum += x[k];
    }
    y[absolute_pos()] = sum;
  };
  CHECK_THAT(remarks_on(pool, {256, 1, 1}), says("is a gather") && !says("scalar code"));
}
