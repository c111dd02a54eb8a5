#pragma once

#include "runtime/driver.hpp"

namespace kiln::detail {

/// Nothing if the system refuses. A large allocation gets huge pages where the system has them,
/// and costs nothing until it is touched.
std::optional<Allocation> allocate_host(Space space, u64 bytes);
void release_host(const Allocation& allocation);
/// Sets part of an allocation to zero. Whole pages of a long part cost nothing until they are
/// touched.
void clear_host(std::byte* start, u64 bytes);

/// A thread's memory for the shared arrays and the scratch of the cube that it runs.
class Workspace {
 public:
  /// Is empty if the system refuses.
  explicit Workspace(u64 bytes) : allocation_(allocate_host(Space::device, bytes)) {}
  Workspace(const Workspace&) = delete;
  Workspace& operator=(const Workspace&) = delete;
  ~Workspace() {
    if (allocation_) {
      release_host(*allocation_);
    }
  }

  std::byte* data() const { return allocation_->host; }
  bool holds(u64 bytes) const { return allocation_ && allocation_->bytes >= bytes; }

 private:
  std::optional<Allocation> allocation_;
};

}  // namespace kiln::detail
