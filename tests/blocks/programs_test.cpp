// The manual's matmul, softmax and attention, against loops on the host.

#include "blocks/programs.hpp"

#include "blocks/support.hpp"
#include "emulator/bank_report.hpp"
#include "ir/checks/legality.hpp"
#include "ir/passes/pipeline.hpp"
#include "runtime/jit/compile.hpp"
#include "runtime/jit/stand_in.hpp"

namespace blocks {
namespace {

using bench::blocks::causal_attention;
using bench::blocks::product;
using bench::blocks::row_softmax;
using bench::blocks::swiglu;

Array softmax_of(Array x) {
  const Index width = x.shape.back();
  for (auto row = x.values.begin(); row != x.values.end(); row += width) {
    const f64 most = *std::max_element(row, row + width);
    std::for_each(row, row + width, [&](f64& each) { each = std::exp(each - most); });
    const f64 total = std::reduce(row, row + width);
    std::for_each(row, row + width, [&](f64& each) { each /= total; });
  }
  return x;
}

Array attention_of(const Array& q, const Array& k, const Array& v, f64 scale) {
  const Array scores = array_of({q.shape[0], q.shape[1], q.shape[1]}, [&](const Shape& at) {
    f64 sum = 0;
    for (Index i = 0; i < q.shape[2]; ++i) {
      sum += q.at({at[0], at[1], i}) * k.at({at[0], at[2], i});
    }
    return at[2] <= at[1] ? sum * scale : -HUGE_VAL;
  });
  return products::product(softmax_of(scores), v, q.shape);
}

TEST_CASE("the product runs in each type, on ragged sizes", "[device]") {
  const auto [type, m, n, k] = GENERATE(table<Scalar, Index, Index, Index>(
      {{Scalar::f32, 130, 21, 70}, {Scalar::f16, 35, 136, 200}, {Scalar::bf16, 20, 131, 67}}));
  const Array a = wholes({m, k}, 1);
  const Array b = wholes({k, n}, 2);
  const Placed c = blank(Scalar::f32, {m, n});
  product.launch(device(), Grid::blocks({m, n}, {128, 128}), dense(type, a).tensor,
                 dense(type, b).tensor, c.tensor);
  expect_near(c, products::product(a, b, {m, n}));
}

TEST_CASE("the product takes column-major factors", "[device]") {
  const Array a = wholes({40, 72}, 1);
  const Array b = wholes({72, 24}, 2);
  const Placed c = products::column_major(Scalar::f32, Array({40, 24}));
  product.launch(device(), Grid::blocks({40, 24}, {128, 128}),
                 products::column_major(Scalar::bf16, a).tensor,
                 products::column_major(Scalar::bf16, b).tensor, c.tensor);
  expect_near(c, products::product(a, b, {40, 24}));
}

void check_softmax(Index rows, Index width) {
  const Array x = Random(3).array(Scalar::f32, {rows, width});
  const Placed y = blank(Scalar::f32, x.shape);
  row_softmax.launch(device(), Grid::blocks(rows, 1), dense(Scalar::f32, x).tensor, y.tensor,
                     width);
  expect_near(y, softmax_of(x), 2e-5 / f64(width));
}

TEST_CASE("the softmax takes a row of any width", "[device]") {
  check_softmax(3, GENERATE(1, 229, 1024));
}

TEST_CASE("a row that fits neither registers nor shared memory is taken in pieces", "[large]") {
  check_softmax(2, 300'001);
}

TEST_CASE("attention runs in each type, at head sizes up to 128", "[device]") {
  const auto [type, length, d] = GENERATE(table<Scalar, Index, Index>({{Scalar::f32, 70, 64},
                                                                       {Scalar::f32, 9, 128},
                                                                       {Scalar::f16, 67, 96},
                                                                       {Scalar::bf16, 65, 128}}));
  Random random(4);
  const Shape shape = {length < 64 ? 2 : 1, length, d};
  const Array q = random.array(type, shape);
  const Array k = random.array(type, shape);
  const Array v = random.array(type, shape);
  const Placed out = blank(type, shape);
  causal_attention.launch(device(), Grid::blocks({length, shape[0]}, {64, 1}),
                          dense(type, q).tensor, dense(type, k).tensor, dense(type, v).tensor,
                          out.tensor, 0.125f, d);
  expect_near(out, attention_of(q, k, v, 0.125), 1e-5 + 4 * library::roundoff(type));
}

TEST_CASE("a fused SwiGLU shares its input between two products", "[device]") {
  const Array x = wholes({9, 80}, 1);
  const Array gate = wholes({80, 24}, 2);
  const Array up = wholes({80, 24}, 3);
  const Placed y = blank(Scalar::f16, {9, 24});
  swiglu.launch(device(), Grid::blocks({9, 24}, {128, 64}), dense(Scalar::f16, x).tensor,
                dense(Scalar::f16, gate).tensor, dense(Scalar::f16, up).tensor, y.tensor);
  const Array g = products::product(x, gate, {9, 24});
  const Array u = products::product(x, up, {9, 24});
  expect_near(
      y,
      array_of({9, 24}, [&](auto& at) { return g.at(at) / (1 + std::exp(-g.at(at))) * u.at(at); }),
      1e-3);
}

/// The results of the three programs in f32.
std::vector<u32> bits_on(const Device& on, BlockHints hints) {
  Random random(5);
  const auto tensor = [&](const Shape& shape) {
    const Array array = random.array(Scalar::f32, shape);
    return Tensor(on.upload(std::vector<f32>(array.values.begin(), array.values.end())), shape);
  };
  const std::array<Tensor<f32>, 8> all = {
      tensor({20, 132}), tensor({132, 28}),   tensor({20, 28}),    tensor({2, 700}),
      tensor({2, 700}),  tensor({1, 70, 32}), tensor({1, 70, 32}), tensor({1, 70, 32})};
  product.launch(on, Grid::blocks({20, 28}, {128, 128}, hints), all[0], all[1], all[2]);
  row_softmax.launch(on, Grid::blocks(2, 1, hints), all[3], all[4], 700);
  causal_attention.launch(on, Grid::blocks(70, 64, hints), all[5], all[6], all[5], all[7], 0.3f,
                          32);
  std::vector<u32> bits;
  for (const size_t output : {2, 4, 7}) {
    std::ranges::transform(all.at(output).read(), std::back_inserter(bits),
                           std::bit_cast<u32, f32>);
  }
  return bits;
}

TEST_CASE("f32 has the interpreter's bits, at 4 and 8 planes and at 1 to 4 stages", "[bits]") {
  const std::vector<u32> wanted = bits_on(Device::open("check"), {});
  CHECK(bits_on(device(), {}) == wanted);
  for (u32 stages = 1; stages <= 4 && device().target().backend != Backend::cpu; ++stages) {
    CAPTURE(stages);
    CHECK(bits_on(device(), {.planes = stages % 2 == 0 ? 4U : 8U, .stages = stages}) == wanted);
  }
}

TEST_CASE("the main loops have no bank conflicts", "[banks]") {
  const Scalar type = GENERATE(Scalar::bf16, Scalar::f32);
  const bool attends = GENERATE(false, true);
  const Placed square = dense(type, wholes({128, 128}, 1));
  const Placed heads = dense(type, wholes({1, 128, 128}, 1));
  const Placed sums = blank(Scalar::f32, {128, 128});
  const Placed out = blank(type, {1, 128, 128});
  const test::BankReport report;
  if (attends) {
    causal_attention.launch(device(), Grid::blocks(128, 64), heads.tensor, heads.tensor,
                            heads.tensor, out.tensor, 1.0f, 128);
  } else {
    product.launch(device(), Grid::blocks(1, 1), square.tensor, square.tensor, sums.tensor);
  }
  device().wait();
  u64 ideal = 0;
  u64 excess = 0;
  for (const test::BankLaunch& launch : report.launches()) {
    for (const test::BankRow& row : launch.rows) {
      ideal += row.ideal;
      excess += row.excess;
    }
  }
  CAPTURE(to_string(ElementType{type}), attends);
  // With TMA and wgmma, no unit of the product accesses shared memory.
  CHECK((ideal > 0) == (attends || type == Scalar::f32 || device().target().name != "sm_90a"));
  CHECK(excess == 0);
}

/// The three programs, as recorded for a target.
std::vector<ir::Function> recorded(const Target& target, Scalar type) {
  jit::StandIn& stand_in = jit::StandIn::open(target);
  const Device on = stand_in.device();
  const auto tensor = [&](Scalar of, const Shape& shape) {
    return AnyTensor(on.empty({of}, library::size_of(shape)), shape);
  };
  const AnyTensor square = tensor(type, {256, 256});
  const AnyTensor reals = tensor(Scalar::f32, {256, 256});
  const AnyTensor heads = tensor(type, {2, 256, 128});
  product.launch(on, Grid::blocks(2, 1), square, square, tensor(Scalar::f32, {256, 256}));
  row_softmax.launch(on, Grid::blocks(2, 1), reals, tensor(Scalar::f32, {256, 256}), 256);
  causal_attention.launch(on, Grid::blocks(2, 1), heads, heads, heads, tensor(type, {2, 256, 128}),
                          1.0f, 128);
  return stand_in.take_kernels();
}

TEST_CASE("the programs compile for AMD, with its matrix instructions", "[host]") {
  const auto [name, type, instruction] =
      GENERATE(table<const char*, Scalar, const char*>({{"gfx942", Scalar::bf16, "v_mfma"},
                                                        {"gfx1100", Scalar::f16, "v_wmma"},
                                                        {"gfx1201", Scalar::f32, "fma"}}));
  const Target target = Target::named(name);
  for (ir::Function& kernel : recorded(target, type)) {
    const bool multiplies = kernel.name != "row_softmax";
    std::string assembly;
    jit::CompileOptions options;
    options.stages = {jit::Stage::assembly};
    options.show = [&](jit::Stage, std::string_view, const std::string& text) { assembly = text; };
    jit::compile(std::move(kernel), target, options);
    CHECK_THAT(assembly, says(multiplies ? instruction : "s_endpgm"));
  }
}

TEST_CASE("the product in f32 is cut along k to fit 32 KiB", "[host]") {
  const Target target = Target::named("vulkan1.3");
  ir::Function kernel = std::move(recorded(target, Scalar::f32)[0]);
  ir::PassLog log;
  ir::optimize(kernel, target, true, log);
  CHECK(ir::placed_bytes(kernel, ir::Space::shared) <= 32768);
  CHECK(ir::placed_bytes(kernel, ir::Space::shared) > 0);
}

}  // namespace
}  // namespace blocks
