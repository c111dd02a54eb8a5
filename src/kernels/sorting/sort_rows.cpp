// A short row is sorted by counting, for each key, those that precede it. A long one takes a pass
// of a radix sort for each byte: its tiles count their digits, a scan turns the counts into places,
// and the tiles then move their keys there.

#include "kernels/sorting/sort_rows.hpp"

#include "kernels/checks.hpp"
#include "kernels/sizes.hpp"
#include "kernels/sorting/ranks.hpp"
#include "kernels/strided/axes.hpp"
#include "kernels/strided/matrices.hpp"
#include "kernels/strided/strided.hpp"
#include "kiln/blocks.hpp"
#include "kiln/frontend/general_plan.hpp"
#include "kiln/kernels/reductions.hpp"

namespace kiln::kernels {
namespace {

constexpr Index longest_short_row = 128;
constexpr Index batch_keys = 8;
constexpr int digit_bits = 8;
constexpr Index digits = Index{1} << digit_bits;

struct SortConfig {
  friend bool operator==(const SortConfig&, const SortConfig&) = default;
  size_t hash_of_config() const { return size_t(length); }

  bool descending = false;
  bool has_positions = false;
  /// Whether each key is still at its first position.
  bool is_first = true;
  /// Of a tile, or of the block that holds a short row.
  Index length = 0;
};

Index short_rows_in_cube(Index length) {
  return 2 * longest_short_row / length;
}

void sort_short_rows(const SortConfig& config, const TensorIn<Key>& x, const TensorOut<Key>& keys,
                     const TensorOut<i32>& positions) {
  const Choice<Rank> wide(rank_type());
  const Index rows = short_rows_in_cube(config.length);
  const Val<Index> first = cube_pos() * rows;
  const Block<Key> own = x.load({first, 0}, {rows, config.length}, cast<Key>(Val<u32>(0)));
  const Block<i32> columns = Block<i32>::iota({1, config.length}, 1);
  const Val<i32> count = cast<i32>(x.extent(1));
  const Choice<SignedRank> has_sign(signed_rank_type());
  const Block<SignedRank> ranks = signed_ranks(own, columns < count, config.descending);
  const auto precedes = [](const Val<SignedRank>& other, const Val<i32>& other_column,
                           const Val<SignedRank>& rank, const Val<i32>& column) {
    return (other < rank) | ((other == rank) & (other_column < column));
  };
  const Block<i32> places =
      elementwise(precedes, ranks.reshape({rows, config.length, 1}), columns.transposed(),
                  ranks.reshape({rows, 1, config.length}), columns)
          .sum(1)
          .reshape({rows, config.length});
  const Val<Index> rows_left = x.extent(0) - first;
  const auto move = [&](const Val<Index>& row, const Val<i32>& column, const Val<Key>& key,
                        const Val<i32>& place) {
    if_((row < rows_left) & (column < count), [&] {
      keys[{first + row, place}] = key;
      if (config.has_positions) {
        positions[{first + row, place}] = column;
      }
    });
  };
  elementwise(move, Block<Index>::iota({rows, 1}, 0), columns, own, places);
}

/// The keys that one cube takes in a pass. It is one unit, or one plane.
class KeyTile {
 public:
  KeyTile(const SortConfig& config, const TensorIn<Key>& x, const Val<u32>& shift)
      : config_(config),
        x_(x),
        shift_(shift),
        tiles_(divide_up(x.extent(1), config.length)),
        row_(cube_pos() / tiles_),
        number_(cube_pos() % tiles_),
        counters_(shared<i32>(digits)) {}

  /// `counts` has the counts of a row by digit, and within a digit by tile.
  void count(const TensorOut<i32>& counts) const {
    for_each_digit([&](const Val<Index>& digit) { counters_[digit] = 0; });
    for_each_batch([&](const std::vector<Item>& batch) {
      for (const Item& item : batch) {
        if (cube_dim() == 1) {
          counters_[item.digit] += 1;
        } else {
          atomic_add(counters_, item.digit, cast<i32>(item.is_there), Order::relaxed, Scope::cube);
        }
      }
    });
    sync_cube();
    for_each_digit(
        [&](const Val<Index>& digit) { counts[{row_, slot(digit)}] = counters_[digit]; });
  }

