#pragma once

// Makes the variants of a module.

#include "frontend/kernel_state.hpp"
#include "runtime/module/contents.hpp"

namespace kiln::detail {

/// Records and compiles a variant, and finds what its code asks of a launch and of a device.
StoredVariant compile_to_store(const KernelState& kernel, const Specialization& variant);

/// Makes a launch that of a fallback: any alignment, strides, overlap and size. `facts` are those
/// of its arguments.
void assume_least(std::span<const ParamInfo> params, Specialization& launch,
                  std::span<ArgumentFacts> facts);

/// Adds a variant, which replaces any for the same devices and launches.
void keep_variant(StoredVariant variant, KernelContents& kernel);

}  // namespace kiln::detail
