#pragma once

#include <numeric>

#include "core/diagnostics/log.hpp"
#include "kiln/runtime.hpp"
#include "support/catch.hpp"

namespace test {

using namespace kiln;

inline std::string module_path() {
  const char* path = std::getenv("KILN_TEST_MODULE");
  REQUIRE(path != nullptr);
  return path;
}

inline BuiltKernel stored(std::string_view name) {
  return Module::load(module_path()).kernel(name);
}

/// What the log says of the variants that `body` has loaded.
std::string loaded_by(const auto& body) {
  std::string text;
  const LogTap tap([&](LogLevel, std::string_view message) { text += message; });
  body();
  return text;
}

template <class T>
std::vector<T> counting(int count) {
  std::vector<T> values(count);
  std::iota(values.begin(), values.end(), 0);
  return values;
}

}  // namespace test
