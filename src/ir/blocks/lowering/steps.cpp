// The steps of each op on blocks, through shared memory.

#include <bit>
#include <numeric>

#include "ir/blocks/lowering/lowering.hpp"

namespace kiln::ir::blocks {
namespace {

/// A reduction reads up to so many elements for each result in straight code. More take loops.
constexpr Index unrolled_terms = 8;

Index padded(Index side) {
  return Index(std::bit_ceil(u64(side)));
}

Values flat(const Elements& elements) {
  Values all;
  for (const Values& block : elements) {
    all.insert(all.end(), block.begin(), block.end());
  }
  return all;
}

Elements cut(std::span<const Value> all, size_t count) {
  Elements elements;
  for (size_t first = 0; first < all.size(); first += count) {
    elements.emplace_back(all.begin() + Index(first), all.begin() + Index(first + count));
  }
  return elements;
}

}  // namespace

Geometry Lowering::geometry_for(Scalar type, const Point& shape, size_t dense_axis) const {
  // A run that fills whole rows of the banks is followed by one line, so that a column's elements
  // fall in different banks.
  constexpr Index line_bytes = 16;
  const auto size = Index(size_of({type}));
  const bool conflicts = shape.at(dense_axis) * size % (2 * line_bytes) == 0;
  return Geometry::padded(type, shape, dense_axis, conflicts ? line_bytes / size : 0);
}

Geometry Lowering::transposing_geometry(Scalar type, const Point& shape, size_t dense_axis) const {
  // One word after each run moves the next to other banks.
  return Geometry::padded(type, shape, dense_axis, std::max<Index>(4 / Index(size_of({type})), 1));
}

std::shared_ptr<Memory> Lowering::allocate(Scalar type, const Point& shape) {
  return arena_.allocate(b_, geometry_for(type, shape, inner_axis(shape)));
}

Home Lowering::make_home(Value block, bool is_variable) {
  if (const Value earlier = is_variable ? plan_.inherits_place_of(block) : Value();
      earlier && !homes_.at(earlier)->layout()) {
    return homes_.at(earlier);
  }
  return arena_.allocate(b_, geometry_for(type_of(block), sides(block), plan_.dense_axis(block)));
}

Home Lowering::home_for(Value result) {
  const Value carried = plan_.takes_place_of(result);
  return homes_[result] = carried ? receivers_.at(carried) : make_home(result, false);
}

void Lowering::for_each(const Work& work, const Body& body) {
  Inst& loop = b_.add_for(b_.make(Op::unit_pos, {}), b_.index(count_of(work.sides)),
                          b_.index(kernel_.cube_dim()));
  inside(loop.body(), [&] {
    Sites sites = Sites::origin(b_);
    sites.layout.reset();
    Value rest = loop.index();
    for (size_t axis = axis_count; axis-- > 0;) {
      const Value side = b_.index(work.sides.at(axis));
      sites.base.at(axis) = {b_.make(Op::rem, {rest, side}), work.sides.at(axis) - 1, 1};
      rest = b_.make(Op::div, {rest, side});
    }
    body(sites);
    b_.finish(Op::continue_, {}, loop.label());
  });
}

Work Lowering::reading(Value block) const {
  return {.sides = sides(block), .sources = {block}, .from = plan_.density(block)};
}

void Lowering::assign(Storage& to, Work work, const Reader& source) {
  const auto write = [&](const Sites& sites) { to.write(b_, sites, source(sites)); };
  step([&] {
    if (const auto layout = to.layout()) {
      write(Sites::of(b_, *layout, work.sides));
    } else {
      work.to = Density{dynamic_cast<Memory&>(to).geometry().dense_axis};
      for_each(work, write);
    }
  });
}

Work Lowering::computing(const Inst& inst) const {
  const bool loads = inst.op == Op::load_block;
  return {.sides = sides(inst.result()),
          .sources = loads ? Values() : inst.operands.values(),
          .accesses = std::vector(loads ? 1 : 0, &inst),
          .from = plan_.density(inst.result(), true),
          .own_size = loads ? 0 : size_of_function(inst)};
}

void Lowering::lower_stored(const Inst& inst) {
  assign(*home_for(inst.result()), computing(inst),
         [&](const Sites& sites) { return compute(inst, sites); });
}

std::shared_ptr<Memory> Lowering::stage_to_transpose(Value block, const Work& store) {
  constexpr Index shortest_run = 16;
  const auto& [from, to] = std::tie(store.from, store.to);
  if (!from || !to || from->line == 0 || from->axis == to->axis ||
      std::min(store.sides.at(from->axis), store.sides.at(to->axis)) < shortest_run) {
    return nullptr;
  }
  const Geometry geometry = transposing_geometry(type_of(block), store.sides, from->axis);
  if (!arena_.has_room({geometry})) {
    return nullptr;
  }
  const std::shared_ptr<Memory> staged = arena_.allocate(b_, geometry);
  assign(*staged, reading(block), [&](const Sites& sites) { return read(block, sites); });
  return staged;
}

void Lowering::lower_store(const Inst& store) {
  const Value block = store.operands[1];
  Work work = reading(block);
  work.accesses = {&store};
  work.to = plan_.density(store);
  const std::shared_ptr<Memory> staged = stage_to_transpose(block, work);
  if (staged) {
    work.sources.clear();
    work.from = Density{staged->geometry().dense_axis};
  }
  step([&] {
    for_each(work, [&](const Sites& sites) {
      accessed(store, sites);
      tensor_of(store).write(b_, sites, staged ? staged->read(b_, sites) : read(block, sites));
    });
  });
}

void Lowering::lower_block_op(const Inst& inst) {
  if (inst.op == Op::store_block) {
    lower_store(inst);
  } else if (inst.results.empty()) {
    const auto guard = plan_.guard_of(inst);
    const Work work = {.sides = sides_of(shape_of_map(source_, inst)),
                       .sources = inst.operands,
                       .own_size = size_of_function(inst),
                       .rows = guard ? lowered(guard->end) : Value()};
    step([&] { for_each(work, [&](const Sites& sites) { compute(inst, sites); }); });
  } else if (inst.op == Op::item) {
    Lowering::step([&] { numbers_[inst.result()] = read(inst.operands[0], Sites::origin(b_))[0]; });
  } else if (inst.op == Op::dot) {
    lower_dot(inst, *home_for(inst.result()));
  } else if (inst.op == Op::scan) {
    lower_scan(inst);
  } else if (inst.op == Op::reduce) {
    Work work = reading(inst.operands[0]);
    work.sources = inst.operands;
    lower_reduce({inst, padded_axis(source_.type(inst.result()).shape, inst.number()), work,
                  [&](const Sites& sites) { return read_all(inst.operands, sites); }});
  } else if (plan_.is_stored(inst.result())) {
    lower_stored(inst);
  }
}

Elements Lowering::combine(const Reduction& reduction, const Elements& lower, const Elements& upper,
                           const Sites& upper_sites, Index apart) {
  Point on_axis;
  on_axis.fill(std::numeric_limits<i32>::max());
  on_axis.at(reduction.axis) = reduction.side();
  // After the first round, every element that is still needed has a partner.
  const bool is_ragged = 2 * apart > reduction.side();
  Elements results = lower;
  for (size_t i = 0; i < upper_sites.points.size(); ++i) {
    const Point& point = upper_sites.points[i];
    const Value exists = is_ragged ? upper_sites.within(b_, point, on_axis) : b_.boolean(true);
    if (kernel_.bits(exists) == 0) {
      continue;
    }
    Values pair;
    for (const Elements* half : {&lower, &upper}) {
      for (const Values& block : *half) {
        pair.push_back(block[i]);
      }
    }
    const Values combined = apply(
        reduction.inst, pair, [&] { return upper_sites.within(b_, point, reduction.work.sides); });
    for (size_t block = 0; block < results.size(); ++block) {
      results[block][i] = b_.select(exists, combined[block], lower[block][i]);
    }
  }
  return results;
}

/// The last round combines the elements that are `side` apart, and the earlier rounds each half of
/// that on its own. So a long axis is nested loops of two trips, and needs no memory.
Elements Lowering::fold(const Reduction& reduction, const Sites& sites, Index side) {
  const size_t axis = reduction.axis;
  if (side >= reduction.side()) {
    return reduction.read(sites);
  }
  const Sites upper = sites.shifted(axis, side);
  if (padded(reduction.side()) / side <= unrolled_terms) {
    const Elements lower = fold(reduction, sites, 2 * side);
    return combine(reduction, lower, fold(reduction, upper, 2 * side), upper, side);
  }
  Values zeros;
  for (const Value block : reduction.inst.operands) {
    zeros.insert(zeros.end(), sites.points.size(), b_.zero(type_of(block)));
  }
  // It carries the results of the last two trips.
  Values first = zeros;
  first.insert(first.end(), zeros.begin(), zeros.end());
  Inst& loop = b_.add_for(b_.index(0), b_.index(Wide{2} * side), b_.index(side), first);
  inside(loop.body(), [&] {
    Values next(loop.carried().begin() + std::ssize(zeros), loop.carried().end());
    const Sites own = sites.moved(b_, axis, {loop.index(), side, side});
    std::ranges::copy(flat(fold(reduction, own, 2 * side)), std::back_inserter(next));
    b_.finish(Op::continue_, next, loop.label());
  });
  const std::span<const Value> halves = loop.results.values();
  return combine(reduction, cut(halves.first(zeros.size()), sites.points.size()),
                 cut(halves.last(zeros.size()), sites.points.size()), upper, side);
}

Reduction Lowering::shrink(const Reduction& reduction, Index side, std::vector<Home> homes) {
  Work work = reduction.work;
  work.sides.at(reduction.axis) = side;
  for (size_t i = homes.size(); i < reduction.inst.operands.size(); ++i) {
    homes.push_back(allocate(type_of(reduction.inst.operands[i]), work.sides));
  }
  work.to = Density{inner_axis(work.sides)};
  work.own_size =
      size_of_function(reduction.inst) * std::min(unrolled_terms, reduction.side() / side);
  step([&] {
    for_each(work, [&](const Sites& sites) {
      const Elements folded = fold(reduction, sites, side);
      for (size_t i = 0; i < homes.size(); ++i) {
        homes[i]->write(b_, sites, folded[i]);
      }
    });
  });
  return {reduction.inst,
          reduction.axis,
          {.sides = work.sides, .from = work.to},
          [this, homes](const Sites& sites) {
            Elements elements;
            for (const Home& home : homes) {
              elements.push_back(home->read(b_, sites));
            }
            return elements;
          }};
}

Index Lowering::side_that_fits(const Reduction& reduction, Index side) const {
  BlockShape shape;
  std::ranges::copy(reduction.work.sides, shape.sides.begin());
  for (; side > 1; side /= 2) {
    shape.sides.at(reduction.axis) = u32(side * 4 * reduction.inst.operands.size());
    if (plan_.is_small(Type(type_of(reduction.inst.operands[0])).shaped(shape))) {
      break;
    }
  }
  return side;
}

void Lowering::lower_reduce(const Reduction& whole) {
  const Index side = side_that_fits(whole, padded(whole.side()) / unrolled_terms);
  if (side > 1) {
    Lowering::lower_reduce(shrink(whole, side));
    return;
  }
  std::vector<Home> homes;
  for (const Value result : whole.inst.results) {
    homes.push_back(home_for(result));
  }
  shrink(whole, 1, homes);
}

/// It works in place: a round writes the odd-numbered runs, and reads the end of each even one.
void Lowering::lower_scan(const Inst& scan) {
  const size_t axis = padded_axis(source_.type(scan.result()).shape, scan.number());
  const Point shape = sides(scan.result());
  std::vector<std::shared_ptr<Memory>> blocks;
  for (size_t i = 0; i < scan.results.size(); ++i) {
    const Value operand = scan.operands[i];
    homes_[scan.results[i]] = blocks.emplace_back(allocate(type_of(operand), shape));
    assign(*blocks[i], reading(operand), [&](const Sites& sites) { return read(operand, sites); });
  }
  for (Index run = 1; run < shape.at(axis); run *= 2) {
    const auto update = [&](const Sites& own) {
      const Point& point = own.points[0];
      const Value position = own.coordinate(b_, point, axis);
      const Value acts = b_.both(own.within(b_, point, shape),
                                 b_.make(Op::ne, {b_.both(position, b_.index(run)), b_.index(0)}));
      Sites before = own.flattened(b_, axis);
      before.layout.reset();
      before.base.at(axis) = {
          b_.either(b_.both(position, b_.index(Wide{-2} * run)), b_.index(run - 1)),
          own.base.at(axis).most + point.at(axis) + run, 1};
      Values pair;
      for (const Sites& sites : {before, own}) {
        std::ranges::transform(blocks, std::back_inserter(pair),
                               [&](const auto& block) { return block->read(b_, sites)[0]; });
      }
      const Values combined = apply(scan, pair, [&] { return acts; });
      for (size_t i = 0; i < blocks.size(); ++i) {
        blocks[i]->write_where(b_, own, {combined[i]}, acts);
      }
    };
    step([&] {
      for_each({.sides = shape, .to = Density{inner_axis(shape)}}, [&](const Sites& sites) {
        std::ranges::for_each(sites.points, [&](const Point& point) { update(sites.only(point)); });
      });
    });
  }
}

Values Lowering::add_products(Values sums, const Sites& sites, const Reader& left,
                              const Reader& right, Index depth, const Pace& pace) {
  const Scalar type = b_.type(sums[0]).scalar;
  const bool fuses = is_float(type) && (target_.fast_fma || !kernel_.contract);
  const auto factors = [&](const Reader& read_factor, size_t k_axis, const Span& run) {
    Sites own =
        sites.flattened(b_, k_axis).repeated(k_axis, run.count).moved(b_, k_axis, run.first);
    return read_distinct(own, [&](const Sites& distinct) {
      Values found = read_factor(distinct);
      std::ranges::transform(found, found.begin(), [&](Value each) { return b_.cast(each, type); });
      return found;
    });
  };
  const Index together = pace.together;
  const auto add = [&](const Span& run) {
    for (Index first = 0; first < run.count; first += together) {
      if (pace.meanwhile && first % Pace::group == 0) {
        const Value k = b_.make(Op::add, {run.first.value, b_.index(first)});
        pace.meanwhile(b_.make(Op::div, {k, b_.index(Pace::group)}),
                       (depth + Pace::group - 1) / Pace::group);
      }
      const Span part = {{b_.make(Op::add, {run.first.value, b_.index(first)}),
                          run.first.most + first, std::gcd(run.first.multiple, first)},
                         std::min(together, run.count - first)};
      const Values of_right = factors(right, row_axis, part);
      const Values of_left = factors(left, column_axis, part);
      for (size_t i = 0; i < of_left.size(); ++i) {
        Value& sum = sums[i % sums.size()];
        sum = fuses ? b_.make(Op::fma, {of_left[i], of_right[i], sum})
                    : b_.make(Op::add, {sum, b_.make(Op::mul, {of_left[i], of_right[i]})});
      }
    }
  };
  const Index looped = depth < 2 * pace.unrolled ? 0 : depth - depth % pace.unrolled;
  if (looped > 0) {
    Inst& loop = b_.add_for(b_.index(0), b_.index(looped), b_.index(pace.unrolled), sums);
    inside(loop.body(), [&] {
      sums.assign(loop.carried().begin(), loop.carried().end());
      add({{loop.index(), looped - pace.unrolled, pace.unrolled}, pace.unrolled});
      b_.finish(Op::continue_, sums, loop.label());
    });
    sums = loop.results;
  }
  add({{b_.index(looped), looped, looped}, depth - looped});
  return sums;
}

void Lowering::lower_dot(const Inst& dot, Storage& result) {
  const auto reader = [&](size_t operand) -> Reader {
    return [&, operand](const Sites& sites) { return read(dot.operands[operand], sites); };
  };
  assign(result, {sides(dot.result()), {dot.operands[2]}}, [&](const Sites& sites) {
    return add_products(reader(2)(sites), sites, reader(0), reader(1),
                        sides(dot.operands[0])[column_axis], {});
  });
}

}  // namespace kiln::ir::blocks
