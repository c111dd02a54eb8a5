#include "backends/backend.hpp"

#include "backends/remarks.hpp"
#include "ir/analyses/reference.hpp"
#include "ir/lowering/lowering.hpp"
#include "ir/passes/versioning/versioning.hpp"
#include "kiln/core/error.hpp"

namespace kiln {

void finish_checks(ir::Function& kernel, const Target& target, const BackendOptions& options,
                   ir::PassLog& log) {
  if (options.optimize && !kernel.fault_sites.empty()) {
    ir::clean_up(kernel, log);
    log.run("version_checks", kernel, ir::version_checks, target);
  }
  if (options.show_remarks) {
    Remarks remarks;
    remark_on_checks(kernel, remarks);
    options.show_remarks(remarks.text());
  }
  log.run("defer_reports", kernel, ir::defer_reports);
}

void throw_not_lowered(const ir::Inst& inst) {
  const std::string name(ir::info(inst.op).name);
  throw CompilerBug(message_at(inst.location, "a bug in Kiln: '" + name + "' was not lowered."));
}

std::string plain_name(std::string_view name) {
  std::string symbol;
  for (const char c : name.substr(0, 200)) {
    const bool plain = (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9');
    symbol += plain ? c : '_';
  }
  return symbol;
}

Binary describe_launch(const ir::Function& kernel) {
  Binary binary;
  binary.kernel_name = kernel.name;
  binary.entry = "kiln_" + plain_name(kernel.name);
  binary.cube_dim = kernel.cube_dim();
  binary.cluster_dim = kernel.cluster_dim;
  binary.fault_sites = kernel.fault_sites;
  const ir::Effects effects = ir::effects_of(kernel);
  std::set<ir::Value> updated;
  ir::walk(kernel.body, [&](const ir::Inst& inst) {
    if (ir::is_atomic_update(inst.op)) {
      updated.insert(ir::root_of(kernel, inst.operands[0]));
    }
  });
  for (const ir::Param& param : kernel.params) {
    const ir::Type type = kernel.type(param.value);
    binary.parameters.push_back(
        {type.element(), type.is_reference(), effects.read.contains(param.value),
         effects.written.contains(param.value), updated.contains(param.value)});
  }
  binary.print_sites = kernel.print_sites;
  binary.boxed_tensors = kernel.boxed_tensors;
  if (kernel.grid_parameter != 0) {
    binary.parameters[kernel.grid_parameter - 1].reads = true;
    binary.grid_word = parameter_words(kernel)[kernel.grid_parameter - 1];
  }
  return binary;
}

}  // namespace kiln
