// Lowers a kernel to lockstep, has it emitted, and links it.

#include <dlfcn.h>

#include "backends/backend.hpp"
#include "backends/cpu/emission/cpu_emitter.hpp"
#include "backends/cpu/lockstep/lockstep.hpp"
#include "backends/cpu/memory/narrowed_stores.hpp"
#include "backends/cpu/memory/whole_stores.hpp"
#include "backends/cpu/remarks.hpp"
#include "backends/cpu/widen_masks.hpp"
#include "backends/llvm/link.hpp"
#include "backends/llvm/module.hpp"
#include "backends/llvm/source_lines.hpp"
#include "core/format.hpp"
#include "ir/analyses/uniformity.hpp"
#include "ir/calls/calls.hpp"
#include "ir/lowering/counted_loops.hpp"
#include "ir/passes/versioning/versioning.hpp"

namespace kiln {
namespace {

constexpr const char* passes =
    "early-cse,instcombine<no-verify-fixpoint>,jump-threading,simplifycfg,"
    "loop-mssa(loop-rotate,licm),early-cse<memssa>,instcombine<no-verify-fixpoint>,simplifycfg,"
    "adce";

/// Without the instruction, `fma` is a call to the C library's, which is exact.
std::vector<std::string> libraries_for(const Target& target) {
  Dl_info found;
  if (target.fast_fma || dladdr(dlsym(RTLD_DEFAULT, "fmaf"), &found) == 0) {
    return {};
  }
  return {found.dli_fname};
}

/// Lowers a kernel, or a device function of one with that `width`. Gives its schedule.
cpu::Schedule lower(ir::Function& kernel, const Target& target, u32 width,
                    const BackendOptions& options, Remarks& remarks, ir::PassLog& log) {
  const ir::NativeSupport native = cpu_support(target);
  ir::lower_operations(kernel, target, native, log);
  ir::lower_types(kernel, native, log);
  cpu::Schedule schedule = {target.plane_dim};
  Target in_lockstep = target;
  if (options.optimize) {
    in_lockstep.plane_dim = kernel.is_called ? width : target.plane_dim;
    log.run("prepare_loops", kernel, cpu::prepare_loops, in_lockstep);
    schedule = kernel.is_called ? cpu::schedule_function(kernel, in_lockstep, width)
                                : cpu::choose_schedule(kernel, target);
  }
  if (options.show_remarks && !kernel.is_called) {
    cpu::remark_on_schedule(kernel, target, schedule, remarks);
  }
  in_lockstep.plane_dim = schedule.width;
  cpu::make_lockstep(kernel, in_lockstep, schedule, options.optimize, log);
  if (options.optimize) {
    ir::polish(kernel, in_lockstep, native, log);
    log.run("narrow_to_16_bits", kernel, cpu::narrow_to_16_bits, in_lockstep);
    log.run("sink_into_fallbacks", kernel, ir::sink_into_fallbacks);
  }
  if (options.show_remarks) {
    remark_on_checks(kernel, remarks);
    cpu::remark_on_accesses(kernel, schedule, remarks);
  }
  log.run("expand_counted_loops", kernel, ir::expand_counted_loops, in_lockstep);
  log.finished("lowering", kernel, true);
  return schedule;
}

/// Leaves a parameter of a function the lane stride that all the calls so far agree on. It is then
/// passed as one number. `reached` has the functions that some call has named.
void pass_on_strides(ir::Function& caller, std::vector<ir::Function>& functions,
                     std::set<size_t>& reached, u32 width) {
  if (functions.empty()) {
    return;
  }
  const ir::Uniformity lanes(caller, width, true);
  ir::walk(caller.body, [&](const ir::Inst& call) {
    if (call.op != ir::Op::call) {
      return;
    }
    const bool is_first = reached.insert(call.number()).second;
    for (size_t i = 0; ir::Param& param : functions[call.number()].params) {
      const ir::Variation how = lanes.of(call.operands[i++]);
      param.lane_stride = how.is_affine() && (is_first || how.stride == param.lane_stride)
                              ? how.stride
                              : std::nullopt;
    }
  });
}

}  // namespace

ir::NativeSupport cpu_support(const Target& target) {
  ir::NativeSupport native = {.lockstep = true, .prefetches = true, .math_calls = true};
  if (target.fast_f16_conversion) {
    native.conversions = {Scalar::f16};
  }
  return native;
}

Binary compile_for_cpu(ir::Function& kernel, const Target& target, const BackendOptions& options,
                       ir::PassLog& log) {
  cpu::Schedule schedule;
  Target in_lockstep = target;
  Remarks remarks;
  std::set<size_t> reached;
  ir::lower_each_function(kernel, [&](ir::Function& each) {
    if (each.is_called) {
      each.cube = {schedule.width, 1, 1};
    }
    const cpu::Schedule own = lower(each, target, schedule.width, options, remarks, log);
    if (!each.is_called) {
      schedule = own;
      in_lockstep.plane_dim = own.width;
    }
    pass_on_strides(each, kernel.functions, reached, own.width);
  });
  if (options.show_remarks) {
    options.show_remarks(remarks.text());
  }
  Binary binary = describe_launch(kernel);
  const bool is_arm = target.architecture == Architecture::aarch64;
  LlvmModule module(binary.entry, is_arm ? "aarch64-unknown-linux-gnu" : "x86_64-unknown-linux-gnu",
                    is_arm ? "generic" : format("x86-64-v{}", target.generation), options.optimize);
  if (options.source_lines) {
    keep_source_lines(module.module(), kernel.location);
  }
  cpu::emit_kernel(kernel, in_lockstep, target.plane_dim, schedule, module.module(), binary);
  module.finish(passes, options, [&](llvm::Function& function) {
    if (target.mask_registers) {
      cpu::separate_narrowing_from_stores(function);
    } else if (options.optimize) {
      cpu::keep_whole_stores(function);
      cpu::widen_masks(function, target.vector_register_bits);
    }
  });
  if (options.show_assembly) {
    options.show_assembly(module.assembly(true));
  }
  binary.code = link_shared_object(module.object(), libraries_for(target));
  return binary;
}

}  // namespace kiln
