#pragma once

// Tiles of matrices, wherever they live, and the copies and products between them.

#include <functional>
#include <memory>

#include "kiln/frontend/fragments.hpp"
#include "kiln/frontend/functions.hpp"
#include "kiln/frontend/tensor.hpp"
#include "kiln/kernels/operand.hpp"
#include "kiln/kernels/partitioning.hpp"

namespace kiln::kernels {

/// A tile's number and its line. Their types are chosen while a kernel records, with `Choice`.
using TileNumber = Any<7>;
/// A line of TileNumber, whose width is chosen with it.
using TileLine = Lines<TileNumber, 7>;

/// A virtual array of lines, which exists only as the functions that record its reads and writes.
///
/// In those functions, TileLine stands for the tensor's own line.
class ErasedTensor {
 public:
  /// Records a read of the line at an index.
  using Read = std::function<Val<TileLine>(const Val<Index>& index)>;
  /// Records a write of it.
  using Write = std::function<void(const Val<Index>& index, const Val<TileLine>& line)>;

  /// It has `count` lines. One of the functions may be empty.
  ErasedTensor(ElementType line, const Val<Index>& count, Read read, Write write = {});

  /// The type of its lines.
  ElementType line() const { return line_; }
  /// How many lines it has.
  const Val<Index>& count() const { return count_; }

  /// The result is cast to what TileLine stands for where it is used.
  Val<TileLine> read(const Val<Index>& index) const;
  /// The line is cast to the tensor's type.
  void write(const Val<Index>& index, const Val<TileLine>& line) const;

 private:
  ElementType line_;
  Val<Index> count_;
  Read read_;
  Write write_;
};

/// The units that cooperate on an operation. All of them reach it, with the same arguments.
struct Team {
  /// The caller alone.
  static Team unit();
  /// The caller's plane.
  static Team plane();
  /// The whole cube.
  static Team cube();

  /// The calling unit's rank in the team, from 0.
  Val<Index> me;
  /// How many units it has.
  Index size = 1;
};

/// The order of a tile's elements in shared memory.
enum class StageLayout : u8 {
  /// Row after row, or column after column if it is column-major, as in global memory.
  strided,
  /// Cut into strided sub-tiles, which follow each other along the rows, or down the columns.
  row_tiles,
  column_tiles,
  /// With the widest Swizzle that divides a row, or a column if it is column-major. It is strided
  /// if none does.
  swizzled,
};

/// All that decides where an element of a shared tile lies.
struct SharedLayout {
  /// The order of its elements.
  StageLayout order = StageLayout::strided;
  /// Whether the elements of a column are adjacent, and not those of a row.
  bool column_major = false;
  /// The sub-tiles of `row_tiles` and `column_tiles`. They divide the tile's sides.
  /// @{
  Index tile_rows = 1;
  Index tile_columns = 1;
  /// @}
};

class TileMemory;

/// A rectangle of a matrix, in a kernel that is being recorded. It is a view: copies refer to the
/// same elements.
class Tile {
 public:
  /// In a tensor that was passed as an Operand's `argument()`.
  template <class T, detail::Access Allowed>
  static Tile global(const detail::TensorView<T, Allowed>& tensor, const OperandFacts& facts,
                     const Window& window) {
    return in_tensor(tensor.handle(), Allowed, facts, window);
  }
  /// The values of a quantised Operand, as f32.
  template <class Word, class Scale>
  static Tile packed(const TensorIn<Word>& words, const TensorIn<Scale>& scales,
                     const OperandFacts& facts, const Window& window) {
    return in_words(words.handle(), scales.handle(), facts, window);
  }
  /// In a new shared array, whose first contents are unspecified.
  static Tile shared(Scalar type, Index rows, Index columns, const SharedLayout& layout = {});
  /// In a new fragment, which starts as zeros.
  static Tile fragment(MatrixRole role, const MatrixShape& shape);
  /// The tensor's lines are a dense batch of matrices, row by row. Its width divides a row.
  static Tile erased(const ErasedTensor& tensor, const Window& window);

  /// The type of its elements.
  Scalar type() const;
  /// Its sides, which are host numbers.
  /// @{
  Index rows() const { return rows_; }
  Index columns() const { return columns_; }
  /// @}
  /// Its preferred line width, in elements.
  int line_width() const;

  /// The sub-tile of these sides at `row` and `column`, which count from this tile's corner and are
  /// multiples of the sides. In a tensor it may lie beyond this tile. A fragment has no sub-tiles.
  Tile part(const Val<Index>& row, const Val<Index>& column, Index rows, Index columns) const;
  /// The same elements, with rows and columns swapped. A fragment has no such view.
  Tile transposed() const;
  /// Whether a global or packed tile reaches beyond its tensor. False for any other.
  Val<bool> sticks_out() const;
  /// The same tile without its masks, for where `sticks_out` is false.
  Tile unmasked() const;
  /// A global tile, behind a tensor map. Its tensor must pass `validate_boxes`.
  Tile mapped() const;
  /// A fragment tile's fragment. Use it while TileNumber stands for `type()`.
  const Fragment<TileNumber>& as_fragment() const;

  /// One number of any tile but a fragment, with a cast. Each unit may name its own.
  template <class T>
  Val<T> read(const Val<Index>& row, const Val<Index>& column) const {
    const Choice<TileLine> number({type()});
    return cast<T>(read_number(row, column)[0]);
  }
  /// Stores one number, with a cast.
  template <class T>
  void write(const Val<Index>& row, const Val<Index>& column, const Val<T>& value) const {
    const Choice<TileLine> number({type()});
    write_number(row, column, cast<TileNumber>(value));
  }

  /// For Kiln's own use.
  /// @{
  Tile(std::shared_ptr<const TileMemory> memory, const Val<Index>& row, const Val<Index>& column,
       Index rows, Index columns);
  const TileMemory& memory() const { return *memory_; }
  const Val<Index>& row() const { return row_; }
  const Val<Index>& column() const { return column_; }
  /// @}

 private:
  static Tile in_tensor(detail::Handle tensor, detail::Access access, const OperandFacts& facts,
                        const Window& window);
  static Tile in_words(detail::Handle words, detail::Handle scales, const OperandFacts& facts,
                       const Window& window);
  Val<TileLine> read_number(const Val<Index>& row, const Val<Index>& column) const;
  void write_number(const Val<Index>& row, const Val<Index>& column,
                    const Val<TileLine>& number) const;

  std::shared_ptr<const TileMemory> memory_;
  Val<Index> row_;
  Val<Index> column_;
  Index rows_;
  Index columns_;
};

/// Copies between tiles of the same sides, with a cast, by the best instruction for the pair.
///
/// The team shares the work, and does not synchronise afterwards. Where one tile is a fragment, its
/// plane or group does the work instead, and an erased `to` must have lines of one number. A copy
/// to a mapped tile, or to the tile of `relay` or `last_arrival`, takes the whole cube.
void copy(const Tile& to, const Tile& from, const Team& team = Team::cube(),
          detail::Where where = detail::Where::current());

/// `sum += left * right`, where `sum` is an accumulator fragment.
///
/// A plane walks along k in steps of the fragment's shape, and its operands are any tiles. A group
/// takes one step, and its operands are shared tiles of the shape's input type.
void multiply_add(const Tile& sum, const Tile& left, const Tile& right,
                  detail::Where where = detail::Where::current());

}  // namespace kiln::kernels
