#pragma once

// Calls of the library at any three sizes, for a module that was built at one.

#include <functional>
#include <kiln/runtime.hpp>

namespace test {

using namespace kiln;

struct Sizes {
  Index m;
  Index n;
  Index k;
};

struct Case {
  std::string name;
  /// Queues its calls, and gives their dense result, which holds f32 or i32.
  std::function<AnyTensor(const Device&, Sizes)> run;
  /// Whether the routine has a general plan.
  bool takes_any_size = true;
};

const std::vector<Case>& cases();

}  // namespace test
