#include "runtime/drivers/cpu/worker_pool.hpp"

namespace kiln::detail {

WorkerPool::WorkerPool(unsigned size) {
  for (unsigned worker = 1; worker < size; ++worker) {
    threads_.emplace_back([this, worker] { serve(worker); });
  }
}

WorkerPool::~WorkerPool() {
  {
    const std::scoped_lock lock(mutex_);
    stopping_ = true;
  }
  wake_.notify_all();
  for (std::thread& thread : threads_) {
    thread.join();
  }
}

void WorkerPool::run(Call call, const void* context) {
  std::unique_lock lock(mutex_);
  call_ = call;
  context_ = context;
  ++jobs_started_;
  lock.unlock();
  wake_.notify_all();
  call(context, 0);
  lock.lock();
  call_ = nullptr;
  idle_.wait(lock, [&] { return busy_ == 0; });
}

void WorkerPool::serve(unsigned worker) {
  unsigned long last_job = 0;
  std::unique_lock lock(mutex_);
  while (true) {
    wake_.wait(lock, [&] { return stopping_ || (call_ != nullptr && last_job != jobs_started_); });
    if (stopping_) {
      return;
    }
    last_job = jobs_started_;
    const Call call = call_;
    const void* context = context_;
    ++busy_;
    lock.unlock();
    call(context, worker);
    lock.lock();
    if (--busy_ == 0) {
      idle_.notify_one();
    }
  }
}

}  // namespace kiln::detail
