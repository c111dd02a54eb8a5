#pragma once

// A broken kernel and its sound twin, from one body.

#include <algorithm>
#include <functional>

#include "kiln/kiln.hpp"
#include "support/catch.hpp"

namespace test {

using namespace kiln;

/// What a body gets: 256 elements that hold their index, and as many that nothing has written.
struct Twin {
  /// The finding must name this line. It starts with the first that is marked as `at`.
  void at(std::source_location where = std::source_location::current()) const {
    lines->insert(lines->begin(), where.line());
  }
  void with(std::source_location where = std::source_location::current()) const {
    lines->push_back(where.line());
  }
  /// A barrier in the sound twin only.
  void sync_if_sound() const {
    if (!broken) {
      sync_cube();
    }
  }

  bool broken;
  InOut<i32> x;
  InOut<i32> fresh;
  Val<Index> me;
  std::vector<u32>* lines;
};

inline std::string finding_of(const Device& device) {
  try {
    device.wait();
    return "nothing";
  } catch (const UsageError& error) {
    return error.what();
  }
}

/// Two cubes of 64 units run each twin.
inline void check_twins(const std::string& words, const std::function<void(const Twin&)>& body,
                        KernelOptions options = {}) {
  const Device device = Device::open("check");
  std::vector<i32> counting(256);
  std::ranges::generate(counting, [next = 0]() mutable { return next++; });
  for (const bool broken : {true, false}) {
    std::vector<u32> lines;
    const auto twin = [&](InOut<i32> x, InOut<i32> fresh) {
      body({broken, x, fresh, unit_pos(), &lines});
    };
    compose_kernel("twin", twin, options)
        .launch(device, Grid{2, 64}, device.upload(counting), device.empty<i32>(256));
    const std::string finding = finding_of(device);
    if (!broken) {
      CHECK(finding == "nothing");
      continue;
    }
    CHECK_THAT(finding, says(words));
    REQUIRE_FALSE(lines.empty());
    CHECK_THAT(finding, says(".cpp:" + std::to_string(lines[0]) + ": kernel 'twin'"));
    for (const u32 line : lines) {
      CHECK_THAT(finding, says(".cpp:" + std::to_string(line)));
    }
  }
}

}  // namespace test
