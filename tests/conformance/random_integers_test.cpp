// Random integer arithmetic on positions, against the host.
//
// A compiler knows the range and the lane stride of such values. It uses them to narrow
// arithmetic, to decide comparisons, to drop masks and to choose vector loads. So each value is
// both stored and used as an index, some of them under a condition that tells more of its range.

#include <fmt/core.h>

#include <optional>

#include "conformance/random/dice.hpp"
#include "conformance/support/harness.hpp"
#include "conformance/support/operations.hpp"

namespace conformance {
namespace {

/// The values that a unit starts with: three positions, the cube's, a size, a scalar and a byte.
constexpr int leaves = 8;
constexpr Index table_size = 300;

/// An earlier value, or a constant.
struct Operand {
  std::optional<int> earlier;
  i64 constant = 0;
};

/// Casts its operands to `type`, and its result to an Index.
struct Step {
  Scalar type;
  Operation operation;
  Operand a;
  Operand b;
  /// Unless this value is below the limit, the step is skipped and gives 0.
  std::optional<std::pair<int, i64>> guard;
};

i64 random_constant(Dice& dice) {
  if (!dice.one_in(3)) {
    return dice.pick(std::array{1, 2, 3, 4, 5, 8, 16, 17, 31, 32, 100, -1, -2, -9, 0});
  }
  const int power = dice.pick(std::array{7, 8, 15, 16, 31, 31, 32, 32, 63});
  const u64 near_limit = (u64{1} << power) - dice.below(24) + 2;
  return i64(dice.one_in(4) ? 0 - near_limit : near_limit);
}

std::vector<Step> random_steps(Dice& dice, int count) {
  using enum Operation;
  std::vector<Step> steps;
  for (int known = leaves; known < leaves + count; ++known) {
    // Chains stay short, since a long one soon has no known range.
    const auto earlier = [&] {
      return known == leaves || dice.one_in(3)
                 ? dice.below(leaves)
                 : known - 1 - dice.below(std::min(known - leaves, 3));
    };
    Step step{dice.one_in(2) ? Scalar::i64 : dice.pick(integer_types)};
    step.operation = dice.one_in(2)
                         ? dice.pick(std::array{add, add, sub, mul, shl, Operation::div, rem})
                         : dice.pick(operations_on(step.type));
    step.a = {earlier()};
    step.b = dice.one_in(3) ? Operand{earlier()} : Operand{{}, random_constant(dice)};
    if (dice.one_in(5) && !is_unary(step.operation)) {
      std::swap(step.a, step.b);
    }
    if (dice.one_in(5)) {
      const int guarded = step.a.earlier.value_or(0);
      step.guard = {guarded, random_constant(dice)};
    }
    steps.push_back(step);
  }
  return steps;
}

Val<Index> on_device(const Step& step, const std::vector<Val<Index>>& values) {
  const auto operand = [&](Operand from) {
    return from.earlier ? values[*from.earlier] : Val<Index>(from.constant);
  };
  const auto result = [&] {
    return with_integer_type(step.type, [&]<class T>(T) {
      return cast<Index>(
          applied(step.operation, cast<T>(operand(step.a)), cast<T>(operand(step.b))));
    });
  };
  return step.guard ? select(values[step.guard->first] < step.guard->second, result, 0) : result();
}

i64 on_host(const Step& step, const std::vector<i64>& values) {
  if (step.guard && values[step.guard->first] >= step.guard->second) {
    return 0;
  }
  const auto operand = [&](Operand from) {
    return from_integer(step.type, from.earlier ? values[*from.earlier] : from.constant);
  };
  const u64 result = expected(step.operation, step.type, operand(step.a), operand(step.b));
  return i64(expected_cast(step.type, Scalar::i64, result));
}

std::string describe(const std::vector<Step>& steps, Operand operand) {
  constexpr std::array<const char*, leaves> names = {
      "unit_pos", "absolute_pos", "unit_pos_x", "lane_pos", "cube_pos", "size", "scalar", "byte"};
  if (!operand.earlier || *operand.earlier < leaves) {
    return operand.earlier ? names.at(*operand.earlier) : std::to_string(operand.constant);
  }
  const Step& step = steps[*operand.earlier - leaves];
  return fmt::format("{}<{}>({}, {}){}", name_of(step.operation), to_string({step.type}),
                     describe(steps, step.a), describe(steps, step.b),
                     step.guard ? fmt::format(" if below {}", step.guard->second) : "");
}

void check_seed(u64 seed) {
  Dice dice(seed);
  const std::vector<Step> steps = random_steps(dice, 24);
  const Extent cube = dice.pick(std::array<Extent, 6>{{1, 19, 32, 40, {16, 3}, {5, 3, 2}}});
  const i32 scalar = i32(random_constant(dice));
  const Index cube_units = cube.x * cube.y * cube.z;
  const Index units = 3 * cube_units;
  const auto compute = compose_kernel(
      "random_integers",
      [=](In<u8> table, Val<i32> given, Out<i64> results, Out<u8> loaded) {
        std::vector<Val<Index>> values = {unit_pos(), absolute_pos(),   unit_pos_x(),
                                          lane_pos(), cube_pos(),       table.size(),
                                          given,      table[unit_pos()]};
        Index row = 0;
        for (const Step& step : steps) {
          values.push_back(on_device(step, values));
          results[row * units + absolute_pos()] = values.back();
          if (row % 2 == 1) {
            loaded[row / 2 * units + absolute_pos()] = table.load_or(values.back(), 0);
          }
          ++row;
        }
      },
      unchecked);
  const Numbers table = random_values(Scalar::u8, table_size, seed);
  const auto results = sentinels<i64>(std::ssize(steps) * units);
  const auto loaded = sentinels<u8>(results.size() / 2);
  CHECK_NOTHROW(launch(compute, Grid{3, cube}, upload(table), scalar, results, loaded));

  std::vector<u64> wanted_results(results.size());
  std::vector<u64> wanted_loads(loaded.size());
  for (Index i = 0; i < units; ++i) {
    const Index unit = i % cube_units;
    std::vector<i64> values = {unit,           i,          unit % cube.x, unit % plane_width(),
                               i / cube_units, table_size, scalar,        i64(table.bits[unit])};
    for (Index row = 0; row < std::ssize(steps); ++row) {
      const u64 value = values.emplace_back(on_host(steps[row], values));
      wanted_results[row * units + i] = value;
      wanted_loads[row / 2 * units + i] = value < table_size ? table.bits[value] : 0;
    }
  }
  const auto step_at = [&](Index row) { return describe(steps, {leaves + int(row)}); };
  expect_bits(results, wanted_results, [&](Index i) { return step_at(i / units); });
  expect_bits(loaded, wanted_loads,
              [&](Index i) { return "the load at " + step_at(i / units * 2 + 1); });
}

TEST_CASE("random arithmetic on positions gives what the host gives", "[random]") {
  for (const u64 seed : seeds(12)) {
    CAPTURE(seed);
    check_seed(seed);
  }
}

}  // namespace
}  // namespace conformance
