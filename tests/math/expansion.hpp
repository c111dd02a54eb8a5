#pragma once

#include <string>
#include <vector>

#include "ir/builder.hpp"
#include "ir/folding/evaluate.hpp"
#include "ir/math/math.hpp"

namespace test {

using namespace kiln;

inline bool takes_two(ir::Op op) {
  return ir::info(op).signature == "TT>T";
}

/// Every op for which `is_math_function` holds.
std::vector<ir::Op> math_functions();

/// A kernel that applies `op` to the first elements of its buffer, and stores to the very first.
ir::Function kernel_applying(ir::Op op, ir::Type type);

/// Which of its `fma`s a device runs as a multiply and an add.
enum class Splits : u8 { none, all, some };

/// Ways in which a device may depart from the scalar evaluator.
struct Quirks {
  /// Float arithmetic takes a subnormal operand or result for zero.
  bool flushes = false;
  /// As Vulkan allows: a quotient is off by up to 2.5 ulps of f32 and a root by up to 4.5, in an
  /// f64 too, and a quotient needs a normal reciprocal.
  bool divides_roughly = false;
  /// Float arithmetic gives each NaN an arbitrary sign and payload.
  bool scrambles_nans = false;
  /// With `some`, the choice is made afresh for each `fma` and each input.
  Splits splits = Splits::none;
};

/// A device as a test imagines it: what it does, and the target that the compiler is told of.
struct Model {
  std::string name = "IEEE";
  Target target{};
  Quirks quirks{};
};

/// Devices that lack `fused_fma`, `exact_division` or both, and use that freedom in different ways.
std::vector<Model> loose_models();

/// An op's expansion as a host function: built once, then run by the scalar evaluator.
///
/// `approximate` is the C library's function, made wrong by up to 2^-22.
class Expansion {
 public:
  Expansion(ir::Op op, Scalar type, ir::MathMode mode = ir::MathMode::exact,
            const Model& model = {});

  /// A narrower float travels in an f64, which holds it exactly.
  f64 operator()(f64 x, f64 y = 0);
  u64 on_bits(u64 x, u64 y = 0);

  /// In instructions, without those in a branch.
  size_t length() const { return length_; }

 private:
  struct Step {
    ir::Op op;
    u64 (*meaning)(const ir::Lanes&);
    Scalar type;
    Scalar result;
    u32 a;
    u32 b;
    u32 c;
    u32 target;
    /// An `approximate`'s kind, or how many steps an `if` skips unless `a` is true.
    u64 imm;
  };

  void add_steps(const ir::Function& kernel, const ir::Region& region, const ir::Values& results);
  u64 with_quirks(const Step& step, ir::Lanes lanes) const;

  Scalar type_;
  Quirks quirks_;
  std::vector<Step> steps_;
  size_t length_ = 0;
  /// By value id.
  std::vector<u64> bits_;
  std::vector<u32> inputs_;
  u32 output_ = 0;
};

}  // namespace test
