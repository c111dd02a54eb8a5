#pragma once

// A *stage* is the tile of an operand that one step along K needs, in shared memory. A loader has a
// ring of stage buffers, and fills one while another is consumed.

#include "kiln/kernels/strategy.hpp"

namespace kiln::kernels {

/// Starts copies, and ties them to what waits for them. One serves one fill of every operand.
class CopyMechanism {
 public:
  /// Each fill is a group of the pipeline.
  explicit CopyMechanism(const Pipeline& pipeline) : pipeline_(pipeline) {}
  /// Each fill is a phase of the barrier. It takes an arrival from each unit that loads, and one
  /// more for each loader that uses TMA.
  explicit CopyMechanism(const Barrier& barrier) : barrier_(barrier) {}

  /// Starts to copy a global or mapped tile to a shared one of the same type and major axis.
  /// With `for_cluster`, a mapped one goes to every cube of the cluster.
  void start(const Tile& to, const Tile& from, const Team& team, bool for_cluster = false);
  /// Whether `start` would stop at the tensor's edge and leave the rest of `to` as it was.
  /// Otherwise it fills the rest with zeros.
  bool shortens(const Tile& to, const Tile& from, const Team& team) const;
  /// Arrives, and tells the barrier to expect this many bytes from TMA. One unit calls it for each
  /// loader.
  void expect(Index bytes) const;
  /// Ends the fill, in each unit that loads: it commits a group, or arrives.
  void commit() const;

 private:
  bool takes_slice(const Tile& to, const Tile& from, const Team& team) const;

  std::optional<Pipeline> pipeline_;
  std::optional<Barrier> barrier_;
  bool has_copies_ = false;
};

/// What a loader is to do with its operand.
struct StageConfig {
  /// How the copies are divided among the units.
  std::shared_ptr<const Strategy> strategy = strategies::cyclic();
  /// The buffers of the ring: 2 to 8.
  int stages = 2;
  /// The sides of a stage, and of the tiles that its reader gives. They count values.
  /// @{
  Index rows = 0;
  Index columns = 0;
  Index tile_rows = 0;
  Index tile_columns = 0;
  /// @}
  /// By default, the strategy's.
  std::optional<StageLayout> layout;
  /// Compute each task once, and not at each fill. That trades registers for arithmetic.
  bool precomputed = false;
  /// Makes the loader synchronous. It then uses plain loads and stores, and casts to this type, so
  /// a packed operand is dequantised as it is loaded.
  std::optional<Scalar> synchronous;
  /// The size of the cluster, if all its cubes load the same tile. Each then loads a share of the
  /// TMA boxes, and multicasts it. It needs a ProducerLoop.
  u32 cluster = 1;
};

/// One buffer of a loader.
class StageReader {
 public:
  /// Cuts `whole` into tiles of these sides.
  StageReader(const Tile& whole, Index tile_rows, Index tile_columns)
      : whole_(whole), tile_rows_(tile_rows), tile_columns_(tile_columns) {}

  /// The tile at that row and column of tiles. In a packed stage it dequantises as it is read.
  Tile tile(const Val<Index>& row, const Val<Index>& column) const;

 private:
  Tile whole_;
  Index tile_rows_;
  Index tile_columns_;
};

/// One operand's view of global memory, and its ring of stage buffers.
class StageLoader {
 public:
  /// On the host: why `units` units cannot load this operand with this configuration.
  static std::optional<Refusal> validate(const Operand& operand, const StageConfig& config,
                                         Index units, const Target& target);
  /// On the host: the shared memory that the ring takes.
  static u64 shared_bytes(const OperandFacts& facts, const StageConfig& config);

  /// `source` is the global or packed tile of the first step, and `role` is left or right.
  StageLoader(const Tile& source, MatrixRole role, const StageConfig& config,
              const Team& team = Team::cube());
  StageLoader(const StageLoader&) = delete;
  StageLoader& operator=(const StageLoader&) = delete;
  ~StageLoader();

  /// The configuration that it was made with.
  const StageConfig& config() const;

  /// Issues this unit's copies of the view to that buffer, and does not wait.
  void fill_stage(CopyMechanism& mechanism, const Val<Index>& stage) const;
  /// A reader of that buffer. Wait for the buffer's fill before reading.
  StageReader reader(const Val<Index>& stage) const;
  /// A stage's side along K: its columns for the left operand, and its rows for the right.
  Index step() const;
  /// Moves the view along K, by a multiple of `step()`.
  void advance_view(const Val<Index>& k);
  /// Restarts the view at another tile of the same tensor, which must not be packed. The move lasts
  /// until the end of the branch or loop in which it is recorded.
  void move_view(const Tile& source);

  /// Zeroes that buffer. The team must synchronise before it fills it.
  void clear_stage(const Val<Index>& stage) const;
  /// Whether a fill by this mechanism can leave old data behind. If so, clear the buffer first
  /// wherever `sticks_out`.
  bool needs_clearing(const CopyMechanism& mechanism) const;
  /// Whether the view reaches beyond its tensor now.
  Val<bool> sticks_out() const;

 private:
  struct State;

  std::unique_ptr<State> state_;
};

/// Who loads, and how the others know that a buffer is full.
enum class MainLoop : u8 {
  /// Every plane loads and computes, and waits on a Pipeline. It cannot wait for TMA.
  pipeline,
  /// The same with a barrier for each buffer, of the strategies' level.
  barriers,
  /// Warp specialisation: the partitioning's producer does all the loading. Each buffer has a
  /// *full* and an *empty* barrier.
  producer,
};

/// On the host: why that loop cannot drive such a loader on this target.
std::optional<Refusal> validate(MainLoop loop, const StageConfig& config, const Target& target);

/// The units that load in that loop: the team to give its loaders.
Team loading_team(MainLoop loop);

/// MainLoop::producer as separate calls, for a kernel that runs it for several tiles.
class ProducerLoop {
 public:
  /// The whole cube reaches it, outside any branch or loop.
  ProducerLoop(const Partitioning& partitioning, std::vector<StageLoader*> loaders);

  /// Records one function for the producer and one for the consumers, and then synchronises the
  /// cluster, if there is one. `is_last` says that the kernel ends there, so that the producer may
  /// give its spare registers to the consumer groups.
  void run(const std::function<void()>& producer, const std::function<void()>& consumers,
           bool is_last = false) const;
  /// In the producer: fills a buffer for each step, as they become free.
  void fill(const Val<Index>& steps);
  /// In the consumers: records `consume(stage)` for each step, once its buffer is full.
  void consume(const Val<Index>& steps,
               const std::function<void(const Val<Index>& stage)>& consume);

 private:
  /// Records a loop that advances through the ring, and gives `take` each step and its buffer.
  void advance_ring(
      const Val<Index>& steps,
      const std::function<void(const Val<Index>& step, const Val<Index>& stage)>& take);

  std::vector<StageLoader*> loaders_;
  Index consumers_;
  Index planes_;
  Barriers full_;
  Barriers empty_;
  /// The next buffer, and how often the ring has gone round.
  Var<u32> stage_ = 0;
  Var<u32> phase_ = 0;
};

/// Takes `steps` steps along K, and records `consume(stage)` for the buffers of each.
///
/// The whole cube reaches it, outside any branch or loop. All loaders must have the same number of
/// stages. With a producer, the cube must synchronise afterwards, as constructing an accumulator
/// does.
void run_main_loop(MainLoop loop, const Partitioning& partitioning,
                   const std::vector<StageLoader*>& loaders, const Val<Index>& steps,
                   const std::function<void(const Val<Index>& stage)>& consume);

}  // namespace kiln::kernels
