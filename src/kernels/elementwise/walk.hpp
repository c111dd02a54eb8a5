#pragma once

// How the elementwise kernels divide their output among units. A row is the last axis.

#include "kernels/sizes.hpp"
#include "kernels/strided/axes.hpp"
#include "kernels/strided/strided.hpp"
#include "kiln/frontend/general_plan.hpp"

namespace kiln::kernels {

/// Each team takes one stretch of a row. The team is a plane, or a single unit if rows are short.
inline TeamLayout walking_layout(const Dimensions& axes, int width, const Target& target) {
  if (axes.size() > 1 && axes.back().extent < short_row * width && !detail::plans_for_any_size()) {
    return {1, width, 1};
  }
  return {target.plane_dim, width, std::max(int(sizes_for(target).elements.in_unit) / width, 1)};
}

inline Grid walking_grid(const TeamLayout& layout, const Dimensions& axes, const Target& target) {
  const Index length = axes.back().extent;
  return layout.grid(count_of(axes) / length * divide_up(length, layout.elements()), target);
}

/// Calls `visit(row, position)` for each of this unit's lines of the output.
template <class Visit>
void walk(const TeamLayout& layout, const Strided& output, const Visit& visit) {
  const Val<Index> length = output.extent(-1);
  const Val<Index> teams_in_row = divide_up(length, layout.elements());
  const bool is_flat = output.rank() == 1;
  const Val<Index> row = is_flat ? Val<Index>(0) : layout.team_index() / teams_in_row;
  const Val<Index> first = (layout.team_index() - row * teams_in_row) * layout.elements();
  if_(row < output.blocks(1), [&] {
    const Val<Index> start = first + layout.position(0);
    if (layout.lines == 1) {
      if_(start < length, [&] { visit(row, start); });
    } else {
      const Val<Index> end = kiln::min(length, first + layout.elements());
      for (const auto position : range(start, end, layout.team_size * layout.width)) {
        visit(row, Val<Index>(position));
      }
    }
  });
}

}  // namespace kiln::kernels
