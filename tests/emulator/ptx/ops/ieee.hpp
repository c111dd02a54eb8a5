#pragma once

// Floating point on the host's IEEE unit, with what PTX adds: flushing, saturation and its NaN.

#include <cfenv>
#include <cmath>
#include <limits>

#include "ptx/decoder.hpp"

namespace emulator {

constexpr Bits canonical_nan = 0x7fffffff;
constexpr std::string_view roundings = "rn rz rm rp";

template <class Real>
using BitsOf = std::conditional_t<sizeof(Real) == 4, std::uint32_t, std::uint64_t>;

template <class Real>
Real flush(Real value) {
  return std::abs(value) < std::numeric_limits<Real>::min() ? std::copysign(Real{0}, value) : value;
}

template <class Real>
Real read_real(Bits bits, bool ftz) {
  const auto value = std::bit_cast<Real>(static_cast<BitsOf<Real>>(bits));
  return ftz ? flush(value) : value;
}

/// A float of either width, which a double holds exactly.
inline double read_real(Type type, Bits bits, bool ftz) {
  return type.bits == 32 ? read_real<float>(bits, ftz) : read_real<double>(bits, ftz);
}

/// The bits of a result. An f32 NaN is always the canonical one; an f64 NaN keeps its payload.
template <class Real>
Bits write_real(Real value, bool ftz, bool saturate) {
  if (saturate) {
    value = value > 0 ? std::min(value, Real{1}) : Real{0};
  }
  if (sizeof(Real) == 4 && std::isnan(value)) {
    return canonical_nan;
  }
  return std::bit_cast<BitsOf<Real>>(ftz ? flush(value) : value);
}

/// Like `lanewise`, in the instruction's rounding mode.
template <class Function>
Handler rounded(const Form& form, Function function) {
  if (form.rounding == Rounding::nearest) {
    return lanewise(function);
  }
  return [](Warp& warp, const Instruction& instruction, Mask lanes) {
    static constexpr int modes[] = {FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD};
    // The call is opaque, so that no arithmetic can move across a change of mode.
    const volatile Handler run = lanewise(Function{});
    std::fesetround(modes[static_cast<int>(instruction.form.rounding)]);
    run(warp, instruction, lanes);
    std::fesetround(FE_TONEAREST);
  };
}

}  // namespace emulator
