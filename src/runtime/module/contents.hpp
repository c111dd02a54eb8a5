#pragma once

// What a module holds, and its file.
//
// The file is "kilnbin\n", the version and the payload's size as 64-bit numbers, the payload's
// checksum, and the payload in the encoding of store/codec.hpp. The magic string and the version
// come first in every version.

#include "runtime/launch/specialization.hpp"
#include "runtime/store/binary_codec.hpp"

namespace kiln::detail {

/// What a variant's code asks of a device.
struct DeviceNeeds {
  std::string target;
  Backend backend = Backend::cpu;
  u32 plane_dim = 1;
  /// An upper bound on a cube's shared memory, where not every device of the target has that much.
  u64 shared_bytes = 0;
  /// The rest is for Vulkan, where a target's name does not say what a device has.
  std::vector<std::string> features;
  std::vector<MatrixShape> matrix_shapes;
};

struct StoredVariant {
  DeviceNeeds needs;
  /// These five are what its code assumes, as in a Specialization.
  std::array<u32, 3> cube = {1, 1, 1};
  bool small = false;
  bool distinct = false;
  bool has_buffer_grid = false;
  std::vector<ArgumentFacts> arguments;
  Binary binary;
  /// For a routine's kernel: names the IR that it was compiled from.
  std::string digest;
};

struct KernelContents {
  /// Unique in its module, unless it is a routine's.
  std::string name;
  /// Only a routine's kernel has a `Const` of a struct.
  std::vector<ParamInfo> params;
  std::vector<StoredVariant> variants;
  /// If so, a launch of the DSL finds a variant by its digest, and `Module::kernel` finds none.
  bool is_routine = false;
};

using ModuleContents = std::vector<KernelContents>;

std::string encode_module(const ModuleContents& module);

/// Throws UsageError with the cause. `subject` names the bytes in it.
ModuleContents decode_module(std::string_view bytes, std::string_view subject);

/// Like `decode_module`, from a file. It reads no more than its header promises.
ModuleContents read_module(const std::string& path);

}  // namespace kiln::detail
