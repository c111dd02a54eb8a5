#include "backends/backend.hpp"

#include "backends/remarks.hpp"
#include "ir/analyses/reference.hpp"
#include "ir/calls/calls.hpp"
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
  const auto is_updated = [&](const ir::Param& buffer) {
    const auto updates = [&](const ir::Function& function, const ir::Inst& inst) {
      const ir::Param* own = ir::is_atomic_update(inst.op)
                                 ? function.param(ir::root_of(function, inst.operands[0]))
                                 : nullptr;
      return own != nullptr && own->position == buffer.position;
    };
    return effects.has_atomic && effects.written.contains(buffer.value) &&
           (ir::contains(kernel.body,
                         [&](const ir::Inst& inst) { return updates(kernel, inst); }) ||
            ir::functions_contain(kernel, updates));
  };
  for (const ir::Param& param : kernel.params) {
    const ir::Type type = kernel.type(param.value);
    binary.parameters.push_back({type.element(), type.is_reference(),
                                 effects.read.contains(param.value),
                                 effects.written.contains(param.value), is_updated(param)});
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
