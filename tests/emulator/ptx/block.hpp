#pragma once

#include "ptx/launch.hpp"
#include "ptx/warp.hpp"

namespace emulator {

/// What the blocks of a running kernel share.
struct Grid {
  const Launch& launch;
  AddressSpace& memory;
  Owner owner;
  Random& random;
  /// The slots of a warp that starts: junk and literals.
  std::vector<Bits> fresh_registers;
  /// The global memory last touched.
  std::shared_ptr<Allocation> recent;
};

inline Extent coordinates(std::uint64_t index, const Extent& size) {
  return {static_cast<std::uint32_t>(index % size[0]),
          static_cast<std::uint32_t>(index / size[0] % size[1]),
          static_cast<std::uint32_t>(index / size[0] / size[1])};
}

/// A warp's arrival at a barrier, with all of its live lanes parked.
struct Arrival {
  std::uint32_t barrier;
  std::uint32_t expected_threads;  ///< 0 for the whole block.
  bool is_aligned;
  bool waits;
  std::uint32_t votes;  ///< How many lanes bring a true predicate.
  /// Resumes a warp that waited, given the threads and votes of all that arrived.
  void (*release)(Warp& warp, std::uint32_t threads, std::uint32_t votes);
};

/// The warps, shared memory and barriers of a thread block. It is reused for many of a grid.
class Block {
 public:
  static constexpr std::uint32_t barrier_count = 16;

  explicit Block(Grid& grid);
  Block(const Block&) = delete;
  Block& operator=(const Block&) = delete;

  void start(std::uint64_t index);
  /// Runs one warp for a while.
  void step();
  bool is_done() const { return live_warps_ == 0; }

  Grid& grid() const { return grid_; }
  const Kernel& kernel() const { return *grid_.launch.kernel; }
  const Extent& position() const { return position_; }
  std::uint32_t threads() const { return threads_; }
  std::byte* shared_memory() { return shared_.data(); }
  /// Whether the lanes of a warp drift apart even where no branch divides them.
  bool splits_warps() const { return splits_warps_; }

  void arrive(Warp& warp, const Arrival& arrival);
  void retire(const Warp& warp);

 private:
  struct Barrier {
    Arrival first{};
    const Instruction* instruction = nullptr;
    Mask waiting_warps = 0;
    std::uint32_t warps = 0;
    std::uint32_t threads = 0;
    std::uint32_t votes = 0;
  };

  void release_if_complete(Barrier& barrier);
  [[noreturn]] void report_deadlock() const;

  Grid& grid_;
  std::uint32_t threads_;
  std::vector<std::byte> shared_;
  std::vector<Warp> warps_;
  Extent position_{};
  Mask live_warps_ = 0;
  std::array<Barrier, barrier_count> barriers_{};
  std::uint32_t longest_step_ = 0;
  bool splits_warps_ = false;
};

}  // namespace emulator
