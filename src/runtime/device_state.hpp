#pragma once

// What stands behind Device and Buffer. Each driver implements DeviceState.

#include <array>
#include <memory>
#include <span>

#include "core/binary.hpp"
#include "kiln/runtime/device.hpp"

namespace kiln::detail {

/// One allocation on a device, freed with its last holder.
class Memory {
 public:
  Memory(DeviceState& device, u64 address) : device_(device), address_(address) {}
  Memory(const Memory&) = delete;
  Memory& operator=(const Memory&) = delete;
  virtual ~Memory() = default;

  DeviceState& device() const { return device_; }
  /// As kernels see it.
  u64 address() const { return address_; }

 private:
  DeviceState& device_;
  u64 address_;
};

/// The bytes of a buffer.
struct BufferRange {
  u64 address() const { return memory->address() + offset; }
  bool overlaps(const BufferRange& other) const {
    return memory == other.memory && offset < other.offset + other.bytes &&
           other.offset < offset + bytes;
  }

  Memory* memory = nullptr;
  u64 offset = 0;
  u64 bytes = 0;
};

/// A Binary that a device has loaded.
class Program {
 public:
  explicit Program(Binary binary) : binary_(std::move(binary)) {}
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;
  virtual ~Program() = default;

  const Binary& binary() const { return binary_; }

 private:
  Binary binary_;
};

/// A buffer, or else a scalar's bits: one for each of the Binary's parameters.
struct LaunchArgument {
  const AnyBuffer* buffer = nullptr;
  u64 bits = 0;
};

class DeviceState {
 public:
  DeviceState(std::string name, Target target)
      : name_(std::move(name)), target_(std::move(target)) {}
  DeviceState(const DeviceState&) = delete;
  DeviceState& operator=(const DeviceState&) = delete;
  virtual ~DeviceState() = default;

  const std::string& name() const { return name_; }
  const Target& target() const { return target_; }
  /// The hardware, in a few words.
  virtual std::string description() const = 0;

  virtual std::shared_ptr<Memory> allocate(u64 bytes) = 0;
  virtual void write(const BufferRange& to, const void* from) = 0;
  /// Waits first.
  virtual void read(const BufferRange& from, void* to) = 0;
  virtual std::shared_ptr<const Program> load(Binary binary) = 0;
  /// The grid is not empty.
  virtual void launch(const Program& program, const std::array<Index, 3>& cubes,
                      std::span<const LaunchArgument> arguments) = 0;
  /// Throws the first fault since the last wait.
  virtual void wait() = 0;

 private:
  std::string name_;
  Target target_;
};

struct DeviceAccess {
  static DeviceState& state(const Device& device) { return *device.state_; }
  static Device wrap(DeviceState& state) { return Device(&state); }
};

struct BufferAccess {
  static BufferRange range(const AnyBuffer& buffer) {
    return {buffer.memory_.get(), u64(buffer.offset_), buffer.size_ * size_of(buffer.element_)};
  }
  static AnyBuffer wrap(std::shared_ptr<Memory> memory, ElementType element, Index size) {
    AnyBuffer buffer;
    buffer.memory_ = std::move(memory);
    buffer.element_ = element;
    buffer.size_ = size;
    return buffer;
  }
};

/// A device that Kiln knows of.
struct DeviceStatus {
  std::string name;
  bool available = false;
  /// What it is, or why it is missing.
  std::string description;
};

std::vector<DeviceStatus> list_devices();

}  // namespace kiln::detail
