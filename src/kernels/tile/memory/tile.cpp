// What works on tiles of any kind: their lines, `copy` and `multiply_add`.

#include "kernels/messages.hpp"
#include "kernels/tile/memory/memory.hpp"

namespace kiln::kernels {
namespace {

using Where = detail::Where;

/// Up to this many steps along k, a product is recorded without a loop.
constexpr Index most_unrolled_steps = 4;

void require_same_sides(const Tile& to, const Tile& from, Where where) {
  if (to.rows() != from.rows() || to.columns() != from.columns()) {
    fail(format("a tile of {}x{} cannot be copied to one of {}x{}", from.rows(), from.columns(),
                to.rows(), to.columns()),
         where);
  }
}

/// The tile as fragments and the matrix units take it, if it is shared and of that type.
std::optional<MatrixView<TileNumber, detail::Access::inout>> view_of(const Tile& tile,
                                                                     Scalar type) {
  const auto* shared = memory_of<SharedMemory>(tile);
  return shared != nullptr && shared->type() == type ? shared->view(tile) : std::nullopt;
}

void fill_fragment(const Tile& to, const Tile& from) {
  const Choice<TileLine> number({to.type()});
  if (memory_of<FragmentMemory>(from) != nullptr) {
    to.as_fragment().assign(from.as_fragment());
  } else if (const auto view = view_of(from, to.type())) {
    to.as_fragment().load(*view);
  } else {
    to.as_fragment().generate([&](const Val<Index>& row, const Val<Index>& column) {
      return read_line(from, row, column, {})[0];
    });
  }
}

void empty_fragment(const Tile& to, const Tile& from) {
  if (const auto view = view_of(to, from.type())) {
    const Choice<TileNumber> number({from.type()});
    from.as_fragment().store(*view);
    return;
  }
  for_each_number(from, Team::plane(),
                  [&](const Val<Index>& row, const Val<Index>& column, const Val<TileLine>& line) {
                    write_line(to, row, column, {}, line);
                  });
}

/// One number of a memory that supports only wider lines.
Val<TileLine> read_lane(const Tile& tile, const Val<Index>& row, const Val<Index>& column) {
  const LineShape own = tile.memory().preferred();
  const Val<Index> lane = (tile.column() + column) % own.width;
  const Choice<TileLine> wide(line_of(tile.type(), own.width));
  const Val<TileLine> line = read_line(tile, row, column - lane, own);
  Var<TileNumber> chosen = line[0];
  for (int i = 1; i < own.width; ++i) {
    chosen = select(lane == i, line[i], chosen);
  }
  const Choice<TileLine> narrow({tile.type()});
  return chosen;
}

/// Copies what lies inside of each run, and zeroes the rest. A CPU runs these loops faster than a
/// mask for each line, and compiles them much faster.
void copy_ragged(const Tile& to, const Tile& from, const GlobalMemory& global, const Team& team) {
  const bool transposes = global.preferred().column_major;
  const Tile rows = transposes ? to.transposed() : to;
  const Tile source = (transposes ? from.transposed() : from).unmasked();
  for (auto row : range(rows.rows())) {
    const Val<Index> left = transposes ? global.remaining_in_run(from.row(), from.column() + row)
                                       : global.remaining_in_run(from.row() + row, from.column());
    const Val<Index> inside = clamp(left, 0, rows.columns());
    const Choice<TileLine> number({to.type()});
    for (auto column : range(team.me, inside, team.size)) {
      write_line(rows, row, column, {}, read_line(source, row, column, {}));
    }
    for (auto column : range(inside + team.me, rows.columns(), team.size)) {
      write_line(rows, row, column, {}, 0);
    }
  }
}

/// Another tile, with its rows as columns.
class TransposedMemory final : public TileMemory {
 public:
  explicit TransposedMemory(const Tile& tile)
      : TileMemory(tile.type(), swapped(tile.memory().preferred())), tile_(tile) {}

  bool supports(LineShape shape) const override { return tile_.memory().supports(swapped(shape)); }
  Val<TileLine> read(const Val<Index>& down, const Val<Index>& across) const override {
    return tile_.memory().read(across, down);
  }
  void write(const Val<Index>& down, const Val<Index>& across,
             const Val<TileLine>& line) const override {
    tile_.memory().write(across, down, line);
  }

 private:
  static LineShape swapped(LineShape shape) { return {shape.width, !shape.column_major}; }

