#include "kernels/reductions/segments.hpp"

#include <algorithm>

#include "kernels/checks.hpp"
#include "kiln/frontend/general_plan.hpp"

namespace kiln::kernels {
namespace {

Index padded(Index count) {
  return Index(std::bit_ceil(u64(count)));
}

/// The fewest of `count` segments that a cube may take, if no more cubes are to be needed than with
/// `most` each. It is one of a few numbers, since each is another variant.
Index even_share(Index count, Index most) {
  const Index share = divide_up(count, divide_up(count, most));
  const Index granule = std::max<Index>(most / 8, 32);
  return share > granule ? round_up(share, granule) : padded(share);
}

/// Neighbouring cubes take neighbouring memory. A division is costly, so none is idle.
std::array<Val<Index>, 3> place_of(const SegmentTiling& tiling, const Strided& x) {
  Var<Index> rest = cube_pos();
  const auto take = [&](const Val<Index>& count, bool is_last) {
    const Val<Index> own = is_last ? +rest : rest % count;
    rest = is_last ? Val<Index>(0) : rest / count;
    return own;
  };
  const bool is_matrix = x.rank() == 2;
  const auto chunk = [&](bool is_last) {
    return tiling.has_chunks ? take(max(divide_up(x.extent(-1), chunk_length), 1), is_last)
                             : Val<Index>(0);
  };
  const auto first = [&](bool is_last) {
    return take(divide_up(x.extent(-2), tiling.segments), is_last) * tiling.segments;
  };
  const Val<Index> inner =
      tiling.has_columns ? first(is_matrix && !tiling.has_chunks) : chunk(false);
  const Val<Index> outer = tiling.has_columns ? chunk(is_matrix) : first(is_matrix);
  return {rest, tiling.has_columns ? outer : inner, tiling.has_columns ? inner : outer};
}

}  // namespace

bool SegmentTiling::are_adjacent(const AnyTensor& x) {
  constexpr Index fewest = 8;
  const auto strides = x.strides().last(2);
  return x.shape().last(2)[0] >= fewest && strides[0] != 0 &&
         std::abs(strides[0]) < std::abs(strides[1]) && !detail::plans_for_any_size();
}

SegmentTiling SegmentTiling::of(const AnyTensor& x, Scalar type, const Target& target,
                                Wanted wanted) {
  // A block of short segments has so many elements.
  constexpr Index least_elements = 1024;
  constexpr Index most_units = 256;
  constexpr Index most_steps_in_trip = 8;
  const SegmentSizes sizes = sizes_for(target).segments;
  // Long segments have the kernel that takes any length.
  const Index length = detail::plans_for_any_size() ? Index{1} << 30 : padded(x.shape().back());
  const Index step = std::min(wanted.step, std::max<Index>(length, 2));
  const Index steps = divide_up(length, step);
  const bool has_columns = are_adjacent(x);
  const Index for_short = std::max<Index>(least_elements / step, 1);
  const Index most = std::min(std::max(sizes.adjacent_segments, for_short),
                              std::max<Index>(sizes.block_bytes / bytes_of(type) / step, 4));
  const Index count = x.shape().last(2)[0];
  // A matrix has one variant for any number of rows, and at most one cube of it is partly idle.
  const Index rows = x.shape().size() == 2 ? for_short : std::min(for_short, padded(count));
  const Index segments = has_columns ? even_share(count, most) : steps == 1 ? rows : 1;
  const Index units = std::clamp<Index>(
      padded(segments) * step / wanted.in_unit, target.plane_dim,
      std::min<Index>(most_units, Index{BlockHints::max_planes} * target.plane_dim));
  const Index in_flight = sizes.elements_in_flight * units / (padded(segments) * step);
  // The accumulators of many columns are too large for the nearest cache.
  const Index least_in_trip = has_columns && step >= usual_step && !wanted.makes_passes ? 4 : 1;
  const Index most_held = wanted.makes_passes && !has_columns ? sizes.held_steps : 1;
  return {.has_columns = has_columns,
          .segments = segments,
          .step = step,
          .steps_in_trip = std::clamp(in_flight, least_in_trip, most_steps_in_trip),
          .held_steps = steps <= most_held ? steps : 0,
          .has_chunks = !wanted.makes_passes && length > chunk_length,
          .planes = u32(units / target.plane_dim)};
}

std::vector<AnyTensor> segments_to_build(const detail::Queue& queue, const AnyTensor& x) {
  std::vector<AnyTensor> all;
  if (detail::builds_for_any_size(queue.device)) {
    std::vector<Index> shape(x.shape().begin(), x.shape().end());
    for (const Index length : {Index{0}, chunk_length, 2 * chunk_length * chunk_length}) {
      shape.back() = length;
      all.push_back(scratch(queue.stream, type_of(x), shape));
    }
  }
  return all;
}

Grid SegmentTiling::grid(const AnyTensor& x) const {
  const auto shape = x.shape();
  const Index cubes = std::reduce(shape.begin(), shape.end() - 2, Index{1}, std::multiplies()) *
                      (has_chunks ? chunks_of(x) : 1) * divide_up(shape.last(2)[0], segments);
  return Grid::blocks(cubes, 1, {.planes = planes});
}

SegmentTile::SegmentTile(const SegmentTiling& tiling, const Strided& x)
    : tiling_(tiling),
      x_(x),
      place_(place_of(tiling, x)),
      stretch_{chunk() * chunk_length, tiling.has_chunks
                                           ? kiln::min((chunk() + 1) * chunk_length, x.extent(-1))
                                           : x.extent(-1)} {}

std::vector<Index> SegmentTile::shape(Index segments, Index positions) const {
  return tiling_.has_columns ? std::vector{positions, segments} : std::vector{segments, positions};
}

WorkingBlock SegmentTile::full(const Number& value, Index positions) const {
  return WorkingBlock::full(shape(tiling_.segments, positions), value);
}

Block<i32> SegmentTile::positions() const {
  return Block<i32>::iota(shape(1, tiling_.step), axis());
}

Block<Index> SegmentTile::segments() const {
  return Block<Index>::iota(shape(tiling_.segments, 1), 1 - axis());
}

Val<Index> SegmentTile::start(const Strided& tensor, const Val<Index>& segment) const {
  return tensor.start(place_[0], 2) + (place_[2] + segment) * tensor.stride(-2);
}

WorkingBlock SegmentTile::load(const Strided& tensor, const Val<Index>& first,
                               Index positions) const {
  const WorkingBlock rows =
      tensor.load_block(x_.origin(place_[0], {place_[2], first}), {tiling_.segments, positions});
  return tiling_.has_columns ? rows.transposed() : rows;
}

void SegmentTile::store(const Strided& tensor, const Val<Index>& first,
                        const WorkingBlock& block) const {
  tensor.store_block(x_.origin(place_[0], {place_[2], first}),
                     tiling_.has_columns ? block.transposed() : block);
}

Step SegmentTile::ragged(const Val<Index>& first, const Val<Index>& end, size_t number) const {
  return {first, number, positions() < cast<i32>(end - first)};
}

/// A segment fills more than half of the held steps.
Step SegmentTile::held(size_t number) const {
  const Val<Index> first = Index(number) * tiling_.step;
  return Index(number) < tiling_.held_steps / 2 ? Step{first, number}
                                                : ragged(first, stretch_.end, number);
}

Steps SegmentTile::kept(const Steps& blocks) const {
  if (tiling_.held_steps == 0) {
    return blocks;
  }
  std::vector<WorkingBlock> all;
  for (size_t number = 0; Index(number) < tiling_.held_steps; ++number) {
    all.push_back(blocks(held(number)));
  }
  return [all](const Step& step) { return all.at(step.number); };
}

Steps SegmentTile::read(const Strided& tensor) const {
  return kept([this, tensor](const Step& step) { return load(tensor, step.first, tiling_.step); });
}

void SegmentTile::write(const Strided& tensor, const Steps& blocks) const {
  walk(stretch_, blocks,
       [&](const Step& step, const WorkingBlock& block) { store(tensor, step.first, block); });
}

void SegmentTile::walk(const Stretch& stretch, const Steps& blocks,
                       const std::function<void(const Step&, const WorkingBlock&)>& visit) const {
  const auto take = [&](const Step& step) { visit(step, blocks(step)); };
  if (tiling_.held_steps > 0) {
    for (size_t number = 0; Index(number) < tiling_.held_steps; ++number) {
      take(held(number));
    }
    return;
  }
  const auto take_trips = [&](const Val<Index>& from, Index steps) {
    const Val<Index> end = from + ((stretch.end - from) & -(steps * tiling_.step));
    for (const auto first : range(from, end, steps * tiling_.step)) {
      std::vector<std::pair<Step, WorkingBlock>> all;
      for (Index i = 0; i < steps; ++i) {
        const Step step = {first + i * tiling_.step};
        all.emplace_back(step, blocks(step));
      }
      std::ranges::for_each(all, [&](const auto& each) { visit(each.first, each.second); });
    }
    return end;
  };
  const Val<Index> rest = take_trips(stretch.first, tiling_.steps_in_trip);
  const Val<Index> last = tiling_.steps_in_trip > 1 ? take_trips(rest, 1) : rest;
  // It has one trip at most. Unlike a branch, a loop updates its variables in place.
  for (const auto first : range(last, stretch.end, tiling_.step)) {
    take(ragged(first, stretch.end));
  }
}

WorkingBlock SegmentTile::fold(const Stretch& stretch, const Steps& terms, const Number& identity,
                               const Combine& combine) const {
  Var<WorkingBlock> totals = full(identity, tiling_.step);
  walk(stretch, terms, [&](const Step& step, const WorkingBlock& block) {
    totals =
        elementwise(combine, totals, step.inside ? select(*step.inside, block, identity) : block);
  });
  return in_pairs(totals, combine);
}

WorkingBlock SegmentTile::in_pairs(const WorkingBlock& block, const Combine& combine) const {
  const Index half = block.shape()[axis()] / 2;
  std::vector<Index> pairs = shape(tiling_.segments, half);
  pairs.insert(pairs.begin() + axis() + 1, 2);
  const WorkingBlock results =
      block.reshape(pairs).reduce(axis() + 1, combine).reshape(shape(tiling_.segments, half));
  return half == 1 ? results : in_pairs(results, combine);
}

}  // namespace kiln::kernels
