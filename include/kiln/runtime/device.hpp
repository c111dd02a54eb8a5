#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "kiln/core/target.hpp"
#include "kiln/runtime/stream.hpp"

namespace kiln {

namespace detail {
class DeviceState;
struct DeviceAccess;
}  // namespace detail

/// A device's memory for buffers, in bytes.
struct MemoryUsage {
  /// What the buffers that exist now asked for.
  u64 live = 0;
  /// What Kiln holds: those buffers, rounded up, and the memory that it keeps for reuse.
  u64 reserved = 0;
};

/// A handle to a device. A device stays open until the process ends, and any thread may use it.
class Device {
 public:
  /// The device that KILN_DEVICE names, else the best real GPU, else `cpu`.
  static Device open();
  /// By name: `cpu`, `check`, or `cuda`, `hip` or `vulkan` with an optional `:N`. Throws UsageError
  /// for an unknown name, and DeviceError with the reason for a device that is missing.
  static Device open(std::string_view name);

  /// The name that `open` takes for this device.
  const std::string& name() const;
  /// What its kernels are compiled for.
  const Target& target() const;

  /// The default stream, which takes the work of the calls that name no other.
  Stream stream() const;
  /// A new stream, whose work runs concurrently with that of the others.
  Stream new_stream() const;

  /// A buffer whose contents are unspecified. Throws DeviceError if memory runs out.
  AnyBuffer empty(ElementType type, Index size,
                  std::source_location where = std::source_location::current()) const {
    return stream().empty(type, size, where);
  }
  /// The same for a type that is known at compile time.
  template <detail::Storable T>
  Buffer<T> empty(Index size, std::source_location where = std::source_location::current()) const {
    return stream().empty<T>(size, where);
  }
  /// A dense tensor of that shape, in such a buffer.
  AnyTensor empty(ElementType type, const std::vector<Index>& shape,
                  std::source_location where = std::source_location::current()) const {
    return stream().empty(type, shape, where);
  }
  template <detail::Storable T>
  Tensor<T> empty(std::span<const Index> shape,
                  std::source_location where = std::source_location::current()) const {
    return stream().empty<T>(shape, where);
  }
  template <detail::Storable T>
  Tensor<T> empty(std::initializer_list<Index> shape,
                  std::source_location where = std::source_location::current()) const {
    return stream().empty<T>(shape, where);
  }

  /// A buffer with a copy of a vector, an array or a span.
  template <class Values>
  auto upload(const Values& values) const {
    return stream().upload(values);
  }

  /// Waits for the work of every stream. Throws, once, if a kernel faulted; the device stays
  /// usable.
  void wait(std::source_location where = std::source_location::current()) const;

  /// What its buffers take now.
  MemoryUsage memory() const;
  /// Allocations that would take `memory().reserved` above `bytes` fail. `{}` lifts the cap.
  void set_memory_cap(std::optional<u64> bytes) const;
  /// Returns the memory of dropped buffers to the system, after waiting for the work on them.
  void trim() const;

  friend bool operator==(const Device&, const Device&) = default;

 private:
  friend struct detail::DeviceAccess;

  explicit Device(detail::DeviceState* state) : state_(state) {}

  detail::DeviceState* state_;
};

}  // namespace kiln
