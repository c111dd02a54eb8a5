// Compiles each kernel of the suite for NVIDIA's targets too, and asks ptxas to assemble it.
// Nothing here runs on a GPU.

#include <fmt/core.h>

#include <cstdlib>
#include <fstream>
#include <unordered_set>

#include "core/settings.hpp"
#include "frontend/kernel_state.hpp"
#include "ir/text/text.hpp"
#include "runtime/jit/compile.hpp"
#include "support/catch.hpp"
#include "support/shell.hpp"

namespace conformance {
namespace {

using namespace kiln;

bool is_new(const std::string& text) {
  static std::unordered_set<std::string> seen;
  return seen.insert(text).second;
}

void assemble(const std::string& ptxas, const Target& target, const std::string& ptx) {
  static const test::TemporaryFolder folder;
  const auto source = folder.path() / "kernel.ptx";
  std::ofstream(source) << ptx;
  const test::Outcome outcome = test::run_command(
      {ptxas, "--gpu-name", target.name, source, "--output-file", folder.path() / "kernel.cubin"});
  INFO(outcome.output);
  CHECK(outcome.status == 0);
}

}  // namespace

void assemble_if_asked(detail::KernelState& kernel) {
  static const auto ptxas = setting("KILN_TEST_PTXAS");
  if (!ptxas) {
    return;
  }
  for (const char* name : {"sm_75", "sm_80", "sm_90a"}) {
    const Target target = Target::named(name);
    INFO("the PTX of kernel '" << kernel.name() << "' for " << name);
    for (detail::Specialization variant : kernel.specializations()) {
      variant.target = &target;
      ir::Function function = kernel.record(variant);
      if (is_new(name + ir::print(function))) {
        const Binary binary = jit::compile(std::move(function), target);
        if (is_new(binary.code)) {
          assemble(*ptxas, target, binary.code);
        }
      }
    }
  }
}

}  // namespace conformance
