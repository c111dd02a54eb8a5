// AMD code is never run here, so its assembly is read for the rules that a run would show.

#include <regex>

#include "ir/text/text.hpp"
#include "jit/assembly.hpp"
#include "support/catch.hpp"

using namespace kiln;
using test::assembly_of;
using test::says;

TEST_CASE("AMD code has its target's plane width, and shuffles across all of it") {
  const auto [target, width] = GENERATE(table<const char*, int>({{"gfx90a", 64},
                                                                 {"gfx942", 64},
                                                                 {"gfx1030", 32},
                                                                 {"gfx1030-plane64", 64},
                                                                 {"gfx1100", 32},
                                                                 {"gfx1100-plane64", 64},
                                                                 {"gfx1200", 32},
                                                                 {"gfx1200-plane64", 64}}));
  const auto gather = kernel("gather", [](InOut<i32> x) {
    x[unit_pos()] = plane_shuffle(x[unit_pos()], x[unit_pos() + 256]);
  });
  const std::string code = assembly_of(gather, target);
  CHECK_THAT(code, says(".wavefront_size: " + std::to_string(width)) && says("ds_bpermute_b32") &&
                       says(".amdhsa_code_object_version 5") && !says("hidden_"));
  CHECK((code.find("v_permlane64") != code.npos) == (target == std::string("gfx1100-plane64")));
  CHECK((code.find("v_readlane") != code.npos) == (target == std::string("gfx1030-plane64")));
}

TEST_CASE("on RDNA 2 only a shuffle that crosses the halves of a plane of 64 has a loop") {
  const auto exchange = [](int mask) {
    const auto body = [mask](InOut<i32> x) {
      x[unit_pos()] = plane_shuffle_xor(x[unit_pos()], mask);
    };
    return assembly_of(kernel("exchange", body), "gfx1030-plane64");
  };
  CHECK_THAT(exchange(16), says("ds_bpermute_b32") && !says("v_readlane"));
  CHECK_THAT(exchange(32), says("s_ff1_i32_b64") && says("v_readlane"));
}

TEST_CASE("on AMD a barrier waits for the stores before it") {
  const auto reverse = kernel("reverse", [](InOut<f32> x) {
    auto tile = shared<f32>(256);
    tile[unit_pos()] = x[unit_pos()];
    sync_cube();
    x[unit_pos()] = tile[255 - unit_pos()];
  });
  const std::string code = assembly_of(reverse, "gfx942");
  CHECK(std::regex_search(code,
                          std::regex(R"(ds_write_b32.*\n(.*\n){0,6}.*lgkmcnt\(0\)\n\ts_barrier)")));
  CHECK_THAT(code, says(".group_segment_fixed_size: 1024"));
}

TEST_CASE("on AMD nothing is fused, division is exact, subnormals stay and atomics are native") {
  const char* target = GENERATE("gfx90a", "gfx1100");
  const auto product = kernel("product",
                              [](InOut<f32> x, InOut<u32> bits) {
                                x[unit_pos()] = x[unit_pos()] * x[256] + x[257];
                                atomic_or(bits, unit_pos(), 2);
                              },
                              {.checked = false});
  CHECK_THAT(assembly_of(product, target), says("v_mul_f32") && !says("v_fma") && !says("v_mac") &&
                                               !says("v_mad_f32") && says("global_atomic_or") &&
                                               says(".amdhsa_float_denorm_mode_32 3"));
  const auto quotient = kernel("quotient", [](InOut<f32> x) { x[unit_pos()] /= x[256]; });
  CHECK_THAT(assembly_of(quotient, target), says("v_div_fixup_f32"));
}

TEST_CASE("on AMD a local array that is declared late still has a fixed size") {
  const auto late = detail::kernel_from_ir(ir::parse(R"(kir 1
kernel "late"(%x: ref<global i64> inout align 8) cube(256, 1, 1) {
  %n: i64 = length %x
  %inside: bool = check read %x, 5:i64, %n, true
  %i: i64 = load %x, 5:i64, %inside
  %own: ref<local i64> = array 512
  store %own, %i, %n, true
  %value: i64 = load %own, %n, true
  store %x, 0:i64, %value, true
  exit
})",
                                                     "late.kir"));
  CHECK_THAT(assembly_of(Kernel<InOut<i64>>(late), "gfx942"),
             says(".uses_dynamic_stack: false") && says(".private_segment_fixed_size: 41"));
}
