// `dot` on a GPU: on the matrix units where the types allow, and else as multiply-adds. Factors
// that are not in shared memory yet are staged there, in chunks of k if they do not fit whole.

#include <bit>

#include "ir/blocks/registers/register_lowering.hpp"

namespace kiln::ir::blocks {
namespace {

/// So many values of k make a line of f32.
constexpr Index line_of_k = 4;
/// A longer k is a loop, which keeps the code short.
constexpr Index longest_chunk = 256;

Index rounded_up(Index side, Index multiple) {
  return (side + multiple - 1) / multiple * multiple;
}

}  // namespace

Geometry RegisterLowering::staged_geometry(Scalar type, Point shape, size_t dense_axis) const {
  const Index granule = matrix_granule(target_, type);
  if (granule == 0 || shape[0] * shape[1] > 1) {
    return geometry_for(type, shape, dense_axis);
  }
  shape[row_axis] = rounded_up(shape[row_axis], granule);
  shape[column_axis] = rounded_up(shape[column_axis], granule);
  // Elsewhere the matrix units cannot read a swizzle.
  return target_.architecture == Architecture::nvidia ? Geometry::swizzled(type, shape, dense_axis)
                                                      : geometry_for(type, shape, dense_axis);
}

Geometry RegisterLowering::staged_geometry(Value factor, size_t k_axis, Index depth) const {
  Point shape = sides(factor);
  shape.at(k_axis) = depth;
  const auto density = plan_.density(factor, plan_.is_only_factor(factor));
  return staged_geometry(
      type_of(factor), shape,
      density && density->line > 0 && density->axis == row_axis ? row_axis : column_axis);
}

void RegisterLowering::fill_padded(Memory& to, Work work, const Reader& source) {
  const Point shape = work.sides;
  const auto zero_padded = [&](const Sites& sites) {
    Values elements = source(sites);
    for (size_t i = 0; i < elements.size(); ++i) {
      elements[i] = b_.select(sites.within(b_, sites.points[i], shape), elements[i],
                              b_.zero(to.geometry().type));
    }
    return elements;
  };
  work.sides = to.geometry().sides;
  const auto layout = work.sources.size() == 1 ? layouts_.of(work.sources[0]) : std::nullopt;
  if (layout) {
    const Sites own = Sites::of(b_, *layout, work.sides);
    step([&] { to.write(b_, own, zero_padded(own)); });
  } else {
    assign(to, work, zero_padded);
  }
}

Memory RegisterLowering::stage(Value factor, size_t k_axis, const Span& depth) {
  Memory staged = *arena_.allocate(b_, staged_geometry(factor, k_axis, depth.count));
  Work work = reading(factor);
  work.sides.at(k_axis) = depth.count;
  if (work.from && work.sides.at(work.from->axis) % std::max<Index>(work.from->line, 1) != 0) {
    work.from->line = 1;
  }
  fill_padded(staged, work, [&](const Sites& sites) {
    return read(factor, sites.moved(b_, k_axis, depth.first));
  });
  return staged;
}

void RegisterLowering::lower_dot(const Inst& dot, Storage& result) {
  const auto layout = result.layout();
  if (!layout) {
    Lowering::lower_dot(dot, result);
    return;
  }
  const auto* accumulators = dynamic_cast<const Accumulators*>(&result);
  const Tiling* tiling = accumulators != nullptr ? layouts_.tiling(dot) : nullptr;
  const std::array factors = {dot.operands[0], dot.operands[1]};
  constexpr std::array k_axes = {column_axis, row_axis};
  const Index depth = sides(factors[0])[column_axis];
  const bool left_stays = tiling != nullptr && tiling->tile.scope == Scope::plane &&
                          layouts_.of(factors[0]) == tiling->layout(MatrixRole::left, target_);

  // A factor in registers is staged whole. One that is computed from memory may be cut.
  std::array<std::optional<Memory>, 2> whole;
  std::vector<size_t> cut;
  for (size_t i = left_stays ? 1 : 0; i < 2; ++i) {
    if (is_staged(factors.at(i))) {
      whole.at(i) = memory_of(factors.at(i));
    } else if (layouts_.of(factors.at(i))) {
      whole.at(i) = stage(factors.at(i), k_axes.at(i), {{b_.index(0)}, depth});
    } else {
      cut.push_back(i);
    }
  }
  const auto fits = [&](Index count) {
    std::vector<Geometry> all;
    std::ranges::transform(cut, std::back_inserter(all), [&](size_t i) {
      return staged_geometry(factors.at(i), k_axes.at(i), count);
    });
    return arena_.has_room(all);
  };
  const Index least =
      tiling != nullptr
          ? std::max<Index>(tiling->tile.k, matrix_granule(target_, tiling->tile.input))
          : 1;
  Index chunk = depth;
  while (chunk > least && !left_stays &&
         (!fits(chunk) || chunk > (has_short_chunks_ ? 2 * line_of_k : longest_chunk))) {
    chunk = Index(std::bit_ceil(u64(chunk)) / 2);
  }

  const Value sum = dot.operands[2];
  if (!plan_.is_stored(sum) || homes_.at(sum).get() != &result) {
    assign(result, reading(sum), [&](const Sites& sites) { return read(sum, sites); });
  }
  in_chunks(0, depth, chunk, [&](const Span& span) {
    std::array<std::optional<Factor>, 2> staged;
    for (size_t i = left_stays ? 1 : 0; i < 2; ++i) {
      staged.at(i) =
          whole.at(i)
              ? Factor{*whole.at(i), k_axes.at(i), span.first}
              : Factor{stage(factors.at(i), k_axes.at(i), span), k_axes.at(i), {b_.index(0)}};
    }
    if (tiling != nullptr) {
      step([&] { multiply_tiles(dot, *accumulators, staged[0], *staged[1], span.count); });
      return;
    }
    const auto reader = [&](const Factor& factor) -> Reader {
      return [&](const Sites& sites) {
        return factor.memory.read(b_, sites.moved(b_, factor.k_axis, factor.first));
      };
    };
    assign(result, reading(sum), [&](const Sites& sites) {
      return add_products(result.read(b_, sites), sites, reader(*staged[0]), reader(*staged[1]),
                          span.count, {.together = line_of_k});
    });
  });
}

bool RegisterLowering::is_staged(Value factor) const {
  const Inst* transpose = source_.defined_by(factor, Op::transpose);
  return transpose != nullptr ? is_staged(transpose->operands[0])
                              : plan_.is_stored(factor) && plan_.is_only_factor(factor);
}

std::pair<Values, MatrixLayout> RegisterLowering::tile_in(const Factor& factor,
                                                          const Tiling& tiling, Point first) {
  const Geometry& geometry = factor.memory.geometry();
  const size_t axis = transposing.at(factor.k_axis);
  Layout teams(std::countr_zero(kernel_.cube_dim()) - tiling.teams.size());
  std::ranges::copy(without_bits(tiling.teams, factor.k_axis, -1), std::back_inserter(teams));
  Sites sites = Sites::of(b_, teams, {1, 1, 1, 1}).moved(b_, factor.k_axis, factor.first);
  first.at(factor.k_axis) += sites.points[0].at(factor.k_axis);
  // A tile beyond the block reads the last one instead. Nothing uses its sums.
  const Index last = geometry.sides.at(axis) - (axis == row_axis ? tiling.tile.m : tiling.tile.n);
  if (sites.base.at(axis).most + first.at(axis) > last) {
    sites.base.at(axis).value =
        b_.make(Op::min, {sites.coordinate(b_, first, axis), b_.index(last)});
    sites.layout.reset();
    first.at(axis) = 0;
  }
  const Index stride = geometry.swizzle != Swizzle::none ? geometry.panel_stride()
                                                         : geometry.strides.at(geometry.run_axis());
  return {{factor.memory.array(), factor.memory.corner(b_, sites, first), b_.index(stride)},
          {geometry.dense_axis == row_axis, geometry.swizzle}};
}

/// Its elements beyond k are zeros, as those of a staged factor are.
Value RegisterLowering::left_from_registers(const Inst& dot, const Point& first) {
  const Tiling& tiling = *layouts_.tiling(dot);
  const FragmentKind kind = {MatrixRole::left, tiling.tile};
  const FragmentLayout in_tile = layout_of(kind, target_);
  Sites sites = Sites::of(b_, tiling.layout(MatrixRole::left, target_), {1, 1, 1, 1});
  sites.points = points_of_tile(in_tile, first);
  Values elements = read(dot.operands[0], sites);
  const Point on_k = {1, 1, std::numeric_limits<i32>::max(), sides(dot.operands[0])[column_axis]};
  for (size_t i = 0; i < elements.size(); ++i) {
    elements[i] =
        b_.select(sites.within(b_, sites.points[i], on_k), elements[i], b_.zero(kind.type()));
  }
  const Value fragment = declare_fragment(b_, kind);
  set_fragment(b_, fragment, in_tile, elements);
  return fragment;
}

void RegisterLowering::multiply_tiles(const Inst& dot, const Accumulators& sums,
                                      const std::optional<Factor>& left, const Factor& right,
                                      Index depth) {
  const Tiling& tiling = *layouts_.tiling(dot);
  const auto load = [&](MatrixRole role, const Factor& factor, const Point& first) {
    const auto [place, order] = tile_in(factor, tiling, first);
    const Value fragment = declare_fragment(b_, {role, tiling.tile});
    b_.add(Op::fragment_load, {fragment, place[0], place[1], place[2]}, {}, order);
    return fragment;
  };
  for (Index k = 0; k < depth; k += tiling.tile.k) {
    std::map<Index, Value> of_row;
    std::map<Index, Value> of_column;
    for (const auto& [first, sum] : sums.tiles()) {
      const Point in_left = {0, 0, first[row_axis], k};
      const Point in_right = {0, 0, k, first[column_axis]};
      if (tiling.tile.scope == Scope::group) {
        const auto [a, a_order] = tile_in(*left, tiling, in_left);
        const auto [c, c_order] = tile_in(right, tiling, in_right);
        b_.add(Op::fragment_start, {sum, a[0], a[1], a[2], c[0], c[1], c[2]}, {},
               LayoutPair{a_order, c_order});
        continue;
      }
      Value& a = of_row[first[row_axis]];
      Value& c = of_column[first[column_axis]];
      a = a ? a : left ? load(MatrixRole::left, *left, in_left) : left_from_registers(dot, in_left);
      c = c ? c : load(MatrixRole::right, right, in_right);
      b_.add(Op::fragment_multiply, {sum, a, c});
    }
  }
  for (const auto& [first, sum] : sums.tiles()) {
    if (tiling.tile.scope == Scope::group) {
      b_.add(Op::fragment_wait, {sum});
    }
  }
}

}  // namespace kiln::ir::blocks
