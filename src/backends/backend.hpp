#pragma once

// IR in, Binary out. No backend calls a driver.

#include <functional>

#include "core/binary.hpp"
#include "ir/passes/pipeline.hpp"

namespace kiln {

struct BackendOptions {
  bool optimize = true;
  /// Whether the code says which C++ line each instruction comes from.
  bool source_lines = false;
  /// If set, these are given the remarks, LLVM's IR and the assembly.
  std::function<void(const std::string&)> show_remarks;
  std::function<void(const std::string&)> show_llvm;
  std::function<void(const std::string&)> show_assembly;
};

/// Each takes a kernel after `ir::optimize`, and lowers it in place.
Binary compile_for_cpu(ir::Function& kernel, const Target& target, const BackendOptions& options,
                       ir::PassLog& log);
Binary compile_for_ptx(ir::Function& kernel, const Target& target, const BackendOptions& options,
                       ir::PassLog& log);
Binary compile_for_amdgpu(ir::Function& kernel, const Target& target, const BackendOptions& options,
                          ir::PassLog& log);
Binary compile_for_spirv(ir::Function& kernel, const Target& target, const BackendOptions& options,
                         ir::PassLog& log);

/// A `case` label for each op that is not in KILN_LANEWISE_OPS. A switch with these and no default
/// does not compile until it has every lane-wise op.
#define KILN_CASE_OF_OP(id, ...) case ir::Op::id:
#define KILN_CASES_NOT_LANEWISE KILN_OTHER_OPS(KILN_CASE_OF_OP)

/// For each backend: what its emitter needs no lowering for.
ir::NativeSupport cpu_support(const Target& target);
ir::NativeSupport ptx_support(const Target& target);
ir::NativeSupport amdgpu_support(const Target& target);
ir::NativeSupport spirv_support(const Target& target);

/// For a GPU, once types are lowered: takes checks out of loops, remarks on those that stay, and
/// defers their reports.
void finish_checks(ir::Function& kernel, const Target& target, const BackendOptions& options,
                   ir::PassLog& log);

[[noreturn]] void throw_not_lowered(const ir::Inst& inst);

/// A Binary with all that does not depend on the backend: names, parameters and fault sites.
Binary describe_launch(const ir::Function& kernel);

/// A kernel's name in letters, digits and underscores, for a symbol or a file.
std::string plain_name(std::string_view name);

}  // namespace kiln
