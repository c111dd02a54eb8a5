#pragma once

// Lowers blocks for a cube of any size: stored blocks are in shared memory, and the units take
// their elements in turn. Two classes derive from this and make it fast: one with a CPU's vectors,
// and one with a GPU's registers.
//
// The lowered code is a sequence of *steps*. Within a step no unit reads what another writes, and a
// barrier stands before each. `place_barriers` then keeps those that are needed.

#include "ir/blocks/lowering/storage.hpp"
#include "ir/blocks/lowering/tensor_block.hpp"

namespace kiln::ir::blocks {

/// What one attempt at lowering works with.
struct Task {
  /// The kernel in blocks. Its cube has been chosen, and its own shared arrays are placed.
  Function& source;
  /// It starts as a copy of `source` with an empty body.
  Function& lowered;
  const Target& target;
  Plan::Policy policy;
  /// The source was for `Grid::blocks`, so its barriers are needed only where they order something.
  bool is_one_thread = false;
  u64 shared_bytes = 0;
  /// Of each pipelined loop.
  Index stages = 1;
  /// A product whose factors are staged in chunks takes the shortest ones.
  bool has_short_chunks = false;
};

/// A visit to each element of a shape.
struct Work {
  Point sides;
  /// The blocks that it reads.
  Values sources;
  /// The loads and stores that it makes, besides those that are inlined into its sources.
  std::vector<const Inst*> accesses = {};
  /// Of the memory that it writes, and of what it reads.
  std::optional<Density> to = {};
  std::optional<Density> from = {};
  /// How many instructions it takes for an element, besides reading its sources.
  size_t own_size = 0;
  /// If set, the rows from this number on may be left out.
  Value rows = {};
};

/// For each block of a reduction, the element of each point.
using Elements = std::vector<Values>;

/// What is left to do of a `reduce`.
struct Reduction {
  const Inst& inst;
  size_t axis;
  Work work;
  std::function<Elements(const Sites&)> read;

  Index side() const { return work.sides.at(axis); }
};

/// How the sums of a product walk along k.
struct Pace {
  static constexpr Index group = 4;

  /// The factors of so many values of k are read at once.
  Index together = 1;
  /// A trip of the loop takes so many.
  Index unrolled = group;
  /// If set, it is built in before each group of k, with that group's number and their count.
  std::function<void(Value, Index)> meanwhile;
};

class Lowering {
 public:
  explicit Lowering(const Task& task);
  Lowering(const Lowering&) = delete;
  Lowering& operator=(const Lowering&) = delete;
  virtual ~Lowering() = default;

  /// Fills the lowered kernel, and notes in the source where each block went. Throws DoesNotFit.
  void run();

 protected:
  using Body = std::function<void(const Sites&)>;

  // What a derived class may do better.

  /// A place for a stored block. That of a construct's argument or result is written many times.
  virtual Home make_home(Value block, bool is_variable);
  virtual Geometry geometry_for(Scalar type, const Point& shape, size_t dense_axis) const;
  /// Of a block that is written along its dense axis, and read along another.
  virtual Geometry transposing_geometry(Scalar type, const Point& shape, size_t dense_axis) const;
  /// Some elements of a block in registers that other units hold, if shuffles can fetch them.
  virtual std::optional<Values> read_from_lanes(Value /*block*/, const Sites& /*sites*/) {
    return std::nullopt;
  }
  /// Calls `body` on sites that together cover the work, each element once. It is within a step.
  virtual void for_each(const Work& work, const Body& body);
  /// Computes a stored `map` or `load_block`.
  virtual void lower_stored(const Inst& inst);
  virtual void lower_dot(const Inst& dot, Storage& result);
  virtual void lower_reduce(const Reduction& whole);
  virtual void lower_scan(const Inst& scan);
  virtual void lower_store(const Inst& store);
  /// Called where a load or a store touches its tensor.
  virtual void accessed(const Inst& /*access*/, const Sites& /*sites*/) {}
  /// Called before a loop, at the start of its body, and after it.
  virtual void enter_loop(const Inst& /*loop*/) {}
  virtual void start_trip(const Inst& /*loop*/) {}
  virtual void leave_loop(const Inst& /*loop*/) {}
  /// Adds a step, whose code `fill` builds.
  virtual void step(const std::function<void()>& fill);

  // control_flow.cpp

