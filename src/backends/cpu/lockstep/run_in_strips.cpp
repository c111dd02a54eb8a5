#include <bit>

#include "backends/cpu/lockstep/lockstep.hpp"
#include "backends/cpu/schedule/positions.hpp"
#include "ir/calls/calls.hpp"
#include "ir/rewrite.hpp"

namespace kiln::cpu {
namespace {

using namespace ir;

/// A unit's positions, from its place in the strip.
class StripPositions {
 public:
  /// `first` is how far along the strip lane 0 is.
  StripPositions(Builder& b, Value row, Value first, const Schedule& schedule)
      : b_(b),
        kernel_(b.function()),
        row_dim_(kernel_.cube[0]),
        width_(schedule.width),
        is_aligned_(schedule.granule * row_dim_ % width_ == 0),
        row_(row),
        first_(first),
        lane_(b.make(Op::lane_pos, {})),
        along_(b.make(Op::add, {first, lane_})) {
    const bool in_one_cube = row_dim_ % width_ == 0;
    cube_ = b.make(Op::div, {in_one_cube ? first : along_, b.index(row_dim_)});
    column_ = in_one_cube ? b.make(Op::add, {first_column(), lane_})
                          : b.make(Op::rem, {along_, b.index(row_dim_)});
  }

  Value along() const { return along_; }

  /// What an instruction becomes, or no value if it stays.
  Value replace(Inst& inst) {
    if (names_faulting_unit(inst.op)) {
      inst.operands.set(cube_operand(inst), b_.make(Op::cube_pos, {}, GridAxis::flat));
      inst.operands.set(cube_operand(inst) + 1,
                        plus(b_.make(Op::mul, {row_, b_.index(strip_row_pitch)}), along_));
    } else if (const auto axis = absolute_axis(kernel_, inst)) {
      return absolute(*axis);
    } else if (is_along_strip(inst)) {
      return within_grid(plus(b_.make(Op::cube_pos, {}, inst.attribute), cube_));
    } else if (inst.op == Op::unit_pos) {
      return plus(b_.make(Op::mul, {row_, b_.index(row_dim_)}), column_);
    } else if (is_column(kernel_, inst)) {
      return column_;
    } else if (const auto rows = rows_in_divisor(kernel_, inst)) {
      return b_.make(Op::div, {row_, b_.index(*rows)});
    }
    return {};
  }

 private:
  Value plus(Value a, Value b) { return b_.make(Op::add, {a, b}); }

  /// A mask keeps the zeros of its low bits in sight of the analysis.
  Value first_column() {
    const Value column = b_.make(Op::rem, {first_, b_.index(row_dim_)});
    return b_.both(column, b_.index(-Wide{width_}));
  }

  /// The range analysis would take the sum to reach beyond the grid.
  Value within_grid(Value cube) {
    const Wide last = highest(Scalar::i32) / kernel_.cube_dim() - 1;
    const bool is_uniform = row_dim_ % width_ == 0;
    return kernel_.small && is_uniform ? b_.make(Op::min, {cube, b_.index(last)}) : cube;
  }

  Value absolute(GridAxis axis) {
    Value start = b_.make(Op::mul, {b_.make(Op::cube_pos, {}, axis), b_.index(row_dim_)});
    start = plus(start, first_);
    // This mask changes nothing. It shows that the lanes are aligned, and in a small grid, below
    // 2^31.
    if (row_dim_ % width_ == 0 || (is_aligned_ && axis == GridAxis::x)) {
      start = b_.both(start, b_.index((kernel_.small ? Wide{1} << 31 : 0) - width_));
    }
    return plus(start, lane_);
  }

  Builder& b_;
  Function& kernel_;
  u32 row_dim_;
  u32 width_;
  bool is_aligned_;
  Value row_;
  Value first_;
  Value lane_;
  Value along_;
  /// The unit's cube in the strip, and its place on x in that cube.
  Value cube_;
  Value column_;
};

}  // namespace

void run_in_strips(Function& kernel, const Target& target, const Schedule& schedule) {
  InstList old;
  const auto first = std::ranges::find_if(
      kernel.body.insts, [](const Inst& inst) { return !has_effect(inst.op, declares); });
  old.splice(old.end(), kernel.body.insts, first, kernel.body.insts.end());
  Builder b(kernel, kernel.body, kernel.body.insts.end(), kernel.location);
  const Value cubes = b.make(Op::min, {b.make(Op::strip_cubes, {}), b.index(schedule.strip_cubes)});
  const Value length = b.make(Op::mul, {cubes, b.index(kernel.cube[0])});
  const auto run_row = [&](Builder& in_row, Value row) {
    Inst& planes = in_row.add_for(b.index(0), length, b.index(target.plane_dim));
    Builder in_plane = in_row.at_end(planes.body());
    StripPositions positions(in_plane, row, planes.index(), schedule);
    std::vector<std::pair<Value, Value>> replacements;
    for (Inst& each : old) {
      walk_inst(each, [&](Inst& inst) {
        if (const Value made = positions.replace(inst)) {
          replacements.emplace_back(inst.result(), made);
        } else if (inst.op == Op::exit) {
          inst.op = Op::continue_;
          inst.attribute = planes.label();
        }
      });
    }
    for (const auto& [value, made] : replacements) {
      kernel.replace_uses(value, made);
    }
    if (kernel.cube[0] % target.plane_dim != 0) {
      in_plane.when(in_plane.make(Op::le, {length, positions.along()}),
                    [&](Builder& beyond) { beyond.finish(Op::continue_, {}, planes.label()); });
    }
    planes.body().insts.splice(planes.body().insts.end(), old);
  };
  if (const u32 rows = kernel.cube_dim() / kernel.cube[0]; rows > 1) {
    b.repeat(rows, run_row);
  } else {
    run_row(b, b.index(0));
  }
  b.finish(Op::exit);
}

}  // namespace kiln::cpu
