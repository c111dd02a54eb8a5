#include "runtime/memory.hpp"

#include "runtime/device_state.hpp"

namespace kiln::detail {

Memory::Memory(StreamState& stream, Space space, u64 bytes) : device_(stream.device()) {
  Lock lock = device_.lock();
  block_ = device_.pool(space).take(lock, bytes, space == Space::device ? &stream : nullptr);
}

Memory::~Memory() {
  const Lock lock = device_.lock();
  device_.pool(allocation().space).give_back(block_);
}

}  // namespace kiln::detail
