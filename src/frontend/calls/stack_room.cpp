#include "frontend/calls/stack_room.hpp"

#include <pthread.h>

#include <algorithm>
#include <cstdint>

namespace kiln::detail {
namespace {

/// The end of a stack, which grows down.
struct Reserve {
  uintptr_t lowest = 0;
  size_t bytes = 0;
};

Reserve find_reserve() {
  // Enough to format a message and throw it.
  constexpr size_t wanted = size_t{256} * 1024;
  pthread_attr_t attributes;
  if (pthread_getattr_np(pthread_self(), &attributes) != 0) {
    return {};
  }
  void* lowest = nullptr;
  size_t size = 0;
  pthread_attr_getstack(&attributes, &lowest, &size);
  pthread_attr_destroy(&attributes);
  return {reinterpret_cast<uintptr_t>(lowest), std::min(wanted, size / 4)};
}

}  // namespace

bool is_stack_nearly_full() {
  thread_local const Reserve reserve = find_reserve();
  return reinterpret_cast<uintptr_t>(__builtin_frame_address(0)) - reserve.lowest < reserve.bytes;
}

}  // namespace kiln::detail
