// Tiles that exist only as code: erased tensors, dequantised values and sums.

#include "kernels/messages.hpp"
#include "kernels/tile/memory/memory.hpp"
#include "kiln/frontend/debugging.hpp"

namespace kiln::kernels {
namespace {

/// Up to this many terms, a sum is recorded without a loop.
constexpr Index most_unrolled_terms = 8;

class ErasedMemory final : public TileMemory {
 public:
  ErasedMemory(const ErasedTensor& tensor, const Window& window)
      : TileMemory(tensor.line().scalar, {tensor.line().width}), tensor_(tensor), window_(window) {}

  bool supports(LineShape shape) const override {
    return shape.width == preferred().width && (shape.width == 1 || !shape.column_major);
  }

  Val<TileLine> read(const Val<Index>& row, const Val<Index>& column) const override {
    const auto load = [&] { return tensor_.read(index(row, column)); };
    return is_masked() ? select(is_inside(row, column), load, 0) : load();
  }

  void write(const Val<Index>& row, const Val<Index>& column,
             const Val<TileLine>& line) const override {
    const auto store = [&] { tensor_.write(index(row, column), line); };
    if (is_masked()) {
      if_(is_inside(row, column), store);
    } else {
      store();
    }
  }

 private:
  bool is_masked() const {
    return window_.rows.overhang == Overhang::masked ||
           window_.columns.overhang == Overhang::masked;
  }
  Val<bool> is_inside(const Val<Index>& row, const Val<Index>& column) const {
    return (row < window_.rows.extent) & (column < window_.columns.extent);
  }
  Val<Index> index(const Val<Index>& row, const Val<Index>& column) const {
    const Index width = preferred().width;
    return (window_.batch * window_.rows.extent + row) * (window_.columns.extent / width) +
           column / width;
  }

