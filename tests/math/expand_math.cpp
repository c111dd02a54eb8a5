#include <algorithm>
#include <cmath>

#include "ir/checks/verifier.hpp"
#include "ir/interpreter/interpreter.hpp"
#include "ir/passes/pipeline.hpp"
#include "ir/text/text.hpp"
#include "math/expansion.hpp"
#include "support/catch.hpp"

using namespace kiln;
using namespace kiln::ir;

namespace {

constexpr MathMode modes[] = {MathMode::exact, MathMode::fast, MathMode::fast_on_gpu};
constexpr Op gammas_and_remainders[] = {Op::lgamma, Op::tgamma, Op::fmod, Op::remainder};

Function expanded(Op op, Type type, MathMode mode = MathMode::exact, const Target& target = {}) {
  Function kernel = test::kernel_applying(op, type);
  expand_math(kernel, target, mode);
  return kernel;
}

Inst& first(Function& kernel, Op op) {
  return *std::ranges::find(kernel.body.insts, op, &Inst::op);
}

bool has_branch(const Function& kernel) {
  return contains(kernel.body, [](const Inst& inst) { return is_branch(inst.op); });
}

/// What the interpreter leaves in the kernel's one buffer.
std::vector<f32> interpreted(const Function& kernel, std::vector<f32> data) {
  std::vector<u8> written(sizeof(f32) * data.size(), 1);
  const Actual buffer{.data = reinterpret_cast<std::byte*>(data.data()),
                      .written = written.data(),
                      .length = std::ssize(data) / kernel.type(kernel.params[0].value).width};
  const auto finding = Interpreter(kernel.clone()).run({.actuals = {&buffer, 1}});
  INFO(finding.value_or("no finding"));
  CHECK_FALSE(finding.has_value());
  return data;
}

}  // namespace

TEST_CASE("An expansion is valid IR, which branches only for a rare case") {
  const Type type = GENERATE(Type(Scalar::f32), Type(Scalar::f32, 4), Type(Scalar::f64),
                             Type(Scalar::f64, 2), Type(Scalar::f16, 2));
  const Target target = Target::named(GENERATE("sm_80", "vulkan1.3"));
  for (const MathMode mode : modes) {
    for (const Op op : test::math_functions()) {
      CAPTURE(info(op).name, to_string(type), mode);
      const Function kernel = expanded(op, type, mode, target);
      CHECK_FALSE(verify(kernel).has_value());
      CHECK_FALSE(
          contains(kernel.body, [](const Inst& inst) { return is_math_function(inst.op); }));
      const bool is_exact = mode == MathMode::exact || type.scalar == Scalar::f64;
      const bool reduces = is_exact && (op == Op::sin || op == Op::cos || op == Op::tan);
      CHECK(has_branch(kernel) == (reduces || std::ranges::count(gammas_and_remainders, op) != 0));
    }
  }
}

TEST_CASE("An f32 expansion has no 64-bit value") {
  const Target target = Target::named(GENERATE("sm_80", "vulkan1.3"));
  for (const MathMode mode : modes) {
    for (const Op op : test::math_functions()) {
      CAPTURE(info(op).name, mode);
      const Function kernel = expanded(op, Scalar::f32, mode, target);
      CHECK_FALSE(contains(kernel.body, [&](const Inst& inst) {
        return !inst.results.empty() && bit_width(kernel.type(inst.result()).scalar) > 32;
      }));
    }
  }
}

TEST_CASE("An exact expansion has no product that contraction could fuse with a sum") {
  const Scalar type = GENERATE(Scalar::f32, Scalar::f64);
  for (const Op op : test::math_functions()) {
    CAPTURE(info(op).name, name_of(type));
    const Function kernel = expanded(op, type);
    const auto is_product = [&](Value value) {
      const Inst* negation = kernel.defined_by(value, Op::neg);
      const Value plain = negation != nullptr ? negation->operands[0] : value;
      return kernel.defined_by(plain, Op::mul) != nullptr && kernel.type(plain) == type;
    };
    CHECK_FALSE(contains(kernel.body, [&](const Inst& inst) {
      return (inst.op == Op::add || inst.op == Op::sub) &&
             std::ranges::any_of(inst.operands, is_product);
    }));
  }
}

TEST_CASE("A math function of constants folds to what its exact expansion computes") {
  const Type type = GENERATE(Type(Scalar::f32), Type(Scalar::f64, 2), Type(Scalar::bf16));
  const u64 bits = float_bits(type.scalar, GENERATE(0.75, 1e30));
  for (const Op op : test::math_functions()) {
    const u64 wanted = test::Expansion(op, type.scalar).on_bits(bits, bits);
    for (const MathMode mode : modes) {
      CAPTURE(info(op).name, to_string(type), bits, mode);
      Function kernel = test::kernel_applying(op, type);
      first(kernel, op).operands.transform([&](Value) { return kernel.constant(type, bits); });
      expand_math(kernel, {}, mode);
      CHECK(kernel.bits(first(kernel, Op::store).operands[2]) == wanted);
      CHECK_FALSE(has_branch(kernel));
    }
  }
}

TEST_CASE("A narrow float is computed in f32, and rounded once more") {
  const Scalar type = GENERATE(Scalar::f16, Scalar::bf16, Scalar::tf32, Scalar::flex32);
  const test::Model model = GENERATE(test::Model(), test::loose_models().front());
  for (const Op op : test::math_functions()) {
    if (op == Op::nextafter) {
      continue;
    }
    CAPTURE(info(op).name, name_of(type), model.name);
    test::Expansion wide(op, Scalar::f32, MathMode::exact, model);
    test::Expansion narrow(op, type, MathMode::exact, model);
    // The last is so near a multiple of pi that a product which is rounded shows in its sine.
    for (const f64 x : {0.75, 1.75, 1420.0}) {
      const f64 held = float_value(type, float_bits(type, x));
      const f64 wanted = float_value(type, float_bits(type, wide(held, -2.5)));
      const f64 found = narrow(held, -2.5);
      CHECK((found == wanted || (std::isnan(found) && std::isnan(wanted))));
    }
  }
}

