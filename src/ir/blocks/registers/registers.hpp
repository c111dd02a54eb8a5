#pragma once

// Blocks in the registers of a cube's units.

#include "ir/blocks/lowering/storage.hpp"
#include "ir/blocks/registers/layouts.hpp"

namespace kiln::ir::blocks {

class InRegisters : public Storage {
 public:
  InRegisters(Layout layout, const Point& sides, Scalar type)
      : layout_(std::move(layout)), sides_(sides), type_(type) {}

  std::optional<Layout> layout() const override { return layout_; }
  bool can_read(const Sites& sites) const override;
  std::string describe() const override;

 protected:
  bool has(const Point& point) const;

  Layout layout_;
  Point sides_;
  Scalar type_;
};

/// Each element is a value, or a variable if the block is written more than once.
class Registers : public InRegisters {
 public:
  Registers(Layout layout, const Point& sides, Scalar type, bool is_variable)
      : InRegisters(std::move(layout), sides, type), is_variable_(is_variable) {}

  Values read(Builder& b, const Sites& sites) const override;
  void write(Builder& b, const Sites& sites, const Values& elements) override;

 private:
  bool is_variable_;
  std::map<Point, Value> elements_;
};

/// The sums of a `dot` on matrix units: a fragment for each tile.
class Accumulators : public InRegisters {
 public:
  Accumulators(Builder& b, const Tiling& tiling, const Point& sides, const Target& target);

  /// By the tile's first position in the first plane.
  const std::map<Point, Value>& tiles() const { return tiles_; }

  Values read(Builder& b, const Sites& sites) const override;
  void write(Builder& b, const Sites& sites, const Values& elements) override;
  std::string describe() const override;

 private:
  MatrixShape tile_;
  FragmentLayout in_tile_;
  std::map<Point, Value> tiles_;
};

Value declare_fragment(Builder& b, const FragmentKind& kind);
/// The positions of a unit's elements of a tile that starts at `first`, in the fragment's order.
std::vector<Point> points_of_tile(const FragmentLayout& layout, const Point& first);
void set_fragment(Builder& b, Value fragment, const FragmentLayout& layout, const Values& elements);

}  // namespace kiln::ir::blocks
