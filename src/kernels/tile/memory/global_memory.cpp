// Tiles of tensors: their addresses, their masks, and their stores by TMA.

#include "kernels/messages.hpp"
#include "kernels/tile/memory/memory.hpp"
#include "kiln/frontend/atomics.hpp"

namespace kiln::kernels {
namespace {

using AnyTensorIn = TensorIn<TileNumber>;

int rank_of(const AnyTensorIn& tensor) {
  if (tensor.rank() < 2) {
    fail(format("a tile's tensor needs two axes, and has {}", tensor.rank()));
  }
  return tensor.rank();
}

/// A flat number as an index on each of the first `axes` axes.
std::vector<Val<Index>> batch_indices(const AnyTensorIn& tensor, int axes, const Val<Index>& flat) {
  if (axes == 0) {
    return {};
  }
  const Val<Index> extent = tensor.extent(axes - 1);
  std::vector<Val<Index>> indices = batch_indices(tensor, axes - 1, flat / extent);
  indices.push_back(axes == 1 ? flat : flat % extent);
  return indices;
}

Val<Index> start_of(const AnyTensorIn& tensor, const std::vector<Val<Index>>& batch) {
  Var<Index> start = tensor.offset();
  for (size_t axis = 0; axis < batch.size(); ++axis) {
    start += batch[axis] * tensor.stride(int(axis));
  }
  return start;
}

bool masks(const Window& window, bool columns) {
  return (columns ? window.columns : window.rows).overhang == Overhang::masked;
}

}  // namespace

GlobalMemory::GlobalMemory(detail::Handle tensor, detail::Access access, const OperandFacts& facts,
                           const Window& window, GlobalUse use)
    : TileMemory(facts.type, {use == GlobalUse::added ? 1 : facts.line_width, facts.column_major}),
      tensor_(tensor),
      access_(access),
      facts_(facts),
      window_(window),
      use_(use),
      rank_(rank_of(this->tensor())),
      masks_runs_(masks(window, facts.column_major)),
      masks_length_(masks(window, !facts.column_major)),
      batch_(batch_indices(this->tensor(), rank_ - 2, window.batch)),
      start_(start_of(this->tensor(), batch_)) {}

Tile GlobalMemory::used_as(const Tile& tile, GlobalUse use) const {
  return {std::make_shared<GlobalMemory>(tensor_, access_, facts_, window_, use), tile.row(),
          tile.column(), tile.rows(), tile.columns()};
}

GlobalMemory::Address GlobalMemory::address(const Val<Index>& row, const Val<Index>& column) const {
  const Val<Index>& run = facts_.column_major ? column : row;
  const Val<Index>& along = facts_.column_major ? row : column;
  // Each term is a whole number of lines. They are shifted separately, so that loop-invariant terms
  // can be hoisted.
  const int shift = std::countr_zero(u32(line_width<TileLine>()));
  const Val<Index> index = (start_ >> shift) + run * (tensor().stride(rank_ - 2) >> shift) +
                           (along * tensor().stride(rank_ - 1) >> shift);
  const Val<Index> left = tensor().extent(rank_ - 1) - along;
  const Val<bool> has_run = masks_runs_ ? run < tensor().extent(rank_ - 2) : Val<bool>(true);
  return {index, select(has_run, left, 0),
          masks_length_ ? has_run & (along < tensor().extent(rank_ - 1)) : has_run};
}

Val<Index> GlobalMemory::remaining_in_run(const Val<Index>& row, const Val<Index>& column) const {
  const Choice<TileLine> number({type()});
  return address(row, column).left;
}

std::shared_ptr<const TileMemory> GlobalMemory::unmasked() const {
  const auto proven = [](const Side& side) {
    return Side{side.first, side.size, side.extent, Overhang::proven};
  };
  const Window window = {proven(window_.rows), proven(window_.columns), window_.batch};
  return std::make_shared<GlobalMemory>(tensor_, access_, facts_, window, use_);
}

std::shared_ptr<const TileMemory> GlobalMemory::transposed() const {
  OperandFacts facts = facts_;
  facts.column_major = !facts.column_major;
  const Window window = {window_.columns, window_.rows, window_.batch};
  return std::make_shared<GlobalMemory>(tensor_, access_, facts, window, use_);
}

Val<TileLine> GlobalMemory::read(const Val<Index>& row, const Val<Index>& column) const {
  if (access_ == detail::Access::out) {
    fail("the tile of a TensorOut cannot be read. Make it a TensorInOut");
  }
  const Address at = address(row, column);
  const auto load = [&] { return Val<TileLine>(tensor().storage().as<TileLine>()[at.index]); };
  return is_masked() ? select(at.is_inside, load, 0) : load();
}

void GlobalMemory::write(const Val<Index>& row, const Val<Index>& column,
                         const Val<TileLine>& line) const {
  if (access_ == detail::Access::in) {
    fail("the tile of a TensorIn cannot be written. Make it a TensorInOut");
  }
  const Address at = address(row, column);
  const auto store = [&] {
    const Out<TileNumber> storage = TensorOut<TileNumber>(tensor_).storage();
    if (use_ == GlobalUse::added) {
      atomic_add(storage, at.index, line[0]);
    } else {
      storage.as<TileLine>()[at.index] = line;
    }
  };
  if (is_masked()) {
    if_(at.is_inside, store);
  } else {
    store();
  }
}

bool GlobalMemory::custom_copy(const Tile& to, const Tile& from) const {
  if (!is_mapped()) {
    return false;
  }
  const Tile staged =
      Tile::shared(type(), to.rows(), to.columns(), {StageLayout::strided, facts_.column_major});
  copy(staged, from);
  sync_cube();
  if_(unit_pos() == 0, [&] {
    start_store(to, staged);
    wait_for_stores();
  });
  return true;
}

void GlobalMemory::start_store(const Tile& to, const Tile& from) const {
  const SharedMemory& staged = *memory_of<SharedMemory>(from);
  const Geometry& geometry = staged.geometry();
  const Choice<TileNumber> number({type()});
  for (Index along = 0; along < geometry.length(); along += geometry.panel()) {
    const Index down = facts_.column_major ? along : 0;
    const Index across = along - down;
    store_box(TensorOut<TileNumber>(tensor_), indices(to.row() + down, to.column() + across),
              staged.array(), staged.corner(from.part(down, across, 1, 1)),
              {u32(geometry.runs()), u32(geometry.panel()), geometry.swizzle()});
  }
}

Val<bool> GlobalMemory::sticks_out(const Tile& tile) const {
  if (!is_masked()) {
    return false;
  }
  const int rows_axis = rank_ - (facts_.column_major ? 1 : 2);
  const int columns_axis = rank_ - (facts_.column_major ? 2 : 1);
  return (tile.row() + tile.rows() > tensor().extent(rows_axis)) |
         (tile.column() + tile.columns() > tensor().extent(columns_axis));
}

void GlobalMemory::start_line_copy(const InOut<TileLine>& to, const Val<Index>& at,
                                   const Val<Index>& row, const Val<Index>& column) const {
  const Address from = address(row, column);
  const auto start_whole = [&] {
    copy_async(to, at, tensor().storage().as<TileLine>(), from.index);
  };
  if (!is_masked()) {
    start_whole();
  } else if (line_width<TileLine>() == 1 || current_target().has(Feature::async_copies)) {
    copy_async(to, at, tensor().storage(), from.index, clamp(from.left, 0, line_width<TileLine>()));
  } else {
    // Without async copies no line crosses the edge, so no code for a partial line is needed.
    if_(from.left > 0, start_whole).else_([&] { to[at] = 0; });
  }
}

In<TileLine> GlobalMemory::slice(const Tile& tile) const {
  const Address from = address(tile.row(), tile.column());
  const Index length = tile.rows() * tile.columns();
  const In<TileLine> lines = tensor().storage().as<TileLine>();
  if (!is_masked()) {
    return lines.slice(from.index, length / line_width<TileLine>());
  }
  return lines.slice(select(from.left > 0, from.index, 0),
                     clamp(from.left, 0, length) / line_width<TileLine>());
}

std::vector<Val<Index>> GlobalMemory::indices(const Val<Index>& row,
                                              const Val<Index>& column) const {
  std::vector<Val<Index>> all = batch_;
  all.push_back(facts_.column_major ? column : row);
  all.push_back(facts_.column_major ? row : column);
  return all;
}

Tile Tile::in_tensor(detail::Handle tensor, detail::Access access, const OperandFacts& facts,
                     const Window& window) {
  if (facts.is_decoded) {
    fail("a decoded operand has no tile in memory. Use `dequantize` first");
  }
  const OperandFacts usable = usable_facts(facts, current_target());
  return {std::make_shared<GlobalMemory>(tensor, access, usable, window, GlobalUse::plain),
          window.rows.first, window.columns.first, window.rows.size, window.columns.size};
}

Tile Tile::mapped() const {
  const auto* global = memory_of<GlobalMemory>(*this);
  if (global == nullptr) {
    fail("only a global tile can be put behind a tensor map");
  }
  return global->used_as(*this, GlobalUse::mapped);
}

}  // namespace kiln::kernels
