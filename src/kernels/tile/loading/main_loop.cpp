// The loops that fill and consume a ring of S stages. Step s uses buffer s mod S, in phase s / S of
// that buffer's barriers.

#include <algorithm>

#include "kernels/messages.hpp"
#include "kiln/core/staging.hpp"
#include "kiln/frontend/control.hpp"
#include "kiln/frontend/topology.hpp"
#include "kiln/kernels/stage_loader.hpp"

namespace kiln::kernels {
namespace {

using Consume = std::function<void(const Val<Index>& stage)>;

/// All the loaders of a loop.
class Loaders {
 public:
  Loaders(MainLoop loop, const std::vector<StageLoader*>& all, const Val<Index>& steps)
      : loop_(loop), all_(all), steps_(steps) {
    if (all.empty()) {
      fail("a main loop needs a loader");
    }
    for (const StageLoader* loader : all) {
      if (loader->config().stages != stages()) {
        fail(format("the loaders of a main loop have {} and {} stages", stages(),
                    loader->config().stages));
      }
      if (const auto problem = validate(loop, loader->config(), current_target())) {
        fail(problem->reason);
      }
    }
  }

  int stages() const { return all_.front()->config().stages; }
  const Val<Index>& steps() const { return steps_; }

  bool are_synchronous() const {
    return count([](const StageConfig& config) { return !config.synchronous; }) == 0;
  }

  /// The barrier level that the strategies share. If they differ or use TMA it is `manual`, which
  /// allows any pattern of copies.
  BarrierLevel level() const {
    const BarrierLevel first = all_.front()->config().strategy->level();
    const auto differs = [&](const StageConfig& config) {
      return config.strategy->level() != first;
    };
    return count(differs) == 0 && tma_loaders() == 0 ? first : BarrierLevel::manual;
  }

  u32 tma_loaders() const {
    return count([](const StageConfig& config) { return config.strategy->moves_boxes(); });
  }

  /// Starts the copies of a step, and moves on to the next.
  void fill(CopyMechanism& mechanism, const Val<Index>& step, const Val<Index>& stage) const {
    for (StageLoader* loader : all_) {
      if (loader->needs_clearing(mechanism)) {
        // Only a buffer's first use and the last step need clearing. In between, the same elements
        // are out of bounds, and stay zero.
        if_(loader->sticks_out() & ((step < stages()) | (step == steps_ - 1)), [&] {
          loader->clear_stage(stage);
          sync_loaders();
        });
      }
      loader->fill_stage(mechanism, stage);
      loader->advance_view(loader->step());
    }
  }

 private:
  template <class Test>
  u32 count(const Test& test) const {
    return u32(std::ranges::count_if(all_, test, &StageLoader::config));
  }

  void sync_loaders() const {
    if (loop_ == MainLoop::producer) {
      sync_plane();
    } else {
      sync_cube();
    }
  }

