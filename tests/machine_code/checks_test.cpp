// What bounds checks cost in NVIDIA's machine code.

#include <algorithm>

#include "jit/assembly.hpp"
#include "machine_code/listing.hpp"
#include "support/catch.hpp"

namespace machine_code {
namespace {

struct Loop {
  std::ptrdiff_t loads = 0;
  std::ptrdiff_t length = 0;
};

/// The inner loop with the most loads.
Loop main_loop(const Listing& code) {
  Loop found;
  for (auto label = code.lines.begin(); label != code.lines.end(); ++label) {
    const auto end = std::find_if(label, code.lines.end(),
                                  [](const std::string& line) { return matches(line, "BRA"); });
    if (label->ends_with(':') && end != code.lines.end() &&
        matches(*end, "(" + label->substr(0, label->size() - 1) + ")")) {
      const auto loads =
          std::count_if(label, end, [](const std::string& line) { return matches(line, "LDG"); });
      found = loads > found.loads ? Loop{loads, end - label} : found;
    }
  }
  return found;
}

template <class Body>
std::array<Loop, 2> checked_and_not(Body body, const Target& target) {
  std::vector<ir::Function> kernels;
  for (const bool checked : {true, false}) {
    kernels.push_back(test::recording_of(
        kernel(checked ? "with" : "without", body, {.checked = checked}), target, {256, 1, 1}));
  }
  const std::vector<Listing> listings = listings_of(std::move(kernels), target);
  return {main_loop(listings[0]), main_loop(listings[1])};
}

TEMPLATE_TEST_CASE("a checked dot product unrolls as the unchecked one does", "[nvidia]", i32,
                   Index) {
  const auto dot = [](In<f32> a, In<f32> x, Out<f32> y, Val<TestType> n) {
    const auto row = cast<TestType>(absolute_pos());
    Var<f32> sum = 0;
    for (auto j : range(n)) {
      sum += a[row * n + j] * x[j];
    }
    y[row] = sum;
  };
  const auto [checked, unchecked] =
      checked_and_not(dot, Target::named(GENERATE("sm_80", "sm_90a")));
  CHECK(unchecked.loads >= 8);
  CHECK(checked.loads >= 8);
  CHECK(checked.length * unchecked.loads <= unchecked.length * checked.loads * 11 / 10);
}

TEST_CASE("a check that stays in a loop does not keep it from unrolling", "[nvidia]") {
  const auto sparse = [](In<i32> columns, In<f32> x, Out<f32> y, Val<i32> n) {
    Var<f32> sum = 0;
    for (auto j : range(n)) {
      sum += x[columns[j]];
    }
    y[absolute_pos()] = sum;
  };
  CHECK(checked_and_not(sparse, Target::named("sm_80"))[0].loads >= 8);
}

}  // namespace
}  // namespace machine_code
