#pragma once

// The state of a Kernel: how to record it, and the variants compiled so far.

#include <atomic>
#include <functional>
#include <mutex>
#include <unordered_map>

#include "frontend/transcript.hpp"
#include "ir/function.hpp"
#include "kiln/frontend/kernel.hpp"
#include "runtime/launch/launch.hpp"

namespace kiln::detail {

class KernelState : public Launchable {
 public:
  using Record = std::function<ir::Function(const Specialization&)>;

  /// A kernel keeps this many variants, and then drops the one that was launched longest ago.
  static constexpr size_t most_variants = 1024;

  /// `run` runs the body with no recorder. It is empty if the body reads no state that changes.
  KernelState(std::string name, std::vector<ParamInfo> params, Location location, Record record,
              std::function<void()> run = {});
  ~KernelState() override;

  Location location() const { return location_; }

  /// Runs the body, and gives its verified IR.
  ir::Function record(const Specialization& variant) const;

  /// Whether the body has blocks and no code for units, so that `Grid::blocks` can launch it.
  bool has_only_blocks(Specialization variant) const;

  /// The program for these facts and for what the body records now, compiled if it is new.
  ///
  /// With KILN_RERECORD=1, a body that promises to read no host state is recorded again, and this
  /// throws if its IR has changed.
  Choice choose(DeviceState& device, const Specialization& facts, Location caller) override;

  /// The specialisation of each variant that the kernel keeps. Each points into its variant.
  std::vector<Specialization> specializations();

 private:
  struct Variant {
    DeviceState* device = nullptr;
    /// `facts.arguments` points into `arguments`.
    Specialization facts;
    std::vector<ArgumentFacts> arguments;
    std::vector<std::shared_ptr<const void>> objects;
    /// Empty unless each launch runs the body.
    Transcript transcript;
    u64 last_launch = 0;

    std::mutex compiling;
    std::atomic<bool> ready = false;
    std::shared_ptr<const Program> program;
    /// Unless it is empty, the program is from a module, and assumes only this.
    std::span<const ArgumentFacts> assumed;
    /// Whether the grid gave it a number of units, though the kernel has only blocks.
    bool ignores_units = false;
    /// If nothing had its code: one more than the number of modules that were loaded then.
    std::atomic<size_t> missed_among = 0;
    /// Empty unless each launch is to record again.
    std::string recorded_text;
  };
  using Held = std::shared_ptr<Variant>;

  /// What a launch asks for.
  struct Request {
    DeviceState& device;
    const Specialization& facts;
    size_t hash;
    Location caller;
  };

  struct Difference {
    const char* what;
    /// Counts from 1. It is 0 if the difference is not in an argument.
    size_t argument = 0;
  };

  size_t hash(const Specialization& variant) const;
  std::optional<Difference> difference(const Specialization& a, const Specialization& b) const;

  // These three need the mutex.
  /// The latest variant with the request's facts whose transcript passes the test, or null.
  template <class Test>
  Held find(const Request& request, const Test& test);
  Held add(const Request& request, Transcript transcript, const std::optional<Mismatch>& mismatch);
  void explain_new_variant(const Request& request, const std::optional<Mismatch>& mismatch);

  /// Gives the variant its program, from a module or from the compiler. It needs `compiling`.
  void load(Variant& variant, const Request& request, ir::Function function) const;
  /// Throws as `load` would, without recording again, if it has failed for want of a compiler.
  void refuse_known_miss(const Variant& variant, const Request& request) const;

  /// Runs the body against the variants' transcripts, and gives the variant that recorded the same
  /// calls. If none did, it gives null and sets `mismatch`.
  Held follow(const Request& request, std::optional<Mismatch>& mismatch);
  Held record_anew(const Request& request, const std::optional<Mismatch>& mismatch);
  /// Finds or compiles a variant without running the body each time, for a kernel that reads no
  /// host state.
  Held find_by_facts(const Request& request);
  void compare_with_new_recording(const Variant& variant, const Specialization& facts) const;

  Location location_;
  Record record_;
  std::function<void()> run_;
  std::mutex mutex_;
  std::unordered_multimap<size_t, Held> variants_;
  Held newest_;
  u64 launches_ = 0;
  u64 variants_made_ = 0;
  /// How many variants in a row were made only because a number had changed.
  u64 changed_numbers_ = 0;
};

/// A kernel that launches IR as it stands, with the cube shape that the IR names.
std::shared_ptr<KernelState> kernel_from_ir(ir::Function function);

/// Every kernel that exists now, oldest first.
std::vector<KernelState*> live_kernels();

}  // namespace kiln::detail
