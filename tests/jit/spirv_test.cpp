// What lavapipe would forgive and a real driver would not, read from the SPIR-V itself.

#include <regex>
#include <set>

#include "core/target/targets.hpp"
#include "jit/assembly.hpp"
#include "support/catch.hpp"

using namespace kiln;
using test::assembly_of;
using test::count_of;
using test::says;

namespace {

using Names = std::set<std::string>;

Names captures(const std::string& text, const std::string& pattern) {
  const std::regex expression(pattern);
  return {std::sregex_token_iterator(text.begin(), text.end(), expression, 1), {}};
}

template <class T>
const auto twice = kernel("twice", [](InOut<T> x) { x[unit_pos()] *= 2; });

template <class T>
const auto tally = kernel("tally", [](InOut<T> x) { atomic_add(x, 0, 1); });

const auto sum = kernel("sum", [](InOut<f32> x) { x[unit_pos()] = plane_sum(x[unit_pos()]); });

template <class Kernel>
Names further_capabilities(const Kernel& kernel) {
  Names all = captures(assembly_of(kernel, "vulkan1.3"), R"(OpCapability (\w+))");
  for (const char* usual :
       {"Shader", "Int64", "VulkanMemoryModel", "PhysicalStorageBufferAddresses"}) {
    CHECK(all.erase(usual) == 1);
  }
  return all;
}

Target without(Feature feature) {
  Target target = Target::named("vulkan1.3");
  target.lacking |= bit_of(feature);
  return target;
}

}  // namespace

TEST_CASE("a module declares only the capabilities that it uses") {
  CHECK(further_capabilities(twice<i32>).empty());
  CHECK(further_capabilities(tally<u32>).empty());
  CHECK(further_capabilities(tally<u64>) == Names{"Int64Atomics"});
  CHECK(further_capabilities(twice<u8>) == Names{"Int8", "StorageBuffer8BitAccess"});
  CHECK(further_capabilities(twice<f64>) ==
        Names{"Float64", "RoundingModeRTE", "SignedZeroInfNanPreserve"});
  CHECK(further_capabilities(sum) == Names{"GroupNonUniform", "GroupNonUniformShuffle",
                                           "RoundingModeRTE", "SignedZeroInfNanPreserve"});
}

TEST_CASE("a module asks for each rule that its target can promise, and for no other") {
  Target generous = Target::named("vulkan1.3");
  generous.lacking = 0;
  CHECK_THAT(assembly_of(sum, generous), says("DenormPreserve 32") && !says(" 64\n"));
  CHECK_THAT(assembly_of(sum, without(Feature::nearest_rounding)),
             !says("RoundingModeRTE") && !says("DenormPreserve"));
}

TEST_CASE("a remainder of signed numbers uses neither OpSRem nor OpSMod") {
  const auto remainders = kernel("remainders",
                                 [](InOut<i32> x, InOut<i64> y) {
                                   x[2] = x[0] % x[1];
                                   x[3] = x[0] % -5;
                                   y[2] = y[0] % y[1];
                                 },
                                 {.checked = false});
  const std::string code = assembly_of(remainders, "vulkan1.3");
  CHECK_THAT(code, !says("OpSRem") && !says("OpSMod"));
  CHECK(count_of("OpSDiv", code) == 3);
}

TEST_CASE("no divisor, shift count or converted float can be out of range") {
  const auto risky = kernel("risky",
                            [](InOut<i32> x, In<f32> y) {
                              x[2] = x[0] / x[1];
                              x[3] = x[0] << x[1];
                              x[4] = cast<i32>(y[0]);
                            },
                            {.checked = false});
  const std::string code = assembly_of(risky, "vulkan1.3");
  const auto last_operand = [&](const std::string& op) {
    const Names found = captures(code, op + R"( .* (%\w+)\n)");
    REQUIRE(found.size() == 1);
    return *captures(code, *found.begin() + R"( = (.*))").begin();
  };
  CHECK_THAT(last_operand("OpSDiv"), says("OpSelect") && says("%uint_1"));
  CHECK_THAT(last_operand("OpShiftLeftLogical"), says("OpBitwiseAnd") && says("%uint_31"));
  CHECK_THAT(last_operand("OpConvertFToS"), says("OpSelect") && says("%float_0"));
}

