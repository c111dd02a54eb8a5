#pragma once

// A stream's commands on the CPU. They run in order, on the timeline's own thread or on a thread
// that waits for them, whichever comes first. So a launch followed by a wait switches no threads.

#include <chrono>
#include <list>

#include "runtime/drivers/cpu/host_memory.hpp"
#include "runtime/drivers/cpu/worker_pool.hpp"

namespace kiln::detail {

struct CpuTimer : Timer {
  double seconds_since(const Timer& start) const override {
    return std::chrono::duration<double>(time - static_cast<const CpuTimer&>(start).time).count();
  }

  std::chrono::steady_clock::time_point time;
};

struct CpuGraph : Graph {
  explicit CpuGraph(std::span<const Step> recorded);

  std::span<const Step> steps;
  u64 workspace_bytes = 0;
};

/// Does the commands that touch memory. Several timelines may call it at once.
class CpuExecutor {
 public:
  virtual ~CpuExecutor() = default;

  virtual void copy(const command::Copy& copy) = 0;
  virtual void fill(const command::Fill& fill) = 0;
  virtual void dispatch(const command::Dispatch& dispatch, std::byte* workspace) = 0;
};

class CpuTimeline : public Timeline {
 public:
  explicit CpuTimeline(CpuExecutor& executor);

  void submit(const Step& step) override;
  bool is_done(u64 tick) override { return tick <= finished_; }
  void wait(u64 tick) override;

  /// Finishes every command.
  void drain() { wait(submitted_); }
  /// Every timeline must have been drained.
  void before_fork() { mutex_.lock(); }
  void after_fork(bool in_child);

 private:
  struct Slot {
    Command command;
    std::byte* workspace = nullptr;
  };
  using Words = std::array<u64, max_launch_words>;
  static constexpr u64 no_tick = ~u64{0};

  std::byte* workspace_for(const Command& command);
  void start_thread();
  [[noreturn]] void serve();
  void run_through(std::unique_lock<std::mutex>& lock, u64 tick);
  void execute(const Command& command, std::byte* workspace);

  CpuExecutor& executor_;
  std::vector<Slot> slots_{timeline_depth};
  std::unique_ptr<Words[]> words_;
  /// Each is at least twice the last. The old ones stay, for the commands that were given them.
  std::list<Workspace> workspaces_;

  std::mutex mutex_;
  std::condition_variable work_arrived_;
  std::condition_variable progressed_;
  u64 submitted_ = 0;
  std::atomic<u64> finished_ = 0;
  /// The lowest tick that a sleeping waiter wants.
  u64 wanted_ = no_tick;
  /// Some thread is executing commands.
  bool running_ = false;
  bool has_thread_ = false;
  /// The thread will not look for work until it is woken.
  bool asleep_ = false;
};

}  // namespace kiln::detail
