#include "core/target/targets.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <limits>

#include "core/format.hpp"
#include "core/host_processor.hpp"
#include "core/settings.hpp"
#include "kiln/core/error.hpp"

namespace kiln {
namespace {

constexpr u64 kib = 1024;
constexpr u64 before_sm_90 = bit_of(Feature::box_copies) | bit_of(Feature::clusters);
constexpr u64 no_copy_engine = bit_of(Feature::async_copies) | before_sm_90;

std::vector<MatrixShape> nvidia_shapes(u32 generation, bool has_group_products) {
  if (generation < 80) {
    return {{16, 8, 8}};
  }
  std::vector<MatrixShape> shapes = {{16, 8, 16},
                                     {16, 8, 16, Scalar::bf16},
                                     {16, 8, 8, Scalar::tf32},
                                     {16, 8, 32, Scalar::i8, Scalar::i32},
                                     {16, 8, 32, Scalar::u8, Scalar::i32}};
  if (generation >= 89) {
    shapes.insert(shapes.end(), {{16, 8, 32, Scalar::e4m3}, {16, 8, 32, Scalar::e5m2}});
  }
  for (MatrixShape shape : has_group_products ? shapes : std::vector<MatrixShape>()) {
    shape.m = 64;
    shape.scope = Scope::group;
    shapes.push_back(shape);
  }
  return shapes;
}

/// gfx942's 8-bit floats are not OCP's. RDNA's shapes are for planes of 32, and RDNA 2 has none.
std::vector<MatrixShape> amd_shapes(const Target& target) {
  const u32 generation = target.generation;
  if (target.architecture == Architecture::amd_rdna &&
      (target.plane_dim != 32 || generation < 1100)) {
    return {};
  }
  const u32 bytes_k = generation == 942 || generation == 950 ? 32 : 16;
  std::vector<MatrixShape> shapes = {{16, 16, 16}};
  if (generation != 908) {
    shapes.push_back({16, 16, 16, Scalar::bf16});
  }
  shapes.push_back({16, 16, bytes_k, Scalar::i8, Scalar::i32});
  if (generation == 942) {
    shapes.push_back({16, 16, 8, Scalar::tf32});
  } else if (generation == 950 || generation >= 1200) {
    shapes.insert(shapes.end(), {{16, 16, bytes_k, Scalar::e4m3}, {16, 16, bytes_k, Scalar::e5m2}});
  }
  return shapes;
}

Target cpu(const char* name, u32 level, u32 register_bits) {
  constexpr Index unlimited = std::numeric_limits<Index>::max();
  return {.name = name,
          .backend = Backend::cpu,
          .plane_dim = register_bits / 32,
          .max_cube_dim = 1024,
          .max_cubes = {unlimited, unlimited, unlimited},
          .max_shared_bytes = 1024 * kib,
          .max_local_bytes = 64 * kib,
          .fast_fma = level >= 3,
          .lacking = no_copy_engine,
          .architecture = Architecture::x86_64,
          .generation = level,
          .fast_f16_conversion = level >= 3,
          .mask_registers = level >= 4,
          .vector_register_bits = register_bits,
          .vector_registers = level >= 4 ? 32U : 16U,
          .cache_line_bytes = 64,
          .l1_cache_bytes = 32 * kib,
          .l2_cache_bytes = (level >= 4 ? 1024 : 256) * kib};
}

/// Armv8-A, which every AArch64 processor runs. The caches are those of a Neoverse core.
Target neon() {
  Target target = cpu("cpu-neon", 8, 128);
  target.architecture = Architecture::aarch64;
  target.mask_registers = false;
  target.l1_cache_bytes = 64 * kib;
  return target;
}

/// A generation of NVIDIA's, with the figures of a typical card.
struct NvidiaGpu {
  const char* name;
  u32 generation;
  u64 shared_kib;
  u32 multiprocessors;
  u64 l1_kib;
  u64 l2_mib;
  /// It has `wgmma` and `setmaxnreg`, which later generations lack.
  bool has_group_instructions = false;
};

// The cards are T4, A100, RTX 3090, RTX 4090, H100, B200 and RTX 5090.
constexpr NvidiaGpu nvidia_gpus[] = {
    {"sm_75", 75, 64, 40, 96, 4},        {"sm_80", 80, 163, 108, 192, 40},
    {"sm_86", 86, 99, 82, 128, 6},       {"sm_89", 89, 99, 128, 128, 72},
    {"sm_90", 90, 227, 132, 256, 50},    {"sm_90a", 90, 227, 132, 256, 50, true},
    {"sm_100", 100, 227, 148, 256, 126}, {"sm_120", 120, 99, 170, 128, 96}};

/// On sm_120 a TMA copy to a cluster compiles to a call into the driver, so there Kiln has no
/// clusters.
Target nvidia(const NvidiaGpu& gpu) {
  return {.name = gpu.name,
          .backend = Backend::ptx,
          .plane_dim = 32,
          .max_cube_dim = 1024,
          .max_cubes = {std::numeric_limits<i32>::max(), 65535, 65535},
          .max_shared_bytes = gpu.shared_kib * kib,
          .max_local_bytes = 64 * kib,
          .fast_fma = true,
          .lacking = gpu.generation < 80    ? no_copy_engine
                     : gpu.generation < 90  ? before_sm_90
                     : gpu.generation < 120 ? 0
                                            : bit_of(Feature::clusters),
          .matrix_shapes = nvidia_shapes(gpu.generation, gpu.has_group_instructions),
          .multiprocessors = gpu.multiprocessors,
          .architecture = Architecture::nvidia,
          .generation = gpu.generation,
          .fast_f16_conversion = true,
          .movable_registers = gpu.has_group_instructions,
          .vector_register_bits = 32 * 32,
          .vector_registers = 255,
          .cache_line_bytes = 128,
          .l1_cache_bytes = gpu.l1_kib * kib,
          .l2_cache_bytes = gpu.l2_mib * kib * kib};
}

/// `cubes * units` must stay below 2^32 on each axis.
Target amd(const std::string& name, Architecture architecture, u32 generation, u32 plane_dim) {
  Target target = {.name = name,
                   .backend = Backend::amdgpu,
                   .plane_dim = plane_dim,
                   .max_cube_dim = 1024,
                   .max_cubes = {std::numeric_limits<u32>::max() / 1024, 65535, 65535},
                   .max_shared_bytes = (generation == 950 ? 160 : 64) * kib,
                   .max_local_bytes = 64 * kib,
                   .fast_fma = true,
                   .lacking = no_copy_engine | bit_of(Feature::plane_waits),
                   .architecture = architecture,
                   .generation = generation,
                   .fast_f16_conversion = true,
                   .vector_register_bits = 32 * plane_dim,
                   .vector_registers = 256};
  target.matrix_shapes = amd_shapes(target);
  return target;
}

/// The CPU targets come first, the widest at the front.
std::vector<Target> list_targets() {
  std::vector all = {cpu("cpu-avx512", 4, 512), cpu("cpu-avx2", 3, 256), cpu("cpu-sse", 2, 128),
                     neon()};
  std::ranges::transform(nvidia_gpus, std::back_inserter(all), nvidia);
  for (const auto& [name, generation] :
       {std::pair("gfx908", 908), {"gfx90a", 910}, {"gfx942", 942}, {"gfx950", 950}}) {
    all.push_back(amd(name, Architecture::amd_cdna, generation, 64));
  }
  for (const int rdna : {1030, 1031, 1032, 1033, 1034, 1035, 1036, 1100, 1101, 1102, 1103, 1150,
                         1151, 1152, 1153, 1200, 1201}) {
    all.push_back(amd(format("gfx{}", rdna), Architecture::amd_rdna, rdna, 32));
    all.push_back(amd(format("gfx{}-plane64", rdna), Architecture::amd_rdna, rdna, 64));
  }
  for (const u32 plane_dim : {32, 4, 8, 16, 64}) {
    all.push_back(vulkan_target(plane_dim));
  }
  return all;
}

/// Never destroyed, since a static destructor may ask for a target.
const std::vector<Target>& all_targets() {
  static const auto* const all = new std::vector(list_targets());
  return *all;
}

Target host_target() {
  const auto wanted = setting("KILN_CPU_ISA");
  for (const Target& target : all_targets()) {
    if (wanted ? target.name == "cpu-" + *wanted : host_runs(target)) {
      return target;
    }
  }
  if (wanted) {
    throw UsageError(format("KILN_CPU_ISA={} is unknown. Use avx512, avx2, sse or neon.", *wanted));
  }
  throw DeviceError("this processor lacks SSE4.2, the least that Kiln compiles for.");
}

}  // namespace

const Target* find_target(std::string_view name) {
  const auto found = std::ranges::find(all_targets(), name, &Target::name);
  return found != all_targets().end() ? &*found : nullptr;
}

Target Target::named(std::string_view name) {
  if (name == "cpu") {
    return host_target();
  }
  if (const Target* target = find_target(name)) {
    return *target;
  }
  std::vector<std::string> names = target_names();
  std::erase_if(names, [](std::string_view one) {
    return one.starts_with("gfx") && one != processor_of(one);
  });
  throw UsageError(format(
      "unknown target '{}'. The targets are {}. From gfx1030 on, a name may end in -plane64.", name,
      fmt::join(names, ", ")));
}

std::vector<std::string> target_names() {
  std::vector<std::string> names = {"cpu"};
  for (const Target& target : all_targets()) {
    names.push_back(target.name);
  }
  return names;
}

Target vulkan_target(u32 plane_dim) {
  return {.name = plane_dim == 32 ? "vulkan1.3" : format("vulkan1.3-plane{}", plane_dim),
          .backend = Backend::spirv,
          .plane_dim = plane_dim,
          .max_cube_dim = 1024,
          .max_cubes = {65535, 65535, 65535},
          .max_shared_bytes = 32 * kib,
          .max_local_bytes = 64 * kib,
          .fast_fma = true,
          .lacking = bit_of(Feature::f32_subnormals) | bit_of(Feature::f64_subnormals) |
                     bit_of(Feature::fused_fma) | bit_of(Feature::exact_division) |
                     bit_of(Feature::plane_reconvergence) | no_copy_engine |
                     bit_of(Feature::plane_waits) | bit_of(Feature::cube_progress),
          .architecture = Architecture::vulkan,
          .vector_register_bits = 32 * plane_dim};
}

std::optional<u32> plane_dim_setting() {
  const std::optional<u64> width = number_setting("KILN_PLANE_DIM", 4, 64);
  if (width && !std::has_single_bit(*width)) {
    throw UsageError(format("KILN_PLANE_DIM={} is not a power of two.", *width));
  }
  return width;
}

bool host_runs(const Target& target) {
  return target.architecture == host_architecture && target.generation <= host_generation();
}

}  // namespace kiln
