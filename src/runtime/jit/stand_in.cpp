#include "runtime/jit/stand_in.hpp"

#include <utility>

#include "backends/backend.hpp"
#include "runtime/device_state.hpp"

namespace kiln::jit {

StandIn& StandIn::open(const Target& target) {
  std::unique_ptr<StandIn> driver(new StandIn);
  StandIn& stand_in = *driver;
  stand_in.device_ = new detail::DeviceState(target.name, target, std::move(driver));
  return stand_in;
}

Device StandIn::device() const {
  return detail::DeviceAccess::wrap(*device_);
}

std::optional<detail::Allocation> StandIn::allocate(detail::Space space, u64 bytes) {
  // Only an address's alignment is looked at.
  constexpr u64 address = 4096;
  return space == detail::Space::device ? detail::Allocation{space, bytes, address}
                                        : CpuDriver::allocate(space, bytes);
}

void StandIn::release(const detail::Allocation& allocation) {
  if (allocation.space != detail::Space::device) {
    CpuDriver::release(allocation);
  }
}

std::shared_ptr<const detail::Program> StandIn::capture(ir::Function function) {
  return std::make_shared<detail::Program>(
      describe_launch(kernels_.emplace_back(std::move(function))));
}

std::vector<ir::Function> StandIn::take_kernels() {
  return std::exchange(kernels_, {});
}

std::vector<Index> StandIn::take_cube_counts() {
  return std::exchange(cube_counts_, {});
}

void StandIn::dispatch(const detail::command::Dispatch& launch, std::byte*) {
  cube_counts_.push_back(launch.cubes[0] * launch.cubes[1] * launch.cubes[2]);
}

}  // namespace kiln::jit
