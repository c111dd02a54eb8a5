// How the planes of a reduction exchange their elements through shared memory.

#include <map>

#include "ir/blocks/registers/register_lowering.hpp"

namespace kiln::ir::blocks {
namespace {

/// The position with only the bits in `kept`, which close up.
Index compacted(Index position, Index kept) {
  Index result = 0;
  for (Index weight = 1; kept != 0; kept &= kept - 1, weight *= 2) {
    result |= (position & kept & -kept) != 0 ? weight : 0;
  }
  return result;
}

/// The slots in shared memory through which planes exchange their elements. If those are too many
/// to pass at once, they pass in *pieces*, which take the same slots in turn.
struct Slots {
  /// Halves the slots, by the highest bit in which a unit's own points differ. False if none is
  /// left.
  bool halve(const std::vector<Point>& points) {
    for (size_t axis = 0; axis < axis_count; ++axis) {
      Index own = 0;
      for (const Point& point : points) {
        own |= point.at(axis) & kept.at(axis);
      }
      if (own != 0) {
        const auto bit = Index(std::bit_floor(u64(own)));
        kept.at(axis) &= ~bit;
        piece_bits.at(axis) |= bit;
        shape.at(axis) = Index{1} << std::popcount(u64(kept.at(axis)));
        return true;
      }
    }
    return false;
  }

  /// For each piece, the numbers of its points.
  std::map<Point, std::vector<size_t>> pieces_of(const std::vector<Point>& points) const {
    std::map<Point, std::vector<size_t>> pieces;
    for (size_t i = 0; i < points.size(); ++i) {
      Point piece = {};
      std::ranges::transform(points[i], piece_bits, piece.begin(), std::bit_and());
      pieces[piece].push_back(i);
    }
    return pieces;
  }

  /// The slots of the points with these numbers.
  Sites of(Builder& b, const Sites& sites, const std::vector<size_t>& numbers) const {
    const auto compact = [&](Point point) {
      for (size_t axis = 0; axis < axis_count; ++axis) {
        // A unit beyond the block stays so.
        Index& position = point.at(axis);
        position =
            position >= padded_sides.at(axis) ? position : compacted(position, kept.at(axis));
      }
      return point;
    };
    Layout layout = *sites.layout;
    std::ranges::transform(layout, layout.begin(), compact);
    Sites moved = Sites::of(b, layout, {1, 1, 1, 1});
    moved.points.clear();
    for (const size_t number : numbers) {
      moved.points.push_back(compact(sites.points[number]));
    }
    return moved;
  }

  Point shape = {};
  Point padded_sides = {};
  /// The bits of a position that number its slot, and those that number its piece.
  Point kept = {};
  Point piece_bits = {};
};

/// Of a block with these sides, where only the bits in `remaining` still count on the axis.
Slots slots_for(const Point& sides, size_t axis, Index remaining) {
  Slots slots = {.shape = sides};
  for (size_t each = 0; each < axis_count; ++each) {
    slots.padded_sides.at(each) = Index(std::bit_ceil(u64(sides.at(each))));
    slots.kept.at(each) = each == axis ? remaining : slots.padded_sides.at(each) - 1;
  }
  slots.shape.at(axis) = Index{1} << std::popcount(u64(remaining));
  return slots;
}

}  // namespace

/// Each plane writes its slot, and every unit then reads all the slots. `remaining` has the bits of
/// the axis that are still to be combined, and `bits` those of them that number the slots.
void RegisterLowering::gather_planes(const Reduction& reduction, Sites& sites, Elements& held,
                                     Index bits, Index remaining) {
  const size_t axis = reduction.axis;
  Slots slots = slots_for(reduction.work.sides, axis, remaining);
  const auto fits = [&] {
    std::vector<Geometry> all;
    for (const Values& elements : held) {
      all.push_back(
          geometry_for(b_.type(elements[0]).scalar, slots.shape, inner_axis(slots.shape)));
    }
    return arena_.has_room(all);
  };
  while (has_short_chunks_ && !fits() && slots.halve(sites.points)) {
  }

  const Sites own = sites;
  sites = Sites::of(b_, without_bits(*own.layout, axis, bits), {1, 1, 1, 1});
  sites.points = own.points;
  for (Index rest = bits; rest != 0; rest &= rest - 1) {
    sites = sites.repeated(axis, 2, rest & -rest);
  }
  const auto wanted = slots.pieces_of(sites.points);
  Elements gathered(held.size(), Values(sites.points.size()));
  std::vector<Home> homes;
  for (const Values& elements : held) {
    homes.push_back(allocate(b_.type(elements[0]).scalar, slots.shape));
  }
  for (const auto& piece : slots.pieces_of(own.points)) {
    step([&] {
      for (size_t i = 0; i < held.size(); ++i) {
        Values elements;
        for (const size_t number : piece.second) {
          elements.push_back(held[i][number]);
        }
        homes[i]->write(b_, slots.of(b_, own, piece.second), elements);
      }
    });
    const std::vector<size_t>& numbers = wanted.at(piece.first);
    step([&] {
      for (size_t i = 0; i < held.size(); ++i) {
        const Values elements = homes[i]->read(b_, slots.of(b_, sites, numbers));
        for (size_t j = 0; j < numbers.size(); ++j) {
          gathered[i][numbers[j]] = elements[j];
        }
      }
    });
  }
  held = std::move(gathered);
}

}  // namespace kiln::ir::blocks
