#include "kiln/runtime/device.hpp"

#include "core/format.hpp"
#include "core/scalar.hpp"
#include "core/settings.hpp"
#include "kiln/core/error.hpp"
#include "runtime/device_state.hpp"
#include "runtime/drivers/cpu/cpu_device.hpp"

namespace kiln {

Device Device::open() {
  return open(setting("KILN_DEVICE").value_or("cpu"));
}

Device Device::open(std::string_view name) {
  if (name != "cpu" && name != "cpu:0") {
    throw UsageError(format("unknown device '{}'. The only device is cpu.", name));
  }
  return Device(&detail::open_cpu_device());
}

const std::string& Device::name() const {
  return state_->name();
}

const Target& Device::target() const {
  return state_->target();
}

AnyBuffer Device::empty(ElementType type, Index size, std::source_location where) const {
  const Wide bytes = Wide(size) * size_of(type);
  if (size < 0 || !is_line_width(type.width) || bytes > max_buffer_bytes) {
    fail_at(location_of(where),
            format("a buffer cannot have {} elements of {}.", size, to_string(type)));
  }
  return detail::BufferAccess::wrap(state_->allocate(u64(bytes)), type, size);
}

void Device::wait() const {
  state_->wait();
}

std::vector<detail::DeviceStatus> detail::list_devices() {
  try {
    return {{"cpu", true, open_cpu_device().description()}};
  } catch (const DeviceError& error) {
    return {{"cpu", false, error.what()}};
  }
}

}  // namespace kiln
