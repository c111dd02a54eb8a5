// The `check` device: the CPU's streams, with the IR interpreter in place of compiled code.

#include <cstring>

#include "core/format.hpp"
#include "core/settings.hpp"
#include "ir/interpreter/interpreter.hpp"
#include "ir/text/text.hpp"
#include "runtime/discovery.hpp"
#include "runtime/drivers/check/launch_threads.hpp"
#include "runtime/drivers/cpu/cpu_driver.hpp"
#include "runtime/process/cores.hpp"

namespace kiln::detail {
namespace {

/// A kernel for the interpreter. It numbers its distinct findings, and a FaultRecord holds that
/// number as its site.
class CheckProgram : public Program {
 public:
  CheckProgram(Binary code, const Target& target)
      : Program(std::move(code)),
        interpreter_(ir::parse(binary().code, binary().kernel_name), target) {}

  const ir::Interpreter& interpreter() const { return interpreter_; }

  u32 number_of(const std::string& finding) const {
    const std::scoped_lock lock(mutex_);
    const auto [entry, is_new] = numbers_.emplace(finding, u32(findings_.size()));
    if (is_new) {
      findings_.push_back(&entry->first);
    }
    return entry->second;
  }

  std::string describe(const FaultRecord& fault) const override {
    const std::scoped_lock lock(mutex_);
    return *findings_.at(fault.site);
  }

 private:
  ir::Interpreter interpreter_;
  mutable std::mutex mutex_;
  mutable std::map<std::string, u32> numbers_;
  mutable std::vector<const std::string*> findings_;
};

/// The host cannot access a buffer directly, so every write to it is a command. Each allocation is
/// followed by shadow memory of the same size, whose bytes say which of its own are initialised.
class CheckDriver : public CpuDriver {
 public:
  CheckDriver(Target target, unsigned threads)
      : CpuDriver(1), target_(std::move(target)), threads_(threads) {}

  bool interprets() const override { return true; }
  Sharing sharing() const override { return Sharing::none; }

  std::optional<Allocation> allocate(Space space, u64 bytes) override {
    if (space == Space::staging) {
      return CpuDriver::allocate(space, bytes);
    }
    const std::optional<Allocation> both = CpuDriver::allocate(space, 2 * bytes);
    if (!both) {
      return std::nullopt;
    }
    const std::scoped_lock lock(mutex_);
    blocks_[both->address] = *both;
    return Allocation{space, bytes, both->address};
  }

  void release(const Allocation& allocation) override {
    const std::scoped_lock lock(mutex_);
    CpuDriver::release(allocation.space == Space::staging
                           ? allocation
                           : blocks_.extract(allocation.address).mapped());
  }

  void forget_contents(const Allocation& allocation) override {
    clear_host(reinterpret_cast<std::byte*>(shadow_of(allocation.address)), allocation.bytes);
  }

  std::shared_ptr<const Program> load(Binary binary) override {
    return std::make_shared<CheckProgram>(std::move(binary), target_);
  }

 private:
  void copy(const command::Copy& copy) override {
    CpuDriver::copy(copy);
    const auto [to, from] = copy;
    if (to.allocation->space == Space::device && from.allocation->space == Space::device) {
      std::memcpy(shadow_of(to.address()), shadow_of(from.address()), to.bytes);
    } else if (to.allocation->space == Space::device) {
      std::memset(shadow_of(to.address()), 1, to.bytes);
    }
  }

  void fill(const command::Fill& fill) override {
    CpuDriver::fill(fill);
    std::memset(shadow_of(fill.to.address()), 1, fill.to.bytes);
  }

  void dispatch(const command::Dispatch& dispatch, std::byte*) override {
    const auto& program = static_cast<const CheckProgram&>(*dispatch.program);
    std::vector<ir::Actual> actuals;
    const u64* word = &dispatch.words[word_first_argument];
    for (const BinaryParameter& parameter : program.binary().parameters) {
      const u64 first = *word++;
      actuals.push_back(parameter.is_buffer ? ir::Actual{0, reinterpret_cast<std::byte*>(first),
                                                         shadow_of(first), Index(*word++)}
                                            : ir::Actual{first});
    }
    std::array<u64, max_launch_words> words;
    LaunchThreads threads(threads_);
    const auto finding = program.interpreter().run(
        {with_own_grid(dispatch, words).cubes, target_.plane_dim, actuals, &threads});
    auto* record = reinterpret_cast<FaultRecord*>(dispatch.words[word_fault_record]);
    if (finding && record->tag == 0) {
      *record = {dispatch.words[word_fault_tag], program.number_of(*finding)};
    }
  }

  u8* shadow_of(u64 address) {
    const std::scoped_lock lock(mutex_);
    const Allocation& both = std::prev(blocks_.upper_bound(address))->second;
    return reinterpret_cast<u8*>(address + both.bytes / 2);
  }

  Target target_;
  unsigned threads_;
  std::mutex mutex_;
  /// By address.
  std::map<u64, Allocation> blocks_;
};

}  // namespace

std::vector<FoundDevice> find_check_devices() {
  Target target = Target::named(setting("KILN_CHECK_TARGET").value_or("sm_80"));
  // A grid that was split would hide the races between its pieces.
  target.max_cubes.fill(std::numeric_limits<Index>::max());
  const auto threads =
      unsigned(number_setting("KILN_CPU_THREADS", 1, 4096).value_or(usable_cores()));
  return {
      {.name = "check",
       .description = format("an interpreter that finds races, as {} with planes of {}, {} threads",
                             target.name, target.plane_dim, threads),
       .target = target,
       .open = [target, threads] { return std::make_unique<CheckDriver>(target, threads); }}};
}

}  // namespace kiln::detail
