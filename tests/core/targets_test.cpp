#include "core/target/targets.hpp"

#include <tuple>

#include "support/catch.hpp"

using namespace kiln;

TEST_CASE("a target has its architecture and generation") {
  const auto [name, architecture, generation] = GENERATE(table<const char*, Architecture, u32>({
      {"cpu-sse", Architecture::x86_64, 2},
      {"cpu-avx512", Architecture::x86_64, 4},
      {"cpu-neon", Architecture::aarch64, 8},
      {"sm_90a", Architecture::nvidia, 90},
      {"sm_120", Architecture::nvidia, 120},
      {"gfx90a", Architecture::amd_cdna, 910},
      {"gfx1151-plane64", Architecture::amd_rdna, 1151},
      {"vulkan1.3-plane8", Architecture::vulkan, 0},
  }));
  CAPTURE(name);
  CHECK(Target::named(name).architecture == architecture);
  CHECK(Target::named(name).generation == generation);
}

TEST_CASE("a CPU target describes its instructions, registers and caches") {
  const auto facts = [](const char* name) {
    const Target cpu = Target::named(name);
    return std::tuple(cpu.fast_fma, cpu.fast_f16_conversion, cpu.mask_registers,
                      int(cpu.vector_register_bits), int(cpu.vector_registers),
                      int(cpu.l2_cache_bytes / 1024));
  };
  CHECK(facts("cpu-sse") == std::tuple(false, false, false, 128, 16, 256));
  CHECK(facts("cpu-avx2") == std::tuple(true, true, false, 256, 16, 256));
  CHECK(facts("cpu-avx512") == std::tuple(true, true, true, 512, 32, 1024));
}

TEST_CASE("only sm_90a moves registers between groups") {
  for (const std::string& name : target_names()) {
    CAPTURE(name);
    CHECK(Target::named(name).movable_registers == (name == "sm_90a"));
  }
}
