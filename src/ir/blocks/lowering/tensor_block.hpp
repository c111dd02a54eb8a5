#pragma once

#include "ir/blocks/lowering/sites.hpp"
#include "ir/blocks/plan.hpp"

namespace kiln::ir::blocks {

/// The part of a tensor that a `load_block` or a `store_block` covers, in the lowered kernel.
class TensorBlock {
 public:
  /// `lowered` gives the value that stands for a number of the source.
  TensorBlock(const BlockAccess& access, std::optional<Density> dense,
              const std::function<Value(Value)>& lowered);

  /// Whether the whole block lies inside the tensor, or if `rows` is set, so many of its rows.
  Value lies_inside(Builder& b, Value rows = {}) const;
  /// Leaves the tests of the tensor's edges out.
  void assume_inside() { is_inside_ = true; }

  /// The index of the line that starts at a position, among the tensor's lines of that width.
  Value index(Builder& b, const Sites& sites, const Point& point, Index width) const;
  /// How many such lines a step of that many positions passes, if it is not on the dense axis.
  Value distance(Builder& b, const Point& step, Index width) const;
  /// Whether a position is in the block and in the tensor.
  Value has(Builder& b, const Sites& sites, const Point& point) const;

  Values read(Builder& b, const Sites& sites) const;
  void write(Builder& b, const Sites& sites, const Values& elements, Value mask = {}) const;

  Value tensor;
  /// For a load.
  Value fill;
  Value offset;
  Values start;
  Values extents;
  Values strides;
  Point sides;
  /// Its line is 1 if no axis is dense.
  Density density = {column_axis, 1};

 private:
  /// For each axis of the tensor, the block's, if it has one there.
  std::vector<std::optional<size_t>> block_axes_;
  bool is_inside_ = false;
};

}  // namespace kiln::ir::blocks
