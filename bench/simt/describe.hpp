#pragma once

#include <stdexcept>

#include "runtime/device_state.hpp"

namespace bench {

/// As `kiln devices` does.
inline std::string describe(const kiln::Device& device) {
  for (const kiln::detail::DeviceStatus& status : kiln::detail::list_devices()) {
    if (status.name == device.name()) {
      return status.description;
    }
  }
  throw std::runtime_error("Kiln does not list the device " + device.name() + ".");
}

}  // namespace bench
