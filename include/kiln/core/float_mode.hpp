#pragma once

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

#include <cstdint>

namespace kiln::detail {

/// Puts this thread in IEEE mode while it lives: nearest even, subnormals kept, no traps.
///
/// Linking with -ffast-math flushes subnormals for a whole process, which would change results.
class IeeeFloatMode {
 public:
  IeeeFloatMode() { set_mode(ieee); }
  IeeeFloatMode(const IeeeFloatMode&) = delete;
  IeeeFloatMode& operator=(const IeeeFloatMode&) = delete;
  ~IeeeFloatMode() { set_mode(saved_); }

 private:
#ifdef __x86_64__
  using Mode = unsigned;
  static constexpr Mode ieee = _MM_MASK_MASK;
  static Mode mode() { return _mm_getcsr(); }
  static void set_mode(Mode wanted) { _mm_setcsr(wanted); }
#else
  using Mode = std::uint64_t;
  static constexpr Mode ieee = 0;
  static Mode mode() {
    Mode found = 0;
    asm volatile("mrs %0, fpcr" : "=r"(found));
    return found;
  }
  static void set_mode(Mode wanted) { asm volatile("msr fpcr, %0" : : "r"(wanted) : "memory"); }
#endif

  Mode saved_ = mode();
};

}  // namespace kiln::detail
