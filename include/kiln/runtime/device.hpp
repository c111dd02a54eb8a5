#pragma once

#include <string>
#include <string_view>

#include "kiln/core/target.hpp"
#include "kiln/runtime/buffer.hpp"

namespace kiln {

namespace detail {
class DeviceState;
struct DeviceAccess;
}  // namespace detail

/// A handle to a device. A device stays open until the process ends, and any thread may use it.
class Device {
 public:
  /// The device that KILN_DEVICE names, else the best one.
  static Device open();
  /// By name, such as `cpu`. Throws UsageError for an unknown name, and DeviceError with the
  /// reason for a device that is missing.
  static Device open(std::string_view name);

  const std::string& name() const;
  const Target& target() const;

  /// A buffer whose contents are unspecified.
  AnyBuffer empty(ElementType type, Index size,
                  std::source_location where = std::source_location::current()) const;
  template <detail::Storable T>
  Buffer<T> empty(Index size, std::source_location where = std::source_location::current()) const {
    return empty(detail::element_of<T>, size, where).template as<T>();
  }

  /// A buffer with a copy of a vector, an array or a span.
  template <class Values>
  auto upload(const Values& values) const {
    using T = std::remove_cvref_t<decltype(*std::data(values))>;
    Buffer<T> buffer = empty<T>(Index(std::size(values)));
    buffer.write({std::data(values), std::size(values)});
    return buffer;
  }
  Buffer<bool> upload(const std::vector<bool>& values) const {
    return upload(std::vector<u8>(values.begin(), values.end())).as<bool>();
  }

  /// Waits for all queued work. Throws, once, if a kernel faulted; the device stays usable.
  void wait() const;

  friend bool operator==(const Device&, const Device&) = default;

 private:
  friend struct detail::DeviceAccess;

  explicit Device(detail::DeviceState* state) : state_(state) {}

  detail::DeviceState* state_;
};

}  // namespace kiln
