#pragma once

#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "kiln/core/types.hpp"

namespace kiln {

/// The kind of code that a target takes.
enum class Backend : u8 { cpu, ptx, amdgpu, spirv };

/// A family of instruction sets. `vulkan` stands for any GPU behind that API.
enum class Architecture : u8 { x86_64, nvidia, amd_cdna, amd_rdna, vulkan, aarch64 };

/// What a target may lack.
enum class Feature : u8 {
  // A target that lacks one of these refuses a kernel that needs it, and names the feature.

  /// i8 and u8, and buffers of bool.
  int8,
  /// i16 and u16.
  int16,
  /// f64, in arithmetic and in memory.
  float64,
  /// Atomics on 64-bit integers in a buffer.
  int64_atomics,
  /// Atomics on 64-bit integers in a shared array.
  int64_shared_atomics,
  /// Shuffles, votes, reductions and scans across a plane.
  plane_ops,
  /// Planes can wait for each other, at a barrier of the level `planes`.
  plane_waits,
  /// Several cubes run together, as `KernelOptions::cluster` asks.
  clusters,

  // These are rules that a target promises to keep. Where it does not, a kernel still runs.

  /// Subnormal numbers are not flushed to zero.
  f32_subnormals,
  f64_subnormals,
  /// Sums, products and casts round to nearest even, and not just to either neighbour.
  nearest_rounding,
  /// NaN, infinities and the sign of zero are kept.
  special_values,
  /// `fma` rounds once.
  fused_fma,
  /// Division and `sqrt` are correctly rounded, and not just within a few ulp.
  exact_division,
  /// The units of a plane reconverge after a divergent branch.
  plane_reconvergence,
  /// Loads and barriers that no unit reaches are not run. If a target does run them, Kiln makes
  /// them harmless.
  skipped_code,
  /// A cube that has started makes forward progress, even while another waits for it.
  cube_progress,

  // Where these are lacking, a kernel gives the same results by longer code.
  /// Arithmetic on f16, with all the rules for floats.
  float16,
  /// `atomic_add` on an f32 in a buffer.
  f32_atomic_add,
  /// `copy_async` runs in the background, as `cp.async` does.
  async_copies,
  /// `load_box` and `store_box` run on a copy engine, as TMA copies.
  box_copies,
};

/// A matrix product that a plane or a group computes together: m x k times k x n, added to m x n.
struct MatrixShape {
  friend bool operator==(const MatrixShape&, const MatrixShape&) = default;

  /// The sides.
  /// @{
  u32 m = 0;
  u32 n = 0;
  u32 k = 0;
  /// @}
  /// The type of both factors.
  Scalar input = Scalar::f16;
  /// The type of the sums.
  Scalar accumulator = Scalar::f32;
  /// `plane`, or `group`: four planes, the first at a multiple of four.
  Scope scope = Scope::plane;
};

/// What the compiler knows of a device. It is plain data, so any machine compiles for any target.
struct Target {
  /// `cpu` (this machine's), `cpu-avx2`, `cpu-neon`, `sm_80`, `gfx942`, `vulkan1.3` and so on.
  /// Throws UsageError, with the list of targets, for any other name.
  static Target named(std::string_view name);

  /// Whether it has the feature, or keeps the rule.
  bool has(Feature feature) const { return (lacking >> unsigned(feature) & 1) == 0; }

  /// The name of the target, such as `sm_80`, and not that of a device.
  std::string name;
  /// The kind of code that it takes.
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
  /// Whether `fma` is one instruction.
  bool fast_fma = false;
  /// A bit for each Feature that it lacks.
  u64 lacking = 0;
  /// The shapes of its matrix (tensor core) instructions.
  std::vector<MatrixShape> matrix_shapes;
  /// How many cubes run side by side if each fills a multiprocessor. 0 where that is not known.
  u32 multiprocessors = 0;

  /// Its family of instruction sets.
  Architecture architecture = Architecture::x86_64;
  /// Rises with each generation of the architecture: 2 to 4 for x86-64-v2 to v4, 80 for `sm_80`,
  /// 90 for `sm_90a`, 1100 for `gfx1100`, and 910 for `gfx90a`. 8 for Armv8, and 0 on Vulkan.
  u32 generation = 0;
  /// Whether one instruction converts between f16 and f32.
  bool fast_f16_conversion = false;
  /// Whether a register of mask bits makes a masked access as cheap as a plain one.
  bool mask_registers = false;
  /// Whether the groups of a cube can pass registers to each other, as `keep_registers` asks.
  bool movable_registers = false;

  // The figures below are those of a typical device of this target. Each is 0 where it is not
  // known.

  /// The width of a vector register, which holds 32 bits for each unit of a plane.
  u32 vector_register_bits = 0;
  /// How many vector registers a plane may use.
  u32 vector_registers = 0;
  /// The size of a line of the data caches.
  u32 cache_line_bytes = 0;
  /// The first-level data cache of one core or multiprocessor.
  u64 l1_cache_bytes = 0;
  /// The second-level cache of one core, or of a whole GPU.
  u64 l2_cache_bytes = 0;
};

}  // namespace kiln
