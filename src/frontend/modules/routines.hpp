#pragma once

// How a kernel of the DSL finds its code in a module.
//
// The small runtime has the recorder and the library, but no compiler. So a routine plans and
// records as ever, and a stored variant serves the launch if it was compiled from the same IR.
// A variant that differs in anything cannot be taken by mistake, whatever the kernel captures.

#include <functional>

#include "frontend/kernel_state.hpp"
#include "kiln/core/error.hpp"

namespace kiln::detail {

/// Names a recording, whatever files and lines it came from.
std::string digest_of(const ir::Function& recording);

/// How many modules `load_routines` has loaded.
size_t loaded_modules();

/// The code of a loaded module for what the kernel records at this launch.
std::optional<Launchable::Choice> find_loaded(const KernelState& kernel, DeviceState& device,
                                              const Specialization& launch);

/// No loaded module has a kernel, and there is no compiler. Nothing of that launch was queued.
class MissingKernel : public UsageError {
 public:
  using UsageError::UsageError;
};

[[noreturn]] void throw_missing(const KernelState& kernel, const DeviceState& device,
                                const Specialization& launch, Location caller);

/// While it lives, `build_routines` sees each launch on a device. There is one at a time.
class RoutineBuild {
 public:
  using Keep = std::function<void(const KernelState&, const Specialization&)>;

  RoutineBuild(const DeviceState& device, bool has_fallbacks, Keep keep);
  RoutineBuild(const RoutineBuild&) = delete;
  RoutineBuild& operator=(const RoutineBuild&) = delete;
  ~RoutineBuild();

  /// Null unless a module is being built on that device.
  static const RoutineBuild* on(const DeviceState& device);

  bool has_fallbacks() const { return has_fallbacks_; }
  void keep(const KernelState& kernel, const Specialization& launch) const;

 private:
  bool has_fallbacks_;
  Keep keep_;
  mutable std::mutex mutex_;
};

/// Which plan of kiln/frontend/general_plan.hpp the routine on this thread is following.
enum class Planning : u8 { none, exact, general };

Planning& current_planning();

}  // namespace kiln::detail
