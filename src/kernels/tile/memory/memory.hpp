#pragma once

// The kinds of memory behind a Tile. Each counts rows and columns from its own corner, and a tile
// is a rectangle in it.

#include "kernels/sizes.hpp"
#include "kiln/frontend/async.hpp"
#include "kiln/frontend/control.hpp"
#include "kiln/frontend/topology.hpp"
#include "kiln/kernels/tile.hpp"

namespace kiln::kernels {

/// The elements of one access: `width` of them along a row, or down a column.
struct LineShape {
  Index width = 1;
  bool column_major = false;
};

class TileMemory {
 public:
  TileMemory(Scalar type, LineShape preferred) : type_(type), preferred_(preferred) {}
  TileMemory(const TileMemory&) = delete;
  TileMemory& operator=(const TileMemory&) = delete;
  virtual ~TileMemory() = default;

  Scalar type() const { return type_; }
  /// Its most efficient access.
  LineShape preferred() const { return preferred_; }
  /// Whether `read` and `write` take such lines.
  virtual bool supports(LineShape shape) const {
    return shape.width == 1 ||
           (shape.column_major == preferred_.column_major && shape.width <= preferred_.width);
  }

  /// In these two, TileLine stands for the line, in this memory's type.
  virtual Val<TileLine> read(const Val<Index>& row, const Val<Index>& column) const;
  virtual void write(const Val<Index>& row, const Val<Index>& column,
                     const Val<TileLine>& line) const;

  /// Performs a `copy` to one of its tiles if that takes more than plain writes, and returns
  /// whether it did.
  virtual bool custom_copy(const Tile& /*to*/, const Tile& /*from*/) const { return false; }

  /// Whether a write of each number does all that a `copy` to it would.
  virtual bool takes_single_numbers() const { return false; }

  virtual Val<bool> sticks_out(const Tile& /*tile*/) const { return false; }
  /// The memory without its masks, and transposed. Each is null where it has no such form of its
  /// own.
  virtual std::shared_ptr<const TileMemory> unmasked() const { return nullptr; }
  virtual std::shared_ptr<const TileMemory> transposed() const { return nullptr; }

 private:
  Scalar type_;
  LineShape preferred_;
};

/// The tile's memory, if it is of that kind.
template <class Memory>
const Memory* memory_of(const Tile& tile) {
  return dynamic_cast<const Memory*>(&tile.memory());
}

/// A line of any tile but a fragment, at a multiple of its width. It is put together from the lines
/// that the memory supports, and is cast to what TileLine stands for where it is used.
Val<TileLine> read_line(const Tile& tile, const Val<Index>& row, const Val<Index>& column,
                        LineShape shape);
void write_line(const Tile& tile, const Val<Index>& row, const Val<Index>& column, LineShape shape,
                const Val<TileLine>& line);

using PlaceVisitor = std::function<void(const Val<Index>& row, const Val<Index>& column)>;
using LineVisitor =
    std::function<void(const Val<Index>& row, const Val<Index>& column, const Val<TileLine>& line)>;

/// Assigns the lines of a tile round-robin to the team's units.
void for_each_line(const Tile& tile, LineShape shape, const Team& team, const PlaceVisitor& visit);
/// Visits each number of a tile once: in the unit that holds it, or else in one of the team.
void for_each_number(const Tile& tile, const Team& team, const LineVisitor& visit);

/// Narrows a line until its width divides the tile's side in its direction.
inline LineShape fitted(LineShape shape, const Tile& tile) {
  return {std::gcd(shape.width, shape.column_major ? tile.rows() : tile.columns()),
          shape.column_major};
}

/// Tile `number` of an erased tensor that is made of whole tiles of these sides.
Tile erased_tile_at(const ErasedTensor& tensor, Index rows, Index columns,
                    const Val<Index>& number);

/// A read-only tile, whose lines along its rows are what `compute(row, column)` gives.
Tile computed_tile(Index rows, Index columns, ElementType line,
                   std::function<Val<TileLine>(const Val<Index>&, const Val<Index>&)> compute);

/// A read-only tile that adds `count` tiles in order in the type `sum`, and casts once to `line`.
/// `term(i)` gives tile i.
Tile sum_of_tiles(Index rows, Index columns, ElementType line, Scalar sum, Index count,
                  std::function<Tile(const Val<Index>& number)> term);

/// The facts, with no wider accesses than suit the target.
inline OperandFacts usable_facts(OperandFacts facts, const Target& target) {
  facts.line_width = int(usable_width(facts.line_width, target));
  // Only an async copy can zero-fill part of a line at the tensor's edge for free.
  facts.piece = target.has(Feature::async_copies) ? facts.piece : facts.line_width;
  return facts;
}

/// How a tensor's tiles are accessed: by loads and stores, by TMA, or by atomic adds.
enum class GlobalUse : u8 { plain, mapped, added };

/// A matrix of a tensor parameter.
class GlobalMemory final : public TileMemory {
 public:
  GlobalMemory(detail::Handle tensor, detail::Access access, const OperandFacts& facts,
               const Window& window, GlobalUse use);

  /// The same tile of this memory, for another use.
  Tile used_as(const Tile& tile, GlobalUse use) const;
  bool is_mapped() const { return use_ == GlobalUse::mapped; }
  const OperandFacts& facts() const { return facts_; }

  Val<TileLine> read(const Val<Index>& row, const Val<Index>& column) const override;
  void write(const Val<Index>& row, const Val<Index>& column,
             const Val<TileLine>& line) const override;
  bool custom_copy(const Tile& to, const Tile& from) const override;

  bool takes_single_numbers() const override { return !is_mapped(); }

