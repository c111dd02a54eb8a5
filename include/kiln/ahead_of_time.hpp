#pragma once

// The library's routines without a compiler. One program builds their kernels into a module, and
// another loads that and makes the same calls with the small runtime. See docs/ahead-of-time.md.

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "kiln/runtime/device.hpp"

namespace kiln {

/// The targets of a list such as `cpu,sm_80`. `cpu` stands for every instruction set of this
/// machine's architecture, and `vulkan` for every width of plane.
std::vector<Target> targets_named(std::string_view list);

/// How `build_routines` fills its module.
struct RoutineBuildOptions {
  /// Keep what the file holds already.
  bool adds = false;
  /// Also build the general kernels, which take other sizes, alignments and strides.
  bool has_fallbacks = true;
};

/// Compiles every kernel that `calls` launches, and writes them to a `.kbin` file.
///
/// `calls` runs once for each target, on a device that computes nothing. Its buffers have no
/// memory, so they may be of any size, and what is read from them has no meaning. This needs
/// kiln::kiln: with the small runtime it throws UsageError.
void build_routines(const std::string& path, const std::vector<Target>& targets,
                    const std::function<void(const Device&)>& calls,
                    const RoutineBuildOptions& options = {});

/// From now on, routines and kernels take their code from this module where it has it, on every
/// device and thread. A process may load several. Throws as `Module::load` does, or if the module
/// has no routines.
void load_routines(const std::string& path);
/// The same from a file's contents, which the caller may free on return.
void load_routines(std::span<const std::byte> contents);

}  // namespace kiln
