// Kernels that need more than a target's oldest PTX, as ptxas sees them.

#include "core/format.hpp"
#include "jit/assembly.hpp"
#include "jit/products.hpp"
#include "machine_code/listing.hpp"
#include "support/catch.hpp"

namespace machine_code {
namespace {

using test::assembly_of;
using test::product_of;
using test::says;

/// ptxas takes the code, and refuses it under the version before its own.
void check_lowest_version(std::string ptx, const char* name) {
  const Target target = Target::named(name);
  const size_t at = ptx.find(".version ") + 9;
  const std::string version = ptx.substr(at, 3);
  CAPTURE(name, version);
  const test::Outcome taken = assemble(ptx, target);
  INFO(taken.output);
  CHECK(taken.status == 0);
  const std::string before = version == "7.0"   ? "6.5"
                             : version == "8.0" ? "7.8"
                                                : format("{}.{}", version[0], version[2] - '1');
  CHECK_THAT(assemble(ptx.replace(at, 3, before), target).output,
             says("requires PTX ISA") || says("does not support .target"));
}

TEST_CASE("each kernel asks for the lowest version of PTX that takes it", "[nvidia]") {
  const auto copies = kernel("copies", [](In<Line<f32, 4>> x) {
    copy_async(shared<Line<f32, 4>>(256), unit_pos(), x, unit_pos());
    Pipeline(1).commit();
    Pipeline(1).wait();
  });
  const auto boxes = kernel("boxes", [](TensorIn<f32> x) {
    const Barriers done(BarrierLevel::cooperative, 1, 1);
    if_(unit_pos() == 0, [&] {
      done[0].arrive_expecting(256);
      load_box(shared<f32>(64), 0, x, {0, 0}, {8, 8}, done[0]);
    });
    done[0].wait(0);
  });
  const auto casts = kernel("casts", [](In<f32> x, Out<e4m3> y) { y[0] = cast<e4m3>(x[0]); });
  for (const char* target : {"sm_75", "sm_80", "sm_89", "sm_90", "sm_90a", "sm_100", "sm_120"}) {
    check_lowest_version(assembly_of(copies, target), target);
    check_lowest_version(assembly_of(boxes, target), target);
    check_lowest_version(assembly_of(casts, target), target);
    check_lowest_version(assembly_of(product_of<f16, f32>(), target), target);
    check_lowest_version(assembly_of(product_of<e4m3, f32>(), target), target);
  }
  const std::string group = assembly_of(product_of<e4m3, f32>(Scope::group), "sm_90a");
  CHECK_THAT(group, says("wgmma") && says(".version 8.0"));
  check_lowest_version(group, "sm_90a");
}

TEST_CASE("an integer's magnitude avoids abs, which ptxas takes as never negative", "[nvidia]") {
  const auto check = []<class T>(T) {
    const auto sign = kernel(
        "sign", [](In<T> x, Out<i32> y) { y[0] = select(abs(Val<T>(x[0])) < 0, 0x1234, 0x4321); });
    const std::string ptx = assembly_of(sign, "sm_90");
    CHECK_THAT(ptx, !says("abs.s") && says("negated"));
    CHECK(assemble(ptx, Target::named("sm_90")).status == 0);
  };
  check(i32());
  check(i64());
}

TEST_CASE("a group's widest product of 8-bit floats is added in f32, and spills nothing",
          "[nvidia]") {
  const auto wide =
      kernel("wide",
             [](In<e4m3> x, Val<Index> steps, Out<f32> y) {
               const auto staged = shared<e4m3>(Index{256} * 128);
               staged[unit_pos()] = x[unit_pos()];
               sync_cube();
               const Fragment<f32> sum(MatrixRole::accumulator,
                                       {64, 256, 128, Scalar::e4m3, Scalar::f32, Scope::group});
               for ([[maybe_unused]] const auto step : range(steps)) {
                 start_multiply_add(sum, MatrixView(staged, 0, 0, {false, Swizzle::bytes128}),
                                    MatrixView(staged, 0, 0, {true, Swizzle::bytes128}));
                 sum.wait();
               }
               sum.store(MatrixView(y, 0, 256));
             },
             {.checked = false});
  const std::string ptx = assembly_of(wide, "sm_90a");
  CHECK(test::count_of("add.rn.f32", ptx) == 128);
  CHECK_THAT(assemble(ptx, Target::named("sm_90a")).output,
             says(" 0 bytes spill stores") && !says("serializ"));
}

}  // namespace
}  // namespace machine_code
