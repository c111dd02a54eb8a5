// Runs a random program in blocks on the interpreter, and then wherever it is to agree.

#include <fmt/format.h>

#include <cmath>
#include <map>

#include "core/files.hpp"
#include "fuzz/blocks/programs.hpp"
#include "kiln/ahead_of_time.hpp"

namespace fuzz {
namespace {

constexpr Index cubes = 2;

/// A tensor of three axes, in one of the layouts that lowering treats apart.
template <class T>
Tensor<T> random_tensor(const Device& device, Dice& dice, bool is_whole, Buffer<T>* all = nullptr) {
  const bool is_aligned = !dice.one_in(4);
  const Index rows = is_aligned ? 8 * (5 + dice.below(10)) : 30 + dice.below(90);
  const Index columns = is_aligned ? 8 * (5 + dice.below(10)) : 30 + dice.below(90);
  const Index step = dice.one_in(8) ? 2 : 1;
  std::vector<T> values(cubes * rows * columns * step);
  std::ranges::generate(values, [&] {
    return T(is_whole ? f32(dice.below(7) - 3) : f32(dice.below(4000) - 2000) / 977);
  });
  const Buffer<T> buffer = device.upload(values);
  if (all != nullptr) {
    *all = buffer;
  }
  const Index plane = rows * columns * step;
  return {buffer,
          {cubes, rows, columns},
          dice.one_in(3) ? std::vector{plane, step, rows * step}
                         : std::vector{plane, columns * step, step}};
}

BlockProgram program_of(u64 seed) {
  return {seed, seed % 2 == 0, seed % 7 == 3};
}

/// All that the program wrote. Each side chooses other hints, which must change nothing.
std::vector<f32> run(u64 seed, const Device& device, u64 side) {
  const BlockProgram program = program_of(seed);
  Dice dice(~seed);
  Buffer<f32> own_buffer;
  const auto reals = random_tensor<f32>(device, dice, program.is_portable);
  const auto own = random_tensor<f32>(device, dice, program.is_portable, &own_buffer);
  const AnyTensor wholes = dice.one_in(4)   ? AnyTensor(random_tensor<f32>(device, dice, true))
                           : dice.one_in(2) ? AnyTensor(random_tensor<bf16>(device, dice, true))
                                            : AnyTensor(random_tensor<f16>(device, dice, true));
  const auto zeros = [&](Index count) { return device.upload(std::vector<f32>(count)); };
  constexpr Index result_rows = 80;
  const auto results = zeros(cubes * most_results * result_rows * 64);
  const auto scattered = zeros(cubes * most_block_elements);
  const auto counts = device.upload(std::vector<i32>(9));
  const auto table = device.upload(std::vector<f32>{2, -1, 0, 3, 1, -2, 1});
  const Index trips = dice.below(4);
  const Index units = dice.one_of({1, 7, 32, 48, 64, 128});
  Dice of_side(seed * 8 + side);
  const BlockHints hints = {of_side.one_of({0U, 0U, 1U, 2U, 4U, 8U}), u32(of_side.below(5))};
  kernel("blocks", [program](const BlockMemory& memory) { record_blocks(program, memory); },
         {.reads_host_state = false})
      .launch(device, program.has_units ? Grid(cubes, units) : Grid::blocks(cubes, 1, hints),
              {reals, wholes, own, Tensor(results, {cubes, most_results, result_rows, 64}), table,
               scattered, counts, trips});
  std::vector<f32> all = results.read();
  for (const std::vector<f32>& more : {own_buffer.read(), scattered.read()}) {
    all.insert(all.end(), more.begin(), more.end());
  }
  std::ranges::transform(counts.read(), std::back_inserter(all),
                         [](i32 count) { return f32(count); });
  return all;
}

/// Nothing if the program is too large for the target that `check` stands for.
std::optional<std::vector<f32>> interpreted(u64 seed) {
  try {
    return run(seed, Device::open("check"), 0);
  } catch (const UsageError& error) {
    if (!is_too_large(error.what())) {
      throw;
    }
    return std::nullopt;
  }
}

struct Tally {
  u64 agree = 0;
  u64 differ = 0;
  u64 left_out = 0;
};

/// Empty if they agree. Matrix units may give either zero.
std::string difference(const std::vector<f32>& wanted, const std::vector<f32>& got) {
  const auto [want, have] = std::ranges::mismatch(
      wanted, got, [](f32 a, f32 b) { return a == b || (std::isnan(a) && std::isnan(b)); });
  return want == wanted.end()
             ? ""
             : fmt::format("number {} is {}, not {}", want - wanted.begin(), *have, *want);
}

void compare(u64 seed, const std::string& name, u64 side, const std::vector<f32>& wanted,
             Tally& tally) {
  const bool is_lowered = side == 0;
  const Device device = Device::open(is_lowered ? "check" : name);
  if (!program_of(seed).is_portable && !is_lowered && !device.target().has(Feature::fused_fma)) {
    ++tally.left_out;
    return;
  }
  std::string problem;
  setenv("KILN_CHECK_OPTIMIZED", is_lowered ? "1" : "0", 1);
  try {
    problem = difference(wanted, run(seed, device, side));
  } catch (const std::exception& error) {
    problem = error.what();
  }
  unsetenv("KILN_CHECK_OPTIMIZED");
  if (is_too_large(problem)) {
    ++tally.left_out;
  } else if (problem.empty()) {
    ++tally.agree;
  } else {
    ++tally.differ;
    fmt::print("Seed {} differs on {}: {}\n", seed, name, problem.substr(0, 500));
  }
}

}  // namespace

bool is_too_large(std::string_view message) {
  return message.ends_with("Use smaller blocks.");
}

void compile_block_program(u64 seed, const Target& target) {
  const TemporaryFolder folder;
  build_routines(folder.path() / "blocks.kbin", {target},
                 [&](const Device& device) { run(seed, device, 1); }, {.has_fallbacks = false});
}

int run_block_programs(u64 first, u64 count, const std::vector<std::string>& devices, bool goes_on,
                       const std::function<void(u64, std::string_view)>& announce) {
  std::vector<std::string> sides = {"the lowered IR"};
  sides.insert(sides.end(), devices.begin(), devices.end());
  std::vector<Tally> tallies(sides.size());
  const auto has_failed = [&] { return std::ranges::any_of(tallies, &Tally::differ); };
  for (u64 seed = first; seed < first + count && (goes_on || !has_failed()); ++seed) {
    announce(seed, "the interpreter");
    const std::optional<std::vector<f32>> wanted = interpreted(seed);
    for (size_t side = 0; side < sides.size(); ++side) {
      announce(seed, sides[side]);
      if (wanted) {
        compare(seed, sides[side], side, *wanted, tallies[side]);
      } else {
        ++tallies[side].left_out;
      }
      std::ignore = std::fflush(stdout);
    }
  }
  for (size_t side = 0; side < sides.size(); ++side) {
    fmt::print("{}: {} agree, {} differ, and {} were too large for it or beyond its promises.\n",
               sides[side], tallies[side].agree, tallies[side].differ, tallies[side].left_out);
  }
  return has_failed() ? 1 : 0;
}

}  // namespace fuzz
