// Schedules the clusters of a launch, on one thread or several.
//
// The result is always that of running them in order. A batch of clusters runs speculatively on all
// threads (see speculation.hpp). The calling thread then takes them in order: it commits each one
// that conflicts with none before it, and runs any other again. So only a serial run ever reports
// a finding. Work is measured in steps, not in time, so the batches are the same in every run.

#include "ir/interpreter/interpreter.hpp"

#include <algorithm>
#include <atomic>

#include "core/diagnostics/log.hpp"
#include "core/format.hpp"
#include "ir/blocks/blocks.hpp"
#include "ir/calls/calls.hpp"
#include "ir/interpreter/machine.hpp"
#include "ir/lowering/lowering.hpp"
#include "ir/math/math.hpp"
#include "kiln/core/float_mode.hpp"

namespace kiln::ir {
namespace interpreter {
namespace {

/// A launch with fewer steps left does not repay starting threads.
constexpr u64 least_steps_to_share = 1 << 17;
/// A cluster with fewer steps takes about as long to commit as to run.
constexpr u64 least_cluster_steps = 1 << 8;
/// A thread's share of a batch starts small, in case the clusters depend on each other, and doubles
/// while they do not. Its upper limit bounds the memory that speculations hold.
constexpr u64 least_share_steps = 1 << 14;
constexpr u64 most_share_steps = 1 << 18;
/// A share may always grow to so many clusters, so that threads even out clusters of unequal
/// length.
constexpr u64 balancing_clusters = 4;

class Scheduler {
 public:
  Scheduler(const Function& kernel, const Code& code, const Launch& launch)
      : kernel_(kernel),
        code_(code),
        launch_(launch),
        machine_(kernel, code, launch),
        count_((launch.cubes[0] * launch.cubes[1] * launch.cubes[2] + kernel.cluster_dim - 1) /
               kernel.cluster_dim) {}

  std::optional<std::string> run() {
    const bool may_share = count_ > 2 && launch_.threads != nullptr &&
                           launch_.threads->count() > 1 && machine_.tracks_every_written_byte();
    // The first cluster shows how long one is.
    run_serially(may_share ? 1 : count_);
    u64 share = 0;
    u64 pause = 0;
    while (has_more()) {
      const u64 mean = std::max<u64>(steps_ / next_, 1);
      const u64 left = count_ - next_;
      if (left < 2 || mean < least_cluster_steps || left < least_steps_to_share / mean) {
        run_serially(1);
        continue;
      }
      share = std::clamp(2 * share, std::max<u64>(least_share_steps / mean, 1),
                         std::max(most_share_steps / mean, balancing_clusters));
      const u64 size = std::min(share * launch_.threads->count(), left);
      if (2 * run_batch(size) > size) {
        pause = 0;
      } else {
        // Exponential backoff, so that a chain of dependent clusters wastes only a few batches.
        pause = std::max(4 * pause, size);
        share = 0;
        run_serially(pause);
      }
    }
    if (speculated_ != 0) {
      write_log(LogLevel::debug,
                format("checked kernel '{}' on {} threads: {} of {} clusters ran in parallel, and "
                       "{} more were tried",
                       kernel_.name, launch_.threads->count(), committed_, count_,
                       speculated_ - committed_));
    }
    return machine_.finding();
  }

 private:
  struct Attempt {
    explicit Attempt(u64 grain) : speculation(grain) {}

    Speculation speculation;
    Outcome outcome;
  };

  bool has_more() const { return next_ < count_ && !has_stopped_; }

  void count_cluster(const Outcome& outcome) {
    ++next_;
    steps_ += outcome.steps;
    longest_ = std::max(longest_, outcome.steps);
    has_stopped_ = !outcome.has_ended;
  }

  void run_serially(u64 clusters) {
    for (; clusters > 0 && has_more(); --clusters) {
      count_cluster(machine_.run(Index(next_)));
    }
  }

  /// Returns how many of the clusters did not have to run again.
  u64 run_batch(u64 size) {
    speculate(size);
    const u64 committed_before = committed_;
    for (u64 i = 0; i < size && has_more(); ++i) {
      Attempt& attempt = *attempts_[i];
      if (machine_.try_commit(attempt.speculation, attempt.outcome)) {
        count_cluster(attempt.outcome);
        ++committed_;
      } else {
        run_serially(1);
      }
    }
    return committed_ - committed_before;
  }

  void speculate(u64 size) {
    while (attempts_.size() < size) {
      attempts_.push_back(std::make_unique<Attempt>(machine_.global_grain()));
    }
    speculators_.resize(launch_.threads->count());
    speculated_ += size;
    // A cluster that waits for a write of its own batch would never see it.
    const u64 step_limit = 4 * longest_;
    std::atomic<u64> taken = 0;
    launch_.threads->run([&](unsigned thread) {
      const detail::IeeeFloatMode for_the_evaluator;
      std::unique_ptr<Machine>& own = speculators_[thread];
      for (u64 i = taken++; i < size; i = taken++) {
        Attempt& attempt = *attempts_[i];
        try {
          if (own == nullptr) {
            own = std::make_unique<Machine>(kernel_, code_, launch_);
          }
          attempt.outcome = own->speculate(Index(next_ + i), attempt.speculation, step_limit);
        } catch (const std::exception&) {
          // The cluster runs again in its turn, and throws on the calling thread if it still must.
          attempt.outcome = {};
          own.reset();
        }
      }
    });
  }

  const Function& kernel_;
  const Code& code_;
  const Launch& launch_;
  /// Holds the launch's race history and its finding.
  Machine machine_;
  /// One for each thread, made when it first takes a cluster.
  std::vector<std::unique_ptr<Machine>> speculators_;
  /// One for each cluster of the batch.
  std::vector<std::unique_ptr<Attempt>> attempts_;
  // These count clusters.
  const u64 count_;
  u64 next_ = 0;
  u64 speculated_ = 0;
  u64 committed_ = 0;
  /// The steps of all the clusters before `next_`, and of the longest one.
  u64 steps_ = 0;
  u64 longest_ = 0;
  bool has_stopped_ = false;
};

}  // namespace
}  // namespace interpreter

Interpreter::Interpreter(Function kernel, const Target& target)
    : kernel_(std::move(kernel)),
      code_((inline_all_functions(kernel_), expand_blocks(kernel_), expand_math(kernel_, target),
             lower_fragments_for_interpreter(kernel_, target), kernel_)) {}

std::optional<std::string> Interpreter::run(const Launch& launch) const {
  if (kernel_.grid_parameter != 0) {
    const Actual& grid = launch.actuals[kernel_.grid_parameter - 1];
    if (std::ranges::count(std::span(grid.written, grid.length * sizeof(u32)), 0) != 0) {
      return message_at(kernel_.location,
                        format("kernel '{}' takes its grid from a buffer that nothing has written.",
                               kernel_.name));
    }
  }
  const detail::IeeeFloatMode for_the_evaluator;
  return interpreter::Scheduler(kernel_, code_, launch).run();
}

}  // namespace kiln::ir
