#pragma once

// Programs, timers and graphs on an NVIDIA GPU, and the calls that queue them.

#include "runtime/driver.hpp"
#include "runtime/drivers/cuda/context.hpp"

namespace kiln::detail::cuda {

class CudaProgram : public Program {
 public:
  /// If the driver rejects the PTX, the error holds its log.
  CudaProgram(Context& context, Binary binary);

  FunctionHandle function() const { return function_; }

 private:
  Owned<ModuleHandle> module_;
  FunctionHandle function_ = nullptr;
};

class CudaTimer : public Timer {
 public:
  explicit CudaTimer(Context& context);

  double seconds_since(const Timer& start) const override;
  EventHandle event() const { return event_.get(); }

 private:
  Context& context_;
  Owned<EventHandle> event_;
};

class CudaGraph : public Graph {
 public:
  CudaGraph(Context& context, std::span<const Step> steps);

  GraphExecHandle handle() const { return graph_.get(); }

 private:
  Owned<GraphExecHandle> graph_;
};

/// Queues any command but a wait, which takes an event of a timeline. The context must be current.
void issue(const Context& context, StreamHandle stream, const Command& command);

}  // namespace kiln::detail::cuda
