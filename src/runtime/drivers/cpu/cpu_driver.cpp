#include <sched.h>

#include <thread>

#include "core/format.hpp"
#include "core/settings.hpp"
#include "core/targets.hpp"
#include "kiln/core/error.hpp"
#include "runtime/discovery.hpp"
#include "runtime/drivers/cpu/cpu_timeline.hpp"

namespace kiln::detail {
namespace {

class CpuDriver : public Driver {
 public:
  explicit CpuDriver(unsigned threads) : workers_(threads) {}

  std::optional<Allocation> allocate(Space space, u64 bytes) override {
    return allocate_host(space, bytes);
  }
  void release(const Allocation& allocation) override { release_host(allocation); }

  std::unique_ptr<Timeline> new_timeline() override {
    auto timeline = std::make_unique<CpuTimeline>(workers_);
    timelines_.push_back(timeline.get());
    return timeline;
  }

  std::shared_ptr<const Program> load(Binary binary) override {
    return std::make_shared<CpuProgram>(std::move(binary));
  }
  std::unique_ptr<Timer> new_timer() override { return std::make_unique<CpuTimer>(); }
  std::unique_ptr<Graph> prepare(std::span<const Step> steps) override {
    return std::make_unique<CpuGraph>(steps);
  }

  /// A child has none of the threads, so it must inherit no work that is half done.
  void before_fork() override {
    for (CpuTimeline* timeline : timelines_) {
      timeline->drain();
    }
    for (CpuTimeline* timeline : timelines_) {
      timeline->before_fork();
    }
    workers_.before_fork();
  }

  void after_fork(bool in_child) override {
    workers_.after_fork(in_child);
    for (CpuTimeline* timeline : timelines_) {
      timeline->after_fork(in_child);
    }
  }

 private:
  WorkerPool workers_;
  std::vector<CpuTimeline*> timelines_;
};

unsigned usable_cores() {
  cpu_set_t allowed;
  return sched_getaffinity(0, sizeof allowed, &allowed) == 0
             ? CPU_COUNT(&allowed)
             : std::max(1U, std::thread::hardware_concurrency());
}

}  // namespace

std::vector<FoundDevice> find_cpu_devices() {
  const Target target = Target::named("cpu");
  if (!host_runs(target)) {
    throw DeviceError(format("this processor cannot run {}. Unset KILN_CPU_ISA", target.name));
  }
  const auto threads =
      unsigned(number_setting("KILN_CPU_THREADS", 1, 4096).value_or(usable_cores()));
  return {{.name = "cpu",
           .description =
               format("{}, {} threads, planes of {}", target.name, threads, target.plane_dim),
           .target = target,
           .open = [threads] { return std::make_unique<CpuDriver>(threads); }}};
}

}  // namespace kiln::detail
