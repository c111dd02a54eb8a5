// Runs a program's calls on a stand-in for each target, and compiles what they launch.

#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <set>

#include "core/files.hpp"
#include "core/format.hpp"
#include "frontend/building/stored_variant.hpp"
#include "frontend/modules/routines.hpp"
#include "kiln/ahead_of_time.hpp"
#include "runtime/jit/stand_in.hpp"
#include "runtime/module/matching.hpp"

namespace kiln {
namespace {

namespace fs = std::filesystem;
using detail::ArgumentFacts;
using detail::KernelContents;
using detail::KernelState;
using detail::Specialization;

/// Adds the launches on one target to a module.
class Collector {
 public:
  Collector(detail::ModuleContents& module, bool has_fallbacks)
      : module_(module), has_fallbacks_(has_fallbacks) {}

  void operator()(const KernelState& kernel, Specialization launch) {
    store(kernel, launch);
    // An exact plan's fallback is the general plan.
    if (!has_fallbacks_ || detail::current_planning() == detail::Planning::exact) {
      return;
    }
    std::vector<ArgumentFacts> facts(launch.arguments.begin(), launch.arguments.end());
    launch.arguments = facts;
    try {
      for (ArgumentFacts& each : facts) {
        each.has_aligned_rows = false;
      }
      store(kernel, launch);
      assume_least(kernel.params(), launch, facts);
      store(kernel, launch);
    } catch (const UsageError&) {  // NOLINT(bugprone-empty-catch): it needs what it assumed.
    }
  }

 private:
  KernelContents& entry_for(const KernelState& kernel) {
    const auto known = std::ranges::find_if(module_, [&](const KernelContents& each) {
      return each.is_routine && each.name == kernel.name() &&
             are_alike(each.params, kernel.params());
    });
    return known != module_.end() ? *known
                                  : module_.emplace_back(KernelContents{
                                        .name = kernel.name(),
                                        .params = kernel.params(),
                                        .is_routine = true,
                                    });
  }

  void store(const KernelState& kernel, const Specialization& launch) {
    const std::string digest = detail::digest_of(kernel.record(launch));
    detail::StoredVariant variant = {
        .needs = {launch.target->name},
        .cube = launch.cube,
        .small = launch.small,
        .distinct = launch.distinct,
        .has_buffer_grid = launch.has_buffer_grid,
        .arguments = {launch.arguments.begin(), launch.arguments.end()},
        .digest = digest};
    if (!seen_.insert(digest + describe(variant, kernel.params())).second) {
      return;
    }
    // The facts stay those of the recording, even if its code uses fewer: a launch repeats it.
    detail::StoredVariant compiled = compile_to_store(kernel, launch);
    variant.needs = std::move(compiled.needs);
    variant.binary = std::move(compiled.binary);
    keep_variant(std::move(variant), entry_for(kernel));
  }

  detail::ModuleContents& module_;
  bool has_fallbacks_;
  std::set<std::string> seen_;
};

/// A failure leaves the old file as it was.
void write_module(const std::string& path, const detail::ModuleContents& module) {
  try {
    const fs::path destination = fs::weakly_canonical(fs::absolute(path));
    if (access(destination.parent_path().c_str(), W_OK) != 0) {
      throw std::system_error(errno, std::generic_category());
    }
    const TemporaryFolder folder(destination.parent_path());
    std::ofstream file(folder.path() / "module", std::ios::binary);
    file << encode_module(module);
    file.close();
    if (!file) {
      throw std::system_error(errno, std::generic_category());
    }
    fs::rename(folder.path() / "module", destination);
  } catch (const std::system_error& error) {
    throw UsageError(format("cannot write '{}': {}.", path, error.code().message()));
  }
}

}  // namespace

void build_routines(const std::string& path, const std::vector<Target>& targets,
                    const std::function<void(const Device&)>& calls,
                    const RoutineBuildOptions& options) {
  if (!path.ends_with(".kbin")) {
    throw UsageError(format("a module's name ends in .kbin, and '{}' does not.", path));
  }
  if (targets.empty()) {
    throw UsageError("build_routines needs at least one target.");
  }
  detail::ModuleContents module;
  if (options.adds && fs::exists(path)) {
    module = detail::read_module(path);
  }
  for (const Target& target : targets) {
    jit::StandIn& stand_in = jit::StandIn::open(target);
    const Device device = stand_in.device();
    const detail::RoutineBuild build(detail::DeviceAccess::state(device), options.has_fallbacks,
                                     Collector(module, options.has_fallbacks));
    calls(device);
    device.wait();
    if (stand_in.take_kernels().empty()) {
      throw UsageError(
          "the stated calls launch no kernel: they are empty, or not on the device that is given.");
    }
  }
  write_module(path, module);
}

}  // namespace kiln
