#pragma once

// One compilation's LLVM objects. Only module.cpp sees LLVM's pass and code generation headers.

#include <memory>
#include <string>

#include "backends/backend.hpp"

namespace llvm {
class Function;
class LLVMContext;
class Module;
class TargetMachine;
}  // namespace llvm

namespace kiln {

class LlvmModule {
 public:
  LlvmModule(const std::string& name, const std::string& triple, const std::string& processor,
             bool optimize, const std::string& features = {});
  LlvmModule(const LlvmModule&) = delete;
  LlvmModule& operator=(const LlvmModule&) = delete;
  ~LlvmModule();

  llvm::Module& module() { return *module_; }

  /// Verifies the module, and shows it. It first runs `passes` if it is optimising, and then
  /// `own_pass` on each function.
  void finish(const char* passes, const BackendOptions& options,
              const std::function<void(llvm::Function&)>& own_pass = {});

  /// Generating code changes the module. With `keep_module` it works on a copy.
  std::string assembly(bool keep_module);
  std::string object();

 private:
  std::string generate(llvm::Module& module, bool as_text);
  std::string text() const;

  std::string errors_;
  std::unique_ptr<llvm::LLVMContext> context_;
  std::unique_ptr<llvm::TargetMachine> machine_;
  std::unique_ptr<llvm::Module> module_;
};

}  // namespace kiln
