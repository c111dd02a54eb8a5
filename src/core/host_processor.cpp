#include "core/host_processor.hpp"

#ifdef __x86_64__
#include <cpuid.h>
#include <cpuinfo_x86.h>
#else
#include <cpuinfo_aarch64.h>
#endif

#include "core/format.hpp"
#include "core/text.hpp"

namespace kiln {

#ifdef __x86_64__

namespace {

/// Detected once, since each CPUID instruction traps in a virtual machine.
const cpu_features::X86Info& host_info() {
  static const cpu_features::X86Info info = cpu_features::GetX86Info();
  return info;
}

/// Tests a bit of ECX in CPUID's leaf 0x80000001. The levels need LAHF and LZCNT, which are there,
/// and which cpu_features 0.7 does not report.
bool has_extended_feature(unsigned bit) {
  unsigned unused = 0;
  unsigned ecx = 0;
  return __get_cpuid(0x80000001, &unused, &unused, &ecx, &unused) != 0 && (ecx & bit) != 0;
}

/// The lists are those of the x86-64 psABI. cpu_features reports a vector extension only if the
/// operating system saves its registers.
u32 detect_level() {
  const cpu_features::X86Features& has = host_info().features;
  const bool has_v2 = has.cx16 && has.popcnt && has.sse3 && has.ssse3 && has.sse4_1 && has.sse4_2 &&
                      has_extended_feature(bit_LAHF_LM);
  const bool has_v3 = has_v2 && has.avx && has.avx2 && has.bmi1 && has.bmi2 && has.f16c &&
                      has.fma3 && has.movbe && has_extended_feature(bit_LZCNT);
  const bool has_v4 =
      has_v3 && has.avx512f && has.avx512bw && has.avx512cd && has.avx512dq && has.avx512vl;
  return has_v4 ? 4 : has_v3 ? 3 : has_v2 ? 2 : 0;
}

}  // namespace

u32 host_generation() {
  static const u32 level = detect_level();
  return level;
}

std::string host_processor_name() {
  return std::string(trimmed(host_info().brand_string));
}

#else

u32 host_generation() {
  return 8;
}

std::string host_processor_name() {
  const cpu_features::Aarch64Info info = cpu_features::GetAarch64Info();
  return format("Arm implementer {:#x} part {:#x}", info.implementer, info.part);
}

#endif

}  // namespace kiln