TEST_CASE("nextafter steps through the values of a narrow float") {
  const auto [type, fraction_bits, least, greatest] = GENERATE(table<Scalar, int, f64, f64>({
      {Scalar::f16, 10, 0x1p-24, 65504},
      {Scalar::bf16, 7, 0x1p-133, 0x1.fep127},
      {Scalar::tf32, 10, 0x1p-136, 0x1.ffcp127},
      {Scalar::flex32, 23, 0x1p-149, 0x1.fffffep127},
  }));
  CAPTURE(name_of(type));
  test::Expansion next(Op::nextafter, type);
  const f64 ulp = std::ldexp(1.0, -fraction_bits);
  for (const f64 sign : {1.0, -1.0}) {
    CHECK(next(sign, 2 * sign) == sign * (1 + ulp));
    CHECK(next(sign, 0) == sign * (1 - ulp / 2));
    CHECK(next(sign, sign) == sign);
    CHECK(next(0, sign) == sign * least);
    CHECK(float_bits(type, next(sign * least, -sign)) == float_bits(type, sign * 0));
    CHECK(next(sign * greatest, sign * INFINITY) == sign * INFINITY);
    CHECK(next(sign * INFINITY, 0) == sign * greatest);
    CHECK(std::isnan(next(sign, NAN)));
  }
}

TEST_CASE("A rare case in one lane of a line leaves the others as they would be alone") {
  // Four first operands, and then four second ones.
  std::vector<f32> lines = {0.5, 20.25, 3, 1e-20F, 0.3F, -7, 3, 1};
  const size_t lane = GENERATE(0, 1, 2, 3);
  lines[lane] = -30.5;
  lines[4 + lane] = 1e-10F;
  for (const Op op : gammas_and_remainders) {
    CAPTURE(info(op).name);
    std::vector<f32> wanted = lines;
    test::Expansion alone(op, Scalar::f32);
    for (size_t i = 0; i < 4; ++i) {
      wanted[i] = f32(alone(lines[i], lines[4 + i]));
    }
    CHECK(interpreted(expanded(op, Type(Scalar::f32, 4)), lines) == wanted);
  }
}

TEST_CASE("A huge angle in one lane of a line leaves the others as they would be alone") {
  const Op op = GENERATE(Op::sin, Op::cos, Op::tan);
  std::vector<f32> line = {0.5, -100'000, 3, 1e-20F};
  line[GENERATE(0, 1, 2, 3)] = -1e30F;
  std::vector<f32> wanted = line;
  test::Expansion alone(op, Scalar::f32);
  std::ranges::transform(line, wanted.begin(), [&](f32 x) { return f32(alone(x)); });
  CHECK(interpreted(expanded(op, Type(Scalar::f32, 4)), line) == wanted);
}

TEST_CASE("In a continuing region, a rare case is computed without a branch") {
  const Op op = GENERATE(Op::sin, Op::lgamma, Op::tgamma, Op::fmod, Op::remainder);
  // The body leaves on the second trip, with the result that the first one's continuing took.
  Function kernel = test::kernel_applying(op, Scalar::f32);
  const auto call = std::ranges::find(kernel.body.insts, op, &Inst::op);
  Builder b(kernel, kernel.body, call);
  Inst& loop = b.add_loop({call->operands[0], b.boolean(false)});
  const Value carried = loop.body().args[0];
  Builder body = b.at_end(loop.body());
  Inst& guard = body.add_if(loop.body().args[1]);
  body.at_end(guard.regions[0]).finish(Op::break_, {carried}, loop.label());
  body.at_end(guard.regions[1]).finish(Op::yield);
  body.finish(Op::continue_, {}, loop.label());
  Builder continuing = b.at_end(loop.continuing());
  Values operands = {carried};
  if (test::takes_two(op)) {
    operands.push_back(call->operands[1]);
  }
  continuing.finish(Op::yield, {continuing.make(op, operands), b.boolean(true)});
  first(kernel, Op::store).operands.set(2, loop.results.add(Scalar::f32));
  kernel.body.insts.erase(call);

  expand_math(kernel, {});
  REQUIRE_FALSE(verify(kernel).has_value());
  const f32 x = GENERATE(2.0F, -2.5F, 1e30F);
  CHECK(interpreted(kernel, {x, 0.75})[0] == test::Expansion(op, Scalar::f32)(x, 0.75));
}

TEST_CASE("Lowering for Vulkan takes the forms for a split fma") {
  const auto fma_count = [](const Function& kernel) {
    return std::ranges::count(kernel.body.insts, Op::fma, &Inst::op);
  };
  const Target vulkan = Target::named("vulkan1.3");
  Function kernel = test::kernel_applying(Op::exp, Scalar::f32);
  PassLog log;
  lower_operations(kernel, vulkan, {}, log);
  CHECK(fma_count(kernel) == fma_count(expanded(Op::exp, Scalar::f32, MathMode::exact, vulkan)));
  CHECK(fma_count(kernel) > fma_count(expanded(Op::exp, Scalar::f32)));
}

TEST_CASE("A kernel without math functions is left as it is") {
  const Op op = GENERATE(Op::sqrt, Op::div);
  CHECK(print(expanded(op, Scalar::f32)) == print(test::kernel_applying(op, Scalar::f32)));
}
