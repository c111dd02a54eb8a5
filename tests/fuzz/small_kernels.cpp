#include "fuzz/small_kernels.hpp"

#include <fmt/format.h>

#include <cstring>

#include "core/scalar.hpp"
#include "fuzz/dice.hpp"
#include "kiln/kiln.hpp"

namespace fuzz {
namespace {

using Source = Lines<Any<0>, 0>;
using Result = Lines<Any<1>, 0>;

constexpr Index buffer_length = 1024;

enum class Formula : u8 { same, third, square, clamped, chosen, mean, distance, test, larger };
enum class Guard : u8 { none, up_to, only, from, even, below_count };
/// The last two give several units one element, so they only read.
enum class Position : u8 { own, odd, reversed, third, half, cube };
enum class Update : u8 { store, add, blend };

struct SmallKernel {
  ElementType source;
  ElementType result;
  Index cubes;
  Index units;
  /// The unit that the guard and the blend single out.
  Index unit;
  Index count;
  Formula formula;
  Guard guard;
  Position reads;
  Position writes;
  Update update;
};

/// The first choice, which is the plainest, is made more often.
template <class Choice>
Choice up_to(Choice last, Dice& dice) {
  return Choice(dice.one_in(4) ? 0 : dice.below(Index(last) + 1));
}

SmallKernel generate(Dice& dice) {
  const auto width = u8(dice.one_of({1, 1, 1, 1, 2, 4, 8}));
  const auto type = [&] {
    using enum Scalar;
    return ElementType{dice.one_of({u8, i8, u16, i16, u32, i32, u64, i64, f16, bf16, f32, f64}),
                       width};
  };
  const Index cubes = 1 + dice.below(3);
  // A last plane of one unit, or of all but one, has masks that the compiler knows.
  const Index units =
      dice.one_in(2) ? dice.one_of({1, 2, 5, 9, 15, 17, 31, 32, 33, 64, 65}) : 1 + dice.below(70);
  return {type(),
          type(),
          cubes,
          units,
          dice.below(units),
          dice.below(cubes * units + 1),
          Formula(dice.below(Index(Formula::larger) + 1)),
          up_to(Guard::below_count, dice),
          up_to(Position::cube, dice),
          up_to(Position::third, dice),
          up_to(Update::blend, dice)};
}

Val<Index> index_of(Position position) {
  const Val<Index> i = absolute_pos();
  switch (position) {
    case Position::own:
      break;
    case Position::odd:
      return 2 * i + 1;
    case Position::reversed:
      return 900 - i;
    case Position::third:
      return 3 * i;
    case Position::half:
      return i / 2;
    case Position::cube:
      return cube_pos();
  }
  return i;
}

Val<bool> condition_of(const SmallKernel& small, const Val<Index>& count) {
  switch (small.guard) {
    case Guard::none:
      break;
    case Guard::up_to:
      return unit_pos() <= small.unit;
    case Guard::only:
      return unit_pos() == small.unit;
    case Guard::from:
      return unit_pos() >= small.unit;
    case Guard::even:
      return unit_pos() % 2 == 0;
    case Guard::below_count:
      return absolute_pos() < count;
  }
  return true;
}

Val<Result> compute(const SmallKernel& small, const In<Source>& x) {
  const Val<Index> i = index_of(small.reads);
  const Val<Source> a = x[i];
  switch (small.formula) {
    case Formula::same:
      break;
    case Formula::third:
      return cast<Any<1>>(a / 3);
    case Formula::square:
      return cast<Any<1>>(a * a);
    case Formula::clamped:
      return cast<Any<1>>(min(max(a, 0), 127));
    case Formula::chosen:
      return cast<Any<1>>(select(a > 20, a, 1));
    case Formula::mean:
      return cast<Any<1>>((a + x[i + 1] + 1) / 2);
    case Formula::distance:
      return cast<Any<1>>(abs(a - x[i + 2]));
    case Formula::test:
      return cast<Any<1>>(a > 9);
    case Formula::larger:
      return cast<Any<1>>(max(a, x[i + 1]));
  }
  return cast<Any<1>>(a);
}

void record_statement(const SmallKernel& small, const In<Source>& x, const InOut<Result>& y) {
  const Val<Result> value = compute(small, x);
  const Val<Index> i = index_of(small.writes);
  switch (small.update) {
    case Update::store:
      y[i] = value;
      break;
    case Update::add:
      y[i] += value;
      break;
    case Update::blend:
      y[i] = select(unit_pos() == small.unit, value, Val<Result>(y[i]));
      break;
  }
}

/// Any integers, or floats that no formula makes a NaN or a subnormal of.
std::vector<u8> random_bytes(ElementType type, Dice& dice) {
  const size_t size = size_of(ElementType{type.scalar});
  std::vector<u8> bytes(buffer_length * size_of(type));
  for (size_t at = 0; at < bytes.size(); at += size) {
    const u64 bits = is_float(type.scalar)
                         ? float_bits(type.scalar, f64(dice.below(4001) - 2000) / 16)
                         : u64(dice.below(Index{1} << 32)) << 32 | u64(dice.below(Index{1} << 32));
    std::memcpy(&bytes[at], &bits, size);
  }
  return bytes;
}

/// The bytes of the whole output, so that a stray store shows.
std::vector<u8> run(const SmallKernel& small, Dice dice, const Device& device) {
  const AnyBuffer x = device.upload(random_bytes(small.source, dice));
  const AnyBuffer y = device.upload(random_bytes(small.result, dice));
  const auto body = [small](In<Source> source, InOut<Result> result, Val<Index> count) {
    if_(condition_of(small, count), [&] { record_statement(small, source, result); });
  };
  kernel("small", body, {.reads_host_state = false})
      .launch(device, Grid{small.cubes, small.units}, x.as(small.source), y.as(small.result),
              small.count);
  return y.as<u8>().read();
}

}  // namespace

int run_small_kernels(u64 first, u64 count, const std::vector<std::string>& devices, bool goes_on,
                      const std::function<void(u64, std::string_view)>& announce) {
  u64 runs = 0;
  u64 failures = 0;
  for (u64 seed = first; seed < first + count && (goes_on || failures == 0); ++seed) {
    Dice dice(seed);
    const SmallKernel small = generate(dice);
    const bool divides = is_float(small.source.scalar) &&
                         (small.formula == Formula::third || small.formula == Formula::mean);
    announce(seed, "the interpreter");
    const std::vector<u8> wanted = run(small, dice, Device::open("check"));
    for (const std::string& name : devices) {
      const Device device = Device::open(name);
      if (divides && !device.target().has(Feature::exact_division)) {
        continue;
      }
      announce(seed, name);
      ++runs;
      if (run(small, dice, device) != wanted) {
        fmt::print("Seed {} differs on {}. With KILN_DUMP=FOLDER, it writes the kernel there.\n",
                   seed, name);
        ++failures;
      }
    }
  }
  fmt::print("{} runs agree, and {} differ.\n", runs - failures, failures);
  return failures > 0 ? 1 : 0;
}

}  // namespace fuzz
