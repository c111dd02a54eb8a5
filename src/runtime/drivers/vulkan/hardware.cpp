#include "runtime/drivers/vulkan/hardware.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <charconv>
#include <map>
#include <utility>

#include "core/format.hpp"
#include "core/settings.hpp"
#include "core/target/targets.hpp"
#include "kiln/core/error.hpp"

namespace kiln::detail::vulkan {
namespace {

/// A ballot is a u64.
constexpr u32 widest_plane = 64;
constexpr u32 intel = 0x8086;
/// The oldest Mesa whose lavapipe was seen to run long loops to their end.
constexpr std::pair<unsigned, unsigned> oldest_lavapipe = {26, 1};

/// From text such as "Mesa 22.3.6 (LLVM 15.0.6)", since old versions report 0.0.1 as a number.
std::pair<unsigned, unsigned> mesa_version(std::string_view info) {
  std::pair<unsigned, unsigned> version;
  const char* start = info.begin() + std::min(info.find_first_of("0123456789"), info.size());
  const char* dot = std::from_chars(start, info.end(), version.first).ptr;
  std::from_chars(std::min(dot + 1, info.end()), info.end(), version.second);
  return version;
}

bool has_extension(VkPhysicalDevice device, std::string_view name) {
  return std::ranges::any_of(
      listed<VkExtensionProperties>([&](u32* count, auto all) {
        vkEnumerateDeviceExtensionProperties(device, nullptr, count, all);
      }),
      [&](const auto& extension) { return extension.extensionName == name; });
}

/// Chooses the queue family with the most queues, so that streams overlap.
void choose_queues(Hardware& hardware) {
  const auto families = listed<VkQueueFamilyProperties>([&](u32* count, auto all) {
    vkGetPhysicalDeviceQueueFamilyProperties(hardware.handle, count, all);
  });
  for (u32 i = 0; i < families.size(); ++i) {
    if ((families[i].queueFlags & VK_QUEUE_COMPUTE_BIT) != 0 &&
        families[i].queueCount > hardware.queues.queueCount) {
      hardware.queue_family = i;
      hardware.queues = families[i];
    }
  }
}

/// The narrowest and the widest plane that a kernel can ask for.
std::pair<u32, u32> plane_dims(const Hardware& hardware) {
  return hardware.pins_planes()
             ? std::pair(hardware.v13.minSubgroupSize, hardware.v13.maxSubgroupSize)
             : std::pair(hardware.v11.subgroupSize, hardware.v11.subgroupSize);
}

u32 best_plane_dim(const Hardware& hardware) {
  const u32 least = plane_dims(hardware).first;
  // Intel reports 32, but a plane there has the same registers at any width. So each doubling
  // halves those of a unit, and the narrowest is the width of the hardware and its matrix units.
  if (hardware.v10.vendorID == intel) {
    return least;
  }
  return std::max(least, std::min(hardware.v11.subgroupSize, widest_plane));
}

/// Whether a kernel can ask for a float mode on one width of float. If the widths are not
/// independent, all of them must have the mode.
bool can_ask(VkShaderFloatControlsIndependence independence, unsigned width, VkBool32 for_16,
             VkBool32 for_32, VkBool32 for_64) {
  const bool alone =
      independence == VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_ALL ||
      (independence == VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_32_BIT_ONLY && width == 32);
  return (alone ? (width == 16   ? for_16
                   : width == 32 ? for_32
                                 : for_64)
                : for_16 & for_32 & for_64) != 0;
}

std::vector<std::pair<Feature, bool>> offered(const Hardware& hardware, u32 plane_dim) {
  const auto& [v10, v11, v12, v13, reconvergence, fma, matrices, float_atomics] = hardware.features;
  const VkPhysicalDeviceVulkan12Properties& floats = hardware.v12;
  const bool has_f64 = v10.features.shaderFloat64 != 0;
  const auto subnormals = [&](unsigned width) {
    return can_ask(floats.denormBehaviorIndependence, width, floats.shaderDenormPreserveFloat16,
                   floats.shaderDenormPreserveFloat32, floats.shaderDenormPreserveFloat64);
  };
  const auto rounding = [&](unsigned width) {
    return can_ask(floats.roundingModeIndependence, width, floats.shaderRoundingModeRTEFloat16,
                   floats.shaderRoundingModeRTEFloat32, floats.shaderRoundingModeRTEFloat64);
  };
  constexpr VkSubgroupFeatureFlags plane_ops =
      VK_SUBGROUP_FEATURE_BASIC_BIT | VK_SUBGROUP_FEATURE_VOTE_BIT |
      VK_SUBGROUP_FEATURE_BALLOT_BIT | VK_SUBGROUP_FEATURE_SHUFFLE_BIT;
  return {
      {Feature::int8, (v12.shaderInt8 & v12.storageBuffer8BitAccess) != 0},
      {Feature::int16, (v10.features.shaderInt16 & v11.storageBuffer16BitAccess) != 0},
      {Feature::float64, has_f64},
      {Feature::int64_atomics, v12.shaderBufferInt64Atomics != 0},
      {Feature::int64_shared_atomics, v12.shaderSharedInt64Atomics != 0},
      {Feature::plane_ops, (hardware.v11.subgroupSupportedOperations & plane_ops) == plane_ops &&
                               v13.computeFullSubgroups != 0 && plane_dim <= widest_plane},
      {Feature::clusters, false},
      {Feature::f32_subnormals, subnormals(32)},
      {Feature::f64_subnormals, subnormals(64)},
      {Feature::nearest_rounding, rounding(32) && (!has_f64 || rounding(64))},
      {Feature::special_values,
       floats.shaderSignedZeroInfNanPreserveFloat32 != 0 &&
           (!has_f64 || floats.shaderSignedZeroInfNanPreserveFloat64 != 0)},
      {Feature::float16, (v12.shaderFloat16 & v10.features.shaderInt16 &
                          floats.shaderSignedZeroInfNanPreserveFloat16) != 0 &&
                             subnormals(16) && rounding(16)},
      {Feature::f32_atomic_add, float_atomics.shaderBufferFloat32AtomicAdd != 0},
      {Feature::plane_waits, false},
      {Feature::cube_progress, false},
      {Feature::async_copies, false},
      {Feature::box_copies, false},
      {Feature::fused_fma, fma.for_32 != 0 && (!has_f64 || fma.for_64 != 0)},
      {Feature::exact_division, false},
      // lavapipe loads from an address that all lanes share even when none of them is active.
      {Feature::skipped_code, hardware.v12.driverID != VK_DRIVER_ID_MESA_LLVMPIPE},
      {Feature::plane_reconvergence, reconvergence.is_maximal != 0}};
}

std::vector<MatrixProperties> products_of(VkPhysicalDevice device) {
  using List = VkResult (*)(VkPhysicalDevice, u32*, MatrixProperties*);
  const auto list = reinterpret_cast<List>(vkGetInstanceProcAddr(
      volkGetLoadedInstance(), "vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR"));
  return list == nullptr
             ? std::vector<MatrixProperties>()
             : listed<MatrixProperties>([&](u32* count, auto all) { list(device, count, all); });
}

/// The device's matrix shapes, the largest first. Vulkan does not say which plane width they are
/// for, but demands full planes.
std::vector<MatrixShape> matrix_shapes(const Hardware& hardware, const Target& target) {
  constexpr u32 subgroup_scope = 3;
  const std::map<u32, Scalar> types = {{0, Scalar::f16}, {1, Scalar::f32}, {3, Scalar::i8},
                                       {5, Scalar::i32}, {7, Scalar::u8},  {9, Scalar::u32}};
  std::vector<MatrixShape> shapes;
  // lavapipe lists its 8x8 matrices for every width of plane, and crashes on them with 16.
  if ((hardware.v12.driverID == VK_DRIVER_ID_MESA_LLVMPIPE && target.plane_dim != 8) ||
      !target.has(Feature::plane_ops)) {
    return shapes;
  }
  for (const MatrixProperties& each : hardware.products) {
    const bool is_plain = each.scope == subgroup_scope && each.saturates == 0 &&
                          each.left == each.right && each.addend == each.result;
    if (is_plain && types.contains(each.left) && types.contains(each.result) &&
        std::has_single_bit(each.m * each.n * each.k) &&
        (types.at(each.left) == Scalar::f16 ? hardware.features.v12.shaderFloat16 != 0
                                            : target.has(Feature::int8))) {
      shapes.push_back({each.m, each.n, each.k, types.at(each.left), types.at(each.result)});
    }
  }
  std::ranges::stable_sort(shapes, std::greater(),
                           [](const MatrixShape& shape) { return shape.m * shape.n * shape.k; });
  return shapes;
}

}  // namespace

VkPhysicalDeviceFeatures2* Features::chained(
    const std::function<bool(std::string_view)>& is_named) {
  v10.pNext = &v11;
  v11.pNext = &v12;
  v12.pNext = &v13;
  v13.pNext = nullptr;
  if (is_named(ReconvergenceFeatures::extension)) {
    reconvergence.next = std::exchange(v13.pNext, &reconvergence);
  }
  if (is_named(FmaFeatures::extension)) {
    fma.next = std::exchange(v13.pNext, &fma);
  }
  if (is_named(MatrixFeatures::extension)) {
    matrices.next = std::exchange(v13.pNext, &matrices);
  }
  if (is_named(VK_EXT_SHADER_ATOMIC_FLOAT_EXTENSION_NAME)) {
    float_atomics.pNext = std::exchange(v13.pNext, &float_atomics);
  }
  return &v10;
}

std::vector<const char*> Features::extensions() const {
  std::vector<const char*> names;
  for (const auto& [is_set, name] :
       {std::pair(reconvergence.is_maximal, ReconvergenceFeatures::extension),
        {fma.for_32, FmaFeatures::extension},
        {matrices.has_matrices, MatrixFeatures::extension},
        {float_atomics.shaderBufferFloat32AtomicAdd, VK_EXT_SHADER_ATOMIC_FLOAT_EXTENSION_NAME}}) {
    if (is_set != 0) {
      names.push_back(name);
    }
  }
  return names;
}

Hardware Hardware::query(VkPhysicalDevice device) {
  Hardware found{device};
  vkGetPhysicalDeviceProperties(device, &found.v10);
  if (found.v10.apiVersion < VK_API_VERSION_1_3) {
    return found;
  }
  VkPhysicalDeviceProperties2 all{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, &found.v11};
  found.v11.pNext = &found.v12;
  found.v12.pNext = &found.v13;
  vkGetPhysicalDeviceProperties2(device, &all);
  vkGetPhysicalDeviceMemoryProperties(device, &found.memory);
  vkGetPhysicalDeviceFeatures2(
      device, found.features.chained([&](auto name) { return has_extension(device, name); }));
  choose_queues(found);
  if (found.features.matrices.has_matrices != 0) {
    found.products = products_of(device);
  }
  return found;
}

std::optional<std::string> Hardware::objection() const {
  if (v10.apiVersion < VK_API_VERSION_1_3) {
    return format("{} has Vulkan {}.{}, and Kiln needs 1.3", v10.deviceName,
                  VK_API_VERSION_MAJOR(v10.apiVersion), VK_API_VERSION_MINOR(v10.apiVersion));
  }
  if (v12.driverID == VK_DRIVER_ID_MESA_LLVMPIPE &&
      mesa_version(v12.driverInfo) < oldest_lavapipe &&
      !switch_setting("KILN_ALLOW_OLD_LAVAPIPE", false)) {
    return format(
        "the lavapipe of {} may cut loops short without a word. Use Mesa {}.{} or later, or set "
        "KILN_ALLOW_OLD_LAVAPIPE=1",
        v12.driverInfo, oldest_lavapipe.first, oldest_lavapipe.second);
  }
  std::vector<const char*> lacking;
  for (const auto& [has, name] : {std::pair(features.v10.features.shaderInt64, "shaderInt64"),
                                  {features.v12.bufferDeviceAddress, "bufferDeviceAddress"},
                                  {features.v12.timelineSemaphore, "timelineSemaphore"},
                                  {features.v12.vulkanMemoryModel, "vulkanMemoryModel"},
                                  {features.v13.synchronization2, "synchronization2"},
                                  {queues.queueCount, "a compute queue"}}) {
    if (has == 0) {
      lacking.push_back(name);
    }
  }
  if (!lacking.empty()) {
    return format("{} lacks {}", v10.deviceName, fmt::join(lacking, " and "));
  }
  return std::nullopt;
}

Features Hardware::features_to_enable() const {
  Features chosen;
#define KILN_TAKE(feature) chosen.feature = features.feature
  KILN_TAKE(v10.features.shaderInt16);
  KILN_TAKE(v10.features.shaderInt64);
  KILN_TAKE(v10.features.shaderFloat64);
  KILN_TAKE(v11.storageBuffer16BitAccess);
  KILN_TAKE(v12.shaderFloat16);
  KILN_TAKE(v12.shaderInt8);
  KILN_TAKE(v12.storageBuffer8BitAccess);
  KILN_TAKE(v12.shaderBufferInt64Atomics);
  KILN_TAKE(v12.shaderSharedInt64Atomics);
  KILN_TAKE(v12.bufferDeviceAddress);
  KILN_TAKE(v12.timelineSemaphore);
  KILN_TAKE(v12.vulkanMemoryModel);
  KILN_TAKE(v13.synchronization2);
  KILN_TAKE(v13.subgroupSizeControl);
  KILN_TAKE(v13.computeFullSubgroups);
  KILN_TAKE(reconvergence.is_maximal);
  KILN_TAKE(fma.for_32);
  KILN_TAKE(fma.for_64);
  KILN_TAKE(matrices.has_matrices);
  KILN_TAKE(float_atomics.shaderBufferFloat32AtomicAdd);
#undef KILN_TAKE
  return chosen;
}

bool Hardware::pins_planes() const {
  return features.v13.subgroupSizeControl != 0 &&
         (v13.requiredSubgroupSizeStages & VK_SHADER_STAGE_COMPUTE_BIT) != 0;
}

Target Hardware::target() const {
  const u32 plane_dim = plane_dim_setting().value_or(best_plane_dim(*this));
  const std::optional<Target> chosen = target_with_planes_of(plane_dim);
  if (!chosen) {
    const auto [least, most] = plane_dims(*this);
    throw DeviceError(format("KILN_PLANE_DIM is {}, and {} has planes of {} to {}", plane_dim,
                             v10.deviceName, least, most));
  }
  return *chosen;
}

std::optional<Target> Hardware::target_with_planes_of(u32 plane_dim) const {
  if (const auto [least, most] = plane_dims(*this); plane_dim < least || plane_dim > most) {
    return std::nullopt;
  }
  const VkPhysicalDeviceLimits& limits = v10.limits;
  Target target = vulkan_target(plane_dim);
  target.max_cube_dim = std::min({target.max_cube_dim, limits.maxComputeWorkGroupInvocations,
                                  limits.maxComputeWorkGroupSize[0]});
  if (pins_planes() && v13.minSubgroupSize != v13.maxSubgroupSize) {
    target.max_cube_dim = u32(std::min<u64>(
        target.max_cube_dim, u64{target.plane_dim} * v13.maxComputeWorkgroupSubgroups));
  }
  // So that a padded cube fits too.
  target.max_cube_dim -= target.max_cube_dim % target.plane_dim;
  std::ranges::copy(limits.maxComputeWorkGroupCount, target.max_cubes.begin());
  target.max_shared_bytes = limits.maxComputeSharedMemorySize;
  target.lacking = 0;
  for (const auto& [feature, has] : offered(*this, target.plane_dim)) {
    target.lacking |= has ? 0 : bit_of(feature);
  }
  target.matrix_shapes = matrix_shapes(*this, target);
  return target;
}

u64 Hardware::merit() const {
  return v10.deviceType == VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU     ? 3
         : v10.deviceType == VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU ? 2
         : v10.deviceType == VK_PHYSICAL_DEVICE_TYPE_VIRTUAL_GPU    ? 1
                                                                    : 0;
}

}  // namespace kiln::detail::vulkan
