// Tiles of shared arrays, and their layouts.

#include "kernels/messages.hpp"
#include "kernels/tile/memory/memory.hpp"
#include "kiln/core/staging.hpp"

namespace kiln::kernels {
namespace {

/// A swizzle repeats after so many runs.
constexpr Index swizzle_period = 8;
constexpr Index tma_alignment = 128;
constexpr Index widest_line = 16;

LineShape preferred_line(const Geometry& geometry) {
  const Index width =
      std::gcd(geometry.contiguous_length(), max_access_bytes / bytes_of(geometry.type));
  return {usable_width(width, current_target()), geometry.layout.column_major};
}

}  // namespace

Swizzle Geometry::swizzle() const {
  return layout.order == StageLayout::swizzled ? detail::widest_swizzle(length() * bytes_of(type))
                                               : Swizzle::none;
}

Index Geometry::panel() const {
  if (has_tiles()) {
    return layout.column_major ? layout.tile_rows : layout.tile_columns;
  }
  return swizzle() == Swizzle::none ? length() : Index(swizzle()) / bytes_of(type);
}

Index Geometry::contiguous_length() const {
  return swizzle() == Swizzle::none ? panel() : max_access_bytes / bytes_of(type);
}

Index Geometry::size() const {
  const Index padded = swizzle() == Swizzle::none ? runs() : round_up(runs(), swizzle_period);
  return round_up(padded * length(), tma_alignment / bytes_of(type));
}

SharedMemory::SharedMemory(const InOut<TileNumber>& array, const Val<Index>& offset,
                           const Geometry& geometry)
    : TileMemory(geometry.type, preferred_line(geometry)),
      array_(array),
      offset_(offset),
      geometry_(geometry) {}

InOut<TileNumber> SharedMemory::allocate(const Geometry& geometry, Index count) {
  const Choice<TileNumber> number({geometry.type});
  return shared<TileNumber>(geometry.size() * count);
}

Tile SharedMemory::tile(const InOut<TileNumber>& array, const Geometry& geometry,
                        const Val<Index>& number) {
  return {std::make_shared<SharedMemory>(array, number * geometry.size(), geometry), 0, 0,
          geometry.rows, geometry.columns};
}

std::shared_ptr<const TileMemory> SharedMemory::transposed() const {
  Geometry swapped = geometry_;
  SharedLayout& layout = swapped.layout;
  std::swap(swapped.rows, swapped.columns);
  std::swap(layout.tile_rows, layout.tile_columns);
  layout.column_major = !layout.column_major;
  if (swapped.has_tiles()) {
    const bool was_in_rows = layout.order == StageLayout::row_tiles;
    layout.order = was_in_rows ? StageLayout::column_tiles : StageLayout::row_tiles;
  }
  return std::make_shared<SharedMemory>(array_, offset_, swapped);
}

bool SharedMemory::supports(LineShape shape) const {
  return shape.width == 1 || (shape.column_major == geometry_.layout.column_major &&
                              shape.width <= std::gcd(geometry_.contiguous_length(), widest_line));
}

Val<Index> SharedMemory::unswizzled(const Val<Index>& row, const Val<Index>& column) const {
  const SharedLayout& layout = geometry_.layout;
  const Val<Index>& run = layout.column_major ? column : row;
  const Val<Index>& along = layout.column_major ? row : column;
  const Index panel = geometry_.panel();
  if (geometry_.has_tiles()) {
    const Val<Index> down = row / layout.tile_rows;
    const Val<Index> across = column / layout.tile_columns;
    const Val<Index> tile = layout.order == StageLayout::row_tiles
                                ? down * (geometry_.columns / layout.tile_columns) + across
                                : across * (geometry_.rows / layout.tile_rows) + down;
    const Index runs = layout.tile_rows * layout.tile_columns / panel;
    return (tile * runs + run % runs) * panel + along % panel;
  }
  if (panel == geometry_.length()) {
    return run * panel + along;
  }
  return detail::offset_in_panels(run, along, round_up(geometry_.runs(), swizzle_period), panel);
}

Val<Index> SharedMemory::line_index(const Val<Index>& row, const Val<Index>& column) const {
  const int shift = std::countr_zero(u32(line_width<TileLine>()));
  const Val<Index> within = unswizzled(row, column) >> shift;
  // The offset is a whole number of the swizzle's periods, so it stays out of the XOR.
  const Swizzle swizzle = geometry_.swizzle();
  return (offset_ >> shift) +
         (swizzle == Swizzle::none ? within : swizzled<TileLine>(within, swizzle));
}

Val<Index> SharedMemory::corner(const Tile& tile) const {
  return offset_ + unswizzled(tile.row(), tile.column());
}

Val<TileLine> SharedMemory::read(const Val<Index>& row, const Val<Index>& column) const {
  return array_.as<TileLine>()[line_index(row, column)];
}

void SharedMemory::write(const Val<Index>& row, const Val<Index>& column,
                         const Val<TileLine>& line) const {
  Out<TileNumber>(array_).as<TileLine>()[line_index(row, column)] = line;
}

std::optional<MatrixView<TileNumber, detail::Access::inout>> SharedMemory::view(
    const Tile& tile) const {
  const SharedLayout& layout = geometry_.layout;
  if (geometry_.has_tiles() &&
      (layout.tile_rows % tile.rows() != 0 || layout.tile_columns % tile.columns() != 0)) {
    return {};
  }
  const Swizzle swizzle = geometry_.swizzle();
  const Index runs_apart =
      swizzle == Swizzle::none ? 1 : round_up(geometry_.runs(), swizzle_period);
  return MatrixView(array_, corner(tile), geometry_.panel() * runs_apart,
                    {layout.column_major, swizzle});
}

Tile Tile::shared(Scalar type, Index rows, Index columns, const SharedLayout& layout) {
  if (rows < 1 || columns < 1 || layout.tile_rows < 1 || layout.tile_columns < 1 ||
      rows % layout.tile_rows != 0 || columns % layout.tile_columns != 0) {
    fail(format("a shared tile of {}x{} cannot be cut into tiles of {}x{}", rows, columns,
                layout.tile_rows, layout.tile_columns));
  }
  const Geometry geometry{type, rows, columns, layout};
  return SharedMemory::tile(SharedMemory::allocate(geometry, 1), geometry, 0);
}

}  // namespace kiln::kernels