  MainLoop loop_;
  const std::vector<StageLoader*>& all_;
  Val<Index> steps_;
};

/// All planes keep S - 1 fills ahead of the step that they consume. `start(step)` fills a step if
/// there is one, and `wait(step)` waits for at least this unit's own copies of it.
void run_together(const Loaders& loaders, const Consume& start, const Consume& wait,
                  const Consume& consume) {
  const int ahead = loaders.stages() - 1;
  for (auto step : range(ahead)) {
    start(step);
  }
  for (auto step : range(loaders.steps())) {
    detail::turn_ring(
        loaders.stages(), [&] { wait(step); }, [] { sync_cube(); },
        [&](Index later) { start(step + later); });
    consume(step % loaders.stages());
  }
}

/// Waits for all copies, which have landed by the end of the loop anyway. That costs nothing, and
/// lets the compiler reuse the ring's memory for arrays that are used after the next barrier.
void release_stages() {
  const Pipeline all(1);
  all.commit();
  all.wait_until(0);
}

void run_on_pipeline(const Loaders& loaders, const Consume& consume) {
  const Pipeline pipeline(loaders.stages() - 1);
  const bool waits = !loaders.are_synchronous();
  const auto start = [&](const Val<Index>& step) {
    CopyMechanism mechanism(pipeline);
    if_(step < loaders.steps(), [&] { loaders.fill(mechanism, step, step % loaders.stages()); });
    // An empty group keeps the count right at the end.
    if (waits) {
      mechanism.commit();
    }
  };
  const auto wait = [&](const Val<Index>& /*step*/) {
    if (waits) {
      pipeline.wait();
    }
  };
  run_together(loaders, start, wait, consume);
  if (waits) {
    release_stages();
  }
}

void run_on_barriers(const Loaders& loaders, const Consume& consume) {
  const int stages = loaders.stages();
  const u32 units = loaders.level() == BarrierLevel::unit ? 1 : cube_dim();
  const Barriers full(loaders.level(), stages, units + loaders.tma_loaders());
  const auto start = [&](const Val<Index>& step) {
    if_(step < loaders.steps(), [&] {
      CopyMechanism mechanism(full[step % stages]);
      loaders.fill(mechanism, step, step % stages);
      mechanism.commit();
    });
  };
  const auto wait = [&](const Val<Index>& step) { full[step % stages].wait(step / stages); };
  run_together(loaders, start, wait, consume);
}

/// Returns the number of consumer planes. Fails unless the partitioning has a producer exactly if
/// `wants_one`.
Index checked_consumers(const Partitioning& partitioning, bool wants_one) {
  if (wants_one != (partitioning.planes() > partitioning.working_planes())) {
    fail(
        "MainLoop::producer needs a partitioning with add_producer(), and no other loop takes one");
  }
  return partitioning.working_planes();
}

}  // namespace

// Each unit of the producer arrives at `full_`, so that none falls two phases behind on `empty_`.
// Each consumer plane of the cluster arrives once at `empty_`.
ProducerLoop::ProducerLoop(const Partitioning& partitioning, std::vector<StageLoader*> loaders)
    : loaders_(std::move(loaders)),
      consumers_(checked_consumers(partitioning, true)),
      planes_(partitioning.planes()),
      full_(BarrierLevel::planes, Loaders(MainLoop::producer, loaders_, 0).stages(),
            plane_dim() + Loaders(MainLoop::producer, loaders_, 0).tma_loaders()),
      empty_(BarrierLevel::planes, loaders_.front()->config().stages,
             u32(consumers_) * cluster_dim()) {}

void ProducerLoop::run(const std::function<void()>& producer,
                       const std::function<void()>& consumers, bool is_last) const {
  constexpr u32 all_registers = 65536;
  constexpr u32 for_producer = 40;
  constexpr u32 most_for_consumers = 232;
  const auto at_start = u32(all_registers / (planes_ * plane_dim()) / 8 * 8);
  const bool lends = is_last && planes_ - consumers_ > 1 && at_start > for_producer &&
                     at_start < most_for_consumers;
  if_(plane_pos() < consumers_, [&] {
    if (lends) {
      const Index spare = at_start * planes_ - for_producer * (planes_ - consumers_);
      keep_registers(std::min(u32(spare / consumers_) / 8 * 8, most_for_consumers));
    }
    consumers();
  }).else_([&] {
    if (lends) {
      keep_registers(for_producer);
    }
    if_(plane_pos() == consumers_, producer);
  });
  if (cluster_dim() > 1) {
    sync_cluster();
  }
}

void ProducerLoop::advance_ring(
    const Val<Index>& steps,
    const std::function<void(const Val<Index>&, const Val<Index>&)>& take) {
  const auto last = u32(loaders_.front()->config().stages - 1);
  for (auto step : range(steps)) {
    // The `min` changes nothing, and shows the compiler the range.
    take(step, min(stage_, last));
    phase_ += cast<u32>(stage_ == last);
    stage_ = select(stage_ == last, 0, stage_ + 1);
  }
}

void ProducerLoop::fill(const Val<Index>& steps) {
  const Loaders all(MainLoop::producer, loaders_, steps);
  advance_ring(steps, [&](const Val<Index>& step, const Val<Index>& stage) {
    // Waits for the buffer's previous use to end. For its first use that is an odd phase, which
    // passes.
    empty_[stage].wait(phase_ + 1);
    CopyMechanism mechanism(full_[stage]);
    all.fill(mechanism, step, stage);
    mechanism.commit();
  });
}

void ProducerLoop::consume(const Val<Index>& steps, const Consume& consume) {
  advance_ring(steps, [&](const Val<Index>& /*step*/, const Val<Index>& stage) {
    full_[stage].wait(phase_);
    consume(stage);
    sync_plane();
    if_(lane_pos() < cluster_dim(), [&] { empty_[stage].arrive_in(lane_pos()); });
  });
}

std::optional<Refusal> validate(MainLoop loop, const StageConfig& config, const Target& target) {
  if (loop == MainLoop::producer && !target.has(Feature::plane_waits)) {
    return refusal("a producer needs planes that wait for each other, which {} lacks", target.name);
  }
  if (loop != MainLoop::producer && config.cluster != 1) {
    return refusal("a loader for a cluster needs a producer");
  }
  if (loop == MainLoop::pipeline && config.strategy != nullptr && config.strategy->moves_boxes()) {
    return refusal("the strategy '{}' moves boxes, which a pipeline cannot wait for",
                   config.strategy->name());
  }
  return {};
}

Team loading_team(MainLoop loop) {
  return loop == MainLoop::producer ? Team::plane() : Team::cube();
}

void run_main_loop(MainLoop loop, const Partitioning& partitioning,
                   const std::vector<StageLoader*>& loaders, const Val<Index>& steps,
                   const Consume& consume) {
  if (loop == MainLoop::producer) {
    ProducerLoop producer_loop(partitioning, loaders);
    producer_loop.run([&] { producer_loop.fill(steps); },
                      [&] { producer_loop.consume(steps, consume); });
    return;
  }
  checked_consumers(partitioning, false);
  const Loaders all(loop, loaders, steps);
  if (loop == MainLoop::barriers && !all.are_synchronous()) {
    run_on_barriers(all, consume);
  } else {
    run_on_pipeline(all, consume);
  }
}

}  // namespace kiln::kernels
