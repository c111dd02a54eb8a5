#include "ir/math/math.hpp"

#include <set>

#include "ir/math/fast.hpp"
#include "ir/math/formulas.hpp"
#include "ir/passes/passes.hpp"
#include "ir/rewrite.hpp"

namespace kiln::ir {
namespace {

namespace fast = math::fast;
namespace gpu = math::gpu;
using math::Branching;

/// One use of a function, on its `computed_type`. With one operand, y is x.
struct Call {
  Expr x;
  Expr y;
  Branching branching;
};

using Formula = Expr (*)(const Call&);

template <Expr (*formula)(Expr)>
Expr of(const Call& call) {
  return formula(call.x);
}

template <Expr (*formula)(Expr, Expr)>
Expr of(const Call& call) {
  return formula(call.x, call.y);
}

template <Expr (*formula)(Expr, Branching)>
Expr of(const Call& call) {
  return formula(call.x, call.branching);
}

template <Expr (*formula)(Expr, Expr, Branching)>
Expr of(const Call& call) {
  return formula(call.x, call.y, call.branching);
}

/// An op's formula in each MathMode. Where a fast one is missing, the exact one serves.
struct Formulas {
  Op op;
  Formula exact;
  Formula fast = nullptr;
  Formula fast_on_gpu = nullptr;
};

// clang-format off
constexpr Formulas table[] = {
    {Op::div,       nullptr,         nullptr,         of<gpu::divide>},
    {Op::sqrt,      nullptr,         nullptr,         of<gpu::square_root>},
    {Op::round,     of<math::round>},
    {Op::copysign,  of<math::copysign>},
    {Op::rsqrt,     of<math::rsqrt>, nullptr,         of<gpu::rsqrt>},
    {Op::hypot,     of<math::hypot>, of<fast::hypot>, of<gpu::hypot>},
    {Op::exp,       of<math::exp>,   of<fast::exp>,   of<gpu::exp>},
    {Op::exp2,      of<math::exp2>,  of<fast::exp2>,  of<gpu::exp2>},
    {Op::expm1,     of<math::expm1>},
    {Op::log,       of<math::log>,   of<fast::log>,   of<gpu::log>},
    {Op::log2,      of<math::log2>,  of<fast::log2>,  of<gpu::log2>},
    {Op::log10,     of<math::log10>, of<fast::log10>, of<gpu::log10>},
    {Op::log1p,     of<math::log1p>},
    {Op::pow,       of<math::pow>,   of<fast::pow>,   of<gpu::pow>},
    {Op::sin,       of<math::sin>,   of<fast::sin>,   of<gpu::sin>},
    {Op::cos,       of<math::cos>,   of<fast::cos>,   of<gpu::cos>},
    {Op::tan,       of<math::tan>,   of<fast::tan>,   of<gpu::tan>},
    {Op::asin,      of<math::asin>},
    {Op::acos,      of<math::acos>},
    {Op::atan,      of<math::atan>},
    {Op::atan2,     of<math::atan2>},
    {Op::sinh,      of<math::sinh>},
    {Op::cosh,      of<math::cosh>},
    {Op::tanh,      of<math::tanh>,  of<fast::tanh>,  of<gpu::tanh>},
    {Op::asinh,     of<math::asinh>},
    {Op::acosh,     of<math::acosh>},
    {Op::atanh,     of<math::atanh>},
    {Op::erf,       of<math::erf>},
    {Op::erfc,      of<math::erfc>},
    {Op::cbrt,      of<math::cbrt>},
    {Op::exp10,     of<math::exp10>},
    {Op::lgamma,    of<math::lgamma>},
    {Op::tgamma,    of<math::tgamma>},
    {Op::logb,      of<math::logb>},
    {Op::ldexp,     of<math::ldexp>},
    {Op::fmod,      of<math::fmod>},
    {Op::remainder, of<math::remainder>},
    {Op::nextafter, of<math::nextafter>},
};
// clang-format on

Scalar computed_type(const Function& kernel, const Inst& inst) {
  const Scalar type = kernel.type(inst.result()).scalar;
  // The neighbour of a narrow float in f32 would round back to that float.
  return is_narrow(type) && inst.op != Op::nextafter ? Scalar::f32 : type;
}

/// The formula that replaces an instruction, or null if it stays.
Formula formula_for(const Function& kernel, const Inst& inst, MathMode mode) {
  const auto* row = std::ranges::find(table, inst.op, &Formulas::op);
  if (row == std::end(table)) {
    return nullptr;
  }
  const Scalar type = kernel.type(inst.result()).scalar;
  const bool may_be_fast = is_math_function(inst.op) ? type != Scalar::f64 : type == Scalar::f32;
  // `approximate` does not fold, and a constant costs nothing however long its formula is.
  const bool folds =
      std::ranges::all_of(inst.operands, [&](Value v) { return kernel.is_constant(v); });
  if (mode == MathMode::exact || !may_be_fast || folds) {
    return row->exact;
  }
  const Formula shorter = mode == MathMode::fast ? row->fast : row->fast_on_gpu;
  return shorter != nullptr ? shorter : row->exact;
}

/// The functions that are so long, and so often used, that one copy had better be called.
std::set<std::pair<Op, Scalar>> functions_to_call(const Function& kernel, const Target& target) {
  // In instructions.
  constexpr size_t least_length = 100;
  constexpr size_t most_inlined = 2000;
  constexpr size_t least_uses = 5;
  std::map<std::pair<Op, Scalar>, size_t> uses;
  walk(kernel.body, [&](const Inst& inst) {
    if (is_math_function(inst.op) && !is_narrow(computed_type(kernel, inst))) {
      ++uses[{inst.op, computed_type(kernel, inst)}];
    }
  });
  std::set<std::pair<Op, Scalar>> called;
  for (const auto& [function, count] : uses) {
    const size_t length =
        count < least_uses
            ? 0
            : instruction_count(math_function(function.first, function.second, target).body);
    if (length >= least_length && length * count > most_inlined) {
      called.insert(function);
    }
  }
  return called;
}

}  // namespace

Function math_function(Op op, Scalar type, const Target& target) {
  Function function;
  Values operands(info(op).signature.find('>'));
  for (Value& operand : operands) {
    operand = function.params.emplace_back(function.add_parameter_value(type)).value;
  }
  const Value result =
      function.params.emplace_back(function.add_parameter_value(Type(type).in(Space::global)))
          .value;
  Builder b(function, function.body, function.body.insts.end());
  b.add(Op::store, {result, b.index(0), b.make(op, operands), b.boolean(true)});
  b.finish(Op::exit);
  expand_math(function, target, MathMode::exact, false);
  simplify(function);
  reuse_common_subexpressions(function);
  return function;
}

void expand_math(Function& kernel, const Target& target, MathMode mode, bool may_call) {
  const auto called =
      may_call ? functions_to_call(kernel, target) : std::set<std::pair<Op, Scalar>>();
  const Promises promises = {.fused_fma = target.has(Feature::fused_fma),
                             .exact_division = target.has(Feature::exact_division)};
  rewrite(kernel, [&](Builder& builder, Inst& inst) -> Edit {
    const Formula formula = formula_for(kernel, inst, mode);
    if (formula == nullptr) {
      return {};
    }
    const Scalar type = kernel.type(inst.result()).scalar;
    const Scalar computed = computed_type(kernel, inst);
    const Expr x = Expr(builder, inst.operands[0], promises).cast(computed);
    const Expr y = inst.operands.size() > 1 ? x.wrap(inst.operands[1]).cast(computed) : x;
    const auto is_constant = [&](Value value) { return kernel.is_constant(value); };
    if (called.contains({inst.op, computed}) &&
        formula == formula_for(kernel, inst, MathMode::exact) &&
        !std::ranges::all_of(inst.operands, is_constant)) {
      Values operands = {x.value(), y.value()};
      operands.resize(inst.operands.size());
      return builder.cast(builder.make(inst.op, operands), type);
    }
    const bool only_computes = builder.region().is_continuing();
    const Branching branching = only_computes ? Branching::forbidden : Branching::allowed;
    return formula({x, y, branching}).cast(type).value();
  });
}

}  // namespace kiln::ir
