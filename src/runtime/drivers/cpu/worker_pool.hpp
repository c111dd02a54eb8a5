#pragma once

#include <condition_variable>
#include <mutex>
#include <thread>
#include <vector>

namespace kiln::detail {

/// Runs one job at a time on a fixed set of threads, which sleep while there is none.
class WorkerPool {
 public:
  /// `size` counts the calling thread.
  explicit WorkerPool(unsigned size);
  WorkerPool(const WorkerPool&) = delete;
  WorkerPool& operator=(const WorkerPool&) = delete;
  ~WorkerPool();

  /// Calls `job(0)` here, and `job(worker)` on each other thread that wakes before that returns.
  /// So a job must share out its work as it goes. Returns when all those calls have.
  template <class Job>
  void run(const Job& job) {
    run([](const void* context, unsigned worker) { (*static_cast<const Job*>(context))(worker); },
        &job);
  }

 private:
  using Call = void (*)(const void* context, unsigned worker);

  void run(Call call, const void* context);
  void serve(unsigned worker);

  std::mutex mutex_;
  std::condition_variable wake_;
  std::condition_variable idle_;
  Call call_ = nullptr;
  const void* context_ = nullptr;
  unsigned long jobs_started_ = 0;
  unsigned busy_ = 0;
  bool stopping_ = false;
  std::vector<std::thread> threads_;
};

}  // namespace kiln::detail
