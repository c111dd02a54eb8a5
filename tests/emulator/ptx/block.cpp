#include "ptx/block.hpp"

namespace emulator {

Block::Block(Grid& grid)
    : grid_(grid),
      threads_(static_cast<std::uint32_t>(volume(grid.launch.block))),
      shared_(kernel().dynamic_shared_address + grid.launch.dynamic_shared_bytes) {
  for (std::uint32_t index = 0; index * warp_size < threads_; ++index) {
    warps_.emplace_back(*this, index);
  }
}

void Block::start(std::uint64_t index) {
  position_ = coordinates(index, grid_.launch.grid);
  live_warps_ = static_cast<Mask>(low_mask(warps_.size()));
  barriers_ = {};
  // Long steps let a warp run far ahead of the rest, and short ones cut into its updates.
  longest_step_ = grid_.random.one_in(4) ? 16 : 8192;
  splits_warps_ = !kernel().observes_convergence && grid_.random.one_in(4);
  grid_.random.fill_with_junk(shared_.data(), shared_.size());
  for (Warp& warp : warps_) {
    warp.start();
  }
}

void Block::step() {
  const std::size_t first = grid_.random.below(warps_.size());
  for (std::size_t i = 0; i < warps_.size(); ++i) {
    Warp& warp = warps_[(first + i) % warps_.size()];
    if (warp.can_run()) {
      warp.run(1 + static_cast<std::uint32_t>(grid_.random.below(longest_step_)));
      return;
    }
  }
  report_deadlock();
}

void Block::arrive(Warp& warp, const Arrival& arrival) {
  Barrier& barrier = barriers_[arrival.barrier];
  const int lane = first_lane(warp.live());
  const Instruction& instruction = warp.parked_at(lane);
  if (barrier.warps == 0) {
    barrier.instruction = &instruction;
  } else if (arrival.expected_threads != barrier.first.expected_threads) {
    warp.fault(
        instruction, lane, CUDA_ERROR_ILLEGAL_INSTRUCTION,
        {"the barrier has another thread count at line ", barrier.instruction->line, " than"});
  } else if (arrival.expected_threads == 0 && (arrival.is_aligned || barrier.first.is_aligned) &&
             &instruction != barrier.instruction) {
    warp.fault(instruction, lane, CUDA_ERROR_ILLEGAL_INSTRUCTION,
               {"divergent barrier: another warp waits at line ", barrier.instruction->line,
                ", and this one"});
  }
  if (barrier.waiting_warps == 0) {
    barrier.first = arrival;
  }
  barrier.warps += 1;
  barrier.threads += std::popcount(warp.live());
  barrier.votes += arrival.votes;
  if (arrival.waits) {
    barrier.waiting_warps |= lane_bit(static_cast<int>(warp.index()));
  } else {
    warp.resume(warp.live());
  }
  release_if_complete(barrier);
}

void Block::retire(const Warp& warp) {
  live_warps_ &= ~lane_bit(static_cast<int>(warp.index()));
  for (Barrier& barrier : barriers_) {
    if (barrier.waiting_warps != 0) {
      release_if_complete(barrier);
    }
  }
}

void Block::release_if_complete(Barrier& barrier) {
  const std::uint32_t expected = barrier.first.expected_threads;
  if (expected == 0 ? barrier.waiting_warps != live_warps_ : barrier.warps * warp_size < expected) {
    return;
  }
  // Hardware lets the barrier go when the others exit, but an aligned one is then undefined.
  if (expected == 0 && barrier.first.is_aligned && barrier.threads != threads_) {
    const Warp& warp = warps_[first_lane(barrier.waiting_warps)];
    warp.fault(*barrier.instruction, first_lane(warp.live()), CUDA_ERROR_ILLEGAL_INSTRUCTION,
               {"divergent barrier: ", threads_ - barrier.threads, " of ", threads_,
                " threads exited without arriving"});
  }
  const Barrier complete = std::exchange(barrier, {});
  for (const int index : Lanes{complete.waiting_warps}) {
    complete.first.release(warps_[index], complete.threads, complete.votes);
  }
}

void Block::report_deadlock() const {
  for (const Warp& warp : warps_) {
    warp.report_stuck_lanes();
  }
  const Warp& warp = warps_[first_lane(live_warps_)];
  const int lane = first_lane(warp.live());
  warp.fault(warp.parked_at(lane), lane, CUDA_ERROR_ILLEGAL_INSTRUCTION,
             {"divergent barrier: the other threads never arrive"});
}

}  // namespace emulator