  ErasedTensor tensor_;
  Window window_;
};

/// `position / block`, or 0 for a block of 0. A position is never negative, so a shift can replace
/// the signed division.
Val<Index> block_of(const Val<Index>& position, Index block) {
  if (block == 0) {
    return 0;
  }
  return is_power_of_two(block) ? position >> std::countr_zero(u64(block)) : position / block;
}

}  // namespace

ErasedTensor::ErasedTensor(ElementType line, const Val<Index>& count, Read read, Write write)
    : line_(line), count_(count), read_(std::move(read)), write_(std::move(write)) {}

Val<TileLine> ErasedTensor::read(const Val<Index>& index) const {
  if (!read_) {
    fail("this erased tensor has no function that reads");
  }
  const Choice<TileLine> own(line_);
  // The unary plus uses the value, which casts it while `own` is still in effect.
  return +read_(index);
}

void ErasedTensor::write(const Val<Index>& index, const Val<TileLine>& line) const {
  if (!write_) {
    fail("this erased tensor has no function that writes");
  }
  const Choice<TileLine> own(line_);
  write_(index, +line);
}

Tile Tile::erased(const ErasedTensor& tensor, const Window& window) {
  const Index width = tensor.line().width;
  const Val<Index> end = (window.batch + 1) * window.rows.extent * window.columns.extent;
  assert_((end <= tensor.count() * width) & (window.columns.extent % width == 0),
          "an erased tensor's lines do not make up the rows of its matrix");
  return {std::make_shared<ErasedMemory>(tensor, window), window.rows.first, window.columns.first,
          window.rows.size, window.columns.size};
}

Tile erased_tile_at(const ErasedTensor& tensor, Index rows, Index columns,
                    const Val<Index>& number) {
  const Window window = {
      {0, rows, rows, Overhang::never}, {0, columns, columns, Overhang::never}, number};
  return {std::make_shared<ErasedMemory>(tensor, window), 0, 0, rows, columns};
}

Tile computed_tile(Index rows, Index columns, ElementType line,
                   std::function<Val<TileLine>(const Val<Index>&, const Val<Index>&)> compute) {
  const Index in_row = columns / line.width;
  const auto read = [=, at = std::move(compute)](const Val<Index>& index) {
    return at(index / in_row, index % in_row * Index(line.width));
  };
  return erased_tile_at(ErasedTensor(line, rows * in_row, read), rows, columns, 0);
}

Tile sum_of_tiles(Index rows, Index columns, ElementType line, Scalar sum, Index count,
                  std::function<Tile(const Val<Index>& number)> term) {
  const LineShape shape{line.width};
  const auto add = [=, choose = std::move(term)](const Val<Index>& row, const Val<Index>& column) {
    const Choice<TileLine> sums(line_of(sum, shape.width));
    Var<TileLine> total = read_line(choose(0), row, column, shape);
    if (count <= most_unrolled_terms) {
      for (Index number = 1; number < count; ++number) {
        total += read_line(choose(number), row, column, shape);
      }
    } else {
      for (auto number : range(1, count)) {
        total += read_line(choose(number), row, column, shape);
      }
    }
    return Val<TileLine>(total);
  };
  return computed_tile(rows, columns, line, add);
}

Tile PackedMemory::words_of(const Tile& tile) const {
  const Index values = values_in_word(words_.type(), packing_);
  const Index down = packing_.column_major ? values : 1;
  const Index across = packing_.column_major ? 1 : values;
  return words_.part(tile.row() / down, tile.column() / across, tile.rows() / down,
                     tile.columns() / across);
}

Tile PackedMemory::scales_of(const Tile& tile) const {
  return scales_.part(block_of(tile.row(), packing_.block_rows),
                      block_of(tile.column(), packing_.block_columns),
                      scales_along(tile.rows(), packing_.block_rows),
                      scales_along(tile.columns(), packing_.block_columns));
}

Val<TileLine> PackedMemory::read(const Val<Index>& row, const Val<Index>& column) const {
  const Index values = values_in_word(words_.type(), packing_);
  const Val<u32> word = packing_.column_major ? words_.read<u32>(block_of(row, values), column)
                                              : words_.read<u32>(row, block_of(column, values));
  const Val<u32> place = cast<u32>((packing_.column_major ? row : column) & (values - 1));
  // In the low bits of 2^23, a field is added to that. A GPU is much slower at converting an
  // integer. With its sign flipped, a signed value is an unsigned one less half of its range.
  const u32 half = is_signed_integer(words_.type()) ? 1U << (packing_.bits - 1) : 0;
  const Val<u32> field = word >> (place * packing_.bits) & ((1U << packing_.bits) - 1);
  const Val<f32> value =
      bit_cast<f32>(field ^ (std::bit_cast<u32>(0x1p23F) | half)) - (0x1p23F + f32(half));
  const Val<f32> scale = scales_.read<f32>(block_of(row, packing_.block_rows),
                                           block_of(column, packing_.block_columns));
  return cast<TileNumber>(value * scale);
}

Val<bool> PackedMemory::sticks_out(const Tile& tile) const {
  // Tests the word of the tile's last value, since the tile may cover only part of a word.
  const Index values = values_in_word(words_.type(), packing_);
  const Val<Index> row = (tile.row() + tile.rows() - 1) / (packing_.column_major ? values : 1);
  const Val<Index> column =
      (tile.column() + tile.columns() - 1) / (packing_.column_major ? 1 : values);
  return words_.part(row, column, 1, 1).sticks_out();
}

std::shared_ptr<const TileMemory> PackedMemory::unmasked() const {
  return std::make_shared<PackedMemory>(words_.unmasked(), scales_.unmasked(), packing_);
}

Tile Tile::in_words(detail::Handle words, detail::Handle scales, const OperandFacts& facts,
                    const Window& window) {
  if (facts.packing.bits == 0) {
    fail("a packed tile needs the facts of a packed Operand");
  }
  // The words and the scales start at the matrix's corner. Only the packed tile has the window's
  // offset.
  const auto from_corner = [](const Side& side) { return Side{0, 1, side.extent, side.overhang}; };
  const Window corner = {from_corner(window.rows), from_corner(window.columns), window.batch};
  return {std::make_shared<PackedMemory>(
              in_tensor(words, detail::Access::in, facts, corner),
              in_tensor(scales, detail::Access::in, {facts.scale_type}, corner), facts.packing),
          window.rows.first, window.columns.first, window.rows.size, window.columns.size};
}

}  // namespace kiln::kernels
