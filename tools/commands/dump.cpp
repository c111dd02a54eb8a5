// `kiln dump`: records one variant of a kernel, and shows a stage of its compilation.

#include <unistd.h>

#include <algorithm>

#include "arguments/words.hpp"
#include "ir/text/text.hpp"
#include "runtime/jit/compile.hpp"
#include "sources/assumed_launch.hpp"
#include "sources/builtins.hpp"
#include "system/files.hpp"

namespace kiln::cli {
namespace {

using detail::KernelState;

enum class Emit : u8 { ir, passes, opt, remarks, llvm, ptx, spirv, assembly, binary };

Emit read_stage(const std::string& name) {
  const Words names = {"ir", "passes", "opt", "remarks", "llvm", "ptx", "spirv", "asm", "binary"};
  const auto found = std::ranges::find(names, name);
  if (found == names.end()) {
    fail("unknown stage '{}'. The stages are {}.", name, join(names, ", "));
  }
  return Emit(found - names.begin());
}

const char* usual_target(Emit stage) {
  return stage == Emit::ptx ? "sm_80" : stage == Emit::spirv ? "vulkan1.3" : "cpu";
}

bool has_stage(const Target& target, Emit stage) {
  return stage == Emit::ptx     ? target.backend == Backend::ptx
         : stage == Emit::spirv ? target.backend == Backend::spirv
                                : stage != Emit::llvm || target.backend != Backend::spirv;
}

ir::Function record(const Source& source, const KernelChoice& choice, const DumpOptions& options,
                    const Target& target) {
  if (!options.arguments.empty()) {
    fail("only the library's built-ins are dumped with arguments, such as '{}'. Use --const.",
         options.arguments[0]);
  }
  const KernelState& kernel = source.choose(choice.name);
  AssumedLaunch launch(source, kernel, choice, options.facts, target);
  launch.assume_aligned_rows();
  return kernel.record(launch.variant());
}

/// One of the kernels that the routine launches: that of --kernel, else the first of its own name,
/// else the first.
ir::Function record(const Builtin& routine, const KernelChoice& choice, const DumpOptions& options,
                    const Target& target) {
  const FactOptions& facts = options.facts;
  if (!facts.constants.empty() || facts.alignment || !facts.ranks.empty() || facts.large ||
      facts.overlap) {
    fail(
        "{} is planned for the shapes that follow its name, so it takes no --const, --align, "
        "--rank, --large or --overlap.",
        routine.name);
  }
  std::vector<ir::Function> kernels = plan_routine(routine, choice, options.arguments, target);
  if (kernels.empty()) {
    fail("{} launches no kernel for these arguments.", routine.name);
  }
  Words labels;
  std::map<std::string, int> seen;
  for (const ir::Function& kernel : kernels) {
    const int number = ++seen[kernel.name];
    labels.push_back(number == 1 ? kernel.name : format("{}#{}", kernel.name, number));
  }
  const auto found = std::ranges::find(labels, choice.name.value_or(routine.name));
  if (choice.name && found == labels.end()) {
    fail("{} launches no kernel '{}'. It launches {}.", routine.name, *choice.name,
         join(labels, ", "));
  }
  const size_t chosen = found == labels.end() ? 0 : found - labels.begin();
  if (!choice.name && kernels.size() > 1) {
    note(format("{} launches {}, and this is {}. Choose with --kernel.", routine.name,
                join(labels, ", "), labels[chosen]));
  }
  return std::move(kernels[chosen]);
}

using Show = std::function<void(std::string_view pass, const std::string& text)>;

/// Compiles as a launch would, KILN_OPT and KILN_DUMP included, and shows one more stage.
void compile_showing(ir::Function function, const Target& target, jit::Stage wanted,
                     const Show& show) {
  const auto settings = jit::CompileOptions::from_settings(function, target);
  jit::CompileOptions options = settings;
  options.stages.push_back(wanted);
  options.show = [&](jit::Stage stage, std::string_view pass, const std::string& text) {
    if (std::ranges::count(settings.stages, stage) != 0) {
      settings.show(stage, pass, text);
    }
    if (stage == wanted) {
      show(pass, text);
    }
  };
  jit::compile(std::move(function), target, options);
}

std::string stage_text(ir::Function function, const Target& target, jit::Stage stage) {
  std::string shown;
  compile_showing(std::move(function), target, stage,
                  [&](std::string_view, const std::string& text) { shown = text; });
  return shown;
}

std::string after_each_pass(ir::Function function, const Target& target) {
  std::string last = ir::print(function);
  std::string shown = "// as recorded\n" + last;
  const auto add = [&](std::string_view pass, const std::string& text) {
    shown += text == last ? format("\n// after {}: no change\n", pass)
                          : format("\n// after {}\n{}", pass, text);
    last = text;
  };
  compile_showing(std::move(function), target, jit::Stage::pass, add);
  return shown;
}

std::string emit(ir::Function function, const Target& target, Emit stage) {
  switch (stage) {
    case Emit::ir:
      return ir::print(function);
    case Emit::passes:
      return after_each_pass(std::move(function), target);
    case Emit::opt:
      return stage_text(std::move(function), target, jit::Stage::opt);
    case Emit::remarks:
      return stage_text(std::move(function), target, jit::Stage::remarks);
    case Emit::llvm:
      return stage_text(std::move(function), target, jit::Stage::llvm);
    case Emit::ptx:
    case Emit::spirv:
    case Emit::assembly:
      return stage_text(std::move(function), target, jit::Stage::assembly);
    case Emit::binary:
      break;
  }
  return jit::compile(std::move(function), target).code;
}

}  // namespace

void dump(const KernelChoice& choice, const DumpOptions& options) {
  // The options are checked first, since compiling the source takes seconds.
  const Emit stage = read_stage(options.stage);
  Target target = Target::named(options.target.value_or(usual_target(stage)));
  if (!has_stage(target, stage)) {
    fail("--emit {} needs a target such as {}, and '{}' is not one. Use --emit asm.", options.stage,
         usual_target(stage), *options.target);
  }
  check_alignment(options.facts);
  if (stage == Emit::binary && target.backend != Backend::ptx && options.output == "-" &&
      isatty(STDOUT_FILENO) != 0) {
    fail("the binary for {} is not text. Name a file with -o.", target.name);
  }

  if (const Builtin* routine = find_routine(choice.source)) {
    PendingFile(options.output, emit(record(*routine, choice, options, target), target, stage))
        .commit();
    return;
  }
  const Source source(choice);
  if (!source.recorded()) {
    refuse_to_replace(choice.source, options.output);
  } else if (!options.target && !source.recorded()->target.empty()) {
    target = Target::named(source.recorded()->target);
    if (!has_stage(target, stage)) {
      fail("{} is IR for {} only, so it has no {}. Dump it again with --target {}.", choice.source,
           target.name, options.stage, usual_target(stage));
    }
  }
  PendingFile(options.output, emit(record(source, choice, options, target), target, stage))
      .commit();
}

}  // namespace kiln::cli
