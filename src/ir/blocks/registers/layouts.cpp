#include "ir/blocks/registers/layouts.hpp"

#include <bit>
#include <numeric>

namespace kiln::ir::blocks {
namespace {

/// `ldmatrix` loads so many rows and columns at once.
constexpr u32 least_tile_side = 16;

Point bit_on(size_t axis, Index weight) {
  Point bit = {};
  bit.at(axis) = weight;
  return bit;
}

Index padded(Index side) {
  return Index(std::bit_ceil(u64(side)));
}

const MatrixShape* instruction(const Target& target, Scalar input, Scalar sum, Scope scope) {
  const auto found = std::ranges::find_if(target.matrix_shapes, [&](const MatrixShape& shape) {
    return shape.input == input && shape.accumulator == sum && shape.scope == scope;
  });
  return found != target.matrix_shapes.end() ? &*found : nullptr;
}

}  // namespace

Index matrix_granule(const Target& target, Scalar input) {
  u32 granule = 0;
  for (const MatrixShape& shape : target.matrix_shapes) {
    if (shape.input == input && shape.scope == Scope::plane) {
      granule = std::max({granule, least_tile_side, shape.m, shape.n, shape.k});
    }
  }
  return granule;
}

Layout without_bits(Layout layout, size_t axis, Index bits) {
  for (Point& bit : layout) {
    bit.at(axis) &= ~bits;
  }
  return layout;
}

Layout Tiling::layout(MatrixRole role, const Target& target) const {
  Layout bits;
  for (const Coordinate bit : layout_of({role, tile}, target).unit) {
    bits.push_back({0, 0, bit.row, bit.column});
  }
  const Layout own =
      role == MatrixRole::accumulator
          ? teams
          : without_bits(teams, role == MatrixRole::left ? column_axis : row_axis, -1);
  bits.insert(bits.end(), own.begin(), own.end());
  return bits;
}

Layouts::Layouts(const Function& kernel, const Plan& plan, const Target& target)
    : kernel_(kernel), plan_(plan), target_(target) {
  // Where a product is reduced, or is a factor of the next, each plane had better have whole rows.
  std::set<Value> from_dots;
  std::vector<const Inst*> dots;
  bool keeps_rows = false;
  walk(kernel.body, [&](const Inst& inst) {
    const auto is_from_dot = [&](Value value) { return from_dots.contains(value); };
    if (inst.op == Op::dot || inst.op == Op::reduce) {
      keeps_rows |= is_from_dot(inst.operands[0]);
      dots.insert(dots.end(), inst.op == Op::dot ? 1 : 0, &inst);
    }
    if (inst.op == Op::dot || std::ranges::any_of(inst.operands, is_from_dot)) {
      from_dots.insert(inst.results.begin(), inst.results.end());
    }
    for (const auto& [from, to] : plan.transfers(inst)) {
      if (is_from_dot(from)) {
        from_dots.insert(to);
        std::ranges::copy(kernel.owner_of(to)->results, std::inserter(from_dots, from_dots.end()));
      }
    }
  });
  for (const Inst* dot : dots) {
    choose_for_dot(*dot, keeps_rows);
  }
  // Before any default, a variable that loads are added to takes their layout.
  for (const bool uses_defaults : {false, true}) {
    const auto settle = [&] {
      while (propagate(uses_defaults)) {
      }
    };
    settle();
    walk(kernel.body, [&](const Inst& inst) {
      for (const auto& [from, to] : plan.transfers(inst)) {
        const auto density = plan.density(from, true);
        const bool is_due = !of(to) && (uses_defaults || (density && density->line > 0));
        if (const auto layout = is_due ? by_default(uses_defaults ? to : from) : std::nullopt) {
          layouts_[to] = *layout;
          settle();
        }
      }
    });
  }
}

std::optional<Layout> Layouts::of(Value block) const {
  const auto found = layouts_.find(block);
  return found != layouts_.end() ? std::optional(found->second) : std::nullopt;
}

const Tiling* Layouts::tiling(const Inst& dot) const {
  const auto found = tilings_.find(&dot);
  return found != tilings_.end() ? &found->second : nullptr;
}

Layout Layouts::coalesced(const Point& shape, std::optional<Density> density,
                          bool replicates) const {
  const size_t count = std::countr_zero(kernel_.cube_dim());
  const size_t dense = density ? density->axis : inner_axis(shape);
  Index line = density ? std::max<Index>(density->line, 1) : 1;
  while (replicates && line > 1 && count_of(shape) < line * kernel_.cube_dim()) {
    line /= 2;
  }
  Layout layout;
  const auto take = [&](size_t axis, Index first, Index end) {
    for (Index weight = first; weight < end && layout.size() < count; weight *= 2) {
      layout.push_back(bit_on(axis, weight));
    }
  };
  take(dense, line, shape.at(dense));
  for (size_t axis = axis_count; axis-- > 0;) {
    take(axis, 1, axis == dense ? 0 : shape.at(axis));
  }
  take(dense == 0 ? 1 : 0, padded(shape.at(dense == 0 ? 1 : 0)), replicates ? 0 : Index{1} << 30);
  layout.resize(count);
  return layout;
}

std::optional<Tiling> Layouts::tiling_for(const Inst& dot, bool keeps_rows) const {
  const Scalar input = kernel_.type(dot.operands[0]).scalar;
  const Scalar sum = kernel_.type(dot.result()).scalar;
  const auto [outer, inner, rows, columns] = sides(dot.result());
  const Index depth = sides(dot.operands[0])[column_axis];
  const MatrixShape* one = instruction(target_, input, sum, Scope::plane);
  if (one == nullptr || input != kernel_.type(dot.operands[1]).scalar || outer * inner > 1) {
    return std::nullopt;
  }
  MatrixShape tile = *one;
  tile.m = std::max(tile.m, least_tile_side);
  tile.n = std::max(tile.n, least_tile_side);
  Index teams = kernel_.cube_dim() / target_.plane_dim;
  const MatrixShape* of_group = instruction(target_, input, sum, Scope::group);
  const bool is_for_groups = of_group != nullptr && bit_width(input) == 16 &&
                             teams >= planes_in_group && rows % of_group->m == 0 &&
                             columns % least_tile_side == 0;
  if (is_for_groups) {
    tile = *of_group;
    tile.k *= u32(std::gcd<Index>((depth + tile.k - 1) / tile.k, 4));
    teams /= planes_in_group;
  }
  Index down = 1;
  Index across = 1;
  while (down * across < teams) {
    const bool has_rows = down * tile.m < rows;
    const bool has_columns = across * least_tile_side < columns;
    if (!has_rows && !has_columns) {
      break;
    }
    const bool prefers_rows = keeps_rows || is_for_groups || rows / down >= columns / across;
    (has_rows && (prefers_rows || !has_columns) ? down : across) *= 2;
  }
  if (is_for_groups) {
    tile.n = u32(std::max<Index>(
        std::gcd(std::gcd(columns, padded(columns) / across), Index{max_fragment_side}),
        least_tile_side));
  }
  Tiling tiling = {tile};
  for (Index team = 1; team < down; team *= 2) {
    tiling.teams.push_back(bit_on(row_axis, team * tile.m));
  }
  for (Index team = 1; team < across; team *= 2) {
    tiling.teams.push_back(bit_on(column_axis, team * tile.n));
  }
  tiling.teams.resize(std::countr_zero(u64(teams)));
  return tiling;
}

/// Each unit gets a patch that is as square as may be, so that it loads the fewest factors. The
/// lanes of a plane cover one too.
Layout Layouts::for_multiply_adds(const Inst& dot) const {
  constexpr Index line = 4;
  constexpr size_t lanes_across = 3;
  constexpr size_t lanes_down = 2;
  const Point shape = sides(dot.result());
  const size_t count = std::countr_zero(kernel_.cube_dim());
  const auto right = plan_.density(dot.operands[1], true);
  const bool has_lines = (!right || right->axis == column_axis) && shape[column_axis] % line == 0 &&
                         count_of(shape) >= line * kernel_.cube_dim();
  Point next = {1, 1, 1, has_lines ? line : 1};
  Layout layout;
  const auto take = [&](size_t axis) {
    const bool has_room = next.at(axis) < shape.at(axis) && layout.size() < count;
    if (has_room) {
      layout.push_back(bit_on(axis, std::exchange(next.at(axis), 2 * next.at(axis))));
    }
    return has_room;
  };
  for (size_t bit = 0; bit < lanes_across; ++bit) {
    take(column_axis);
  }
  // A plane's rows are two apart, so that with a line of padding each has banks of its own.
  const size_t first_row = layout.size();
  for (size_t bit = 0; bit <= lanes_down; ++bit) {
    take(row_axis);
  }
  std::rotate(layout.begin() + Index(first_row),
              layout.begin() + Index(std::min(first_row + 1, layout.size())), layout.end());
  for (bool goes_on = true; goes_on;) {
    const bool is_taller = shape[row_axis] / next[row_axis] >=
                           shape[column_axis] / next[column_axis] * (has_lines ? line : 1);
    goes_on =
        take(1) || take(0) || (is_taller && take(row_axis)) || take(column_axis) || take(row_axis);
  }
  layout.resize(count);
  return layout;
}

void Layouts::choose_for_dot(const Inst& dot, bool keeps_rows) {
  const auto tiling = tiling_for(dot, keeps_rows);
  const Layout layout =
      tiling ? tiling->layout(MatrixRole::accumulator, target_) : for_multiply_adds(dot);
  if (count_own(layout, sides(dot.result())) > most_own_sums) {
    return;
  }
  layouts_[dot.result()] = layout;
  if (tiling) {
    tilings_[&dot] = *tiling;
  }
  if (const Value carried = plan_.takes_place_of(dot.result())) {
    layouts_[carried] = layout;
    dots_into_[carried] = &dot;
  }
}

std::optional<Layouts::Start> Layouts::start_of(const Inst& reduce) const {
  const Value block = reduce.operands[0];
  Point shape = sides(block);
  Index& side = shape.at(padded_axis(kernel_.type(block).shape, reduce.number()));
  if (const auto given = of(block)) {
    return Start{side, *given};
  }
  // What is halved as it is read is computed in loops, so its code had better be short.
  for (Index most = most_own_elements;; side = padded(side) / 2, most = most_own_elements / 8) {
    const Layout layout = coalesced(shape, plan_.density(block), true);
    if (count_own(layout, shape) <= (side == 1 ? most_own_elements : most)) {
      return Start{side, layout};
    }
    if (side == 1) {
      return std::nullopt;
    }
  }
}

std::optional<Layout> Layouts::by_default(Value block) const {
  const Layout layout = coalesced(sides(block), plan_.density(block, true), true);
  return count_own(layout, sides(block)) <= most_own_elements ? std::optional(layout)
                                                              : std::nullopt;
}

std::optional<Layout> Layouts::derived(const Inst& inst, bool uses_defaults) const {
  const Value block = inst.result();
  if (inst.op == Op::reduce) {
    const auto start = uses_defaults || of(inst.operands[0]) ? start_of(inst) : std::nullopt;
    const size_t axis = padded_axis(kernel_.type(block).shape, inst.number());
    return start ? std::optional(without_bits(start->layout, axis, padded(start->side) - 1))
                 : std::nullopt;
  }
  if (inst.op == Op::scan) {
    const Value operand = inst.operands[0];
    return of(operand) || !uses_defaults ? of(operand) : by_default(operand);
  }
  if (inst.op == Op::map && has_side_effects(kernel_, inst)) {
    // A replica could not know what the unit that acts for it was given.
    return std::nullopt;
  }
  if (const Value carried = plan_.takes_place_of(block); carried && of(carried)) {
    return of(carried);
  }
  if (inst.op == Op::map || inst.op == Op::join) {
    for (const Value operand : inst.operands) {
      if (of(operand) &&
          (inst.op == Op::join || count_of(sides(operand)) == count_of(sides(block)))) {
        return of(operand);
      }
    }
  } else if (auto layout = is_of(inst.op, Family::block_view) && inst.op != Op::iota
                               ? of(inst.operands[0])
                               : std::nullopt) {
    if (inst.op == Op::transpose) {
      std::ranges::for_each(*layout, [](Point& bit) { bit = permuted(bit, transposing); });
    }
    if (inst.op == Op::slice_block) {
      // One row or column is likely to be broadcast, so every lane that had a part of it gets all.
      const size_t axis = padded_axis(kernel_.type(block).shape, inst.as<BlockSlice>().axis);
      return sides(block).at(axis) == 1 ? without_bits(*layout, axis, -1) : layout;
    }
    return inst.op == Op::reshape ? reshaped_bits(*layout, sides(inst.operands[0]), sides(block))
                                  : layout;
  }
  const bool is_computed =
      inst.op == Op::map || (inst.op == Op::load_block && !plan_.is_only_factor(block));
  return uses_defaults && is_computed && plan_.is_stored(block) ? by_default(block) : std::nullopt;
}

bool Layouts::propagate(bool uses_defaults) {
  const size_t before = layouts_.size();
  const auto give = [&](Value block, const std::optional<Layout>& layout) {
    if (layout && count_own(*layout, sides(block)) <= most_own_sums) {
      layouts_.emplace(block, *layout);
    }
  };
  walk(kernel_.body, [&](const Inst& inst) {
    for (const auto& [from, to] : plan_.transfers(inst)) {
      give(to, of(from));
    }
    for (size_t i = 0; i < inst.results.size(); ++i) {
      const Value block = inst.results[i];
      if (kernel_.type(block).is_block() && !layouts_.contains(block)) {
        give(block, inst.op == Op::for_    ? of(inst.carried()[i])
                    : is_block_op(inst.op) ? derived(inst, uses_defaults)
                                           : std::nullopt);
      }
    }
  });
  return layouts_.size() > before;
}

}  // namespace kiln::ir::blocks
