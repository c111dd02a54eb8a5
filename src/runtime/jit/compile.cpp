#include "runtime/jit/compile.hpp"

#include <algorithm>
#include <chrono>

#include "backends/backend.hpp"
#include "core/diagnostics/log.hpp"
#include "core/diagnostics/trace.hpp"
#include "core/format.hpp"
#include "core/settings.hpp"
#include "ir/blocks/blocks.hpp"
#include "ir/calls/calls.hpp"
#include "ir/lowering/lowering.hpp"
#include "ir/text/text.hpp"
#include "runtime/jit/build_id.hpp"
#include "runtime/jit/disk_cache.hpp"
#include "runtime/jit/dump_folder.hpp"
#include "runtime/jit/stand_in.hpp"
#include "runtime/process/threads.hpp"

namespace kiln::jit {
namespace {

/// The IR's text has its source lines, its cube shape and the facts of the launch.
std::string cache_key(const ir::Function& function, const Target& target,
                      const CompileOptions& options) {
  std::string shapes;
  for (const auto& [m, n, k, input, accumulator, scope] : target.matrix_shapes) {
    shapes += format("{}x{}x{}:{}:{},", m, n, k, name_of(input), name_of(accumulator));
  }
  return DiskCache::key_for(format(
      "{} {} {} {} {} {} {} {} {} {} {}\n{}", build_id(), options.optimize, options.source_lines,
      target.name, target.plane_dim, target.max_cube_dim, target.max_shared_bytes,
      target.max_local_bytes, target.fast_fma, target.lacking, shapes, ir::print(function)));
}

auto backend_for(Backend backend) {
  switch (backend) {
    case Backend::cpu:
      return compile_for_cpu;
    case Backend::ptx:
      return compile_for_ptx;
    case Backend::amdgpu:
      return compile_for_amdgpu;
    case Backend::spirv:
      break;
  }
  return compile_for_spirv;
}

/// The Binary for the interpreter, whose code is the IR's text. The kernel must pass the checks of
/// a real compilation. The IR is as recorded, unless KILN_CHECK_OPTIMIZED is set.
Binary describe_for_interpreter(const ir::Function& recorded, const Target& target) {
  const bool shows_optimized = switch_setting("KILN_CHECK_OPTIMIZED", false);
  ir::Function optimized = recorded.clone();
  ir::PassLog log;
  ir::optimize(optimized, target, true, log);
  ir::Function chosen = (shows_optimized ? optimized : recorded).clone();
  ir::inline_all_functions(chosen);
  ir::expand_blocks(chosen);
  ir::list_boxed_tensors(chosen);
  ir::lower_prints(chosen);
  Binary binary = describe_launch(chosen);
  binary.code = ir::print(chosen);
  // The interpreter can find a fault in any kernel, and so needs a fault record.
  binary.fault_sites.resize(1);
  return binary;
}

}  // namespace

CompileOptions CompileOptions::from_settings(const ir::Function& function, const Target& target) {
  CompileOptions options;
  options.optimize = switch_setting("KILN_OPT", true);
  options.source_lines = switch_setting("KILN_DEBUG_LINES", setting("KILN_OBJECT_DIR").has_value());
  if (const auto folder = setting("KILN_DUMP")) {
    show_in_folder(options, *folder, function, target);
  }
  return options;
}

Binary compile(ir::Function function, const Target& target, const CompileOptions& options) {
  const detail::DefaultFloatEnvironment for_constant_folding;
  const HostSpan span("compile", function.name);
  const auto start = std::chrono::steady_clock::now();
  const auto shows = [&](Stage stage) { return std::ranges::count(options.stages, stage) != 0; };
  const auto show_ir = [&](Stage stage, std::string_view pass) {
    if (shows(stage)) {
      options.show(stage, pass, ir::print(function));
    }
  };
  const auto text_shower = [&](Stage stage) -> std::function<void(const std::string&)> {
    if (!shows(stage)) {
      return {};
    }
    return [&options, stage](const std::string& text) { options.show(stage, {}, text); };
  };
  ir::PassLog log;
  log.observer = [&](std::string_view pass, const ir::Function&) { show_ir(Stage::pass, pass); };
  log.verifies_each_pass = switch_setting("KILN_VERIFY", false);

  show_ir(Stage::ir, {});
  ir::optimize(function, target, options.optimize, log);
  show_ir(Stage::opt, {});
  const BackendOptions backend{options.optimize, options.source_lines, text_shower(Stage::remarks),
                               text_shower(Stage::llvm), text_shower(Stage::assembly)};
  Binary binary = backend_for(target.backend)(function, target, backend, log);

  const std::chrono::duration<double, std::milli> spent = std::chrono::steady_clock::now() - start;
  write_log(LogLevel::info, format("compiled kernel '{}' for {} in {:.1f} ms.", function.name,
                                   target.name, spent.count()));
  return binary;
}

Binary compile(ir::Function function, const Target& target) {
  const CompileOptions options = CompileOptions::from_settings(function, target);
  return compile(std::move(function), target, options);
}

std::shared_ptr<const detail::Program> load(ir::Function function, const Target& target,
                                            detail::Driver& driver) {
  require_own_runtime();
  const detail::DefaultFloatEnvironment for_every_compiler;
  const HostSpan span("load", function.name);
  if (auto* stand_in = dynamic_cast<StandIn*>(&driver)) {
    return stand_in->capture(std::move(function));
  }
  if (driver.interprets()) {
    return driver.load(describe_for_interpreter(function, target));
  }
  const CompileOptions options = CompileOptions::from_settings(function, target);
  const std::optional<DiskCache> cache =
      build_id().empty() ? std::nullopt : DiskCache::from_settings();
  const char* bypassed = !cache                    ? "the disk cache is off"
                         : !options.stages.empty() ? "KILN_DUMP is set"
                                                   : nullptr;
  const std::string key = bypassed != nullptr ? "" : cache_key(function, target, options);
  const DiskCache::Lookup found =
      bypassed != nullptr ? DiskCache::Lookup{{}, bypassed} : cache->find(key);
  write_log(LogLevel::info, found.binary ? format("kernel '{}' for {} comes from the disk cache.",
                                                  function.name, target.name)
                                         : format("compiling kernel '{}', because {}.",
                                                  function.name, found.why_missed));
  auto program =
      driver.load(found.binary ? *found.binary : compile(std::move(function), target, options));
  const Binary& loaded = program->binary();
  if (bypassed == nullptr && (!found.binary || found.binary->driver_data != loaded.driver_data)) {
    cache->store(key, loaded);
  }
  return program;
}

}  // namespace kiln::jit
