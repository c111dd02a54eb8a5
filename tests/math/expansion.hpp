#pragma once

#include "ir/builder.hpp"
#include "ir/math/math.hpp"

namespace test {

using namespace kiln;

/// A kernel that applies `op` to the first element of its buffer, in place.
inline ir::Function kernel_applying(ir::Op op, ir::Type type) {
  ir::Function kernel;
  const ir::Value buffer = kernel.add_value(type.in(ir::Space::global));
  kernel.params.push_back({buffer, 1, ir::Access::inout});
  ir::Builder b(kernel, kernel.body, kernel.body.insts.end());
  const ir::Value x = b.make(ir::Op::load, {buffer, b.index(0), b.boolean(true)});
  b.add(ir::Op::store, {buffer, b.index(0), b.make(op, {x}), b.boolean(true)});
  b.finish(ir::Op::exit);
  return kernel;
}

/// An op's expansion as a host function: built once, then run by the scalar evaluator.
class Expansion {
 public:
  Expansion(ir::Op op, Scalar type) : type_(type) {
    ir::Function kernel = kernel_applying(op, type);
    ir::expand_math(kernel);
    for (u32 id = 0; id < kernel.value_count(); ++id) {
      bits_.push_back(kernel.bits({id}).value_or(0));
    }
    for (const ir::Inst& inst : kernel.body.insts) {
      if (inst.op == ir::Op::load) {
        input_ = inst.result().id;
      } else if (inst.op == ir::Op::store) {
        output_ = inst.operands[2].id;
      } else if (ir::is_pure(inst.op)) {
        const auto id = [&](size_t i) {
          return i < inst.operands.size() ? inst.operands[i].id : 0;
        };
        steps_.push_back({ir::info(inst.op).meaning, kernel.type(inst.operands.back()).scalar,
                          kernel.type(inst.result()).scalar, id(0), id(1), id(2),
                          inst.result().id});
      }
    }
  }

  /// An f32 travels in an f64, which holds it exactly.
  f64 operator()(f64 x) {
    u64* bits = bits_.data();
    bits[input_] = float_bits(type_, x);
    for (const Step& s : steps_) {
      bits[s.target] = s.meaning({s.type, s.result, bits[s.a], bits[s.b], bits[s.c]});
    }
    return float_value(type_, bits[output_]);
  }

  size_t length() const { return steps_.size(); }

 private:
  struct Step {
    u64 (*meaning)(const ir::Lanes&);
    Scalar type;
    Scalar result;
    u32 a;
    u32 b;
    u32 c;
    u32 target;
  };

  Scalar type_;
  std::vector<Step> steps_;
  /// By value id.
  std::vector<u64> bits_;
  u32 input_ = 0;
  u32 output_ = 0;
};

}  // namespace test
