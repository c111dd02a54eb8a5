#pragma once

// Runs the clusters of one launch, one at a time. A cluster starts from a clean state, so what it
// does depends only on its position and on global memory, and not on which Machine runs it.

#include "ir/interpreter/interpreter.hpp"
#include "ir/interpreter/races.hpp"
#include "ir/interpreter/speculation.hpp"

namespace kiln::ir::interpreter {

/// Bytes, and whether each has been written.
struct Bytes {
  void reset(u64 size) {
    data.assign(size, {});
    written.assign(size, 0);
  }

  std::vector<std::byte> data;
  std::vector<u8> written;
};

/// The kinds of async op that a unit starts and waits for. It has one agent for each kind.
enum class Queue : u8 { copies, stores, products };

/// A unit's async ops of one kind.
struct Started {
  /// The `releases` in the epoch of the next such op.
  u32 serial = 0;
  AccessRecord last;
};

struct BarrierState {
  u32 cube = 0;
  u32 agent = 0;
  Index arrivals = 0;
  /// The arrivals and the bytes that the current phase still waits for.
  Index pending = 0;
  Index bytes = 0;
  /// How many phases have ended.
  u32 ended = 0;
  /// How many phases had ended at the last wait.
  u32 seen = 0;
  /// What all the arrivals so far have released, and what those up to the last phase's end have.
  VectorClock brought;
  VectorClock done;
  AccessRecord last_box;
};

struct Unit {
  Epoch now;
  /// Its next step. Once it has run, that is a collective op, a wait or an exit.
  const Step* step = nullptr;
  bool is_waiting = false;
  std::vector<u64> registers;
  /// The trips of each loop, since it was last entered.
  std::vector<u64> trips;
  Bytes local;
  VectorClock known;
  // Each of these two has one clock for the cube's scope, and one for the device's.
  /// What its last release fence covers. Its relaxed atomics release that.
  std::array<VectorClock, 2> fenced;
  /// What its relaxed atomics have read. An acquire fence acquires that.
  std::array<VectorClock, 2> observed;
  std::array<Started, 3> started;
  /// The serial that ends each group of copies in flight.
  std::vector<u32> groups;
};

struct Cube {
  std::vector<Unit> units;
  std::array<Index, 3> pos = {};
  Index flat_pos = 0;
  Bytes shared;
  /// By their addresses.
  std::map<const std::byte*, BarrierState> barriers;
  /// The last arrival of each unit of another cube, by its cube and its number.
  std::map<std::pair<u32, u32>, AccessRecord> visits;
};

/// How the run of one cluster went.
struct Outcome {
  /// False if its units could not go on, or if its speculation was given up.
  bool has_ended = false;
  bool has_finding = false;
  u64 steps = 0;
};

class Machine {
 public:
  Machine(const Function& kernel, const Code& code, const Launch& launch);

  /// Runs a cluster in its turn. Each earlier one must have been run or committed by this Machine.
  Outcome run(Index cluster);
  /// Runs a cluster ahead of its turn, without writing to global memory. Gives up in a loop after
  /// `step_limit` steps, and at an atomic that may order it with another cluster.
  Outcome speculate(Index cluster, Speculation& speculation, u64 step_limit);
  /// Commits the next cluster from another Machine's speculation, if `run` would give the same.
  bool try_commit(Speculation& speculation, const Outcome& outcome);

  /// False if a buffer that the kernel takes to be read-only overlaps one that it writes. Conflicts
  /// between clusters would then go unseen.
  bool tracks_every_written_byte() const;
  u64 global_grain() const { return global_history_.grain(); }
  const std::optional<std::string>& finding() const { return finding_; }

 private:
  // machine.cpp
  void start_cube(Index flat_pos);
  bool run_cluster();
  /// Runs the cube until it ends or waits for another. Returns false if it can never go on.
  bool run_cube();
  bool run_plane(std::span<Unit> plane);
  bool advance(Unit& unit);
  bool is_stuck(const Unit& unit);
  u64 position(const Unit& unit, const Inst& inst) const;
  /// Keeps the first finding only. In the message, `deed` follows the kernel's name, and `rest`
  /// follows the cube and the unit.
  void report(const Inst& inst, const Unit& unit, const std::string& deed,
              const std::string& rest = ".");

