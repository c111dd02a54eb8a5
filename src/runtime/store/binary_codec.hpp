#pragma once

// A Binary as bytes, for the disk cache and for modules.

#include <optional>

#include "core/binary.hpp"

namespace kiln::detail {

/// Every later Kiln launches the modules of this version, so it stands for all of these:
///
/// - the fields of module/contents.cpp and binary_codec.cpp, and the numbers of their enums;
/// - the calling convention of core/binary.hpp: the launch words, FaultRecord, FaultGate, CpuEntry
///   and the push constants, with the records of core/printing.hpp and the tensor maps of
///   core/target/boxes.hpp;
/// - the facts of a Specialization, and the order of a tensor's words, as launch.cpp has them;
/// - what a driver supplies: the alignment of memory, and Vulkan's layout and enabled features.
///
/// To change one, raise this and keep the old way for older files. tests/compatibility/ launches a
/// file of each version.
inline constexpr u64 module_version = 4;

std::string encode(const Binary& binary);

/// Nothing unless the bytes are exactly one well-formed Binary.
std::optional<Binary> decode(std::string_view bytes, u64 version = module_version);

}  // namespace kiln::detail
