#include "backends/llvm/source_lines.hpp"

#include <llvm/IR/DIBuilder.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>

namespace kiln {

void keep_source_lines(llvm::Module& module, Location kernel) {
  // Full information in PTX would turn off ptxas's optimiser.
  const auto kind = module.getTargetTriple().isNVPTX() ? llvm::DICompileUnit::DebugDirectivesOnly
                                                       : llvm::DICompileUnit::FullDebug;
  llvm::DIBuilder builder(module);
  llvm::DIFile* file = builder.createFile(kernel.file.empty() ? "unknown" : kernel.file, "");
  builder.createCompileUnit(llvm::DISourceLanguageName(llvm::dwarf::DW_LANG_C99), file, "Kiln",
                            true, "", 0, "", kind);
  builder.finalize();
  module.addModuleFlag(llvm::Module::Warning, "Debug Info Version", llvm::DEBUG_METADATA_VERSION);
}

void mark_line(llvm::IRBuilderBase& b, Location location) {
  llvm::Function& function = *b.GetInsertBlock()->getParent();
  llvm::Module& module = *function.getParent();
  if (location.file.empty() || module.debug_compile_units().empty()) {
    return;
  }
  llvm::LLVMContext& context = b.getContext();
  llvm::DIFile* file = llvm::DIFile::get(context, location.file, "");
  if (function.getSubprogram() == nullptr) {
    llvm::DIBuilder builder(module, false, *module.debug_compile_units_begin());
    function.setSubprogram(builder.createFunction(
        file, function.getName(), "", file, location.line,
        builder.createSubroutineType(builder.getOrCreateTypeArray({})), location.line,
        llvm::DINode::FlagZero,
        llvm::DISubprogram::SPFlagDefinition | llvm::DISubprogram::SPFlagOptimized));
    builder.finalizeSubprogram(function.getSubprogram());
  }
  // A kernel's helpers may be in other files.
  auto* scope = llvm::DILexicalBlockFile::get(context, function.getSubprogram(), file, 0);
  b.SetCurrentDebugLocation(llvm::DILocation::get(context, location.line, 0, scope));
}

}  // namespace kiln
