#pragma once

// This thread's control register for floats, without its flags.

#ifdef __x86_64__
#include <xmmintrin.h>
#else
#include <fpu_control.h>
#endif

namespace test {

#ifdef __x86_64__

/// The bits that flush subnormal results and operands.
inline constexpr unsigned flushing = 0x8040;

inline unsigned float_mode() {
  return _mm_getcsr() & ~_MM_EXCEPT_MASK;
}

inline void set_float_mode(unsigned mode) {
  _mm_setcsr(mode);
}

#else

inline constexpr unsigned flushing = 1U << 24;

inline unsigned float_mode() {
  fpu_control_t mode = 0;
  _FPU_GETCW(mode);
  return mode;
}

inline void set_float_mode(unsigned mode) {
  _FPU_SETCW(mode);
}

#endif

}  // namespace test