  void move(const TensorIn<i32>& places, const TensorIn<i32>& earlier, const TensorOut<Key>& keys,
            const TensorOut<i32>& positions) const {
    for_each_digit(
        [&](const Val<Index>& digit) { counters_[digit] = places[{row_, slot(digit)}]; });
    for_each_batch([&](const std::vector<Item>& batch) {
      std::vector<std::array<Val<i32>, 2>> moves;
      moves.reserve(batch.size());
      for (const Item& item : batch) {
        moves.push_back(
            {config_.is_first ? cast<i32>(item.position) : Val<i32>(earlier[{row_, item.position}]),
             take_place(item.digit, item.is_there)});
      }
      for (size_t i = 0; i < batch.size(); ++i) {
        if_(batch[i].is_there, [&] {
          keys[{row_, moves[i][1]}] = batch[i].key;
          if (config_.has_positions) {
            positions[{row_, moves[i][1]}] = moves[i][0];
          }
        });
      }
    });
  }

 private:
  struct Item {
    Val<Index> position;
    Val<bool> is_there;
    Val<Key> key;
    Val<u32> digit;
  };

  /// Visits the calling unit's keys in order, some at a time, so that no load waits for the store
  /// of the key before it.
  void for_each_batch(const std::function<void(const std::vector<Item>&)>& visit) const {
    const auto take = [&](const Val<Index>& from, const Val<Index>& to, Index count) {
      for (const auto start : range(from, to, count * cube_dim())) {
        std::vector<Item> batch;
        for (Index i = 0; i < count; ++i) {
          const Val<Index> own = start + i * cube_dim() + unit_pos();
          const Val<bool> is_there = count > 1 || cube_dim() == 1 ? Val<bool>(true) : own < to;
          const Val<Index> position = select(is_there, own, start);
          const Val<Key> key = x_[{row_, position}];
          batch.push_back({position, is_there, key, digit_of(key)});
        }
        visit(batch);
      }
    };
    const Val<Index> rest = first() + ((end() - first()) & -(batch_keys * cube_dim()));
    take(first(), rest, batch_keys);
    take(rest, end(), 1);
  }

  Val<Index> first() const { return number_ * config_.length; }
  Val<Index> end() const { return kiln::min(first() + config_.length, x_.extent(1)); }
  Val<Index> slot(const Val<Index>& digit) const { return digit * tiles_ + number_; }

  Val<u32> digit_of(const Val<Key>& key) const {
    const Choice<Rank> wide(rank_type());
    return cast<u32>(rank_of(key, config_.descending) >> shift_) & u32(digits - 1);
  }

  static void for_each_digit(const std::function<void(const Val<Index>&)>& visit) {
    for (const auto digit : range(unit_pos(), digits, cube_dim())) {
      visit(digit);
    }
    sync_cube();
  }

  /// The lanes that have one digit take its next places, in their order.
  Val<i32> take_place(const Val<u32>& digit, const Val<bool>& is_there) const {
    if (cube_dim() == 1) {
      return counters_[digit]++;
    }
    Var<u64> peers = plane_ballot(is_there);
    for (int bit = 0; bit < digit_bits; ++bit) {
      const Val<bool> is_set = (digit >> bit & 1U) != 0U;
      const Val<u64> set = plane_ballot(is_set);
      peers &= select(is_set, set, ~set);
    }
    const Val<i32> before = cast<i32>(popcount(peers & ((u64{1} << lane_pos()) - 1)));
    const Val<i32> next = counters_[digit];
    sync_plane();
    if_(is_there & (before == 0), [&] { counters_[digit] = next + cast<i32>(popcount(peers)); });
    sync_plane();
    return next + before;
  }

