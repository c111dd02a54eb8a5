// What the small runtime has in place of runtime/jit/ and frontend/building/. libkiln leaves this
// file out.

#include "kiln/ahead_of_time.hpp"
#include "kiln/core/error.hpp"
#include "runtime/jit/compile.hpp"

namespace kiln {

std::shared_ptr<const detail::Program> jit::load(
    ir::Function /*function*/,  // NOLINT(performance-*)
    const Target& /*target*/, detail::Driver& /*driver*/) {
  return nullptr;
}

void build_routines(const std::string& /*path*/, const std::vector<Target>& /*targets*/,
                    const std::function<void(const Device&)>& /*calls*/,
                    const RoutineBuildOptions& /*options*/) {
  throw UsageError(
      "build_routines needs the compiler, which the small runtime lacks. Link kiln::kiln.");
}

}  // namespace kiln
