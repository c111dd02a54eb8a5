#pragma once

// Where blocks meet the library: decoders, epilogues, and the bridges to the tile layer. The
// bridges are for a kernel that is launched with units of its own, and the whole cube must reach
// them.

#include "kiln/kernels/decoded.hpp"
#include "kiln/kernels/epilogue.hpp"

namespace kiln::kernels {

/// The elements of any tile but a fragment, such as one of a stage loader's reader, cast to T.
template <class T>
Block<T> load_block(const Tile& tile, detail::Where where = detail::Where::current()) {
  const auto read = [&](const Val<Index>& row, const Val<Index>& column) {
    return tile.read<T>(row, column);
  };
  return detail::map_blocks(read, true, where, Block<Index>::iota({tile.rows(), 1}, 0, where),
                            Block<Index>::iota({1, tile.columns()}, 1, where));
}

/// Stores a block of two axes in a tile of the same sides, with a cast. The tile may be that of any
/// destination.
template <class T>
void store_block(const Tile& tile, const Block<T>& block,
                 detail::Where where = detail::Where::current()) {
  const std::vector<Index> sides = block.shape(where);
  const Index rows = sides.size() > 1 ? sides[sides.size() - 2] : 1;
  const Tile staged = Tile::shared(element_type<T>(where).scalar, rows, sides.back());
  const auto write = [&](const Val<Index>& row, const Val<Index>& column, const Val<T>& value) {
    staged.write(row, column, value);
  };
  detail::map_blocks(write, true, where, Block<Index>::iota({rows, 1}, 0, where),
                     Block<Index>::iota({1, sides.back()}, 1, where),
                     block.reshape({rows, sides.back()}, where));
  copy(tile, staged, Team::cube(), where);
}

}  // namespace kiln::kernels
