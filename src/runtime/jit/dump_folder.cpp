#include "runtime/jit/dump_folder.hpp"

#include <filesystem>
#include <fstream>

#include "backends/backend.hpp"
#include "core/diagnostics/log.hpp"
#include "core/format.hpp"
#include "core/hash.hpp"
#include "ir/text/text.hpp"

namespace kiln::jit {
namespace {

std::string file_name(Stage stage, std::string_view pass, unsigned pass_number, Backend backend) {
  switch (stage) {
    case Stage::ir:
      return "recorded.kir";
    case Stage::pass:
      return format("pass-{:02}-{}.kir", pass_number, pass);
    case Stage::opt:
      return "optimized.kir";
    case Stage::remarks:
      return "remarks.txt";
    case Stage::llvm:
      return "kernel.ll";
    case Stage::assembly:
      break;
  }
  return backend == Backend::ptx     ? "kernel.ptx"
         : backend == Backend::spirv ? "kernel.spvasm"
                                     : "kernel.s";
}

}  // namespace

void show_in_folder(CompileOptions& options, const std::string& folder,
                    const ir::Function& function, const Target& target) {
  const auto variant = u32(hash_text(ir::print(function)));
  const std::filesystem::path own =
      std::filesystem::path(folder) /
      format("{}.{}.{:08x}", plain_name(function.name), target.name, variant);
  options.stages = {Stage::ir,      Stage::pass, Stage::opt,
                    Stage::remarks, Stage::llvm, Stage::assembly};
  options.show = [own, backend = target.backend, passes = 0U](Stage stage, std::string_view pass,
                                                              const std::string& text) mutable {
    passes += stage == Stage::pass ? 1 : 0;
    const std::filesystem::path path = own / file_name(stage, pass, passes, backend);
    std::error_code ignored;
    std::filesystem::create_directories(own, ignored);
    if (!(std::ofstream(path) << text).flush() && stage == Stage::ir) {
      write_log(LogLevel::warn, format("KILN_DUMP: cannot write {}.", path.string()));
    }
  };
}

}  // namespace kiln::jit