  const SortConfig& config_;
  const TensorIn<Key>& x_;
  Val<u32> shift_;
  Val<Index> tiles_;
  Val<Index> row_;
  Val<Index> number_;
  InOut<i32> counters_;
};

void sort_by_radix(const detail::Queue& queue, const AnyTensor& x, const SortedRows& output,
                   SortConfig config) {
  const auto& count = library_kernel(
      "count_digits", [](Const<SortConfig> own, TensorIn<Key> from, Val<u32> shift,
                         TensorOut<i32> counts) { KeyTile(*own, from, shift).count(counts); });
  const auto& move =
      library_kernel("move_keys", [](Const<SortConfig> own, TensorIn<Key> from, Val<u32> shift,
                                     TensorIn<i32> places, TensorIn<i32> earlier,
                                     TensorOut<Key> keys, TensorOut<i32> positions) {
        KeyTile(*own, from, shift).move(places, earlier, keys, positions);
      });
  const SortSizes sizes = sizes_for(queue.device.target()).sort;
  config.length = sizes.tile;
  const Index tiles = divide_up(x.shape()[1], sizes.tile);
  const Grid grid = {x.shape()[0] * tiles, sizes.units};
  const AnyTensor places = scratch(queue.stream, Scalar::i32, {x.shape()[0], digits * tiles});
  // The passes write to these in turn, and the last to the output. Nothing is written to `none`.
  const AnyTensor none = scratch(queue.stream, Scalar::i32, {1, 1});
  const std::array keys = {output.keys, scratch(queue.stream, type_of(x), shape_of(x))};
  const std::array positions = {
      output.positions.value_or(none),
      config.has_positions ? scratch(queue.stream, Scalar::i32, shape_of(x)) : none};
  const Index passes = bytes_of(type_of(x));
  for (Index pass = 0; pass < passes; ++pass) {
    const size_t to = (passes - 1 - pass) % 2;
    const AnyTensor& from = pass == 0 ? x : keys.at(1 - to);
    const auto shift = u32(pass * digit_bits);
    count.launch(queue, grid, {.descending = config.descending, .length = config.length}, from,
                 shift, places);
    scan(queue, places, 1, places, {.exclusive = true});
    config.is_first = pass == 0 || !config.has_positions;
    move.launch(queue, grid, config, from, shift, places,
                config.is_first ? places : positions.at(1 - to), keys.at(to), positions.at(to));
  }
}

void sort_by_length(const detail::Queue& queue, const AnyTensor& x, const SortedRows& output,
                    bool descending) {
  const SortConfig config = {.descending = descending,
                             .has_positions = output.positions.has_value(),
                             .length = Index(std::bit_ceil(u64(x.shape()[1])))};
  if (config.length > longest_short_row || detail::plans_for_any_size()) {
    sort_by_radix(queue, x, output, config);
    return;
  }
  const auto& count_places = library_kernel(
      "sort_short_rows",
      [](Const<SortConfig> own, TensorIn<Key> from, TensorOut<Key> keys, TensorOut<i32> positions) {
        sort_short_rows(*own, from, keys, positions);
      });
  // With fewer planes, a GPU's units would spill their comparisons.
  const u32 planes =
      std::min(u32(sizes_for(queue.device.target()).elements.planes), BlockHints::max_planes);
  count_places.launch(
      queue, Grid::blocks(x.shape()[0], short_rows_in_cube(config.length), {.planes = planes}),
      config, x, output.keys,
      output.positions ? *output.positions : scratch(queue.stream, Scalar::i32, {1, 1}));
}

}  // namespace

void sort_rows(const detail::Queue& queue, const AnyTensor& x, const SortedRows& output,
               bool descending) {
  detail::with_general_plan(queue, [&] { sort_by_length(queue, x, output, descending); });
}

AnyTensor sorting_positions(const detail::Queue& queue, const AnyTensor& x, bool descending) {
  AnyTensor positions = scratch(queue.stream, Scalar::i32, shape_of(x));
  sort_rows(queue, x, {scratch(queue.stream, type_of(x), shape_of(x)), positions}, descending);
  return positions;
}

}  // namespace kiln::kernels
