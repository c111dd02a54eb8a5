#pragma once

// Stands between Kiln and the Vulkan driver, by replacing entries of the device's function table.

#include "runtime/drivers/vulkan/vulkan_driver.hpp"
#include "runtime/fixtures.hpp"

namespace test {

inline detail::vulkan::Context& context_of(const Device& device) {
  return dynamic_cast<detail::vulkan::VulkanDriver&>(detail::DeviceAccess::state(device).driver())
      .context();
}

/// A test may replace any function in `vk`, and call the driver's own through `real`.
struct Spy {
  Spy() {
    device.wait();
    real = vk;
  }
  Spy(const Spy&) = delete;
  Spy& operator=(const Spy&) = delete;
  ~Spy() { vk = real; }

  inline static VolkDeviceTable real;
  Device device = Device::open();
  Stream stream = device.stream();
  VolkDeviceTable& vk = context_of(device).vk;
};

}  // namespace test
