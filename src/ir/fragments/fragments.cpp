#include "ir/fragments/fragments.hpp"

#include <bit>

#include "core/format.hpp"

namespace kiln::ir {
namespace {

/// Limits on the elements that one unit holds. A larger accumulator would not stay in registers,
/// and would take long to compile.
constexpr u32 most_accumulator_elements = 256;
/// An operand may have more, since without matrix instructions many units hold each element.
constexpr u32 most_operand_elements = 1024;

u32 unit_count(const FragmentKind& kind, const Target& target) {
  return target.plane_dim * (kind.shape.scope == Scope::group ? planes_in_group : 1);
}

/// A sum, with its terms that are multiples of some power of two set apart.
struct SplitSum {
  Value multiples;
  Wide constant = 0;
  Value rest;
};

/// Adds `term * factor` to the sum.
void split(Builder& b, Value term, Wide factor, Wide period, SplitSum& sum, int depth = 0) {
  constexpr int max_depth = 8;
  const Function& function = b.function();
  const Inst* inst = depth < max_depth ? function.definition(term) : nullptr;
  if (const auto known = function.integer(term)) {
    sum.constant += *known * factor & -period;
    sum.rest = b.make(Op::add, {sum.rest, b.index(*known * factor & (period - 1))});
  } else if (inst != nullptr && inst->op == Op::add) {
    split(b, inst->operands[0], factor, period, sum, depth + 1);
    split(b, inst->operands[1], factor, period, sum, depth + 1);
  } else if (inst != nullptr && inst->op == Op::mul && function.is_constant(inst->operands[1])) {
    split(b, inst->operands[0], i64(factor * *function.integer(inst->operands[1])), period, sum,
          depth + 1);
  } else {
    Value& part = factor % period == 0 ? sum.multiples : sum.rest;
    part = b.make(Op::add, {part, b.make(Op::mul, {term, b.index(factor)})});
  }
}

}  // namespace

std::pair<Value, Value> first_coordinate(Builder& b, const FragmentLayout& layout) {
  const Value position = b.make(Op::unit_pos, {});
  const auto along = [&](u32 Coordinate::* axis) {
    Value sum = b.index(0);
    for (size_t low = 0, high = 1; low < layout.unit.size(); low = high++) {
      const u32 step = layout.unit[low].*axis;
      while (high < layout.unit.size() && layout.unit[high].*axis == step << (high - low)) {
        ++high;
      }
      const Value moved = b.make(Op::shr, {position, b.index(low)});
      const Value run = b.both(moved, b.index((Wide{1} << (high - low)) - 1));
      sum = b.make(Op::add, {sum, b.make(Op::mul, {run, b.index(step)})});
    }
    return sum;
  };
  const Value row = along(&Coordinate::row);
  return {row, along(&Coordinate::column)};
}

Values convert_layout(Builder& b, const Values& elements, const FragmentLayout& from,
                      const FragmentLayout& to, u32 plane_dim) {
  const Value lane = b.make(Op::lane_pos, {});
  const auto lane_bit = [&](size_t bit) {
    return b.both(b.make(Op::shr, {lane, b.index(bit)}), b.index(1));
  };
  // Some bits of the source lane are bits of this unit's lane, and the others depend on the
  // element.
  Value moved = b.index(0);
  bool stays = true;
  FragmentLayout by_element{{}, from.unit};
  by_element.own.resize(std::countr_zero(plane_dim));
  for (size_t bit = 0; bit < by_element.own.size(); ++bit) {
    const size_t source = from.unit[bit] == Coordinate()
                              ? bit
                              : std::ranges::find(to.unit, from.unit[bit]) - to.unit.begin();
    stays = stays && source == bit;
    if (source < to.unit.size()) {
      moved = b.make(Op::add, {moved, b.make(Op::mul, {lane_bit(source), b.index(1 << bit)})});
    }
  }

  std::map<std::pair<u32, u32>, Value> fetched;
  // Chooses among the source's elements by this lane's bits from `bit` on.
  const auto fetch = [&](const auto& self, u32 source_lane, u32 element, size_t bit) -> Value {
    if (bit == to.unit.size()) {
      Value& value = fetched[{source_lane, element}];
      return value =
                 value ? value
                 : stays
                     ? elements[element]
                     : b.make(Op::plane_shuffle,
                              {elements[element], b.make(Op::add, {moved, b.index(source_lane)})});
    }
    const Value without = self(self, source_lane, element, bit + 1);
    const u32 step = from.element_at(to.unit[bit]);
    if (step == 0) {
      return without;
    }
    const Value with = self(self, source_lane, element | step, bit + 1);
    return b.select(b.make(Op::ne, {lane_bit(bit), b.index(0)}), with, without);
  };
  Values result;
  for (u32 i = 0; i < to.count(); ++i) {
    const Coordinate coordinate = to.coordinate_of(i);
    result.push_back(
        fetch(fetch, by_element.element_at(coordinate), from.element_at(coordinate), 0));
  }
  return result;
}

std::optional<std::string> check_fragment_use(const Function& kernel, const Target& target,
                                              const Inst& inst) {
  if (inst.op == Op::fragment_get || inst.op == Op::fragment_set) {
    const FragmentLayout layout = layout_of(kind_of(kernel, inst.operands[0]), target);
    const Value values = inst.op == Op::fragment_get ? inst.result() : inst.operands[1];
    if (kernel.type(values).width != layout.chunk ||
        inst.number() >= layout.count() / layout.chunk) {
      return format("a unit has {} lines of {} of this fragment", layout.count() / layout.chunk,
                    layout.chunk);
    }
  }
  if (inst.op != Op::fragment) {
    return std::nullopt;
  }
  const FragmentKind kind = inst.as<FragmentKind>();
  const u32 units = unit_count(kind, target);
  if (kernel.cube_dim() % units != 0) {
    return format("a fragment belongs to {} units, which do not divide the cube's {}", units,
                  kernel.cube_dim());
  }
  if (kind.shape.m * kind.shape.n < units ||
      (kind.shape.scope == Scope::group && kind.shape.m < planes_in_group)) {
    return format("an accumulator of {}x{} is too small for its {} units", kind.shape.m,
                  kind.shape.n, units);
  }
  const u32 most =
      kind.role == MatrixRole::accumulator ? most_accumulator_elements : most_operand_elements;
  if (const u32 count = layout_of(kind, target).count(); count > most) {
    return format("each unit would hold {} elements of a fragment, and the most is {}", count,
                  most);
  }
  return std::nullopt;
}

Value swizzled(Builder& b, Value index, size_t element_bytes, Swizzle swizzle) {
  if (swizzle == Swizzle::none) {
    return index;
  }
  const Value pieces = b.index((size_t(swizzle) - 16) / element_bytes);
  return b.make(Op::xor_, {index, b.both(b.make(Op::shr, {index, b.index(3)}), pieces)});
}

MatrixAddress matrix_of(const Inst& inst, int which) {
  const auto own = std::span(inst.operands.values()).subspan(3 * size_t(which));
  const MatrixLayout layout =
      inst.op == Op::fragment_start ? inst.as<LayoutPair>().at(which) : inst.as<MatrixLayout>();
  return {own[inst.op == Op::fragment_store ? 0 : 1], own[2], own[3], layout};
}

Value MatrixAddress::is_aligned(Builder& b, const FragmentKind& kind, u32 runs) const {
  if (b.type(memory).space != Space::shared) {
    return b.boolean(true);
  }
  const Index length = layout.column_major ? kind.rows() : kind.columns();
  const auto size = Index(size_of({kind.type()}));
  const Index width = Index(layout.swizzle) / size;
  const Index piece = std::min(16 / size, length);
  const Index start = width == 0 ? piece - 1 : (std::min(width, length) - 1) | (runs - 1) * width;
  const Index step = width == 0 ? piece - 1 : length > width ? runs * width - 1 : 0;
  const Value stray = b.either(b.both(offset, b.index(start)), b.both(stride, b.index(step)));
  return b.make(Op::eq, {stray, b.index(0)});
}

Value MatrixAddress::index(Builder& b, std::pair<Value, Value> unit, Coordinate rest) const {
  auto [run, along] = unit;
  if (layout.column_major) {
    std::swap(run, along);
    std::swap(rest.row, rest.column);
  }
  const auto plus = [&](Value sum, Value count, Value step) {
    return b.make(Op::add, {sum, b.make(Op::mul, {count, step})});
  };
  if (layout.swizzle == Swizzle::none) {
    const Value first = b.make(Op::add, {plus(offset, run, stride), along});
    return b.make(Op::add, {plus(first, b.index(rest.row), stride), b.index(rest.column)});
  }
  // A swizzle repeats every eight runs, so most indices differ from another by a constant.
  const size_t size = size_of(b.type(memory).element());
  const size_t width = size_t(layout.swizzle) / size;
  const Value panel = b.make(Op::shr, {along, b.index(std::countr_zero(width))});
  SplitSum start = {b.index(0), 0, b.index(0)};
  split(b, offset, 1, Wide{8} * width, start);
  split(b, run, width, Wide{8} * width, start);
  Value first = plus(start.rest, panel, stride);
  first = b.make(Op::add, {first, b.both(along, b.index(width - 1))});
  first = b.make(Op::add, {first, b.index(rest.row % 8 * width + rest.column % width)});
  const Value panels = b.make(Op::mul, {b.index(rest.column / width), stride});
  const bool keeps_pattern = b.function().integer(panels).value_or(1) % (Wide{8} * width) == 0;
  first =
      swizzled(b, keeps_pattern ? first : b.make(Op::add, {first, panels}), size, layout.swizzle);
  first = b.make(Op::add, {start.multiples, first});
  const Value periods = b.index(Wide(rest.row / 8) * 8 * width + start.constant);
  return b.make(Op::add, {first, keeps_pattern ? b.make(Op::add, {periods, panels}) : periods});
}

}  // namespace kiln::ir
