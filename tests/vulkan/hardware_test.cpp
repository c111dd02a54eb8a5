// What Kiln makes of devices that this machine lacks.

#include "runtime/drivers/vulkan/hardware.hpp"

#include <cstring>

#include "support/catch.hpp"

namespace kiln::detail::vulkan {
namespace {

using test::says;

/// The least that Kiln takes, with planes of 8 to 32.
Hardware modest_gpu() {
  Hardware gpu;
  std::strcpy(gpu.v10.deviceName, "Modest");
  gpu.v10.apiVersion = VK_API_VERSION_1_3;
  gpu.v10.deviceType = VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU;
  gpu.v10.limits = {.maxComputeSharedMemorySize = 16384,
                    .maxComputeWorkGroupCount = {65535, 65535, 65535},
                    .maxComputeWorkGroupInvocations = 1024,
                    .maxComputeWorkGroupSize = {1024, 1024, 64}};
  gpu.v11.subgroupSize = 32;
  gpu.v13.minSubgroupSize = 8;
  gpu.v13.maxSubgroupSize = 32;
  gpu.v13.maxComputeWorkgroupSubgroups = 56;
  gpu.v13.requiredSubgroupSizeStages = VK_SHADER_STAGE_COMPUTE_BIT;
  gpu.queues.queueCount = 1;
  Features& has = gpu.features;
  has.v10.features.shaderInt64 = has.v12.bufferDeviceAddress = has.v12.timelineSemaphore =
      has.v12.vulkanMemoryModel = has.v13.synchronization2 = has.v13.subgroupSizeControl = VK_TRUE;
  return gpu;
}

TEST_CASE("a device that lacks what every kernel needs is refused by name", "[no_device]") {
  Hardware gpu = modest_gpu();
  CHECK_FALSE(gpu.objection());
  gpu.features.v10.features.shaderInt64 = VK_FALSE;
  CHECK(gpu.objection() == "Modest lacks shaderInt64");
  gpu.v10.apiVersion = VK_API_VERSION_1_2;
  CHECK(gpu.objection() == "Modest has Vulkan 1.2, and Kiln needs 1.3");
}

TEST_CASE("lavapipe is judged by the version in its text", "[no_device]") {
  const auto [version, is_refused] =
      GENERATE(table<const char*, bool>({{"Mesa 22.3.6 (LLVM 15)", true},
                                         {"Mesa 26.0.9", true},
                                         {"", true},
                                         {"Mesa 26.1.0-devel", false},
                                         {"Mesa 27.0.1", false}}));
  Hardware software = modest_gpu();
  software.v12.driverID = VK_DRIVER_ID_MESA_LLVMPIPE;
  std::strncpy(software.v12.driverInfo, version, VK_MAX_DRIVER_INFO_SIZE - 1);
  CHECK(software.objection().has_value() == is_refused);
}

TEST_CASE("the target has a feature only where the device has all of its parts", "[no_device]") {
  Hardware gpu = modest_gpu();
  gpu.features.v12.shaderInt8 = VK_TRUE;
  CHECK_FALSE(gpu.target().has(Feature::int8));
  gpu.features.v12.storageBuffer8BitAccess = VK_TRUE;
  CHECK(gpu.target().has(Feature::int8));
  CHECK(gpu.features_to_enable().v12.storageBuffer8BitAccess == VK_TRUE);
  CHECK_FALSE(gpu.target().has(Feature::float64));
  CHECK_FALSE(gpu.target().has(Feature::plane_ops));

  gpu.v12.shaderDenormPreserveFloat32 = VK_TRUE;
  gpu.v12.denormBehaviorIndependence = VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_NONE;
  CHECK_FALSE(gpu.target().has(Feature::f32_subnormals));
  gpu.v12.denormBehaviorIndependence = VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_32_BIT_ONLY;
  CHECK(gpu.target().has(Feature::f32_subnormals));
  CHECK_FALSE(gpu.target().has(Feature::f64_subnormals));
}

TEST_CASE("KILN_PLANE_DIM chooses among a device's widths, and limits its cubes", "[no_device]") {
  const Hardware gpu = modest_gpu();
  CHECK(gpu.target().name == "vulkan1.3");
  CHECK(gpu.target().max_shared_bytes == 16384);
  CHECK(gpu.target().max_cube_dim == 1024);
  setenv("KILN_PLANE_DIM", "8", 1);
  CHECK(gpu.target().name == "vulkan1.3-plane8");
  CHECK(gpu.target().max_cube_dim == 8 * 56);
  setenv("KILN_PLANE_DIM", "64", 1);
  CHECK_THROWS_WITH(gpu.target(), says("KILN_PLANE_DIM is 64, and Modest has planes of 8 to 32"));
  setenv("KILN_PLANE_DIM", "12", 1);
  CHECK_THROWS_WITH(gpu.target(), says("KILN_PLANE_DIM=12 is not a power of two"));
  unsetenv("KILN_PLANE_DIM");
}

}  // namespace
}  // namespace kiln::detail::vulkan
