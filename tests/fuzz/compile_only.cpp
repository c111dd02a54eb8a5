#include "fuzz/compile_only.hpp"

#include <fmt/format.h>

#include "fuzz/blocks/programs.hpp"

namespace fuzz {

bool compile_only(u64 first, u64 count, const std::vector<std::string>& targets, bool goes_on,
                  const Compile& compile) {
  bool has_failed = false;
  for (const std::string& name : targets) {
    const Target target = Target::named(name);
    u64 compiled = 0;
    u64 left_out = 0;
    for (u64 seed = first; seed < first + count && (goes_on || !has_failed); ++seed) {
      try {
        compile(seed, target);
        ++compiled;
      } catch (const Error& error) {
        if (is_too_large(error.what())) {
          ++left_out;
          continue;
        }
        fmt::print("Seed {} does not compile for {}: {:.500}\n", seed, name, error.what());
        std::ignore = std::fflush(stdout);
        has_failed = true;
      }
    }
    fmt::print("{}: {} of {} compile, and {} were too large for it.\n", name, compiled, count,
               left_out);
  }
  return !has_failed;
}

}  // namespace fuzz
