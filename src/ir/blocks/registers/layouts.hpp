#pragma once

// Chooses a layout for each block that is in registers. A `dot` fixes that of its result, and a
// load or a reduction that has none takes one whose neighbouring units touch neighbouring memory.
// The rest follow from their operands, around loops too. Where two disagree, the lowering exchanges
// the elements through shared memory.

#include "ir/blocks/lowering/sites.hpp"
#include "ir/blocks/plan.hpp"

namespace kiln::ir::blocks {

/// A larger block has no layout, unless it follows from a `dot`.
inline constexpr Index most_own_elements = 64;
inline constexpr Index most_own_sums = 256;

/// How a `dot` is dealt to the matrix units. Each plane, or each group, takes some tiles.
struct Tiling {
  /// The layout of one of the product's matrices.
  Layout layout(MatrixRole role, const Target& target) const;

  MatrixShape tile;
  /// The bits of the plane's or the group's number, as in a Layout.
  Layout teams;
};

/// What the sides of a factor in shared memory are padded to. 0 if no matrix unit takes the type.
Index matrix_granule(const Target& target, Scalar input);

class Layouts {
 public:
  /// The cube has a power of two of whole planes.
  Layouts(const Function& kernel, const Plan& plan, const Target& target);

  /// For an inlined block, the layout in which reading it needs no exchange, if there is just one.
  std::optional<Layout> of(Value block) const;
  /// Null for a `dot` of plain multiply-adds.
  const Tiling* tiling(const Inst& dot) const;
  /// The `dot` that is computed in the place of a loop-carried block, if there is one.
  const Inst* dot_into(Value carried) const { return dots_into_.at(carried); }

  /// Neighbouring units take neighbouring lines. Where the block is smaller than the cube, the
  /// other units are replicas, or else idle.
  Layout coalesced(const Point& shape, std::optional<Density> density, bool replicates) const;

  /// A reduction first halves its axis down to `side` as it reads, and holds that in `layout`.
  struct Start {
    Index side;
    Layout layout;
  };
  std::optional<Start> start_of(const Inst& reduce) const;

 private:
  Point sides(Value block) const { return sides_of(kernel_.type(block).shape); }
  void choose_for_dot(const Inst& dot, bool keeps_rows);
  std::optional<Tiling> tiling_for(const Inst& dot, bool keeps_rows) const;
  Layout for_multiply_adds(const Inst& dot) const;
  /// Gives whether any block got a layout.
  bool propagate(bool uses_defaults);
  std::optional<Layout> derived(const Inst& inst, bool uses_defaults) const;
  std::optional<Layout> by_default(Value block) const;

  const Function& kernel_;
  const Plan& plan_;
  const Target& target_;
  std::map<Value, Layout> layouts_;
  std::map<const Inst*, Tiling> tilings_;
  ValueMap<const Inst*> dots_into_;
};

/// The layout once the elements that differ in some bits of an axis are all in each unit.
Layout without_bits(Layout layout, size_t axis, Index bits);

}  // namespace kiln::ir::blocks
