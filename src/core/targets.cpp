#include "core/targets.hpp"

#include <fmt/format.h>

#include <limits>

#include "core/format.hpp"
#include "core/settings.hpp"
#include "kiln/core/error.hpp"

namespace kiln {
namespace {

constexpr u64 kib = 1024;

Target cpu(const char* name, u32 plane_dim) {
  constexpr Index unlimited = std::numeric_limits<Index>::max();
  return {.name = name,
          .backend = Backend::cpu,
          .plane_dim = plane_dim,
          .max_cube_dim = 1024,
          .max_cubes = {unlimited, unlimited, unlimited},
          .max_shared_bytes = 1024 * kib,
          .max_local_bytes = 64 * kib,
          .fast_fma = plane_dim > 4};
}

Target nvidia(const char* name, u64 shared_kib) {
  return {.name = name,
          .backend = Backend::ptx,
          .plane_dim = 32,
          .max_cube_dim = 1024,
          .max_cubes = {std::numeric_limits<i32>::max(), 65535, 65535},
          .max_shared_bytes = shared_kib * kib,
          .max_local_bytes = 64 * kib,
          .fast_fma = true};
}

/// The CPU targets come first, the widest at the front.
std::vector<Target> all_targets() {
  return {cpu("cpu-avx512", 16), cpu("cpu-avx2", 8),    cpu("cpu-sse", 4),   nvidia("sm_75", 64),
          nvidia("sm_80", 163),  nvidia("sm_86", 99),   nvidia("sm_89", 99), nvidia("sm_90", 227),
          nvidia("sm_90a", 227), nvidia("sm_100", 227), nvidia("sm_120", 99)};
}

Target host_target() {
  const auto wanted = setting("KILN_CPU_ISA");
  for (const Target& target : all_targets()) {
    if (wanted ? target.name == "cpu-" + *wanted : host_runs(target)) {
      return target;
    }
  }
  if (wanted) {
    throw UsageError(format("KILN_CPU_ISA={} is unknown. Use avx512, avx2 or sse.", *wanted));
  }
  throw DeviceError("this processor lacks SSE4.2, the least that Kiln compiles for.");
}

}  // namespace

Target Target::named(std::string_view name) {
  if (name == "cpu") {
    return host_target();
  }
  for (const Target& target : all_targets()) {
    if (target.name == name) {
      return target;
    }
  }
  throw UsageError(
      format("unknown target '{}'. The targets are {}.", name, fmt::join(target_names(), ", ")));
}

std::vector<std::string> target_names() {
  std::vector<std::string> names = {"cpu"};
  for (const Target& target : all_targets()) {
    names.push_back(target.name);
  }
  return names;
}

bool host_runs(const Target& target) {
  __builtin_cpu_init();
  if (target.name == "cpu-avx512") {
    return __builtin_cpu_supports("x86-64-v4") != 0;
  }
  if (target.name == "cpu-avx2") {
    return __builtin_cpu_supports("x86-64-v3") != 0;
  }
  return target.name == "cpu-sse" && __builtin_cpu_supports("x86-64-v2") != 0;
}

}  // namespace kiln
