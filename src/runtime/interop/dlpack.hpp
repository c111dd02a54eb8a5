#pragma once

// DLPack's structs, with those that an old <dlpack/dlpack.h> lacks.

#include <dlpack/dlpack.h>

#include <cstdint>

#ifndef DLPACK_MAJOR_VERSION
// Debian 12's header is from before DLPack 1.0, which put this around the same DLTensor.
struct DLManagedTensorVersioned {
  struct {
    uint32_t major;
    uint32_t minor;
  } version;
  void* manager_ctx;
  void (*deleter)(DLManagedTensorVersioned* self);
  uint64_t flags;
  DLTensor dl_tensor;
};
#endif

namespace kiln::dlpack {

inline constexpr std::uint32_t major_version = 1;
/// The version that added the floats of 8 and 4 bits.
inline constexpr std::uint32_t minor_version = 1;
inline constexpr std::uint64_t read_only_flag = 1;
inline constexpr std::uint64_t padded_flag = 4;

}  // namespace kiln::dlpack
