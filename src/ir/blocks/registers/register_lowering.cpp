#include "ir/blocks/registers/register_lowering.hpp"

#include <bit>
#include <numeric>

namespace kiln::ir::blocks {
namespace {

/// A trip of a loop over a large block takes up to so many elements in each unit.
constexpr Index elements_in_trip = 16;

bool commutes(const Inst& reduce) {
  const Inst& op = reduce.body().insts.front();
  return reduce.body().insts.size() == 2 && is_commutative(op.op) &&
         op.operands.values() == reduce.body().args.values() &&
         reduce.body().terminator().operands.values() == op.results.values();
}

/// Whether the function gives the same bits in any order: an integer's sum, a least or a greatest.
bool is_order_free(const Function& kernel, const Inst& reduce) {
  const Op op = reduce.body().insts.front().op;
  return commutes(reduce) && (op == Op::min || op == Op::max ||
                              (op == Op::add && is_integer(kernel.type(reduce.result()).scalar)));
}

/// The bit of the unit's position that gives a bit of the axis, or the layout's size if none does.
size_t unit_bit(const Layout& layout, size_t axis, Index weight) {
  return std::ranges::find(layout, weight, [&](const Point& bit) { return bit.at(axis); }) -
         layout.begin();
}

/// The bits of the axis, in the order of the rounds.
std::vector<Index> rounds_of(const Layout& layout, size_t axis, Index side, bool is_free) {
  std::vector<Index> rounds;
  for (auto apart = Index(std::bit_ceil(u64(side)) / 2); apart > 0; apart /= 2) {
    rounds.push_back(apart);
  }
  if (is_free && !rounds.empty()) {
    // First within the unit, and across planes last. A ragged round stays the very first.
    const auto cost = [&](Index apart) {
      return (unit_bit(layout, axis, apart) + 1) % (layout.size() + 1);
    };
    std::ranges::stable_sort(rounds.begin() + (std::has_single_bit(u64(side)) ? 0 : 1),
                             rounds.end(), {}, cost);
  }
  return rounds;
}

}  // namespace

Home RegisterLowering::make_home(Value block, bool is_variable) {
  const Inst* dot = is_variable ? layouts_.dot_into(block) : source_.defined_by(block, Op::dot);
  if (const Tiling* tiling = dot != nullptr ? layouts_.tiling(*dot) : nullptr) {
    return std::make_shared<Accumulators>(b_, *tiling, sides(block), target_);
  }
  if (const auto layout = layouts_.of(block)) {
    // The sums of a product that is cut along k are written once for each chunk.
    return std::make_shared<Registers>(*layout, sides(block), type_of(block),
                                       is_variable || dot != nullptr);
  }
  return Lowering::make_home(block, is_variable);
}

void RegisterLowering::for_each(const Work& work, const Body& body) {
  for (const Value source : work.sources) {
    const auto layout = layouts_.of(source);
    if (layout && sides(source) == work.sides) {
      body(Sites::of(b_, *layout, work.sides));
      return;
    }
  }
  // Accesses to a tensor matter more than those to shared memory.
  const auto line_of = [](const std::optional<Density>& density) {
    return density ? density->line : -1;
  };
  const auto density =
      line_of(work.to) > 0 || line_of(work.to) >= line_of(work.from) ? work.to : work.from;
  Point part = work.sides;
  const auto own = [&] { return count_own(layouts_.coalesced(part, density, false), part); };
  while (own() > elements_in_trip) {
    const size_t dense = density ? density->axis : column_axis;
    size_t axis = dense;
    for (size_t other = axis_count; other-- > 0;) {
      axis = other != dense && part.at(other) > 1 ? other : axis;
    }
    part.at(axis) = Index(std::bit_ceil(u64(part.at(axis))) / 2);
  }
  const Layout layout = layouts_.coalesced(part, density, false);
  const auto cover = [&](const auto& self, size_t axis,
                         const std::array<Span, axis_count>& spans) -> void {
    if (axis < axis_count) {
      in_chunks(0, work.sides.at(axis), part.at(axis), [&](const Span& span) {
        auto more = spans;
        more.at(axis) = span;
        self(self, axis + 1, more);
      });
      return;
    }
    Sites sites =
        Sites::of(b_, layout, {spans[0].count, spans[1].count, spans[2].count, spans[3].count});
    for (size_t each = 0; each < axis_count; ++each) {
      sites = sites.moved(b_, each, spans.at(each).first);
    }
    body(sites);
  };
  cover(cover, 0, {});
}

void RegisterLowering::reduce_lanes(const Reduction& reduction, Sites& sites, Elements& held,
                                    Index apart) {
  const size_t axis = reduction.axis;
  const Value bit = b_.index(Index{1} << unit_bit(*sites.layout, axis, apart));
  const Value lane = b_.make(Op::lane_pos, {});
  const Value partner = b_.make(Op::xor_, {lane, bit});
  const bool is_symmetric = commutes(reduction.inst) && 2 * apart <= reduction.side();
  const Value is_upper =
      is_symmetric ? b_.boolean(false) : b_.make(Op::ne, {b_.both(lane, bit), b_.index(0)});
  Elements upper = held;
  for (size_t block = 0; block < held.size(); ++block) {
    for (size_t i = 0; i < sites.points.size(); ++i) {
      const Value own = held[block][i];
      const Value other = b_.make(Op::plane_shuffle, {own, partner});
      held[block][i] = b_.select(is_upper, other, own);
      upper[block][i] = b_.select(is_upper, own, other);
    }
  }
  const std::vector<Point> points = sites.points;
  sites = Sites::of(b_, without_bits(*sites.layout, axis, apart), {1, 1, 1, 1});
  sites.points = points;
  held = combine(reduction, held, upper, sites.shifted(axis, apart), apart);
}

void RegisterLowering::reduce_own(const Reduction& reduction, Sites& sites, Elements& held,
                                  Index apart) {
  const size_t axis = reduction.axis;
  std::map<Point, size_t> numbers;
  for (const Point& point : sites.points) {
    numbers.emplace(point, numbers.size());
  }
  std::erase_if(sites.points, [&](const Point& point) { return (point.at(axis) & apart) != 0; });
  const Sites partners = sites.shifted(axis, apart);
  const auto pick = [&](const Sites& wanted) {
    Elements picked(held.size());
    for (size_t block = 0; block < held.size(); ++block) {
      for (const Point& point : wanted.points) {
        // An element that is not there is not combined.
        picked[block].push_back(held[block][numbers.contains(point) ? numbers[point] : 0]);
      }
    }
    return picked;
  };
  held = combine(reduction, pick(sites), pick(partners), partners, apart);
}

void RegisterLowering::lower_reduce(const Reduction& given) {
  const auto start =
      layouts_.of(given.inst.result()) ? layouts_.start_of(given.inst) : std::nullopt;
  if (!start) {
    Lowering::lower_reduce(given);
    return;
  }
  const size_t axis = given.axis;
  Reduction reduction = given;
  reduction.work.sides.at(axis) = start->side;
  Sites sites = Sites::of(b_, start->layout, reduction.work.sides);
  Elements held;
  step([&] { held = fold(given, sites, start->side); });

  const size_t lane_bits = std::countr_zero(target_.plane_dim);
  const auto is_across_planes = [&](Index apart) {
    const size_t bit = unit_bit(*sites.layout, axis, apart);
    return bit >= lane_bits && bit < sites.layout->size();
  };
  const std::vector<Index> rounds =
      rounds_of(start->layout, axis, start->side, is_order_free(source_, given.inst));
  auto remaining = Index(std::bit_ceil(u64(start->side)) - 1);
  for (auto round = rounds.begin(); round != rounds.end(); remaining &= ~*round++) {
    if (is_across_planes(*round)) {
      const auto end = std::find_if_not(round, rounds.end(), is_across_planes);
      gather_planes(reduction, sites, held, std::reduce(round, end), remaining);
    }
    // The function may read memory.
    step([&] {
      if (unit_bit(*sites.layout, axis, *round) < lane_bits) {
        reduce_lanes(reduction, sites, held, *round);
      } else {
        reduce_own(reduction, sites, held, *round);
      }
    });
  }
  for (size_t i = 0; i < held.size(); ++i) {
    const Value result = given.inst.results[i];
    homes_[result] =
        std::make_shared<Registers>(*sites.layout, sides(result), type_of(result), false);
    homes_[result]->write(b_, sites, held[i]);
  }
}

}  // namespace kiln::ir::blocks
