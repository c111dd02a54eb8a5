#include "runtime/drivers/check/launch_threads.hpp"

#include <condition_variable>
#include <mutex>

#include "runtime/process/threads.hpp"

namespace kiln::detail {

struct LaunchThreads::State {
  void serve(unsigned thread) {
    std::unique_lock lock(mutex);
    for (u64 served = 0;;) {
      posted.wait(lock, [&] { return is_closed || (work != nullptr && round != served); });
      if (is_closed) {
        return;
      }
      served = round;
      const auto& own = *work;
      ++busy_threads;
      lock.unlock();
      own(thread);
      lock.lock();
      if (--busy_threads == 0) {
        idle.notify_one();
      }
    }
  }

  std::mutex mutex;
  std::condition_variable posted;
  std::condition_variable idle;
  /// Null once the caller has done its part: it does not wait for a thread that has yet to wake.
  const std::function<void(unsigned)>* work = nullptr;
  u64 round = 0;
  unsigned busy_threads = 0;
  bool is_closed = false;
};

LaunchThreads::~LaunchThreads() {
  if (state_ != nullptr) {
    const std::scoped_lock lock(state_->mutex);
    state_->is_closed = true;
    state_->posted.notify_all();
  }
}

void LaunchThreads::run(const std::function<void(unsigned)>& work) {
  if (state_ == nullptr) {
    state_ = std::make_shared<State>();
    // Fewer threads give the same result.
    unsigned thread = 1;
    while (thread < count_ && start_thread([state = state_, thread] { state->serve(thread); })) {
      ++thread;
    }
  }
  std::unique_lock lock(state_->mutex);
  state_->work = &work;
  ++state_->round;
  lock.unlock();
  state_->posted.notify_all();
  work(0);
  lock.lock();
  state_->work = nullptr;
  state_->idle.wait(lock, [&] { return state_->busy_threads == 0; });
}

}  // namespace kiln::detail
