#pragma once

#include <memory>

#include "ir/interpreter/interpreter.hpp"

namespace kiln::detail {

/// The threads that help with one launch. They start at the first `run`, and end when this is
/// destroyed, so a launch that the interpreter keeps to one thread starts none.
class LaunchThreads : public ir::Threads {
 public:
  /// `count` includes the calling thread.
  explicit LaunchThreads(unsigned count) : count_(count) {}
  LaunchThreads(const LaunchThreads&) = delete;
  LaunchThreads& operator=(const LaunchThreads&) = delete;
  ~LaunchThreads() override;

  unsigned count() const override { return count_; }
  void run(const std::function<void(unsigned)>& work) override;

 private:
  struct State;

  unsigned count_;
  /// The threads are detached, so they share its ownership.
  std::shared_ptr<State> state_;
};

}  // namespace kiln::detail
