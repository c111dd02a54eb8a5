// One invocation for each unit, in a one-dimensional workgroup.

#include <spirv-tools/libspirv.hpp>

#include "backends/backend.hpp"
#include "backends/spirv/emitter.hpp"
#include "backends/spirv/late_extensions.hpp"
#include "backends/spirv/passes/passes.hpp"
#include "ir/analyses/uniformity.hpp"
#include "ir/calls/calls.hpp"
#include "ir/lowering/lowering.hpp"
#include "ir/passes/passes.hpp"
#include "kiln/core/error.hpp"

namespace kiln {
namespace {

/// Whether units may leave a loop with a barrier at different places. lavapipe runs a loop's last
/// trip to its end, barriers and all, and stops a cube early if its planes then pass different
/// numbers of barriers.
bool may_diverge_at_barriers(ir::Function& kernel, const Target& target) {
  const auto is_barrier = [](const ir::Inst& inst) { return inst.op == ir::Op::barrier; };
  std::optional<ir::Uniformity> lanes;
  bool diverges = false;
  ir::walk(kernel.body, [&](const ir::Inst& inst) {
    if (inst.op == ir::Op::loop && ir::contains(inst, is_barrier)) {
      const ir::Uniformity& known = lanes ? *lanes : lanes.emplace(kernel, target.plane_dim);
      diverges = diverges || std::min(known.loop_scope(inst), known.exit_scope()) < Scope::cube;
    }
  });
  return diverges;
}

/// A driver may crash on an invalid module, so every one that the tools can read is validated.
/// The validator's time grows with the square of the length, so a very long one is only if
/// `insists`.
void validate_and_show(const spirv::Words& words, const Target& target, bool insists,
                       const BackendOptions& options) {
  spvtools::SpirvTools tools(SPV_ENV_VULKAN_1_3);
  std::string problems;
  tools.SetMessageConsumer([&](spv_message_level_t, const char*, const spv_position_t&,
                               const char* message) { problems += message; });
  const auto text = [&] {
    std::string listing;
    tools.Disassemble(words, &listing,
                      SPV_BINARY_TO_TEXT_OPTION_FRIENDLY_NAMES | SPV_BINARY_TO_TEXT_OPTION_INDENT);
    return listing;
  };
  constexpr size_t most_words = 200'000;
  if ((insists || words.size() <= most_words) && !tools.Validate(words)) {
    const std::string listing = text();
    throw CompilerBug("a bug in Kiln: its SPIR-V is invalid: " + problems + "\n" + listing);
  }
  if (options.show_assembly) {
    const char* note =
        target.has(Feature::fused_fma) ? "; The driver gets each Fma below as OpFmaKHR.\n" : "";
    options.show_assembly(note + text());
  }
}

bool tools_know_matrices() {
  spirv::Words words;
  return spvtools::SpirvTools(SPV_ENV_VULKAN_1_3)
      .Assemble("OpCapability CooperativeMatrixKHR", &words);
}

}  // namespace

ir::NativeSupport spirv_support(const Target& target) {
  ir::NativeSupport native = {.approximations = true,
                              .relaxed_f32 = true,
                              .atomic_sums = {},
                              .short_atomics = ir::NativeSupport::ShortAtomics::none};
  if (target.has(Feature::float16)) {
    native.conversions = native.arithmetic = {Scalar::f16};
  }
  if (target.has(Feature::f32_atomic_add)) {
    native.atomic_sums = {ir::Type(Scalar::f32).in(ir::Space::global)};
  }
  return native;
}

Binary compile_for_spirv(ir::Function& kernel, const Target& target, const BackendOptions& options,
                         ir::PassLog& log) {
  const ir::NativeSupport native = spirv_support(target);
  // Vulkan's drivers would inline them anyway.
  log.run("inline_all_functions", kernel, ir::inline_all_functions);
  log.run("use_opaque_matrices", kernel, spirv::use_opaque_matrices, target);
  ir::lower_operations(kernel, target, native, log);
  log.run("loop_over_buffer_grid", kernel, ir::loop_over_buffer_grid);
  ir::lower_types(kernel, native, log);
  finish_checks(kernel, target, options, log);
  // Of the known drivers, only lavapipe runs code that no lane reaches.
  const bool runs_skipped_code = !target.has(Feature::skipped_code);
  if (runs_skipped_code) {
    log.run("round_by_adding", kernel, spirv::round_by_adding);
  }
  log.run("lower_bit_ops", kernel, spirv::lower_bit_ops);
  log.run("cut_into_cells", kernel, spirv::cut_into_cells, target);
  log.run("remove_dead_code", kernel, ir::remove_dead_code);
  if (options.optimize) {
    ir::polish(kernel, target, native, log);
  }
  log.run("expand_counted_loops", kernel, ir::expand_counted_loops, target);
  const bool guards_barriers = runs_skipped_code && may_diverge_at_barriers(kernel, target);
  if (runs_skipped_code) {
    log.run("clamp_loads", kernel, spirv::clamp_loads);
    log.run("store_by_selects", kernel, spirv::store_by_selects);
  }
  log.run("lower_outer_jumps", kernel, spirv::lower_outer_jumps);
  log.run("promote_locals", kernel, ir::promote_locals);
  log.run("remove_dead_code", kernel, ir::remove_dead_code);
  log.finished("lowering", kernel, true);

  Binary binary = describe_launch(kernel);
  spirv::Emitter emitter(kernel, target, guards_barriers, options.source_lines);
  spirv::Words words = emitter.run(binary);
  if (std::ranges::count(kernel.body.insts, ir::Op::matrix, &ir::Inst::op) == 0 ||
      tools_know_matrices()) {
    validate_and_show(words, target, log.verifies_each_pass, options);
  } else if (options.show_assembly) {
    options.show_assembly("; This build's SPIRV-Tools cannot read cooperative matrices.\n");
  }
  if (emitter.uses_planes() && target.has(Feature::plane_reconvergence)) {
    spirv::ask_for_maximal_reconvergence(words);
  }
  if (target.has(Feature::fused_fma)) {
    spirv::ask_for_fused_fma(words);
  }
  binary.code.assign(reinterpret_cast<const char*>(words.data()), words.size() * sizeof(u32));
  return binary;
}

}  // namespace kiln
