#include "runtime/drivers/cpu/cpu_driver.hpp"

#include <algorithm>
#include <cstring>

#include "core/format.hpp"
#include "core/host_processor.hpp"
#include "core/settings.hpp"
#include "core/target/targets.hpp"
#include "kiln/core/error.hpp"
#include "runtime/discovery.hpp"
#include "runtime/process/cores.hpp"

namespace kiln::detail {
namespace {

std::byte* bytes_of(const Region& region) {
  return reinterpret_cast<std::byte*>(region.address());
}

}  // namespace

// A runner thread can block on another stream, so even a small machine gets many.
CpuDriver::CpuDriver(unsigned threads)
    : workers_(threads), runners_(std::clamp(threads, 16U, 32U)) {}

std::optional<Allocation> CpuDriver::allocate(Space space, u64 bytes) {
  return allocate_host(space, bytes);
}

void CpuDriver::release(const Allocation& allocation) {
  release_host(allocation);
}

std::unique_ptr<Timeline> CpuDriver::new_timeline() {
  CpuExecutor& executor = *this;
  auto timeline = std::make_unique<CpuTimeline>(executor, runners_);
  timelines_.push_back(timeline.get());
  return timeline;
}

std::shared_ptr<const Program> CpuDriver::load(Binary binary) {
  return std::make_shared<CpuProgram>(std::move(binary));
}

std::unique_ptr<Timer> CpuDriver::new_timer() {
  return std::make_unique<CpuTimer>();
}

std::unique_ptr<Graph> CpuDriver::prepare(std::span<const Step> steps) {
  return std::make_unique<CpuGraph>(steps);
}

/// A forked child has none of the threads, so it must inherit no work that is half done.
void CpuDriver::before_fork() {
  for (CpuTimeline* timeline : timelines_) {
    timeline->drain();
  }
  for (CpuTimeline* timeline : timelines_) {
    timeline->before_fork();
  }
  runners_.before_fork();
  workers_.before_fork();
}

void CpuDriver::after_fork(bool in_child) {
  workers_.after_fork(in_child);
  runners_.after_fork(in_child);
  for (CpuTimeline* timeline : timelines_) {
    timeline->after_fork(in_child);
  }
}

void CpuDriver::copy(const command::Copy& copy) {
  std::memcpy(bytes_of(copy.to), bytes_of(copy.from), copy.to.bytes);
}

void CpuDriver::fill(const command::Fill& fill) {
  if (fill.width == 1) {
    std::memset(bytes_of(fill.to), int(fill.pattern), fill.to.bytes);
    return;
  }
  std::array<u32, 64> run;
  run.fill(fill.width == 2 ? fill.pattern * 0x10001 : fill.pattern);
  std::byte* to = bytes_of(fill.to);
  for (u64 runs = fill.to.bytes / sizeof run; runs > 0; --runs, to += sizeof run) {
    std::memcpy(to, run.data(), sizeof run);
  }
  std::memcpy(to, run.data(), fill.to.bytes % sizeof run);
}

command::Dispatch CpuDriver::with_own_grid(command::Dispatch dispatch,
                                           std::array<u64, max_launch_words>& words) {
  const u32 grid_word = dispatch.program->binary().grid_word;
  if (grid_word == 0) {
    return dispatch;
  }
  std::ranges::copy(dispatch.words, words.begin());
  dispatch.words = std::span(words).first(dispatch.words.size());
  const auto* counts = reinterpret_cast<const u32*>(words.at(grid_word));
  Index room = most_buffer_grid_cubes;
  for (size_t axis = 0; axis < 3; ++axis) {
    const Index count = axis < words.at(grid_word + 1) ? std::min<Index>(counts[axis], room) : 1;
    words.at(word_cube_count + axis) = dispatch.cubes.at(axis) = count;
    room /= std::max<Index>(count, 1);
  }
  return dispatch;
}

void CpuDriver::dispatch(const command::Dispatch& dispatch, std::byte* workspace) {
  std::array<u64, max_launch_words> words;
  const command::Dispatch own = with_own_grid(dispatch, words);
  if (std::ranges::count(own.cubes, 0) == 0) {
    workers_.run(own, workspace);
  }
}

std::vector<FoundDevice> find_cpu_devices() {
  Target target = Target::named("cpu");
  if (!host_runs(target)) {
    throw DeviceError(format("this processor cannot run {}. Unset KILN_CPU_ISA", target.name));
  }
  const auto threads =
      unsigned(number_setting("KILN_CPU_THREADS", 1, 4096).value_or(usable_cores()));
  target.multiprocessors = threads;
  return {{.name = "cpu",
           .description = format("{}, {} threads, planes of {}, on {}", target.name, threads,
                                 target.plane_dim, host_processor_name()),
           .target = target,
           .open = [threads] { return std::make_unique<CpuDriver>(threads); }}};
}

}  // namespace kiln::detail