  Tile tile_;
};

}  // namespace

Team Team::unit() {
  return {0, 1};
}

Team Team::plane() {
  return {lane_pos(), plane_dim()};
}

Team Team::cube() {
  return {unit_pos(), cube_dim()};
}

Val<TileLine> TileMemory::read(const Val<Index>& /*row*/, const Val<Index>& /*column*/) const {
  fail("this tile cannot be read by lines");
}

void TileMemory::write(const Val<Index>& /*row*/, const Val<Index>& /*column*/,
                       const Val<TileLine>& /*line*/) const {
  fail("this tile cannot be written by lines");
}

Tile::Tile(std::shared_ptr<const TileMemory> memory, const Val<Index>& row,
           const Val<Index>& column, Index rows, Index columns)
    : memory_(std::move(memory)), row_(row), column_(column), rows_(rows), columns_(columns) {}

Tile Tile::fragment(MatrixRole role, const MatrixShape& shape) {
  const Scalar type = role == MatrixRole::accumulator ? shape.accumulator : shape.input;
  const Choice<TileNumber> number({type});
  return {std::make_shared<FragmentMemory>(type, role, shape), 0, 0,
          role == MatrixRole::right ? shape.k : shape.m,
          role == MatrixRole::left ? shape.k : shape.n};
}

Scalar Tile::type() const {
  return memory_->type();
}

int Tile::line_width() const {
  return int(fitted(memory_->preferred(), *this).width);
}

Tile Tile::part(const Val<Index>& row, const Val<Index>& column, Index rows, Index columns) const {
  if (rows < 1 || columns < 1 || memory_of<FragmentMemory>(*this) != nullptr) {
    fail(format("this tile has no part of {}x{}", rows, columns));
  }
  return {memory_, row_ + row, column_ + column, rows, columns};
}

Tile Tile::transposed() const {
  if (memory_of<FragmentMemory>(*this) != nullptr) {
    fail("a fragment cannot be transposed. Copy it to a shared tile first");
  }
  const auto own = memory_->transposed();
  return {own != nullptr ? own : std::make_shared<TransposedMemory>(*this), column_, row_, columns_,
          rows_};
}

Val<bool> Tile::sticks_out() const {
  return memory_->sticks_out(*this);
}

Tile Tile::unmasked() const {
  const auto own = memory_->unmasked();
  return {own != nullptr ? own : memory_, row_, column_, rows_, columns_};
}

Val<TileLine> Tile::read_number(const Val<Index>& row, const Val<Index>& column) const {
  return read_line(*this, row, column, {});
}

void Tile::write_number(const Val<Index>& row, const Val<Index>& column,
                        const Val<TileLine>& number) const {
  write_line(*this, row, column, {}, number);
}

const Fragment<TileNumber>& Tile::as_fragment() const {
  const auto* held = memory_of<FragmentMemory>(*this);
  if (held == nullptr) {
    fail("this tile is not a fragment");
  }
  return held->fragment;
}

Val<TileLine> read_line(const Tile& tile, const Val<Index>& row, const Val<Index>& column,
                        LineShape shape) {
  const Choice<TileLine> own(line_of(tile.type(), shape.width));
  if (tile.memory().supports(shape)) {
    return tile.memory().read(tile.row() + row, tile.column() + column);
  }
  if (shape.width == 1) {
    return read_lane(tile, row, column);
  }
  Var<TileLine> line = 0;
  for (int i = 0; i < shape.width; ++i) {
    const Val<TileNumber> lane = [&] {
      const Choice<TileLine> narrow({tile.type()});
      return shape.column_major ? read_line(tile, row + i, column, {})[0]
                                : read_line(tile, row, column + i, {})[0];
    }();
    line = with_lane(line, i, lane);
  }
  return line;
}

void write_line(const Tile& tile, const Val<Index>& row, const Val<Index>& column, LineShape shape,
                const Val<TileLine>& line) {
  const Choice<TileLine> own(line_of(tile.type(), shape.width));
  if (tile.memory().supports(shape)) {
    tile.memory().write(tile.row() + row, tile.column() + column, line);
    return;
  }
  // `copy` writes in a memory's own lines, so only a fragment's numbers can be too narrow.
  fail(
      format("a tile that takes lines of {} cannot be written in lines of {}. Copy a fragment to "
             "a shared tile first",
             tile.memory().preferred().width, shape.width));
}

void for_each_line(const Tile& tile, LineShape shape, const Team& team, const PlaceVisitor& visit) {
  const Index in_run = (shape.column_major ? tile.rows() : tile.columns()) / shape.width;
  const Index lines = tile.rows() * tile.columns() / shape.width;
  const auto take = [&](const Val<Index>& number) {
    const Val<Index> which = number / in_run;
    const Val<Index> along = number % in_run * shape.width;
    visit(shape.column_major ? along : which, shape.column_major ? which : along);
  };
  const auto take_if_there = [&](const Val<Index>& number) {
    if (lines % team.size == 0) {
      take(number);
    } else {
      if_(number < lines, [&] { take(number); });
    }
  };
  if (lines == 1 && team.size == 1) {
    visit(0, 0);
  } else if (lines <= team.size) {
    take_if_there(team.me);
  } else if (team.size > 1 && in_run % team.size == 0) {
    // With no division, a CPU sees that a plane's lines are adjacent.
    for (auto which : range(lines / in_run)) {
      for (auto round : range(in_run / team.size)) {
        const Val<Index> along = (round * team.size + team.me) * shape.width;
        visit(shape.column_major ? along : +which, shape.column_major ? +which : along);
      }
    }
  } else {
    for (auto round : range(divide_up(lines, team.size))) {
      take_if_there(round * team.size + team.me);
    }
  }
}

void for_each_number(const Tile& tile, const Team& team, const LineVisitor& visit) {
  const Choice<TileLine> number({tile.type()});
  if (memory_of<FragmentMemory>(tile) != nullptr) {
    tile.as_fragment().for_each([&](const Val<TileNumber>& value, const Val<Index>& row,
                                    const Val<Index>& column) { visit(row, column, value); });
    return;
  }
  for_each_line(tile, {1, tile.memory().preferred().column_major}, team,
                [&](const Val<Index>& row, const Val<Index>& column) {
                  visit(row, column, read_line(tile, row, column, {}));
                });
}

void copy(const Tile& to, const Tile& from, const Team& team, Where where) {
  require_same_sides(to, from, where);
  if (to.memory().custom_copy(to, from)) {
    return;
  }
  if (memory_of<FragmentMemory>(to) != nullptr) {
    fill_fragment(to, from);
    return;
  }
  if (memory_of<FragmentMemory>(from) != nullptr) {
    empty_fragment(to, from);
    return;
  }
  const auto* global = memory_of<GlobalMemory>(from);
  if (global != nullptr && global->is_masked() && memory_of<SharedMemory>(to) != nullptr &&
      team.size > 1 && sizes_for(current_target()).stages.stops_at_edges) {
    if_(from.sticks_out(), [&] { copy_ragged(to, from, *global, team); }).else_([&] {
      copy(to, from.unmasked(), team, where);
    });
    return;
  }
  // Shared memory takes any order at little cost, so the other tile chooses the line.
  const LineShape wanted = fitted(from.memory().preferred(), from);
  const bool follows = memory_of<SharedMemory>(to) != nullptr && to.memory().supports(wanted);
  const LineShape shape = follows ? wanted : fitted(to.memory().preferred(), to);
  for_each_line(to, shape, team, [&](const Val<Index>& row, const Val<Index>& column) {
    write_line(to, row, column, shape, read_line(from, row, column, shape));
  });
}

void multiply_add(const Tile& sum, const Tile& left, const Tile& right, Where where) {
  const auto* held = memory_of<FragmentMemory>(sum);
  if (held == nullptr || held->role != MatrixRole::accumulator) {
    fail("the sum of multiply_add must be an accumulator fragment", where);
  }
  const MatrixShape& shape = held->shape;
  const Index k = left.columns();
  if (left.rows() != shape.m || right.columns() != shape.n || right.rows() != k ||
      (shape.scope == Scope::group ? k != shape.k : k % shape.k != 0)) {
    fail(format("tiles of {}x{} and {}x{} do not go with a fragment for {}x{}x{}", left.rows(), k,
                right.rows(), right.columns(), shape.m, shape.n, shape.k),
         where);
  }
  if (shape.scope == Scope::group) {
    const auto left_view = view_of(left, shape.input);
    const auto right_view = view_of(right, shape.input);
    if (!left_view || !right_view) {
      fail(format("a group multiplies shared tiles of {}", name_of_type(shape.input)), where);
    }
    start_multiply_add(held->fragment, *left_view, *right_view);
    held->fragment.wait();
    return;
  }
  const auto step = [&](const Val<Index>& first) {
    const auto operand = [&](const Tile& whole, MatrixRole role) {
      if (memory_of<FragmentMemory>(whole) != nullptr && k == shape.k) {
        return whole;
      }
      Tile loaded = Tile::fragment(role, shape);
      fill_fragment(loaded, role == MatrixRole::left ? whole.part(0, first, shape.m, shape.k)
                                                     : whole.part(first, 0, shape.k, shape.n));
      return loaded;
    };
    const Tile a = operand(left, MatrixRole::left);
    const Tile b = operand(right, MatrixRole::right);
    kiln::multiply_add(held->fragment, a.as_fragment(), b.as_fragment());
  };
  if (k / shape.k <= most_unrolled_steps) {
    for (Index first = 0; first < k; first += shape.k) {
      step(first);
    }
  } else {
    for (auto number : range(k / shape.k)) {
      step(number * shape.k);
    }
  }
}

}  // namespace kiln::kernels
