#pragma once

// IR + Target -> Binary. This folder is the only part of the runtime that calls a backend.

#include <functional>

#include "core/binary.hpp"
#include "ir/function.hpp"
#include "runtime/driver.hpp"

namespace kiln::jit {

/// The stages of a compilation whose text can be shown.
enum class Stage : u8 {
  /// The IR as it was recorded.
  ir,
  /// The IR after one pass, those of the target's lowering included.
  pass,
  /// The optimised IR, before it is lowered for the target.
  opt,
  /// By source line, what stayed slow in the lowered kernel, and why.
  remarks,
  /// LLVM's IR, as its code generator gets it.
  llvm,
  /// PTX, SPIR-V as text, or a processor's assembly.
  assembly,
};

struct CompileOptions {
  /// Takes KILN_OPT, KILN_DEBUG_LINES, and KILN_DUMP, which shows every stage to files in that
  /// folder.
  static CompileOptions from_settings(const ir::Function& function, const Target& target);

  bool optimize = true;
  bool source_lines = false;
  /// The stages to show. Text is made only for these.
  std::vector<Stage> stages;
  /// `pass` is the pass's name for Stage::pass, and otherwise empty.
  std::function<void(Stage stage, std::string_view pass, const std::string& text)> show;
};

/// Throws UsageError for a kernel that the target cannot run, and CompilerBug for a fault of ours.
Binary compile(ir::Function function, const Target& target, const CompileOptions& options);

/// Compiles with `CompileOptions::from_settings`.
Binary compile(ir::Function function, const Target& target);

/// Compiles through the disk cache, and has a driver load the result. In the small runtime it
/// gives null.
std::shared_ptr<const detail::Program> load(ir::Function function, const Target& target,
                                            detail::Driver& driver);

}  // namespace kiln::jit
