// Every kernel of every built-in compiles for every target. None of them is run here.

#include <fstream>

#include "core/settings.hpp"
#include "core/target/targets.hpp"
#include "runtime/jit/compile.hpp"
#include "sources/builtins.hpp"
#include "support/catch.hpp"
#include "support/shell.hpp"

namespace {

using namespace kiln;

/// The types rotate over the targets, so a backend with several targets compiles each built-in with
/// each type.
void compile_all_for(Backend backend, const cli::Words& names = target_names()) {
  const cli::Words types = {"f32", "f16", "bf16"};
  size_t targets = 0;
  for (const std::string& name : names) {
    const Target target = Target::named(name);
    // `cpu` is another name for one of the others.
    if (target.backend != backend || name == "cpu") {
      continue;
    }
    size_t turn = targets++;
    for (const cli::Builtin& routine : cli::builtin_routines()) {
      const std::string& type = types[turn++ % types.size()];
      CAPTURE(name, routine.name, type);
      std::vector<ir::Function> kernels;
      CHECK_NOTHROW(kernels = plan_routine(routine, {.types = {type}}, {}, target));
      CHECK(!kernels.empty());
      for (ir::Function& kernel : kernels) {
        const Binary binary = jit::compile(std::move(kernel), target);
        CHECK(!binary.code.empty());
      }
    }
  }
  CHECK(targets >= types.size());
}

TEST_CASE("the built-ins compile for each CPU", "[cpu]") {
  compile_all_for(Backend::cpu);
}

TEST_CASE("the built-ins compile for each NVIDIA GPU", "[ptx]") {
  compile_all_for(Backend::ptx);
}

TEST_CASE("no built-in spills on NVIDIA", "[ptxas]") {
  const char* ptxas = std::getenv("KILN_TEST_PTXAS");
  REQUIRE(ptxas != nullptr);
  const test::TemporaryFolder folder;
  const std::string file = folder.path() / "kernel.ptx";
  for (const char* name : {"sm_80", "sm_90a"}) {
    const Target target = Target::named(name);
    for (const cli::Builtin& routine : cli::builtin_routines()) {
      CAPTURE(name, routine.name);
      for (ir::Function& kernel : plan_routine(routine, {}, {}, target)) {
        std::ofstream(file) << jit::compile(std::move(kernel), target).code;
        CHECK_THAT(test::run_command({ptxas, "-v", "-arch", name, file, "-o", file + ".o"}).output,
                   test::says(" 0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads"));
      }
    }
  }
}

TEST_CASE("the built-ins compile for each AMD GPU", "[amdgpu]") {
  // The targets that are left out differ from these in little but their names.
  const cli::Words sample = {"gfx942",  "gfx950",          "gfx1030", "gfx1031-plane64",
                             "gfx1101", "gfx1102-plane64", "gfx1151", "gfx1201"};
  compile_all_for(Backend::amdgpu,
                  switch_setting("KILN_TEST_FULL", false) ? target_names() : sample);
}

TEST_CASE("the built-ins compile for Vulkan", "[spirv]") {
  compile_all_for(Backend::spirv);
}

}  // namespace
