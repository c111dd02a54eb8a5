#include "backends/llvm/module.hpp"

#include <llvm/IR/DiagnosticInfo.h>
#include <llvm/IR/DiagnosticPrinter.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/OptBisect.h>
#include <llvm/IR/Verifier.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Support/CommandLine.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/Target/TargetMachine.h>
#include <llvm/Transforms/Utils/Cloning.h>

#include <mutex>

#include "core/diagnostics/log.hpp"
#include "core/format.hpp"
#include "kiln/core/error.hpp"

namespace kiln {
namespace {

/// Sets the value that an option of LLVM's starts with, because lld resets every option.
template <class T>
void set_option(const char* name, T value) {
  if (llvm::cl::Option* option = llvm::cl::getRegisteredOptions().lookup(name)) {
    static_cast<llvm::cl::opt<T>*>(option)->setInitialValue(value);
  }
}

void initialize_targets() {
  static std::once_flag once;
  std::call_once(once, [] {
    // These initialise only the targets in use, since cmake/llvm.cmake leaves the others out.
    llvm::InitializeAllTargetInfos();
    llvm::InitializeAllTargets();
    llvm::InitializeAllTargetMCs();
    llvm::InitializeAllAsmPrinters();
    llvm::InitializeAllAsmParsers();
    // In a function of fewer blocks than this, CodeGenPrepare starts again after each change, which
    // is quadratic.
    set_option("cgpp-huge-func", 200U);
    // ptxas fuses `mul.rn.f32x2` and `add.rn.f32x2`, in spite of their rounding modifiers.
    set_option("nvptx-no-f32x2", true);
  });
}

/// Collects LLVM's errors. Its own handler would end the process.
void collect_error(const llvm::DiagnosticInfo* diagnostic, void* errors) {
  if (diagnostic->getSeverity() == llvm::DS_Error) {
    llvm::raw_string_ostream stream(*static_cast<std::string*>(errors));
    llvm::DiagnosticPrinterRawOStream printer(stream);
    diagnostic->print(printer);
  }
}

/// In LLVM's instructions. A longer function, which could not be cut, goes without the passes whose
/// time grows with the square of its length, and without those that keep values alive across all of
/// it.
constexpr unsigned long_kernel = 50'000;
constexpr const char* passes_when_long =
    "early-cse,instcombine<no-verify-fixpoint>,simplifycfg,adce";

/// Skips those passes in a long kernel. LLVM asks a gate only about optional passes.
class GateWhenLong : public llvm::OptPassGate {
 public:
  bool isEnabled() const override { return true; }
  bool shouldRunPass(llvm::StringRef name, llvm::StringRef /*function*/) const override {
    return !llvm::is_contained(
        {"Canonicalize Freeze Instructions in Loops", "Loop Strength Reduction", "codegenprepare",
         "consthoist", "early-machinelicm", "lrshrink", "machine-cse", "machine-sink",
         "machinelicm", "nary-reassociate", "peephole-opt", "separate-const-offset-from-gep",
         "slsr"},
        name);
  }
};

}  // namespace

LlvmModule::LlvmModule(const std::string& name, const std::string& triple,
                       const std::string& processor, bool optimize, const std::string& features)
    : context_(std::make_unique<llvm::LLVMContext>()),
      module_(std::make_unique<llvm::Module>(name, *context_)) {
  initialize_targets();
  context_->setDiagnosticHandlerCallBack(collect_error, &errors_);
  const llvm::Triple parsed(triple);
  const llvm::Target* target = llvm::TargetRegistry::lookupTarget(parsed, errors_);
  if (target == nullptr) {
    throw CompilerBug("a bug in Kiln's build: " + errors_);
  }
  llvm::TargetOptions options;
  options.AllowFPOpFusion = llvm::FPOpFusion::Strict;
  // ptxas optimises again, and makes the same machine code from the PTX of the lower, quicker
  // level.
  const bool is_thorough = optimize && !parsed.isNVPTX();
  machine_.reset(target->createTargetMachine(
      parsed, processor, features, options, llvm::Reloc::PIC_, std::nullopt,
      is_thorough ? llvm::CodeGenOptLevel::Default : llvm::CodeGenOptLevel::Less));
  module_->setTargetTriple(parsed);
  module_->setDataLayout(machine_->createDataLayout());
}

LlvmModule::~LlvmModule() = default;

void LlvmModule::finish(const char* passes, const BackendOptions& options,
                        const std::function<void(llvm::Function&)>& own_pass) {
  llvm::raw_string_ostream problems(errors_);
  if (llvm::verifyModule(*module_, &problems)) {
    throw CompilerBug("a bug in Kiln: LLVM refuses the module: " + errors_ + text());
  }
  unsigned length = 0;
  for (const llvm::Function& function : *module_) {
    length = std::max(length, function.getInstructionCount());
  }
  if (length > long_kernel) {
    static GateWhenLong gate;
    context_->setOptPassGate(gate);
    passes = passes_when_long;
    write_log(LogLevel::info, format("{} has {} of LLVM's instructions, so it gets fewer passes.",
                                     module_->getName().str(), length));
  }
  if (options.optimize) {
    llvm::LoopAnalysisManager loops;
    llvm::FunctionAnalysisManager functions;
    llvm::CGSCCAnalysisManager components;
    llvm::ModuleAnalysisManager modules;
    llvm::PassBuilder builder(machine_.get());
    builder.registerModuleAnalyses(modules);
    builder.registerCGSCCAnalyses(components);
    builder.registerFunctionAnalyses(functions);
    builder.registerLoopAnalyses(loops);
    builder.crossRegisterProxies(loops, functions, components, modules);
    llvm::ModulePassManager manager;
    if (llvm::Error error =
            builder.parsePassPipeline(manager, std::string("function(") + passes + ")")) {
      throw CompilerBug("a bug in Kiln: " + llvm::toString(std::move(error)));
    }
    manager.run(*module_, modules);
  }
  if (own_pass) {
    std::ranges::for_each(*module_, own_pass);
  }
  if (options.show_llvm) {
    options.show_llvm(text());
  }
}

std::string LlvmModule::assembly(bool keep_module) {
  return keep_module ? generate(*llvm::CloneModule(*module_), true) : generate(*module_, true);
}

std::string LlvmModule::object() {
  return generate(*module_, false);
}

std::string LlvmModule::generate(llvm::Module& module, bool as_text) {
  llvm::SmallString<0> code;
  llvm::raw_svector_ostream stream(code);
  {
    llvm::legacy::PassManager manager;
    const auto type =
        as_text ? llvm::CodeGenFileType::AssemblyFile : llvm::CodeGenFileType::ObjectFile;
    if (machine_->addPassesToEmitFile(manager, stream, nullptr, type)) {
      errors_ = "it cannot write this kind of file";
    } else {
      manager.run(module);
    }
  }
  if (!errors_.empty()) {
    throw CompilerBug("a bug in Kiln: LLVM cannot generate code: " + errors_);
  }
  return std::string(code);
}

std::string LlvmModule::text() const {
  std::string result;
  llvm::raw_string_ostream stream(result);
  module_->print(stream, nullptr);
  return result;
}

}  // namespace kiln
