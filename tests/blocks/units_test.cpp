// Blocks beside code for units, and beside the tile layer.

#include "blocks/support.hpp"
#include "kiln/kernels/blocks.hpp"

namespace blocks {
namespace {

using namespace kernels;

TEST_CASE("blocks and units meet in a shared array, in a cube of any size", "[device]") {
  const Index units = GENERATE(1, 24, 64);
  const auto out = device().empty<i32>(units);
  kernel("meeting", [](Out<i32> y) {
    const InOut<i32> cells = shared<i32>(cube_dim());
    const auto i = Block<Index>::iota({cube_dim()}, 0);
    cells[unit_pos()] = cast<i32>(unit_pos()) + 1;
    cells.store(i, cells.load(i).scan(0));
    y[unit_pos()] = cells[cube_dim() - 1 - unit_pos()];
  }).launch(device(), Grid(1, units), out);
  std::vector<i32> wanted;
  for (auto count = i32(units); count > 0; --count) {
    wanted.push_back(count * (count + 1) / 2);
  }
  CHECK(out.read() == wanted);
}

TEST_CASE("a block loads from a stage loader's reader, and stores through a destination",
          "[device]") {
  const Array a = wholes({20, 40}, 1);
  const Array b = wholes({40, 32}, 2);
  const Placed left = dense(Scalar::f16, a);
  const Placed right = dense(Scalar::f16, b);
  const Operand first(left.tensor);
  const Partitioning cuts = Partitioning({{"m", 20}, {"n", 32}, {"k", 40}})
                                .cut(Level::cube, "m", 32)
                                .cut(Level::cube, "n", 32)
                                .cut(Level::step, "k", 16)
                                .cut(Level::plane, "m", 16);
  const auto body = [cuts, facts = first.facts()](const Sink& sink, TensorIn<f16> x,
                                                  TensorIn<f16> y) {
    const Position at(cuts, {x.extent(0), y.extent(1), x.extent(1)}, sink.cube);
    StageLoader loader(Tile::global(x, facts, at.window("m", "k")), MatrixRole::left,
                       {.strategy = strategies::cyclic(),
                        .stages = 2,
                        .rows = 32,
                        .columns = 16,
                        .tile_rows = 32,
                        .tile_columns = 16});
    Var<Reals> sum = Reals::full({32, 32}, 0);
    Var<Index> k = 0;
    run_main_loop(MainLoop::pipeline, cuts, {&loader}, at.steps("k"), [&](const Val<Index>& stage) {
      sum = dot(load_block<f16>(loader.reader(stage).tile(0, 0)), y.load({k, 0}, {16, 32}), sum);
      k += 16;
    });
    store_block(sink.tile(at.window("m", "n"), 0), sum);
  };
  const Target& target = device().target();
  const SinkLaunch launch(
      {"bridged", "bridged", target, cuts.grid(target), {{20, 32}, {Scalar::f32}, 32, 32}}, body,
      first.argument(), right.tensor);
  const Placed out = blank(Scalar::f32, {20, 32});
  const auto refusal =
      launch.launch(device(), Destination::activated(out.tensor, {}, Activation::relu));
  REQUIRE(refusal.value_or(Refusal()).reason.empty());
  const Array sums = products::product(a, b, {20, 32});
  expect_near(out, array_of({20, 32}, [&](const Shape& at) { return std::max(sums.at(at), 0.0); }));
}

}  // namespace
}  // namespace blocks
