// `dot` on a CPU. The factors are packed, the right one in *panels* as wide as a tile. A tile of
// sums then stays in registers while it runs down a panel.

#include <bit>

#include "ir/blocks/vectors/vector_lowering.hpp"

namespace kiln::ir::blocks {
namespace {

/// Registers that a tile leaves to its factors.
constexpr Index spare_registers = 4;
constexpr Index most_tile_vectors = 8;
/// Packed factors of one chunk of k take at most this much, which a second-level cache holds.
constexpr Index most_packed_bytes = Index{128} * 1024;

Index divide_up(Index a, Index b) {
  return (a + b - 1) / b;
}

/// The sites of a matrix, in one matrix of a batch.
Sites in_batch(Builder& b, const Sites& sites, const Sites& batch) {
  return sites.moved(b, 0, batch.base[0]).moved(b, 1, batch.base[1]);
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
};

void VectorLowering::lower_dot(const Inst& dot, Storage& result) {
  const Scalar type = type_of(dot.result());
  const auto size = Index(size_of({type}));
  const auto [outer, inner, rows, columns] = sides(dot.result());
  const Index depth = sides(dot.operands[0])[column_axis];
  const Index registers = (target_.vector_registers - spare_registers) / divide_up(size, 4);
  const auto for_few_rows = Index(std::bit_floor(u64(registers / rows)));
  const Index vectors =
      std::min(divide_up(columns, lanes_), std::clamp<Index>(for_few_rows, 2, most_tile_vectors));
  const Index tile_rows = divide_up(rows, divide_up(rows, registers / vectors));
  const Index chunk =
      std::max<Index>(most_packed_bytes / ((rows + columns) * size) / lanes_, 1) * lanes_;
  const auto sums = homes_.find(dot.operands[2]);
  const bool is_in_place = sums != homes_.end() && sums->second.get() == &result;
  const Product product = {
      dot, result, type, rows, columns, tile_rows, vectors * lanes_, is_in_place || chunk < depth};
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
  const std::shared_ptr<Memory> packed =
      arena_.allocate(b_, geometry_for(product.type, work.sides, dense_axis));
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

Value VectorLowering::matters(const Inst& dot, Value row) {
  const Inst* store = sides(dot.result())[row_axis] > 1 ? plan_.store_of_rows(dot) : nullptr;
  if (store == nullptr) {
    return b_.boolean(true);
  }
  const BlockAccess access(source_, *store);
  const size_t axis = *access.tensor_axis(row_axis);
  return b_.make(
      Op::lt,
      {row, b_.make(Op::sub, {lowered(access.extents[axis]), lowered(access.start[axis])})});
}

void VectorLowering::multiply_chunk(const Product& product, const Sites& batch, const Span& depth) {
  const Value right = product.dot.operands[1];
  const Reader left = pack_left(product, batch, depth);
  const auto density = plan_.density(right);
  // With one tile of rows each element of the right factor is used once, so it is read where it is.
  const bool is_direct =
      (!density || density->axis == column_axis) &&
      (product.rows == product.tile_rows || (memory_of(right) && type_of(right) == product.type));
  const std::shared_ptr<Memory> panels = is_direct ? nullptr : pack_right(product, batch, depth);
  const Index strips = divide_up(product.rows, product.tile_rows);
  const Index tiles = strips * divide_up(product.columns, product.tile_columns);

  const auto tile_sites = [&](const Span& rows, const Span& columns) {
    return vectors(Sites::origin(b_), column_axis, columns)
        .moved(b_, row_axis, rows.first)
        .repeated(row_axis, rows.count);
  };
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
    const Sites sites = tile_sites(rows, columns);
    const Value strip = b_.make(
        Op::div, {b_.make(Op::mul, {rows.first.value, b_.index(strips)}), b_.index(product.rows)});
    prefetch_share(product.dot,
                   b_.make(Op::add, {b_.make(Op::mul, {panel.value, b_.index(strips)}), strip}),
                   tiles);
    const Sites whole = in_batch(b_, sites, batch);
    const Values sums =
        product.is_started ? product.result.read(b_, whole) : read(product.dot.operands[2], whole);
    product.result.write(b_, whole, add_products(sums, sites, left, of_right, depth.count, 1));
  };
  // The tiles have two heights, which differ by one.
  const Index tall_rows = (product.rows - strips * (product.tile_rows - 1)) * product.tile_rows;
  step([&] {
    in_versions({.sources = is_direct ? Values{right} : Values()}, [&](bool) {
      in_chunks(0, product.columns, product.tile_columns, [&](const Span& columns) {
        const auto tile = [&](const Span& rows) {
          const Value is_needed = matters(product.dot, rows.first.value);
          when(is_needed, [&] { multiply_tile(rows, columns); });
          if (!product.is_started) {
            // Later steps compute on these rows too, which stale subnormals would slow down.
            when(b_.make(Op::not_, {is_needed}), [&] {
              const Sites whole = in_batch(b_, tile_sites(rows, columns), batch);
              product.result.write(b_, whole, Values(whole.points.size(), b_.zero(product.type)));
            });
          }
        };
        in_chunks(0, tall_rows, product.tile_rows, tile);
        in_chunks(tall_rows, product.rows, std::max<Index>(product.tile_rows - 1, 1), tile);
      });
    });
  });
}

void VectorLowering::prefetch_share(const Inst& dot, Value share, Index count) {
  constexpr Index most_prefetches = 32;
  for (const Inst* load : plan_.inlined_loads({dot.operands[0], dot.operands[1]})) {
    const auto density = plan_.density(*load);
    const Point shape = sides(load->result());
    if (!plan_.is_predictable(*load) || !density || density->axis < row_axis) {
      continue;
    }
    const TensorBlock next = next_trip_of(*load);
    const Index line = target_.cache_line_bytes / Index(size_of({type_of(load->result())}));
    const size_t run_axis = transposing.at(density->axis);
    const Index in_run = divide_up(shape.at(density->axis), line);
    const Index lines = in_run * shape.at(run_axis);
    const Index each = std::min(divide_up(lines, count), most_prefetches);
    for (Index i = 0; i < each; ++i) {
      const Value spread =
          b_.make(Op::div, {b_.make(Op::mul, {share, b_.index(lines)}), b_.index(count)});
      const Value number = b_.make(Op::add, {spread, b_.index(i)});
      Sites sites = Sites::origin(b_);
      sites.base.at(run_axis).value = b_.make(Op::div, {number, b_.index(in_run)});
      sites.base.at(density->axis).value =
          b_.make(Op::mul, {b_.make(Op::rem, {number, b_.index(in_run)}), b_.index(line)});
      b_.add(Op::prefetch, {next.tensor, next.index(b_, sites, {}, 1)});
    }
  }
}

}  // namespace kiln::ir::blocks
