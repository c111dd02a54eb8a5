#pragma once

// A *plan* looks at real tensors and a target on the host, and queues nothing.

#include <variant>

#include "kiln/kernels/destination.hpp"

namespace kiln::kernels {

/// What a planned kernel will store.
struct OutputPlan {
  /// The elements of the dense output, which a destination must cover exactly.
  Index size() const;
  /// How many cube tiles cover the output.
  Index boxes() const;

  /// A batch of matrices.
  std::vector<Index> shape;
  /// The type of the sums, and the line width in which they are stored. That width divides the
  /// columns of a tile and of a matrix.
  ElementType line;
  /// The rows of a cube's tile.
  Index box_rows = 1;
  /// Its columns.
  Index box_columns = 1;
  /// The number of split-K slices: how many cubes contribute to each element.
  Index parts = 1;
  /// The shared memory that the routine itself holds while it stores.
  u64 shared_bytes = 0;
  /// Whether it stores through a GroupDrain. Each group then calls `Sink::tile` by itself, and may
  /// do so many times.
  bool is_drained_by_groups = false;
};

/// What a SinkLaunch is made of, apart from its code.
struct Routine {
  /// The kernel's name.
  std::string name;
  /// Identifies the kernel if `options.reads_host_state` is false, and is otherwise ignored. Bodies
  /// of one type are then told apart by it alone, so it must encode all that they capture.
  std::string key;
  /// The target that it was planned for.
  Target target;
  /// The grid to launch.
  Grid grid;
  /// What it stores.
  OutputPlan output;
  /// Without `checked`, the plan must guarantee that the body's accesses are in bounds.
  KernelOptions options;
};

/// A kernel that is planned, and has its inputs, but no output yet.
class SinkLaunch {
 public:
  /// `body` takes `const Sink&` and then parameters as a kernel does, one for each of the
  /// `arguments`. It runs at each launch as a kernel's does, and must capture no buffer.
  template <class Body, class... Arguments>
  SinkLaunch(Routine routine, Body body, const Arguments&... arguments)
      : routine_(std::move(routine)), lambda_(std::move(body), &Body::operator(), arguments...) {}

  /// For Kiln's own use.
  SinkLaunch(Routine routine, detail::BoundLambda<void, Sink> lambda)
      : routine_(std::move(routine)), lambda_(std::move(lambda)) {}

  /// What a destination must take.
  const OutputPlan& output() const { return routine_.output; }

  /// Queues the kernel on a device of the plan's target. If the destination does not suit the
  /// plan, it says why and queues nothing.
  [[nodiscard]] std::optional<Refusal> launch(const detail::Queue& queue,
                                              const Destination& destination) const;

  /// For Kiln's own tools: what `launch` queues. Scratch buffers come from the stream.
  struct Bound {
    std::shared_ptr<detail::KernelState> kernel;
    Grid grid;
    detail::BoundArguments arguments;
    std::function<void()> body;
  };
  /// For Kiln's own tools.
  std::variant<Bound, Refusal> bind(const Stream& stream, const Destination& destination) const;

 private:
  Routine routine_;
  detail::BoundLambda<void, Sink> lambda_;
};

/// A sink launch, or why there is none.
class Plan {
 public:
  /// Either converts to a plan.
  Plan(SinkLaunch launch) : outcome_(std::move(launch)) {}
  Plan(Refusal refusal) : outcome_(std::move(refusal)) {}

  /// Null if the plan can be launched.
  const Refusal* refusal() const { return std::get_if<Refusal>(&outcome_); }

  /// Returns `on_launch(const SinkLaunch&)` or `on_refusal(const Refusal&)`.
  template <class OnLaunch, class OnRefusal>
  auto visit(const OnLaunch& on_launch, const OnRefusal& on_refusal) const {
    if (refusal() != nullptr) {
      return on_refusal(*refusal());
    }
    return on_launch(std::get<SinkLaunch>(outcome_));
  }

  /// Calls SinkLaunch::launch, or returns the plan's own refusal.
  [[nodiscard]] std::optional<Refusal> launch(const detail::Queue& queue,
                                              const Destination& destination) const;

 private:
  std::variant<SinkLaunch, Refusal> outcome_;
};

}  // namespace kiln::kernels
