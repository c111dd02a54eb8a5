// Reductions and scans on a CPU.

#include <bit>

#include "ir/blocks/vectors/vector_lowering.hpp"

namespace kiln::ir::blocks {
namespace {

/// A reduction's last step takes up to so many vectors of each row.
constexpr Index last_vectors = 8;
/// Each earlier step divides the row by this. More streams would upset the prefetchers.
constexpr Index radix = 4;

}  // namespace

/// Along the dense axis the last rounds are shuffles.
void VectorLowering::lower_reduce(const Reduction& whole) {
  const size_t axis = whole.axis;
  if (whole.side() == 1 || axis != inner_axis(whole.work.sides) ||
      is_short(whole.work.sides, axis)) {
    Lowering::lower_reduce(whole);
    return;
  }
  const auto padded = Index(std::bit_ceil(u64(whole.side())));
  const Index side = side_that_fits(whole, std::max(padded / radix, last_vectors * lanes_));
  if (side < whole.side() && side > lanes_) {
    lower_reduce(shrink(whole, side));
    return;
  }
  std::vector<Home> homes;
  for (const Value result : whole.inst.results) {
    homes.push_back(home_for(result));
  }
  const Value needed = axis == column_axis && homes.size() == 1 && is_total(whole.inst)
                           ? rows_to_compute(whole.inst.result(), *homes[0], false)
                           : Value();
  Point rows = whole.work.sides;
  rows.at(axis) = 1;
  const auto reduce_row = [&](const Sites& row) {
    const Sites sites = vectors(row, axis, {{b_.index(0)}, lanes_});
    Elements found = fold(whole, sites, lanes_);
    const auto shuffled = [&](Value lane) {
      Elements moved = found;
      for (Values& block : moved) {
        block[0] = b_.make(Op::plane_shuffle, {block[0], lane});
      }
      return moved;
    };
    for (Index apart = std::min(lanes_, padded) / 2; apart > 0; apart /= 2) {
      const Value partner = b_.make(Op::xor_, {b_.make(Op::lane_pos, {}), b_.index(apart)});
      found = combine(whole, found, shuffled(partner), sites.shifted(axis, apart), apart);
    }
    found = shuffled(b_.index(0));
    for (size_t i = 0; i < homes.size(); ++i) {
      homes[i]->write(b_, row, found[i]);
    }
  };
  step([&] {
    in_versions(whole.work, [&](bool) { over_axes(rows, Sites::origin(b_), reduce_row, needed); });
  });
}

/// The rounds of a scan within one vector.
Values VectorLowering::scan_lanes(const Inst& scan, const Sites& vector, size_t axis) {
  const Point shape = sides(scan.result());
  const Value lane = b_.make(Op::lane_pos, {});
  Values own;
  for (const Value operand : scan.operands) {
    own.push_back(read(operand, vector)[0]);
  }
  for (Index run = 1; run < std::min(lanes_, shape.at(axis)); run *= 2) {
    const Value source = b_.either(b_.both(lane, b_.index(Wide{-2} * run)), b_.index(run - 1));
    const Value acts = b_.make(Op::ne, {b_.both(lane, b_.index(run)), b_.index(0)});
    Values pair;
    for (const Value element : own) {
      pair.push_back(b_.make(Op::plane_shuffle, {element, source}));
    }
    pair.insert(pair.end(), own.begin(), own.end());
    const Values combined = apply(
        scan, pair, [&] { return b_.both(acts, vector.within(b_, vector.points[0], shape)); });
    for (size_t i = 0; i < own.size(); ++i) {
      own[i] = b_.select(acts, combined[i], own[i]);
    }
  }
  return own;
}

/// The later rounds visit only the odd-numbered runs.
void VectorLowering::lower_scan(const Inst& scan) {
  const size_t axis = padded_axis(source_.type(scan.result()).shape, scan.number());
  const Point shape = sides(scan.result());
  const bool is_dense = axis == inner_axis(shape);
  std::vector<Home> blocks;
  for (const Value result : scan.results) {
    blocks.push_back(home_for(result));
  }
  Work work = reading(scan.operands[0]);
  work.sources = scan.operands;
  if (is_dense) {
    Point rows = shape;
    rows.at(axis) = 1;
    const auto scan_row = [&](const Sites& row) {
      in_chunks(0, shape.at(axis), lanes_, [&](const Span& span) {
        const Sites vector = vectors(row, axis, span);
        for (size_t i = 0; const Value element : scan_lanes(scan, vector, axis)) {
          blocks[i++]->write(b_, vector, {element});
        }
      });
    };
    step([&] { in_versions(work, [&](bool) { over_axes(rows, Sites::origin(b_), scan_row); }); });
  }
  for (size_t i = 0; i < blocks.size() && !is_dense; ++i) {
    assign(*blocks[i], work, [&](const Sites& sites) { return read(scan.operands[i], sites); });
  }
  for (Index run = is_dense ? lanes_ : 1; run < shape.at(axis); run *= 2) {
    const auto update_run = [&](const Span& both_runs) {
      Work part = {
          .sides = shape, .to = Density{inner_axis(shape)}, .own_size = size_of_function(scan)};
      part.sides.at(axis) = both_runs.count - run;
      for_each(part, [&](const Sites& sites) {
        const Sites own = sites.moved(b_, axis, both_runs.first).shifted(axis, run);
        const Sites last =
            sites.flattened(b_, axis).moved(b_, axis, both_runs.first).shifted(axis, run - 1);
        combine_into(scan, blocks, last, own);
      });
    };
    step([&] {
      in_chunks(0, shape.at(axis), 2 * run, [&](const Span& span) {
        if (span.count > run) {
          update_run(span);
        }
      });
    });
  }
}

void VectorLowering::combine_into(const Inst& scan, const std::vector<Home>& blocks,
                                  const Sites& lower, const Sites& upper) {
  Elements operands;
  for (const Sites* sites : {&lower, &upper}) {
    for (const Home& block : blocks) {
      operands.push_back(
          read_distinct(*sites, [&](const Sites& own) { return block->read(b_, own); }));
    }
  }
  for (size_t i = 0; i < upper.points.size(); ++i) {
    Values pair;
    for (const Values& operand : operands) {
      pair.push_back(operand[i]);
    }
    const Values combined =
        apply(scan, pair, [&] { return upper.within(b_, upper.points[i], sides(scan.result())); });
    for (size_t block = 0; block < blocks.size(); ++block) {
      blocks[block]->write(b_, upper.only(upper.points[i]), {combined[block]});
    }
  }
}

}  // namespace kiln::ir::blocks
