// `dot` on a CPU. The factors are packed, the right one in *panels* as wide as a tile. A tile of
// sums then stays in registers while it runs down a panel.

#include <bit>

#include "ir/blocks/vectors/vector_lowering.hpp"

namespace kiln::ir::blocks {
namespace {

/// Registers that a tile leaves to its factors.
constexpr Index spare_registers = 4;
constexpr Index most_tile_vectors = 8;
constexpr Index unrolled_unpacking = 64;
constexpr Index most_prefetches_at_once = 8;
/// Packed factors of one chunk of k take at most this much, which a second-level cache holds.
constexpr Index most_packed_bytes = Index{128} * 1024;

Index divide_up(Index a, Index b) {
  return (a + b - 1) / b;
}

/// The sites of a matrix, in one matrix of a batch.
Sites in_batch(Builder& b, const Sites& sites, const Sites& batch) {
  return sites.moved(b, 0, batch.base[0]).moved(b, 1, batch.base[1]);
}

Value clamped(Builder& b, Value number, Index most) {
  return b.make(Op::min, {b.make(Op::max, {number, b.index(0)}), b.index(most)});
}

/// About which of the strips of tiles a row is in.
Value strip_of(Builder& b, Value row, Index strips, Index rows) {
  return b.make(Op::div, {b.make(Op::mul, {row, b.index(strips)}), b.index(rows)});
}

Offset panel_of(Builder& b, const Span& columns, Index width) {
  return {b.make(Op::div, {columns.first.value, b.index(width)}), columns.first.most / width, 1};
}

}  // namespace

struct VectorLowering::Product {
  const Inst& dot;
  Storage& result;
  Scalar type;
  Index rows;
  Index columns;
  /// Of the tallest tile.
  Index tile_rows;
  Index tile_columns;
  /// The result holds the sums so far.
  bool is_started;
  /// If set, the rows from this number on may be left out.
  Value needed_rows;
};

/// The cache lines of a later trip's block, which the tiles of a product share out.
struct VectorLowering::Prefetch {
  TensorBlock block;
  /// The elements in a cache line, and the lines in a run of the block.
  Index line;
  Index in_run;
  /// In all, and for each tile.
  Value lines;
  Value each;
  /// A tile has so many that it spreads them over its loop. `each` is then a constant.
  bool is_in_trips;
};

void VectorLowering::lower_dot(const Inst& dot, Storage& result) {
  const Scalar type = type_of(dot.result());
  const auto size = Index(size_of({type}));
  const auto [outer, inner, rows, columns] = sides(dot.result());
  const Index depth = sides(dot.operands[0])[column_axis];
  const Index registers = (target_.vector_registers - spare_registers) / divide_up(size, 4);
  const auto for_few_rows = Index(std::bit_floor(u64(registers / rows)));
  // Transposing or unpacking the right factor takes the registers that more sums would.
  const auto density = plan_.density(dot.operands[1]);
  const bool is_plain = (!density || density->axis == column_axis) && !is_reshaped(dot.operands[1]);
  const Index most_vectors = is_plain ? most_tile_vectors : target_.vector_registers / 8;
  const Index vectors =
      std::min(divide_up(columns, lanes_), std::clamp<Index>(for_few_rows, 2, most_vectors));
  const Index tile_rows = divide_up(rows, divide_up(rows, registers / vectors));
  const Index chunk =
      std::max<Index>(most_packed_bytes / ((rows + columns) * size) / lanes_, 1) * lanes_;
  const auto sums = homes_.find(dot.operands[2]);
  const bool is_in_place = sums != homes_.end() && sums->second.get() == &result;
  const bool is_started = is_in_place || chunk < depth;
  const Product product = {
      dot,
      result,
      type,
      rows,
      columns,
      tile_rows,
      vectors * lanes_,
      is_started,
      rows_to_compute(dot.result(), result, is_started || plan_.takes_place_of(dot.result()))};
  if (product.is_started && !is_in_place) {
    assign(result, reading(dot.operands[2]),
           [&](const Sites& sites) { return read(dot.operands[2], sites); });
  }
  over_axes({outer, inner, 1, 1}, Sites::origin(b_), [&](const Sites& batch) {
    in_chunks(0, depth, chunk, [&](const Span& span) { multiply_chunk(product, batch, span); });
  });
}

/// Its reader takes the rows and k of the chunk.
Reader VectorLowering::pack_left(const Product& product, const Sites& batch, const Span& depth) {
  const Value left = product.dot.operands[0];
  const auto in_source = [this, batch, depth](const Sites& sites) {
    return in_batch(b_, sites, batch).moved(b_, column_axis, depth.first);
  };
  if (memory_of(left) && type_of(left) == product.type) {
    return [=, this](const Sites& sites) { return read(left, in_source(sites)); };
  }
  Work work = reading(left);
  work.sides = {1, 1, product.rows, depth.count};
  const size_t dense_axis = work.from && work.from->axis == row_axis ? row_axis : column_axis;
  work.rows = product.needed_rows;
  const std::shared_ptr<Memory> packed =
      arena_.allocate(b_, geometry_for(product.type, work.sides, dense_axis));
  if (work.rows && dense_axis == column_axis) {
    // The last tile that is computed may reach beyond the rows that are packed.
    const Offset first = {clamped(b_, work.rows, product.rows), product.rows, 1};
    step([&] {
      for_each({.sides = {1, 1, product.tile_rows, depth.count}}, [&](const Sites& sites) {
        packed->write(b_, sites.moved(b_, row_axis, first),
                      Values(sites.points.size(), b_.zero(product.type)));
      });
    });
  }
  assign(*packed, work,
         [&](const Sites& sites) { return read_as(left, in_source(sites), product.type); });
  return [packed, this](const Sites& sites) { return packed->read(b_, sites); };
}

/// Its axes are the panel, k, and the column in the panel.
std::shared_ptr<Memory> VectorLowering::pack_right(const Product& product, const Sites& batch,
                                                   const Span& depth) {
  const Value right = product.dot.operands[1];
  const Index width = product.tile_columns;
  Geometry geometry = Geometry::padded(
      product.type, {1, divide_up(product.columns, width), depth.count, width}, column_axis, 0);
  geometry.line = 1;
  const std::shared_ptr<Memory> panels = arena_.allocate(b_, geometry);
  const Work work = reading(right);
  const bool transposes = work.from && work.from->axis == row_axis;
  const auto copy = [&](const Span& run, const Span& columns) {
    const Sites rows =
        Sites::origin(b_).moved(b_, row_axis, run.first).repeated(row_axis, run.count);
    const Sites from = in_batch(b_, vectors(rows, column_axis, columns), batch);
    const Sites to = vectors(rows, column_axis, {{b_.index(0)}, columns.count});
    panels->write(b_, to.moved(b_, 1, panel_of(b_, columns, width)),
                  read_as(right, from.moved(b_, row_axis, depth.first), product.type));
  };
  step([&] {
    in_versions(work, [&](bool is_common) {
      // The inner loop follows the source's runs.
      if (transposes) {
        in_chunks(0, product.columns, width, [&](const Span& columns) {
          in_chunks(0, depth.count, is_common ? lanes_ : 1,
                    [&](const Span& run) { copy(run, columns); });
        });
      } else {
        in_chunks(0, depth.count, 1, [&](const Span& run) {
          in_chunks(0, product.columns, width, [&](const Span& columns) { copy(run, columns); });
        });
      }
    });
  });
  return panels;
}

bool VectorLowering::is_reshaped(Value block) const {
  bool found = false;
  plan_.for_each_source(block, [&](Value source, bool) {
    found |= source_.defined_by(source, Op::reshape) != nullptr;
  });
  return found;
}

void VectorLowering::multiply_chunk(const Product& product, const Sites& batch, const Span& depth) {
  const Value right = product.dot.operands[1];
  const Reader left = pack_left(product, batch, depth);
  const auto density = plan_.density(right);
  // With one tile of rows each element of the right factor is used once, so it is read where it is.
  const bool transposes = density && density->axis != column_axis;
  const bool is_direct = product.rows == product.tile_rows ||
                         (!transposes && memory_of(right) && type_of(right) == product.type);
  // Each lane reads a run along k, which the backend transposes. Packed values are found by
  // arithmetic on k, which folds away where that is a constant.
  const Index together =
      is_direct && transposes ? std::max<Index>(16 / Index(size_of({type_of(right)})), 4) : 1;
  const Index unrolled = is_direct && is_reshaped(right) && product.rows == 1
                             ? unrolled_unpacking
                             : std::max(together, Pace::group);
  const std::shared_ptr<Memory> panels = is_direct ? nullptr : pack_right(product, batch, depth);
  const Index strips = divide_up(product.rows, product.tile_rows);
  const Value strips_run =
      product.needed_rows
          ? b_.make(Op::add, {strip_of(b_, clamped(b_, product.needed_rows, product.rows - 1),
                                       strips, product.rows),
                              b_.index(1)})
          : b_.index(strips);
  const Index panel_count = divide_up(product.columns, product.tile_columns);
  const std::vector<Prefetch> ahead = plan_prefetches(
      product, strips * panel_count, b_.make(Op::mul, {strips_run, b_.index(panel_count)}));

  const auto multiply_tile = [&](const Span& rows, const Span& columns) {
    const Offset panel = panel_of(b_, columns, product.tile_columns);
    const Reader of_right = [&](const Sites& sites) {
      if (is_direct) {
        return read(right, in_batch(b_, sites, batch).moved(b_, row_axis, depth.first));
      }
      Sites own = sites.flattened(b_, column_axis);
      own = own.moved(b_, column_axis, {b_.make(Op::lane_pos, {}), lanes_ - 1, 1})
                .moved(b_, 1, panel);
      for (size_t i = 0; i < own.points.size(); ++i) {
        own.points[i][column_axis] = sites.points[i][column_axis] % product.tile_columns;
      }
      return panels->read(b_, own);
    };
    const Sites sites = vectors(Sites::origin(b_), column_axis, columns)
                            .moved(b_, row_axis, rows.first)
                            .repeated(row_axis, rows.count);
    const Value number = b_.make(Op::add, {b_.make(Op::mul, {panel.value, strips_run}),
                                           strip_of(b_, rows.first.value, strips, product.rows)});
    prefetch_for_tile(ahead, number);
    const auto meanwhile = [&](Value trip, Index trips) {
      prefetch_for_trip(ahead, number, trip, trips);
    };
    const Sites whole = in_batch(b_, sites, batch);
    const Values sums =
        product.is_started ? product.result.read(b_, whole) : read(product.dot.operands[2], whole);
    product.result.write(
        b_, whole,
        add_products(sums, sites, left, of_right, depth.count, {together, unrolled, meanwhile}));
  };
  // The tiles have two heights, which differ by one.
  const Index tall_rows = (product.rows - strips * (product.tile_rows - 1)) * product.tile_rows;
  step([&] {
    in_versions({.sources = is_direct ? Values{right} : Values()}, [&](bool) {
      in_chunks(0, product.columns, product.tile_columns, [&](const Span& columns) {
        const auto tile = [&](const Span& rows) {
          when(product.needed_rows ? b_.make(Op::lt, {rows.first.value, product.needed_rows})
                                   : b_.boolean(true),
               [&] { multiply_tile(rows, columns); });
        };
        in_chunks(0, tall_rows, product.tile_rows, tile);
        in_chunks(tall_rows, product.rows, std::max<Index>(product.tile_rows - 1, 1), tile);
      });
    });
  });
}

std::vector<VectorLowering::Prefetch> VectorLowering::plan_prefetches(const Product& product,
                                                                      Index most_tiles,
                                                                      Value tiles) {
  std::vector<Prefetch> all;
  const Inst& dot = product.dot;
  for (const Inst* load : plan_.loads_behind({dot.operands[0], dot.operands[1]}, *dot.region())) {
    const auto density = plan_.density(*load);
    if (!plan_.is_predictable(*load) || !density || density->axis < row_axis) {
      continue;
    }
    const Point shape = sides(load->result());
    const Index line = target_.cache_line_bytes / Index(size_of({type_of(load->result())}));
    const Index in_run = divide_up(shape.at(density->axis), line);
    const Index runs = shape.at(transposing.at(density->axis));
    const bool is_limited = product.needed_rows && density->axis == column_axis &&
                            plan_.row_limit(load->result()) == plan_.row_limit(dot.result());
    const Value lines = b_.make(
        Op::mul,
        {is_limited ? clamped(b_, product.needed_rows, runs) : b_.index(runs), b_.index(in_run)});
    const Value each = b_.make(
        Op::div, {b_.make(Op::add, {lines, b_.make(Op::sub, {tiles, b_.index(1)})}), tiles});
    const bool is_in_trips =
        !product.needed_rows && in_run * runs > most_prefetches_at_once * most_tiles;
    all.push_back({trips_ahead(*load), line, in_run, lines, each, is_in_trips});
  }
  return all;
}

void VectorLowering::prefetch_line(const Prefetch& what, Value number) {
  const size_t axis = what.block.density.axis;
  Sites sites = Sites::origin(b_);
  sites.base.at(transposing.at(axis)).value = b_.make(Op::div, {number, b_.index(what.in_run)});
  sites.base.at(axis).value =
      b_.make(Op::mul, {b_.make(Op::rem, {number, b_.index(what.in_run)}), b_.index(what.line)});
  b_.add(Op::prefetch, {what.block.tensor, what.block.index(b_, sites, {}, 1)});
}

void VectorLowering::prefetch_for_tile(const std::vector<Prefetch>& all, Value tile) {
  for (const Prefetch& what : all) {
    if (what.is_in_trips) {
      continue;
    }
    const Value first = b_.make(Op::max, {b_.make(Op::mul, {tile, what.each}), b_.index(0)});
    const Value end = b_.make(Op::min, {b_.make(Op::add, {first, what.each}), what.lines});
    Inst& loop = b_.add_for(first, end, b_.index(1));
    inside(loop.body(), [&] {
      prefetch_line(what, loop.index());
      b_.finish(Op::continue_, {}, loop.label());
    });
  }
}

void VectorLowering::prefetch_for_trip(const std::vector<Prefetch>& all, Value tile, Value trip,
                                       Index trips) {
  for (const Prefetch& what : all) {
    if (!what.is_in_trips) {
      continue;
    }
    const auto each = Index(*kernel_.integer(what.each));
    const Value first = b_.make(
        Op::add, {b_.make(Op::mul, {tile, what.each}),
                  b_.make(Op::div, {b_.make(Op::mul, {trip, what.each}), b_.index(trips)})});
    for (Index i = 0; i < std::min(divide_up(each, trips), 2 * most_prefetches_at_once); ++i) {
      prefetch_line(what, b_.make(Op::add, {first, b_.index(i)}));
    }
  }
}

}  // namespace kiln::ir::blocks
