#pragma once

// Where a stored block is kept.

#include "ir/blocks/lowering/sites.hpp"

namespace kiln::ir::blocks {

class Storage {
 public:
  virtual ~Storage() = default;

  /// Set for registers. A write then has just the sites of this layout.
  virtual std::optional<Layout> layout() const { return std::nullopt; }
  virtual bool can_read(const Sites& /*sites*/) const { return true; }
  virtual Values read(Builder& b, const Sites& sites) const = 0;
  virtual void write(Builder& b, const Sites& sites, const Values& elements) = 0;
  /// For `kiln dump`.
  virtual std::string describe() const = 0;
};

using Home = std::shared_ptr<Storage>;

/// How a block lies in a shared array.
struct Geometry {
  /// With `dense_axis` fastest, and then the others from the last to the first. Each run along it
  /// is followed by `padding` elements.
  static Geometry padded(Scalar type, const Point& sides, size_t dense_axis, Index padding);
  /// A matrix in panels, with the widest swizzle that its runs allow, as MatrixLayout describes.
  static Geometry swizzled(Scalar type, const Point& sides, size_t dense_axis);

  Index element_bytes() const { return Index(size_of({type})); }
  /// For a matrix: the axis that is not dense.
  size_t run_axis() const { return row_axis + column_axis - dense_axis; }
  /// With a swizzle: how many elements of a run are in each panel.
  Index panel_width() const { return Index(swizzle) / element_bytes(); }
  Index panel_stride() const { return panel_width() * sides.at(run_axis()); }

  Scalar type = Scalar::f32;
  /// The positions that exist, which may be more than the block has.
  Point sides = {};
  size_t dense_axis = column_axis;
  Point strides = {};
  Swizzle swizzle = Swizzle::none;
  /// In elements.
  Index length = 0;
  /// The widest line in which a unit may access it.
  Index line = 1;
  /// So many elements after each run may be written, and so need no mask.
  Index slack = 0;
};

/// A block in a shared array. The array may hold several, as the stages of a ring.
class Memory : public Storage {
 public:
  /// `lease` keeps the array's bytes from being given to another.
  Memory(Value array, Value stage, const Geometry& geometry, std::shared_ptr<const void> lease)
      : array_(array), stage_(stage), geometry_(geometry), lease_(std::move(lease)) {}

  Value array() const { return array_; }
  const Geometry& geometry() const { return geometry_; }
  Memory at_stage(Value stage) const { return {array_, stage, geometry_, lease_}; }
  Memory transposed() const;

  /// The array as lines, and the index in it of the line that starts at a position.
  Value lines(Builder& b, Index width) const;
  Value index(Builder& b, const Sites& sites, const Point& point, Index width) const;
  /// The offset of a position before any swizzle, as a fragment's load or a TMA box takes it.
  Value corner(Builder& b, const Sites& sites, const Point& point) const;

  Values read(Builder& b, const Sites& sites) const override;
  void write(Builder& b, const Sites& sites, const Values& elements) override {
    write_where(b, sites, elements, b.boolean(true));
  }
  void write_where(Builder& b, const Sites& sites, const Values& elements, Value mask) const;
  std::string describe() const override;

 private:
  Index line_for(const Sites& sites) const;

  Value array_;
  Value stage_;
  Geometry geometry_;
  std::shared_ptr<const void> lease_;
};

/// Thrown where the blocks need more shared memory than one attempt at lowering has.
struct DoesNotFit : std::exception {
  DoesNotFit(Location line, u64 own, u64 all) : where(line), own_bytes(own), bytes(all) {}

  Location where;
  u64 own_bytes;
  u64 bytes;
};

/// Gives out shared memory, and takes it back when the last Memory that uses it is gone.
class Arena {
 public:
  /// It has the bytes from `first` up to `end`.
  Arena(u64 first, u64 end) : first_(first), end_(end), high_water_(first) {}

  /// If it is `exclusive`, no other array ever shares its bytes. Throws DoesNotFit.
  std::shared_ptr<Memory> allocate(Builder& b, const Geometry& geometry, Index stages = 1,
                                   bool exclusive = false);
  /// Whether these could all be allocated now.
  bool has_room(const std::vector<Geometry>& all) const;

 private:
  using Ranges = std::map<u64, u64>;

  static u64 first_fit(const Ranges& taken, u64 from, const Geometry& geometry, u64 bytes);

  u64 first_;
  u64 end_;
  u64 high_water_;
  /// The end of each range that is taken, by its start.
  std::shared_ptr<Ranges> taken_ = std::make_shared<Ranges>();
};

}  // namespace kiln::ir::blocks
