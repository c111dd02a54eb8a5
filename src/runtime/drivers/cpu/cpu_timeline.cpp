#include "runtime/drivers/cpu/cpu_timeline.hpp"

#include <algorithm>
#include <bit>
#include <system_error>
#include <thread>
#include <utility>

#include "core/format.hpp"
#include "kiln/core/error.hpp"

namespace kiln::detail {
namespace {

/// Waking a thread costs more than a small launch. So while commands keep coming the timeline's
/// thread looks for them this often, and needs no waking.
constexpr std::chrono::microseconds nap{200};

u64 workspace_bytes_of(const Command& command) {
  if (const auto* dispatch = std::get_if<command::Dispatch>(&command)) {
    return cube_bytes(dispatch->program->binary());
  }
  const auto* replay = std::get_if<command::Replay>(&command);
  return replay != nullptr ? static_cast<const CpuGraph*>(replay->graph)->workspace_bytes : 0;
}

}  // namespace

CpuGraph::CpuGraph(std::span<const Step> recorded) : steps(recorded) {
  for (const Step& step : steps) {
    workspace_bytes = std::max(workspace_bytes, workspace_bytes_of(step.command));
  }
}

CpuTimeline::CpuTimeline(CpuExecutor& executor)
    : executor_(executor), words_(std::make_unique_for_overwrite<Words[]>(timeline_depth)) {}

void CpuTimeline::submit(const Step& step) {
  const u64 index = (submitted_ + 1) % timeline_depth;
  Slot& slot = slots_[index];
  slot = {step.command, workspace_for(step.command)};
  if (auto* dispatch = std::get_if<command::Dispatch>(&slot.command)) {
    std::ranges::copy(dispatch->words, words_[index].begin());
    dispatch->words = std::span(words_[index]).first(dispatch->words.size());
  }
  std::unique_lock lock(mutex_);
  if (!has_thread_) {
    start_thread();
  }
  ++submitted_;
  if (std::exchange(asleep_, false)) {
    lock.unlock();
    work_arrived_.notify_one();
  }
}

void CpuTimeline::wait(u64 tick) {
  std::unique_lock lock(mutex_);
  while (finished_ < tick && running_) {
    wanted_ = std::min(wanted_, tick);
    progressed_.wait(lock);
  }
  if (finished_ < tick) {
    run_through(lock, tick);
    if (finished_ < submitted_ && std::exchange(asleep_, false)) {
      work_arrived_.notify_one();
    }
  }
}

void CpuTimeline::after_fork(bool in_child) {
  if (in_child) {
    // The threads are gone. The old objects count them as waiters, so cannot even be destroyed.
    has_thread_ = false;
    std::construct_at(&work_arrived_);
    std::construct_at(&progressed_);
  }
  mutex_.unlock();
}

std::byte* CpuTimeline::workspace_for(const Command& command) {
  const u64 bytes = workspace_bytes_of(command);
  if ((workspaces_.empty() || !workspaces_.back().holds(bytes)) &&
      !workspaces_.emplace_back(std::bit_ceil(bytes)).holds(bytes)) {
    workspaces_.pop_back();
    throw DeviceError(format("the device 'cpu' is out of memory for a cube's {} bytes.", bytes));
  }
  return workspaces_.back().data();
}

void CpuTimeline::start_thread() {
  try {
    std::thread([this] { serve(); }).detach();
  } catch (const std::system_error& error) {
    throw DeviceError(format("the device 'cpu' cannot start a thread: {}.", error.what()));
  }
  has_thread_ = true;
}

void CpuTimeline::serve() {
  std::unique_lock lock(mutex_);
  for (u64 seen = 0;;) {
    if (!running_ && finished_ < submitted_) {
      run_through(lock, submitted_);
    } else if (std::exchange(seen, submitted_) != submitted_) {
      work_arrived_.wait_for(lock, nap);
    } else {
      asleep_ = true;
      work_arrived_.wait(lock);
    }
  }
}

void CpuTimeline::run_through(std::unique_lock<std::mutex>& lock, u64 tick) {
  running_ = true;
  while (running_) {
    const Slot& slot = slots_[(finished_ + 1) % timeline_depth];
    lock.unlock();
    execute(slot.command, slot.workspace);
    lock.lock();
    running_ = ++finished_ < tick;
    // When this thread stops, a waiter that wants more takes over.
    if (wanted_ != no_tick && (finished_ >= wanted_ || !running_)) {
      wanted_ = no_tick;
      progressed_.notify_all();
    }
  }
}

void CpuTimeline::execute(const Command& command, std::byte* workspace) {
  std::visit(
      Overloaded{
          [](const command::Marker&) {},
          [&](const command::Copy& copy) { executor_.copy(copy); },
          [&](const command::Fill& fill) { executor_.fill(fill); },
          [&](const command::Dispatch& dispatch) { executor_.dispatch(dispatch, workspace); },
          [&](const command::Replay& replay) {
            for (const Step& step : static_cast<const CpuGraph*>(replay.graph)->steps) {
              execute(step.command, workspace);
            }
          },
          [](const command::Stamp& stamp) {
            static_cast<CpuTimer*>(stamp.timer)->time = std::chrono::steady_clock::now();
          },
          [](const command::Wait& other) { other.timeline->wait(other.tick); },
          [](const command::HostCall& call) { call.function(call.data); },
      },
      command);
}

}  // namespace kiln::detail
