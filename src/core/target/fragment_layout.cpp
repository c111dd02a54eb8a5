#include "core/target/fragment_layout.hpp"

#include <algorithm>
#include <bit>

#include "core/scalar.hpp"

namespace kiln {
namespace {

using Bits = std::vector<Coordinate>;

/// The bits of a row's number, from the one of weight `low` up to that of `high`, which is left
/// out.
Bits rows(u32 low, u32 high) {
  Bits bits;
  for (u32 bit = low; bit < high; bit *= 2) {
    bits.push_back({bit, 0});
  }
  return bits;
}

Bits transposed(Bits bits) {
  for (Coordinate& bit : bits) {
    std::swap(bit.row, bit.column);
  }
  return bits;
}

Bits columns(u32 low, u32 high) {
  return transposed(rows(low, high));
}

Bits operator+(Bits first, const Bits& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

FragmentLayout transposed(const FragmentLayout& layout) {
  return {transposed(layout.unit), transposed(layout.own)};
}

/// Completes a layout: each row or column bit that it lacks becomes a bit of the element's number.
FragmentLayout completed(FragmentLayout layout, u32 row_count, u32 column_count) {
  for (const Coordinate bit : columns(1, column_count) + rows(1, row_count)) {
    if (std::ranges::count(layout.unit, bit) + std::ranges::count(layout.own, bit) == 0) {
      layout.own.push_back(bit);
    }
  }
  layout.chunk = std::min(layout.count(), 16U);
  return layout;
}

/// From the PTX ISA's figures for mma.sync and wgmma.
FragmentLayout nvidia_tile(const FragmentKind& tile) {
  if (tile.role == MatrixRole::accumulator) {
    return {columns(2, 8) + rows(1, 8) + rows(16, tile.shape.m), columns(1, 2) + rows(8, 16)};
  }
  const auto word = u32(4 / size_of({tile.type()}));
  const Bits lanes = columns(word, 4 * word) + rows(1, 8);
  const Bits rest_of_k = columns(4 * word, tile.shape.k);
  return tile.role == MatrixRole::left
             ? FragmentLayout{lanes, columns(1, word) + rows(8, 16) + rest_of_k}
             : transposed(FragmentLayout{lanes, columns(1, word) + rest_of_k});
}

/// From AMD's ISA guides for MFMA and WMMA. The two operands may have any one order of k.
FragmentLayout amd_tile(const FragmentKind& tile, const Target& target) {
  const u32 sets = target.plane_dim / 16;
  const bool is_rdna3 = target.generation / 100 == 11;
  if (tile.role == MatrixRole::accumulator) {
    return is_rdna3 ? FragmentLayout{columns(1, 16) + rows(1, 2), rows(2, 16)}
                    : FragmentLayout{columns(1, 16) + rows(16 / sets, 16), rows(1, 16 / sets)};
  }
  const u32 k = tile.shape.k;
  const FragmentLayout left =
      is_rdna3 ? FragmentLayout{rows(1, 16) + Bits(1), columns(1, k)}
               : FragmentLayout{rows(1, 16) + columns(k / sets, k), columns(1, k / sets)};
  return tile.role == MatrixRole::left ? left : transposed(left);
}

/// The layout without matrix instructions. A CPU's lanes lie along a row. A GPU's cover a tile, so
/// that they load fewer operands.
FragmentLayout plain_layout(const FragmentKind& kind, const Target& target) {
  const u32 row_count = kind.rows();
  const u32 column_count = kind.columns();
  const u32 planes = kind.shape.scope == Scope::group ? planes_in_group : 1;
  const u32 across = std::min(column_count, target.backend == Backend::cpu ? target.plane_dim : 8);
  const u32 down = std::max(row_count / planes, 1U);
  Bits unit = columns(1, across) + rows(1, down) + columns(across, column_count);
  unit.resize(std::countr_zero(target.plane_dim));
  return completed({unit + rows(down, row_count)}, row_count, column_count);
}

FragmentLayout instruction_layout(const FragmentKind& tile, const Target& target) {
  switch (target.architecture) {
    case Architecture::nvidia:
      return nvidia_tile(tile);
    case Architecture::amd_cdna:
    case Architecture::amd_rdna:
      return amd_tile(tile, target);
    case Architecture::x86_64:
    case Architecture::aarch64:
    case Architecture::vulkan:
      break;
  }
  return plain_layout(tile, target);
}

}  // namespace

Coordinate FragmentLayout::coordinate_of(u32 element) const {
  Coordinate coordinate;
  for (size_t bit = 0; bit < own.size(); ++bit) {
    if ((element >> bit & 1) != 0) {
      coordinate = {coordinate.row | own[bit].row, coordinate.column | own[bit].column};
    }
  }
  return coordinate;
}

u32 FragmentLayout::element_at(Coordinate coordinate) const {
  u32 element = 0;
  for (size_t bit = 0; bit < own.size(); ++bit) {
    element |= u32(((own[bit].row & coordinate.row) | (own[bit].column & coordinate.column)) != 0)
               << bit;
  }
  return element;
}

std::optional<MatrixShape> instruction_for(const MatrixShape& shape, const Target& target) {
  for (const MatrixShape& one : target.matrix_shapes) {
    if (one.input == shape.input && one.accumulator == shape.accumulator &&
        one.scope == shape.scope && shape.m % one.m == 0 && shape.n % one.n == 0 &&
        shape.k % one.k == 0) {
      return one;
    }
  }
  return std::nullopt;
}

FragmentLayout layout_of(const FragmentKind& kind, const Target& target) {
  const auto instruction = instruction_for(kind.shape, target);
  if (!instruction) {
    const FragmentLayout sums = plain_layout({MatrixRole::accumulator, kind.shape}, target);
    return kind.role == MatrixRole::accumulator ? sums : layout_beside(sums, kind);
  }
  const FragmentKind tile{kind.role, *instruction};
  const FragmentLayout first = instruction_layout(tile, target);
  FragmentLayout whole = completed(first, kind.rows(), kind.columns());
  whole.chunk = std::min(whole.chunk, first.count());
  return whole;
}

FragmentLayout layout_beside(const FragmentLayout& accumulator, const FragmentKind& operand) {
  FragmentLayout layout{accumulator.unit};
  for (Coordinate& bit : layout.unit) {
    (operand.role == MatrixRole::left ? bit.column : bit.row) = 0;
  }
  return completed(layout, operand.rows(), operand.columns());
}

}  // namespace kiln