  Value lowered(Value number) const;
  /// What a number in a `for` is on the trip that has this index. It follows from the index alone.
  Value on_trip(Value number, const Inst& loop, Value index);
  /// A guess at what a number is in the next cube on x.
  Value in_next_cube(Value number, int depth = 0);
  /// Builds into a region, and then goes on where it was.
  void inside(Region& region, const std::function<void()>& fill);
  void when(Value condition, const std::function<void()>& fill);
  /// Cuts the positions from `first` up to `end` into chunks. The whole ones share a loop.
  void in_chunks(Index first, Index end, Index chunk, const std::function<void(const Span&)>& body);
  /// A barrier that stays only if it orders something.
  Inst& add_optional_barrier();

  // reading.cpp

  Point sides(Value block) const { return sides_of(source_.type(block).shape); }
  Scalar type_of(Value block) const { return source_.type(block).scalar; }
  Values read(Value block, const Sites& sites);
  /// What they have in common is read once.
  Elements read_all(const Values& blocks, const Sites& sites);
  Values read_as(Value block, const Sites& sites, Scalar type);
  /// The elements of an op's result, whether or not that is stored.
  Values compute(const Inst& inst, const Sites& sites);
  /// Inlines a function of elements. Unless it is total, it runs only where `is_wanted`.
  Values apply(const Inst& function, const Values& elements,
               const std::function<Value()>& is_wanted);
  TensorBlock tensor_of(const Inst& access) const;
  /// A load or a store as it is on another trip of its loop.
  TensorBlock tensor_on_trip(const Inst& load, Value index);
  /// The memory of a stored block, seen through any transposes.
  std::optional<Memory> memory_of(Value block) const;

  // steps.cpp

  Work reading(Value block) const;
  /// For a stored `map` or `load_block`.
  Work computing(const Inst& inst) const;
  std::shared_ptr<Memory> allocate(Scalar type, const Point& shape);
  /// The place of a stored result: that of a carried block, or a new one.
  Home home_for(Value result);
  /// Where a store would read one tensor across the runs in which it writes another, this adds a
  /// step that copies the block to shared memory. Else it gives null.
  std::shared_ptr<Memory> stage_to_transpose(Value block, const Work& store);
  /// A step that fills `to`.
  void assign(Storage& to, Work work, const Reader& source);
  /// The round of a reduction whose pairs are `apart`. Not all of `upper_sites` may exist.
  Elements combine(const Reduction& reduction, const Elements& lower, const Elements& upper,
                   const Sites& upper_sites, Index apart);
  /// The elements at some sites once the axis has been halved down to `side`.
  Elements fold(const Reduction& reduction, const Sites& sites, Index side);
  /// A step that halves the axis down to `side`, into `homes`. Without those it takes new memory.
  Reduction shrink(const Reduction& reduction, Index side, std::vector<Home> homes = {});
  /// The longest side, up to `side`, whose memory leaves room for other blocks.
  Index side_that_fits(const Reduction& reduction, Index side) const;
  /// Adds `depth` products to each sum.
  Values add_products(Values sums, const Sites& sites, const Reader& left, const Reader& right,
                      Index depth, const Pace& pace);

  const Function& source_;
  Function& kernel_;
  const Target& target_;
  const Plan plan_;
  Arena arena_;
  Builder b_;
  std::map<Value, Home> homes_;
  /// The loads and stores whose blocks are known to lie inside their tensors here.
  std::set<const Inst*> inside_;
  std::set<Value> rings_;
  std::map<Value, std::string>& notes_;

 private:
  void lower_region(const Region& region);
  void lower_construct(const Inst& inst);
  Inst& copy_without_blocks(const Inst& inst);
  void transfer(const Inst& from);
  /// Blocks of one shape in memory move in one loop, unless an element depends on another position.
  bool transfer_together(const std::vector<Transfer>& all);
  void lower_block_op(const Inst& inst);
  Values read_stored(Value block, const Sites& sites);
  Values compute_map(const Inst& map, const Sites& sites);
  Values read_reshaped(const Inst& reshape, const Sites& sites);
  Values read_joined(const Inst& join, const Sites& sites);
  Values inline_region(const Region& region, const Values& elements);

  bool is_one_thread_;
  /// The instructions that hold blocks or optional barriers, at any depth. Others are copied.
  std::set<const Inst*> holders_;
  ValueMap<Value> numbers_;
  /// The places of the arguments and results of the constructs that are being lowered.
  std::map<Value, Home> receivers_;
  std::set<const Inst*> optional_barriers_;
  /// The barrier before the current step.
  const Inst* step_start_ = nullptr;
  /// Copies of blocks in registers, for units of this step that do not hold what they read.
  std::map<const Storage*, Home> exchanges_;
  /// What the outermost call of `read` or `compute` has found so far.
  using ReadKey = std::tuple<Value, std::array<Value, axis_count>, std::vector<Point>>;
  std::map<ReadKey, Values>* known_ = nullptr;
};

}  // namespace kiln::ir::blocks
