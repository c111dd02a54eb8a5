#pragma once

#include <chrono>
#include <condition_variable>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include "core/failure.hpp"
#include "core/random.hpp"

namespace emulator {

/// Something that a stream or a graph does.
struct Operation {
  /// May be empty. A `Failure` that it throws becomes the sticky error of its context.
  std::function<void()> work;
  bool is_host_function = false;
  /// Its share of a stream's queue, which grows with the memory that it holds.
  std::size_t weight = 1;
  CUmodule module = nullptr;
};

struct Task;
using TaskPtr = std::shared_ptr<Task>;

/// One run of an operation, and what must be done before it.
struct Task {
  enum State { queued, running, done };

  Operation operation;
  std::vector<TaskPtr> after;
  std::shared_ptr<CUresult> context_error;
  State state = queued;
  int polls = 0;
  std::chrono::steady_clock::time_point finished;
};

/// Runs a task only when something needs it, and its prerequisites in a random order.
///
/// Device work runs on the thread that needs it, under the driver's lock, which every call here
/// requires. Host functions run on a thread of their own, without the lock.
class Scheduler {
 public:
  Scheduler(std::mutex& lock, Random& random, std::string& last_failure)
      : lock_(lock), random_(random), last_failure_(last_failure) {}

  TaskPtr add(Operation operation, std::vector<TaskPtr> after, std::shared_ptr<CUresult> error);
  /// Gives up the lock while it waits for a host function.
  void complete(const TaskPtr& task) { advance(task, true); }
  /// Whether a task is done. It is not at first, but asking again and again gets it done.
  bool poll(const TaskPtr& task);

  static bool is_in_host_function();

 private:
  void advance(TaskPtr goal, bool may_wait);
  void run(const TaskPtr& task);
  void serve_host_functions();

  std::mutex& lock_;
  Random& random_;
  std::string& last_failure_;
  std::condition_variable_any changed_;
  bool has_thread_ = false;
  std::deque<TaskPtr> ready_host_functions_;
  /// A program may wait for a host function without calling the driver, so each has a deadline.
  std::deque<std::pair<std::chrono::steady_clock::time_point, TaskPtr>> deadlines_;
};

}  // namespace emulator
