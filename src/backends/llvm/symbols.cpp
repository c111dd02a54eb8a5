// What a module holds beside its kernel: device functions and constant tables.

#include "backends/llvm/emitter.hpp"
#include "core/format.hpp"
#include "ir/analyses/reference.hpp"

namespace kiln {
namespace {

using llvm::Value;

std::string symbol_of(size_t function) {
  return format("function_{}", function);
}

}  // namespace

llvm::Function* called_function(llvm::Module& module, size_t number) {
  return module.getFunction(symbol_of(number));
}

llvm::SmallVector<Value*> emit_call(llvm::IRBuilder<>& b, size_t number,
                                    llvm::ArrayRef<Value*> arguments,
                                    llvm::ArrayRef<llvm::Type*> results) {
  const llvm::Function& caller = *b.GetInsertBlock()->getParent();
  llvm::Module& module = *b.GetInsertBlock()->getModule();
  llvm::Function* function = called_function(module, number);
  if (function == nullptr) {
    const llvm::SmallVector<llvm::Type*> parameters(
        llvm::map_range(arguments, [](Value* argument) { return argument->getType(); }));
    llvm::Type* given =
        results.empty() ? b.getVoidTy() : llvm::StructType::get(b.getContext(), results);
    function = llvm::Function::Create(llvm::FunctionType::get(given, parameters, false),
                                      llvm::Function::InternalLinkage, symbol_of(number), module);
    // Both sides must agree on the width of the registers that pass vectors.
    if (module.getTargetTriple().isX86()) {
      function->addFnAttrs(llvm::AttrBuilder(b.getContext(), caller.getAttributes().getFnAttrs()));
    }
    function->addFnAttr(llvm::Attribute::NoInline);
    function->setDoesNotThrow();
    function->setDoesNotRecurse();
  }
  Value* all = b.CreateCall(function, arguments);
  llvm::SmallVector<Value*> each;
  for (unsigned i = 0; i < results.size(); ++i) {
    each.push_back(b.CreateExtractValue(all, i));
  }
  return each;
}

void emit_return(llvm::IRBuilder<>& b, llvm::ArrayRef<Value*> results) {
  llvm::Type* type = b.getCurrentFunctionReturnType();
  if (type->isVoidTy()) {
    b.CreateRetVoid();
    return;
  }
  Value* all = llvm::PoisonValue::get(type);
  for (unsigned i = 0; i < results.size(); ++i) {
    all = b.CreateInsertValue(all, results[i], i);
  }
  b.CreateRet(all);
}

Value* emit_table(llvm::IRBuilder<>& b, const ir::Function& kernel, const ir::Inst& table,
                  unsigned address_space, size_t margin) {
  llvm::Module& module = *b.GetInsertBlock()->getModule();
  const std::string spare(margin, '\0');
  std::string bytes = spare + ir::table_bytes(kernel, table) + spare;
  // PTX has no empty arrays.
  bytes.resize(std::max<size_t>(bytes.size(), 1));
  llvm::Constant* contents = llvm::ConstantDataArray::getString(b.getContext(), bytes, false);
  const auto same = llvm::find_if(module.globals(), [&](const llvm::GlobalVariable& other) {
    return other.isConstant() && other.getInitializer() == contents;
  });
  llvm::GlobalVariable* global =
      same != module.global_end()
          ? &*same
          : new llvm::GlobalVariable(module, contents->getType(), true,
                                     llvm::GlobalValue::InternalLinkage, contents,
                                     format("table_{}", module.global_size()), nullptr,
                                     llvm::GlobalValue::NotThreadLocal, address_space);
  global->setAlignment(llvm::Align(64));
  return b.CreateConstGEP1_64(b.getInt8Ty(), global, margin);
}

}  // namespace kiln