  // collectives.cpp
  /// Whether the units all wait where `first` does. If not, it reports one.
  bool are_together(std::span<const Unit> units, const Unit& first);
  /// Runs the collective op at which the units wait. Returns false for a split barrier's wait whose
  /// phase has not ended.
  bool pass(std::span<Unit> units, const Step& step);
  bool pass_cluster_barrier(const Unit& first);
  static void pass_barrier(std::span<Cube> cubes);
  static void pass_plane_barrier(std::span<Unit> plane);
  void run_plane_op(std::span<Unit> plane, const Step& step) const;

  // accesses.cpp
  void derive_reference(Unit& unit, const Step& step) const;
  void check(Unit& unit, const Step& step);
  void access(Unit& unit, const Step& step);
  /// Runs an atomic, and tells whether it wrote. A compare-exchange that fails only reads.
  bool update(Unit& unit, const Step& step, const Place& place);
  void synchronize(Unit& unit, const Inst& inst, const std::byte* place, bool wrote);
  static void fence(Unit& unit, const Inst& inst);
  void look_for_race(Unit& unit, const Step& step, const std::byte* place, u64 bytes, bool wrote,
                     bool changes_nothing);
  void report_race(const Unit& unit, const Inst& inst, const std::string& deed,
                   const RacingAccess& racing);
  History& history_of(Space space) {
    return space == Space::shared    ? shared_history_
           : speculation_ != nullptr ? speculation_->history()
                                     : global_history_;
  }
  void note_unwritten(const Unit& unit, const Step& step, bool wrote);
  std::string describe_access(const Unit& unit, const Step& step, bool wrote = true) const;
  /// The start of a root. `arrays` holds it, unless it is a buffer.
  Place start_of(size_t root, Bytes& arrays) const;
  // These three take a number of at most 8 bytes.
  u64 load(const Place& from, u64 bytes) const;
  void write(const Place& to, u64 bits, u64 bytes) const;
  /// A write that counts in `changes_`.
  void store(const Place& to, u64 bits, u64 bytes);
  bool is_written(const Place& place, u64 bytes) const;

  // async.cpp
  /// Returns false for a wait whose phase has not ended.
  bool run_async(Unit& unit, const Step& step);
  u64 operand(const Unit& unit, Value value) const;
  Epoch start_on(Unit& unit, Queue queue, const Inst& inst);
  u32 agent_of(const Unit& unit, Queue queue) const;
  /// A reference to a shared array is taken in the cube `in`.
  Place access_elements(Unit& unit, const Step& step, Cube& in, Value reference, Index index,
                        Index count, bool writes, const Epoch& when);
  void transfer(const Place& to, const Place& from, u64 bytes, Scalar type) const;
  void copy(Unit& unit, const Step& step);
  void move_box(Unit& unit, const Step& step, Cube& in);
  void signal(Unit& unit, const Step& step);
  BarrierState* barrier_at(Unit& unit, const Step& step, Cube& in, Value barriers, Value index);
  void arrive(Unit& unit, const Step& step, BarrierState& barrier);
  void end_phase_if_done(BarrierState& barrier);
  bool pass_wait(Unit& unit, const Step& step, BarrierState& barrier);
  void report_barrier_deadlock(Unit& unit);
  void check_async_ops_ended();

  const Function& kernel_;
  const Code& code_;
  const Launch& launch_;
  const bool has_fences_;
  /// The registers that each unit starts with.
  std::vector<u64> first_registers_;
  std::vector<Cube> cluster_;
  /// The cube that is running.
  Cube* cube_ = nullptr;
  History global_history_;
  History shared_history_;
  /// The size of each root.
  std::vector<u64> root_bytes_;
  /// For each root: whether any unit may write its bytes.
  std::vector<bool> is_contended_;
  /// What atomics have released at each address: to each cube, and under the key -1 to all cubes.
  std::map<const std::byte*, std::map<Index, VectorClock>> released_;
  /// Null unless the running cluster is ahead of its turn.
  Speculation* speculation_ = nullptr;
  /// The steps that the running cluster has taken. The limit is 0 once it has been given up.
  u64 steps_ = 0;
  u64 step_limit_ = ~u64{0};
  u64 phases_ended_ = 0;
  /// Counts the stores that changed something.
  u64 changes_ = 0;
  /// The running unit as it was some trips ago.
  struct {
    const Step* step = nullptr;
    u64 changes = 0;
    std::vector<u64> registers;
  } earlier_;
  std::optional<std::string> finding_;
  /// The read of unwritten memory, if that is the finding.
  const Inst* unwritten_read_ = nullptr;
};

}  // namespace kiln::ir::interpreter