  bool is_masked() const { return masks_runs_ || masks_length_; }
  Val<bool> sticks_out(const Tile& tile) const override;
  std::shared_ptr<const TileMemory> unmasked() const override;
  std::shared_ptr<const TileMemory> transposed() const override;
  /// How many elements of its run lie inside, from this one on. It may be negative.
  Val<Index> remaining_in_run(const Val<Index>& row, const Val<Index>& column) const;

  // In these, TileLine stands for the line.

  /// Starts to copy one line, with zeros for what lies outside.
  void start_line_copy(const InOut<TileLine>& to, const Val<Index>& at, const Val<Index>& row,
                       const Val<Index>& column) const;
  /// The lines of a tile that is one run, as far as they lie inside.
  In<TileLine> slice(const Tile& tile) const;
  /// Starts the TMA stores of a whole shared tile, one TMA box for each of its panels.
  void start_store(const Tile& to, const Tile& from) const;
  /// The indices of an element in the tensor.
  std::vector<Val<Index>> indices(const Val<Index>& row, const Val<Index>& column) const;
  TensorIn<TileNumber> tensor() const { return TensorIn<TileNumber>(tensor_); }

 private:
  struct Address {
    /// The line's index in the storage.
    Val<Index> index;
    /// How many elements of its run lie inside, from it on. It may be negative.
    Val<Index> left;
    Val<bool> is_inside;
  };

  Address address(const Val<Index>& row, const Val<Index>& column) const;

  detail::Handle tensor_;
  detail::Access access_;
  OperandFacts facts_;
  Window window_;
  GlobalUse use_;
  int rank_;
  bool masks_runs_;
  bool masks_length_;
  std::vector<Val<Index>> batch_;
  Val<Index> start_;
};

/// On the host: where the elements of a shared tile lie. A run is a row, or a column if the layout
/// is column-major.
struct Geometry {
  Index runs() const { return layout.column_major ? columns : rows; }
  Index length() const { return layout.column_major ? rows : columns; }
  bool has_tiles() const {
    return layout.order == StageLayout::row_tiles || layout.order == StageLayout::column_tiles;
  }
  Swizzle swizzle() const;
  /// How many elements of a run lie in one sub-tile or one swizzle panel; with neither, the whole
  /// run.
  Index panel() const;
  /// How many consecutive elements of a run are adjacent in memory.
  Index contiguous_length() const;
  /// In elements, with padding that keeps the next buffer of a ring aligned for TMA.
  Index size() const;
  u64 bytes() const { return size() * bytes_of(type); }

  Scalar type = Scalar::f32;
  Index rows = 0;
  Index columns = 0;
  SharedLayout layout;
};

/// A tile in a shared array, from element `offset` on.
class SharedMemory final : public TileMemory {
 public:
  SharedMemory(const InOut<TileNumber>& array, const Val<Index>& offset, const Geometry& geometry);

  /// A new array for `count` tiles.
  static InOut<TileNumber> allocate(const Geometry& geometry, Index count);
  /// Tile `number` of such an array.
  static Tile tile(const InOut<TileNumber>& array, const Geometry& geometry,
                   const Val<Index>& number);

  const InOut<TileNumber>& array() const { return array_; }
  const Geometry& geometry() const { return geometry_; }
  std::shared_ptr<const TileMemory> transposed() const override;

  bool supports(LineShape shape) const override;
  Val<TileLine> read(const Val<Index>& row, const Val<Index>& column) const override;
  void write(const Val<Index>& row, const Val<Index>& column,
             const Val<TileLine>& line) const override;

  /// Where a line lies in the array, counted in what TileLine stands for.
  Val<Index> line_index(const Val<Index>& row, const Val<Index>& column) const;
  /// Where a tile's corner would lie without the swizzle.
  Val<Index> corner(const Tile& tile) const;
  /// The tile as fragments load it. Nothing if it straddles sub-tiles of the layout.
  std::optional<MatrixView<TileNumber, detail::Access::inout>> view(const Tile& tile) const;

 private:
  Val<Index> unswizzled(const Val<Index>& row, const Val<Index>& column) const;

  InOut<TileNumber> array_;
  Val<Index> offset_;
  Geometry geometry_;
};

/// The dequantised values of some words and their scales, as f32. Values, words and scales start at
/// the same corner of the matrix.
class PackedMemory final : public TileMemory {
 public:
  PackedMemory(const Tile& words, const Tile& scales, const Packing& packing)
      : TileMemory(Scalar::f32, {1, packing.column_major}),
        words_(words),
        scales_(scales),
        packing_(packing) {}

  const Tile& words() const { return words_; }
  /// The words and the scales that a tile of this memory needs.
  Tile words_of(const Tile& tile) const;
  Tile scales_of(const Tile& tile) const;

  Val<TileLine> read(const Val<Index>& row, const Val<Index>& column) const override;
  Val<bool> sticks_out(const Tile& tile) const override;
  std::shared_ptr<const TileMemory> unmasked() const override;

 private:
  Tile words_;
  Tile scales_;
  Packing packing_;
};

inline Index values_in_word(Scalar word, const Packing& packing) {
  return packing.bits == 0 ? 1 : 8 * bytes_of(word) / packing.bits;
}

/// How many scales one side of a tile needs, if it divides the block's side or that divides it.
inline Index scales_along(Index side, Index block) {
  return block == 0 ? 1 : divide_up(side, block);
}

class FragmentMemory final : public TileMemory {
 public:
  FragmentMemory(Scalar type, MatrixRole its_role, const MatrixShape& its_shape)
      : TileMemory(type, {}), fragment(its_role, its_shape), role(its_role), shape(its_shape) {}

  Fragment<TileNumber> fragment;
  MatrixRole role;
  MatrixShape shape;
};

}  // namespace kiln::kernels
