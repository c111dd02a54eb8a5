// OpFmaKHR goes to the devices that have it, and to no other. No driver here offers it.

#include <fstream>

#include "backends/spirv/late_extensions.hpp"
#include "core/target/targets.hpp"
#include "runtime/driver.hpp"
#include "runtime/jit/compile.hpp"
#include "runtime/module/matching.hpp"
#include "support/catch.hpp"
#include "support/shell.hpp"
#include "vulkan/spirv_code.hpp"

namespace test {
namespace {

using namespace kiln;

const auto fmas = kernel("fmas",
                         [](InOut<f32> x, InOut<f64> y) {
                           x[3] = max(fma(x[0], x[1], x[2]), 1.0F);
                           y[3] = fma(y[0], y[1], y[2]);
                         },
                         {.checked = false});

/// Only keeps the code that it is given.
struct Keeper : detail::Driver {
  std::shared_ptr<const detail::Program> load(Binary binary) override {
    return std::make_shared<detail::Program>(std::move(binary));
  }
  std::optional<detail::Allocation> allocate(detail::Space, u64) override { return {}; }
  void release(const detail::Allocation&) override {}
  std::unique_ptr<detail::Timeline> new_timeline() override { return {}; }
  std::unique_ptr<detail::Timer> new_timer() override { return {}; }
  std::unique_ptr<detail::Graph> prepare(std::span<const detail::Step>) override { return {}; }
  void before_fork() override {}
  void after_fork(bool) override {}
};

Target fusing(Target target) {
  target.lacking &= ~bit_of(Feature::fused_fma);
  return target;
}

TEST_CASE("fma is OpFmaKHR exactly where the target has fused_fma", "[no_device]") {
  const Target plain = Target::named("vulkan1.3");
  const Binary split = stored_for(fmas, plain, 1).binary;
  CHECK(count_ops(split, spirv::op_fused_fma) == 0);
  CHECK_THAT(split.code, !says("SPV_KHR_fma"));
  const Binary fused = stored_for(fmas, fusing(plain), 1).binary;
  CHECK(count_ops(fused, spirv::op_fused_fma) == 2);
  CHECK(count_ops(fused, spv::Op::OpExtInst) == count_ops(split, spv::Op::OpExtInst) - 2);
}

TEST_CASE("a module with OpFmaKHR is refused by a device without it", "[no_device]") {
  const Target plain = Target::named("vulkan1.3");
  const detail::StoredVariant fused = stored_for(fmas, fusing(plain), 1);
  CHECK_FALSE(detail::objection(fusing(plain), fused));
  CHECK_THAT(detail::objection(plain, fused).value_or(""), says("needs Feature::fused_fma"));
  CHECK_FALSE(detail::objection(fusing(plain), stored_for(fmas, plain, 1)));
  const auto without_fma = kernel("without_fma", [](InOut<f32> x) { x[0] *= 3; });
  CHECK_FALSE(detail::objection(plain, stored_for(without_fma, fusing(plain), 1)));
}

TEST_CASE("a current spirv-val takes OpFmaKHR as Kiln writes it") {
  const TemporaryFolder folder;
  const std::string path = folder.path() / "fmas.spv";
  std::ofstream(path) << stored_for(fmas, fusing(Target::named("vulkan1.3")), 1).binary.code;
  const std::string tools = KILN_SPIRV_TOOLS;
  const Outcome verdict = run_command({tools + "/spirv-val", "--target-env", "vulkan1.3", path});
  CAPTURE(verdict.output);
  CHECK(verdict.status == 0);
  CHECK_THAT(run_command({tools + "/spirv-dis", path}).output,
             says("OpFmaKHR %float") && says("OpFmaKHR %double") && !says(" Fma "));
}

TEST_CASE("the disk cache keeps code with OpFmaKHR from a device without it", "[no_device]") {
  Keeper keeper;
  const TemporaryFolder folder;
  setenv("KILN_CACHE_DIR", folder.path().c_str(), 1);
  unsetenv("KILN_CACHE_SIZE");
  const std::vector<detail::ArgumentFacts> facts = {{.type = {Scalar::f32}, .alignment = 16},
                                                    {.type = {Scalar::f64}, .alignment = 16}};
  const Target plain = Target::named("vulkan1.3");
  const ir::Function recorded = fmas.state().record({&plain, {1, 1, 1}, true, true, {}, facts});
  const auto count_for = [&](const Target& target) {
    return count_ops(jit::load(recorded.clone(), target, keeper)->binary(), spirv::op_fused_fma);
  };
  CHECK(count_for(fusing(plain)) == 2);
  CHECK(!std::filesystem::is_empty(folder.path()));
  CHECK(count_for(plain) == 0);
  setenv("KILN_CACHE_SIZE", "0", 1);
}

}  // namespace
}  // namespace test
