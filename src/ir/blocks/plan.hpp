#pragma once

// Which blocks are kept, and for how long.
//
// A block is *stored* or *inlined*. A stored one is computed where it is defined, into registers or
// memory. An inlined one has no place of its own: each *consumer*, such as a store, a `dot` or a
// stored block, computes the elements that it needs. So views cost nothing, and a chain of
// elementwise ops becomes one loop.

#include <set>

#include "ir/analyses/uniformity.hpp"
#include "ir/blocks/shapes.hpp"

namespace kiln::ir::blocks {

/// One way in which a consumer reaches a block, through any inlined ones.
struct BlockUse {
  const Inst* consumer = nullptr;
  /// The nearest op on the way that moves elements. Null if each element of the consumer needs only
  /// the one at its own position.
  const Inst* moved_by = nullptr;
  /// A broadcast on the way may compute an element several times.
  bool is_repeated = false;
  /// It is a factor of a `dot`, with only transposes on the way.
  bool is_factor = false;
  /// How many ops are on the way.
  u32 depth = 0;
  /// The block's axis along which the consumer has its vectors, if that is fixed.
  std::optional<size_t> lanes;
};

/// The rows of a block from `end - start` on do not matter.
struct RowLimit {
  friend bool operator==(const RowLimit&, const RowLimit&) = default;

  Value end;
  /// May be null.
  Value start;
};

/// The axis along which a block's neighbours are adjacent in the memory that it is read from.
struct Density {
  size_t axis = column_axis;
  /// How many neighbours one aligned access of a tensor can move. 0 if the memory is no tensor.
  Index line = 0;
};

/// A block that flows along an edge, and the argument or result that receives it.
struct Transfer {
  Value from;
  Value to;
};

class Plan {
 public:
  struct Policy {
    /// A larger block is inlined wherever that keeps the kernel's meaning.
    Index most_stored_bytes = 0;
    Index most_stored_elements = 0;
    /// As on a CPU: reading dense rows again costs no more than reading a copy, and a block is best
    /// stored along the axis of its consumer's vectors.
    bool has_vectors = false;
    /// If set, whether to store each load that is only a factor of products.
    std::optional<bool> stores_factors;
  };

  /// Locals must have been promoted, and dead code removed.
  Plan(Function& kernel, u32 plane_dim, const Policy& policy);

  bool is_stored(Value block) const { return stored_.contains(block); }
  bool is_small(Type block) const;
  /// Whether it is a load that only `dot` takes, as a factor.
  bool is_only_factor(Value block) const;
  /// The loop-carried block whose place a stored one can take, if any.
  Value takes_place_of(Value block) const { return places_.at(block); }

  /// The result of an earlier construct whose place a loop-carried block can keep, if any: its
  /// first value, where nothing else reads that.
  Value inherits_place_of(Value carried) const;

  /// The blocks that are needed no more once this instruction has ended.
  Values dying_at(const Inst& inst) const;
  /// For a loop or a terminator. What a `continue` passes goes straight to the next trip.
  std::vector<Transfer> transfers(const Inst& from) const;

  /// The loads that are inlined into a read of these blocks.
  std::vector<const Inst*> inlined_loads(const Values& blocks) const;
  /// Those, and the loads that the stored ones among their sources in this region are made from.
  std::vector<const Inst*> loads_behind(const Values& blocks, const Region& region) const;
  /// Calls `visit` on each block that a read of `block` reaches, up to the stored ones. Its second
  /// argument says whether elements have moved on the way.
  void for_each_source(Value block, const std::function<void(Value, bool)>& visit) const;

  /// Of reading the block, or if `computes` is set, of computing a stored one.
  std::optional<Density> density(Value block, bool computes = false) const;
  /// Of the tensor of a `load_block` or a `store_block`.
  std::optional<Density> density(const Inst& access) const;

  /// The axis that a stored block is best kept along.
  size_t dense_axis(Value block) const;

  /// Set if the later rows of a result reach nothing but a store beyond a tensor's end, a
  /// `select(rows < end, block, other)` or a guarded function. Those need not be computed.
  std::optional<RowLimit> row_limit(Value block) const;
  /// Set for a function of elements that gives nothing, and is all under `if_(row < end)`.
  std::optional<RowLimit> guard_of(const Inst& map) const;

  /// Whether anything in the construct may change what the load gives.
  bool may_change(const Inst& construct, const Inst& load) const;
  /// Whether a load or a store stands directly in a `for`, and its origin follows from the index.
  bool is_predictable(const Inst& access) const;

 private:
  struct Interval {
    size_t first = 0;
    size_t last = 0;
  };

  void number(const Region& region);
  void note_formula(const Inst& inst);
  void note_density(const Inst& inst);
  void decide(const Inst& inst);
  bool must_store(const Inst& inst) const;
  void add_use(Value block, BlockUse use);
  /// The last instruction during which the use needs the block: its consumer, or a loop around it.
  const Inst& end_of(Value block, const BlockUse& use) const;
  const Inst* last_use(Value block) const;
  std::optional<RowLimit> limit_in(const Inst& user, Value block) const;
  void share_places(const Inst& loop);
  bool follows_from_index(Value number, const Inst& loop, int depth) const;

  const Function& kernel_;
  Policy policy_;
  Uniformity numbers_;
  /// The instructions, outside functions of elements, in order.
  std::vector<const Inst*> order_;
  std::map<const Inst*, Interval> positions_;
  std::map<Value, std::vector<BlockUse>> uses_;
  std::set<Value> stored_;
  /// For a block that follows from positions and numbers alone: the instructions that it takes.
  std::map<Value, size_t> formula_sizes_;
  std::map<Value, Density> densities_;
  std::map<Value, size_t> dense_axes_;
  ValueMap<Value> places_;
  std::multimap<const Inst*, Value> deaths_;
};

/// About how many instructions a function of elements takes, once its math functions are expanded.
size_t size_of_function(const Inst& function);
/// Whether a function of elements may run on any numbers, any number of times.
bool is_total(const Inst& function);
/// Whether it changes memory that others see, or prints.
bool has_side_effects(const Function& kernel, const Inst& function);

}  // namespace kiln::ir::blocks
