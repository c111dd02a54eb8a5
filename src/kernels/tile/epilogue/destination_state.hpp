#pragma once

// The host side of a destination. A Sink is its device side.

#include "kernels/composed.hpp"
#include "kiln/kernels/plan.hpp"

namespace kiln::kernels {

/// What a destination contributes to one launch.
struct Binding {
  /// Encodes all that `make_sink` captures, except the state of the caller's lambda.
  std::string key;
  detail::BoundArguments arguments;
  /// Makes the Sink in the kernel being recorded, where the destination's parameters start at
  /// position `first`. It keeps no argument alive.
  std::function<Sink(size_t first)> make_sink;
  bool calls_lambda = false;
};

/// The memory that a destination touches, for a routine's checks.
struct Footprint {
  std::optional<AnyTensor> output;
  /// The bias is only read, and has the output's shape.
  std::optional<AnyTensor> bias;
  /// What else it may write: its counters, or the arguments of a custom destination.
  std::vector<AnyTensor> others;
};

/// Throws UsageError if the destination writes one of a routine's inputs, or one place twice.
void check_overlap(std::string_view routine, const detail::Queue& queue,
                   const std::vector<AnyTensor>& inputs, const Footprint& footprint);

class DestinationState {
 public:
  virtual ~DestinationState() = default;

  virtual std::optional<Refusal> validate(const OutputPlan& plan, const Target& target) const = 0;
  /// The plan must have passed `validate`. Scratch buffers come from the stream.
  virtual Binding bind(const OutputPlan& plan, const Target& target,
                       const Stream& stream) const = 0;

  virtual Footprint footprint() const = 0;
  /// Whether it adds split-K slices itself.
  virtual bool adds_slices() const { return false; }
  /// Whether a group cannot store to it by itself.
  virtual bool needs_whole_cube() const { return false; }
  /// Whether `retargeted` can make the same destination on copies of its footprint, as a tuning
  /// trial needs.
  virtual bool can_retarget() const { return false; }
  virtual std::shared_ptr<const DestinationState> retargeted(const Footprint& /*footprint*/) const {
    return nullptr;
  }
};

/// Why the routine's shared memory leaves no room for `bytes` more.
std::optional<Refusal> refuse_shared_bytes(const OutputPlan& plan, const Target& target, u64 bytes);

}  // namespace kiln::kernels
