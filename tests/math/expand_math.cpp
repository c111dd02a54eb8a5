#include <algorithm>

#include "ir/text/text.hpp"
#include "ir/verifier.hpp"
#include "math/expansion.hpp"
#include "support/catch.hpp"

using namespace kiln;
using namespace kiln::ir;

TEST_CASE("An expansion is valid, branch-free IR of ops that the evaluator defines") {
  const Op op = GENERATE(Op::rsqrt, Op::exp, Op::log, Op::erf);
  const Scalar lane = GENERATE(Scalar::f32, Scalar::f64);
  Function kernel = test::kernel_applying(op, Type(lane, GENERATE(1, 4)));
  expand_math(kernel);

  INFO(print(kernel));
  CHECK_FALSE(verify(kernel).has_value());
  const auto undefined = [](const Inst& inst) { return info(inst.op).meaning == nullptr; };
  // The load, the store and the exit.
  CHECK(std::ranges::count_if(kernel.body.insts, undefined) == 3);
}

TEST_CASE("An expansion has no product that contraction could fuse with a sum") {
  const Op op = GENERATE(Op::rsqrt, Op::exp, Op::log, Op::erf);
  Function kernel = test::kernel_applying(op, GENERATE(Scalar::f32, Scalar::f64));
  expand_math(kernel);

  const auto is_float_product = [&](Value value) {
    return kernel.defined_by(value, Op::mul) != nullptr && is_float(kernel.type(value).scalar);
  };
  CHECK(std::ranges::none_of(kernel.body.insts, [&](const Inst& inst) {
    return (inst.op == Op::add || inst.op == Op::sub) &&
           std::ranges::any_of(inst.operands, is_float_product);
  }));
}

TEST_CASE("A math function of a constant folds to what its expansion computes") {
  const Op op = GENERATE(Op::rsqrt, Op::exp, Op::log, Op::erf);
  const Scalar type = GENERATE(Scalar::f32, Scalar::f64);
  Function kernel = test::kernel_applying(op, type);
  std::ranges::find(kernel.body.insts, op, &Inst::op)->operands = {
      kernel.constant(type, float_bits(type, 0.75))};
  expand_math(kernel);

  const Value stored = std::ranges::find(kernel.body.insts, Op::store, &Inst::op)->operands[2];
  CHECK(kernel.bits(stored) == float_bits(type, test::Expansion(op, type)(0.75)));
}

TEST_CASE("A kernel without math functions is left as it is") {
  Function kernel = test::kernel_applying(Op::sqrt, Scalar::f32);
  const std::string before = print(kernel);
  expand_math(kernel);
  CHECK(print(kernel) == before);
}