TEST_CASE("no float operation may be fused or reordered by the driver") {
  const auto mixed = kernel(
      "mixed", [](InOut<f32> x) { x[3] = (x[0] * x[1] + x[2]) / x[1] - x[0]; }, {.checked = false});
  const std::string code = assembly_of(mixed, "vulkan1.3");
  const Names operations = captures(code, R"((%\w+) = OpF(?:Add|Sub|Mul|Div))");
  CHECK(operations.size() == 4);
  CHECK(operations == captures(code, R"(OpDecorate (%\w+) NoContraction)"));
}

TEST_CASE("a barrier orders buffers, whose accesses are private only if nothing writes them") {
  const auto relay = kernel("relay",
                            [](In<u32> x, InOut<u32> y) {
                              y[unit_pos()] = x[unit_pos()];
                              sync_cube();
                              y[256 + unit_pos()] = y[255 - unit_pos()];
                            },
                            {.checked = false});
  const std::string code = assembly_of(relay, "vulkan1.3");
  // AcquireRelease, UniformMemory, WorkgroupMemory, MakeAvailable and MakeVisible.
  CHECK_THAT(code, says("OpControlBarrier %uint_2 %uint_2 %uint_" + std::to_string(0x6148)));
  CHECK(count_of("Aligned|NonPrivatePointer 4", code) == 3);
  CHECK(count_of("Aligned 4", code) == 1);
}

TEST_CASE("only a cube with plane operations is padded, and its padding never returns early") {
  CHECK_THAT(assembly_of(twice<i32>, Target::named("vulkan1.3"), 40), says("LocalSize 40 1 1"));
  const std::string code = assembly_of(sum, Target::named("vulkan1.3"), 40);
  CHECK_THAT(code,
             says("LocalSize 64 1 1") && says("SubgroupId") && !says("BuiltIn LocalInvocationId"));
  CHECK(count_of("OpReturn", code) == 1);
}

TEST_CASE("a feature that the target lacks is refused by name, with the line") {
  const auto refusal = [](const std::string& use) {
    return Catch::Matchers::Matches(R"(.*spirv_test.cpp:\d+: kernel '\w+' uses )" + use +
                                    ", which this vulkan1.3 device lacks.");
  };
  CHECK_THROWS_WITH(assembly_of(twice<f64>, without(Feature::float64)), refusal("f64"));
  CHECK_THROWS_WITH(assembly_of(twice<i8>, without(Feature::int8)), refusal("i8"));
  CHECK_THROWS_WITH(assembly_of(twice<u16>, without(Feature::int16)), refusal("u16"));
  CHECK_THROWS_WITH(assembly_of(tally<i64>, without(Feature::int64_atomics)),
                    refusal("64-bit atomics"));
  CHECK_THROWS_WITH(assembly_of(sum, without(Feature::plane_ops)), refusal("plane operations"));
  const auto flags = kernel("flags", [](Out<bool> x) { x[0] = true; });
  CHECK_THROWS_WITH(assembly_of(flags, without(Feature::int8)),
                    refusal("bool in memory, and so 8-bit integers"));
  CHECK_NOTHROW(assembly_of(tally<i64>, without(Feature::int64_shared_atomics)));
}

TEST_CASE("atomics of two sizes on one shared array are refused") {
  const auto both = kernel("both", [](Out<u64> out) {
    auto wide = shared<u64>(2);
    atomic_add(wide.as<u32>(), 0, 1);
    out[unit_pos()] = atomic_add(wide, 1, 1);
  });
  CHECK_THROWS_WITH(assembly_of(both, "vulkan1.3"),
                    says("uses 32- and 64-bit atomics on the same shared memory"));
}
