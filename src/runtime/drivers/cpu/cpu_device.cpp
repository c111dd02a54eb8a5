#include "runtime/drivers/cpu/cpu_device.hpp"

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <map>
#include <utility>

#include "core/float_mode.hpp"
#include "core/format.hpp"
#include "core/settings.hpp"
#include "core/targets.hpp"
#include "kiln/core/error.hpp"
#include "runtime/drivers/cpu/shared_object.hpp"
#include "runtime/drivers/cpu/worker_pool.hpp"

namespace kiln::detail {
namespace {

using Bytes = std::unique_ptr<std::byte, decltype(&std::free)>;

u64 round_up(u64 value, u64 multiple) {
  return (value + multiple - 1) / multiple * multiple;
}

Bytes allocate_bytes(u64 size) {
  const u64 padded = round_up(size + 1, cpu_memory_alignment);
  Bytes bytes(static_cast<std::byte*>(std::aligned_alloc(cpu_memory_alignment, padded)), std::free);
  if (!bytes) {
    throw DeviceError(format("the device 'cpu' is out of memory for {} bytes.", size));
  }
  return bytes;
}

class CpuMemory : public Memory {
 public:
  CpuMemory(DeviceState& device, Bytes bytes)
      : Memory(device, reinterpret_cast<u64>(bytes.get())), bytes_(std::move(bytes)) {}

 private:
  Bytes bytes_;
};

class CpuProgram : public Program {
 public:
  using Program::Program;

  CpuEntry entry() const { return entry_; }

 private:
  SharedObject object_{binary().code, binary().entry};
  CpuEntry entry_ = reinterpret_cast<CpuEntry>(object_.symbol(binary().entry));
};

/// What one worker keeps from launch to launch.
struct alignas(cpu_memory_alignment) Workspace {
  Bytes memory{nullptr, std::free};
  u64 size = 0;
  FaultRecord fault;
};

class CpuDevice : public DeviceState {
 public:
  CpuDevice(Target target, unsigned threads)
      : DeviceState("cpu", std::move(target)), workspaces_(threads), pool_(threads) {}

  std::string description() const override {
    return format("{}, {} threads, planes of {}", target().name, workspaces_.size(),
                  target().plane_dim);
  }

  std::shared_ptr<Memory> allocate(u64 bytes) override {
    return std::make_shared<CpuMemory>(*this, allocate_bytes(bytes));
  }

  void write(const BufferRange& to, const void* from) override {
    const std::scoped_lock lock(mutex_);
    std::copy_n(static_cast<const std::byte*>(from), to.bytes,
                reinterpret_cast<std::byte*>(to.address()));
  }

  void read(const BufferRange& from, void* to) override {
    wait();
    const std::scoped_lock lock(mutex_);
    std::copy_n(reinterpret_cast<const std::byte*>(from.address()), from.bytes,
                static_cast<std::byte*>(to));
  }

  std::shared_ptr<const Program> load(Binary binary) override {
    return std::make_shared<CpuProgram>(std::move(binary));
  }

  void launch(const Program& program, const std::array<Index, 3>& cubes,
              std::span<const LaunchArgument> arguments) override {
    const std::scoped_lock lock(mutex_);
    words_.assign(word_first_argument, 0);
    words_[word_fault_tag] = 1;
    std::ranges::copy(cubes, words_.begin() + word_cube_count);
    for (const LaunchArgument& argument : arguments) {
      if (argument.buffer != nullptr) {
        words_.push_back(BufferAccess::range(*argument.buffer).address());
      }
      words_.push_back(argument.buffer != nullptr ? argument.buffer->size() : argument.bits);
    }
    run(static_cast<const CpuProgram&>(program), cubes[0] * cubes[1] * cubes[2]);
    collect_fault(program.binary());
  }

  void wait() override {
    const std::scoped_lock lock(mutex_);
    if (!fault_.empty()) {
      throw UsageError(std::exchange(fault_, {}));
    }
  }

 private:
  void run(const CpuProgram& program, Index cubes) {
    const u64 shared_bytes = round_up(program.binary().shared_bytes, cpu_memory_alignment);
    const u64 bytes = shared_bytes + program.binary().scratch_bytes;
    for (Workspace& workspace : workspaces_) {
      if (workspace.size < bytes) {
        workspace.memory = allocate_bytes(bytes);
        workspace.size = bytes;
      }
    }
    // Long runs of cubes suit the prefetcher, and enough of them even out the load.
    const Index run_length = std::max<Index>(1, cubes / Index(32 * workspaces_.size()));
    std::atomic<Index> next = 0;
    const auto work = [&](unsigned worker) {
      const IeeeFloatMode mode;
      Workspace& own = workspaces_[worker];
      for (Index first = 0; (first = next.fetch_add(run_length)) < cubes;) {
        program.entry()(words_.data(), first, std::min(first + run_length, cubes), own.memory.get(),
                        own.memory.get() + shared_bytes, &own.fault);
      }
    };
    if (cubes == 1) {
      work(0);
    } else {
      pool_.run(work);
    }
  }

  /// Each worker takes cubes in rising order, so the lowest of their faults is the same every run.
  void collect_fault(const Binary& binary) {
    FaultRecord first;
    for (Workspace& workspace : workspaces_) {
      const FaultRecord fault = std::exchange(workspace.fault, {});
      if (fault.tag != 0 && (first.tag == 0 || fault.cube < first.cube)) {
        first = fault;
      }
    }
    if (first.tag != 0 && fault_.empty()) {
      fault_ = describe_fault(binary, first);
    }
  }

  std::mutex mutex_;
  std::vector<u64> words_;
  std::string fault_;
  std::vector<Workspace> workspaces_;
  WorkerPool pool_;
};

unsigned usable_cores() {
  cpu_set_t allowed;
  return sched_getaffinity(0, sizeof allowed, &allowed) == 0
             ? CPU_COUNT(&allowed)
             : std::max(1U, std::thread::hardware_concurrency());
}

}  // namespace

DeviceState& open_cpu_device() {
  const Target target = Target::named("cpu");
  if (!host_runs(target)) {
    throw DeviceError(format("this processor cannot run {}. Unset KILN_CPU_ISA.", target.name));
  }
  const auto threads =
      unsigned(number_setting("KILN_CPU_THREADS", 1, 4096).value_or(usable_cores()));
  // Never destroyed, since a static Buffer may outlive anything else.
  static auto* const devices = new std::map<std::pair<std::string, unsigned>, CpuDevice>;
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  return devices->try_emplace({target.name, threads}, target, threads).first->second;
}

}  // namespace kiln::detail
