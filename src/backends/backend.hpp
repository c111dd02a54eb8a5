#pragma once

// IR in, Binary out. No backend calls a driver.

#include <functional>

#include "core/binary.hpp"
#include "ir/pipeline.hpp"

namespace kiln {

struct BackendOptions {
  bool optimize = true;
  /// If set, these are given LLVM's IR and the assembly.
  std::function<void(const std::string&)> show_llvm;
  std::function<void(const std::string&)> show_assembly;
};

/// Both take a kernel after `ir::lower`, and may run passes of their own on it.
Binary compile_for_cpu(ir::Function& kernel, const Target& target, const BackendOptions& options,
                       ir::PassLog& log);
Binary compile_for_ptx(ir::Function& kernel, const Target& target, const BackendOptions& options,
                       ir::PassLog& log);

/// A Binary with all that does not depend on the backend: names, parameters and fault sites.
Binary describe_launch(const ir::Function& kernel);

/// A kernel's name in letters, digits and underscores, for a symbol or a file.
std::string plain_name(std::string_view name);

/// For each parameter, the first of its launch words. One more entry gives the number of words.
std::vector<unsigned> parameter_words(const ir::Function& kernel);

}  // namespace kiln
