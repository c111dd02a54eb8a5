#pragma once

// A device for any target, so that a routine can be planned for hardware that is not there.

#include "ir/function.hpp"
#include "kiln/runtime/device.hpp"
#include "runtime/drivers/cpu/cpu_driver.hpp"

namespace kiln::jit {

/// Keeps each kernel as it was recorded, and compiles, runs and copies nothing. Its buffers have
/// no memory, so they may be of any size.
class StandIn : public detail::CpuDriver {
 public:
  /// A new one, which lives until the process ends, as all devices do.
  static StandIn& open(const Target& target);

  Device device() const;

  std::optional<detail::Allocation> allocate(detail::Space space, u64 bytes) override;
  void release(const detail::Allocation& allocation) override;

  /// What `jit::load` does in place of compiling.
  std::shared_ptr<const detail::Program> capture(ir::Function function);
  /// The IR of each variant that is new since the last call, in the order of their first launches.
  std::vector<ir::Function> take_kernels();
  /// The number of cubes of each launch since the last call. Wait for the device first.
  std::vector<Index> take_cube_counts();

 private:
  StandIn() : CpuDriver(1) {}

  void copy(const detail::command::Copy&) override {}
  void fill(const detail::command::Fill&) override {}
  void dispatch(const detail::command::Dispatch& launch, std::byte*) override;

  detail::DeviceState* device_ = nullptr;
  std::vector<ir::Function> kernels_;
  std::vector<Index> cube_counts_;
};

}  // namespace kiln::jit
