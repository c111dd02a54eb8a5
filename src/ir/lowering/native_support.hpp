#pragma once

#include <algorithm>
#include <memory>
#include <vector>

#include "ir/type.hpp"

namespace kiln::ir {

class MatrixUnits;

/// The ops and types that a backend's emitter supports on one target. Lowering replaces the rest.
struct NativeSupport {
  /// Whether the emitter converts an f32 to this narrow float.
  bool converts_to(Scalar type) const { return std::ranges::count(conversions, type) != 0; }

  /// A plane is one SIMD register, and one thread runs all the planes of a cube.
  bool lockstep = false;
  /// The emitter has `approximate`.
  bool approximations = false;
  bool prefetches = false;
  /// The emitter can call a math function, so a kernel need not hold a copy for each use.
  bool math_calls = false;
  /// The emitter can mark an operation on flex32 as relaxed precision.
  bool relaxed_f32 = false;
  /// The narrow floats that the emitter converts an f32 to.
  std::vector<Scalar> conversions;
  /// The narrow floats that it adds, subtracts and multiplies.
  std::vector<Scalar> arithmetic;
  /// The narrow floats that it has an `fma` for.
  std::vector<Scalar> fused_arithmetic;
  /// The types of reference to a float on which it has `atomic_add`.
  std::vector<Type> atomic_sums = {
      Type(Scalar::f32).in(Space::global), Type(Scalar::f32).in(Space::shared),
      Type(Scalar::f64).in(Space::global), Type(Scalar::f64).in(Space::shared)};
  /// Which atomics it has on 16-bit integers.
  enum class ShortAtomics : u8 { none, without_updates, all } short_atomics = ShortAtomics::all;
  /// Null if fragments are multiplied by ordinary arithmetic.
  std::shared_ptr<const MatrixUnits> matrix_units;
};

}  // namespace kiln::ir
