#include "runtime/drivers/cpu/worker_pool.hpp"

#include <algorithm>
#include <chrono>
#include <thread>

#include "kiln/core/float_mode.hpp"
#include "runtime/drivers/cpu/host_memory.hpp"
#include "runtime/process/threads.hpp"

namespace kiln::detail {
namespace {

using Clock = std::chrono::steady_clock;

/// A grid that takes less than this is over before a sleeping thread could help with it.
constexpr double seconds_worth_waking = 25e-6;
/// A grid that takes less than this is not worth sharing even with a spinning thread.
constexpr double seconds_worth_sharing = 4e-6;
/// Grids often come in quick succession, so a thread spins this long before it sleeps.
constexpr double seconds_to_spin = 100e-6;

double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

void pause_core() {
#ifdef __x86_64__
  __builtin_ia32_pause();
#else
  asm volatile("isb");
#endif
}

/// Spins until `has_happened` is true, or for `seconds_to_spin`. It yields now and then, since
/// other threads may need the core.
template <class Test>
void spin_until(const Test& has_happened) {
  const Clock::time_point start = Clock::now();
  for (unsigned spins = 1; !has_happened() && seconds_since(start) < seconds_to_spin; ++spins) {
    spins % 16 == 0 ? std::this_thread::yield() : pause_core();
  }
}

}  // namespace

struct WorkerPool::Job {
  /// Runs cubes until none is left, and returns how many.
  Index work(std::byte* workspace, FaultRecord& own) {
    Index count = 0;
    for (Index end = 0; end < cubes;) {
      // Runs of cubes suit the prefetchers, and enough of them even out the load. Those of a small
      // grid start at a few cubes, and shrink towards its end.
      const Index left = cubes - next.load(std::memory_order_relaxed);
      const Index length =
          std::max(cubes / (32 * threads), std::clamp<Index>(left / (3 * threads), 1, 16));
      const Index first = next.fetch_add(length);
      if (first >= cubes) {
        break;
      }
      end = std::min(first + length, cubes);
      program.run(words, first, end, workspace, own);
      count += end - first;
    }
    return count;
  }

  /// Each thread keeps the fault of its lowest cube, so the lowest of all is the same every run.
  void note(const FaultRecord& found) {
    if (found.tag != 0 && (fault.tag == 0 || found.cube < fault.cube)) {
      fault = found;
    }
  }

  const CpuProgram& program;
  const u64* words;
  Index cubes;
  Index threads = 1;
  std::atomic<unsigned> helpers = 0;
  FaultRecord fault;
  alignas(64) std::atomic<Index> next = 0;
};

void WorkerPool::run(const command::Dispatch& dispatch, std::byte* workspace) {
  const IeeeFloatMode mode;
  const auto& program = static_cast<const CpuProgram&>(*dispatch.program);
  const Index cubes = dispatch.cubes[0] * dispatch.cubes[1] * dispatch.cubes[2];
  Job job{program, dispatch.words.data(), cubes};
  if (cubes == 1 || size_ == 1) {
    program.run(job.words, 0, cubes, workspace, job.fault);
  } else {
    const Clock::time_point start = Clock::now();
    const double expected = program.seconds_per_cube.load(std::memory_order_relaxed);
    Index done = 0;
    double seconds = 0;
    // A grid that looks short is run here, in quarters, in case it proves long this time.
    const double worth = spinning_threads_ > 0 ? seconds_worth_sharing : seconds_worth_waking;
    if (expected >= 0 && expected * double(cubes) < worth) {
      while (done < cubes && seconds < worth) {
        const Index end = std::min(done + (cubes + 3) / 4, cubes);
        program.run(job.words, done, end, workspace, job.fault);
        done = end;
        seconds = seconds_since(start);
      }
    }
    if (done < cubes) {
      job.next = done;
      done += share(job, workspace);
      seconds = seconds_since(start);
    }
    program.seconds_per_cube.store(
        std::max(seconds / double(std::max<Index>(done, 1)), expected / 2),
        std::memory_order_relaxed);
  }
  if (job.fault.tag != 0) {
    auto& record = *reinterpret_cast<FaultRecord*>(job.words[word_fault_record]);
    record = record.tag == 0 ? job.fault : record;
  }
}

Index WorkerPool::share(Job& job, std::byte* workspace) {
  job.threads = size_;
  std::unique_lock lock(mutex_);
  start_threads();
  open_jobs_.push_back(&job);
  lock.unlock();
  ++jobs_opened_;
  job_opened_.notify_all();
  FaultRecord own;
  const Index count = job.work(workspace, own);
  spin_until([&] { return job.helpers == 0; });
  lock.lock();
  std::erase(open_jobs_, &job);
  helper_left_.wait(lock, [&] { return job.helpers == 0; });
  job.note(own);
  return count;
}

void WorkerPool::start_threads() {
  // Fewer threads give the same result.
  while (threads_ + 1 < size_ && start_thread([this] { serve(); })) {
    ++threads_;
  }
}

void WorkerPool::serve() {
  std::optional<Workspace> workspace;
  std::unique_lock lock(mutex_);
  while (job_opened_.wait_for(lock, most_idle_time, [&] { return !open_jobs_.empty(); })) {
    Job& job = **std::ranges::min_element(open_jobs_, {}, [](Job* open) { return +open->helpers; });
    ++job.helpers;
    lock.unlock();
    const u64 bytes = job.program.workspace_bytes();
    if (!workspace || !workspace->holds(bytes)) {
      workspace.emplace(bytes);
    }
    FaultRecord own;
    if (workspace->holds(bytes)) {
      job.work(workspace->data(), own);
    }
    lock.lock();
    job.note(own);
    std::erase(open_jobs_, &job);
    const bool has_more = !open_jobs_.empty();
    const u64 seen = jobs_opened_;
    if (--job.helpers == 0) {
      helper_left_.notify_all();
    }
    if (!has_more) {
      lock.unlock();
      ++spinning_threads_;
      spin_until([&] { return jobs_opened_ != seen; });
      --spinning_threads_;
      lock.lock();
    }
  }
  --threads_;
}

void WorkerPool::after_fork(bool in_child) {
  if (in_child) {
    // A child has none of the threads. The old condition variable still counts them as waiters, so
    // it is overwritten and not destroyed.
    threads_ = 0;
    spinning_threads_ = 0;
    std::construct_at(&job_opened_);
  }
  mutex_.unlock();
}

}  // namespace kiln::detail
