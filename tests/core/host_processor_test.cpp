#include "core/host_processor.hpp"

#ifdef __x86_64__
#include <cpuid.h>
#endif

#include <array>

#include "core/text.hpp"
#include "support/catch.hpp"

namespace kiln {
namespace {

#ifdef __x86_64__

TEST_CASE("the host's level is the one that the C++ compiler's runtime detects") {
  const u32 expected = __builtin_cpu_supports("x86-64-v4")   ? 4
                       : __builtin_cpu_supports("x86-64-v3") ? 3
                       : __builtin_cpu_supports("x86-64-v2") ? 2
                                                             : 0;
  CHECK(host_generation() == expected);
}

TEST_CASE("the host's name is CPUID's brand string, by which tuning results are keyed") {
  std::array<unsigned, 13> words{};
  for (size_t leaf = 0; leaf < 3; ++leaf) {
    unsigned* to = &words.at(4 * leaf);
    REQUIRE(__get_cpuid(0x80000002 + leaf, to, to + 1, to + 2, to + 3) != 0);
  }
  CHECK(host_processor_name() == trimmed(reinterpret_cast<const char*>(words.data())));
}

#else

TEST_CASE("an Arm host runs cpu-neon") {
  CHECK(Target::named("cpu").name == "cpu-neon");
}

#endif

}  // namespace
}  // namespace kiln
