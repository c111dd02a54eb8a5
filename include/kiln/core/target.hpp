#pragma once

#include <array>
#include <string>
#include <string_view>

#include "kiln/core/types.hpp"

namespace kiln {

/// The kind of code that a target takes.
enum class Backend : u8 { cpu, ptx };

/// What the compiler knows of a device. It is plain data, so any machine compiles for any target.
struct Target {
  /// `cpu` (this machine's), `cpu-avx512`, `cpu-avx2`, `cpu-sse`, `sm_80`, `sm_90a` and so on.
  /// Throws UsageError, with the list of targets, for any other name.
  static Target named(std::string_view name);

  std::string name;
  Backend backend = Backend::cpu;
  /// Units in a plane.
  u32 plane_dim = 1;
  /// Units in a cube, over all three axes.
  u32 max_cube_dim = 1;
  /// Cubes on each axis of one dispatch. A larger grid is split.
  std::array<Index, 3> max_cubes = {1, 1, 1};
  /// Bytes of shared arrays for each cube.
  u64 max_shared_bytes = 0;
  /// Bytes of local arrays for each unit.
  u64 max_local_bytes = 0;
  /// Whether `fma` is one instruction. It is exact either way.
  bool fast_fma = false;
};

}  // namespace kiln
