// Runs each .kir file under files/ through the steps on its `// run:` line, and compares the result
// with its `//>` lines. A file without such lines must come out unchanged.
//
// With KILN_UPDATE_EXPECTED=1 the `//>` lines are rewritten instead. Read the diff afterwards.

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <set>
#include <sstream>

#include "backends/backend.hpp"
#include "backends/cpu/lockstep/lockstep.hpp"
#include "backends/ptx/passes.hpp"
#include "backends/spirv/passes/passes.hpp"
#include "core/format.hpp"
#include "core/settings.hpp"
#include "ir/analyses/uniformity.hpp"
#include "ir/blocks/blocks.hpp"
#include "ir/calls/calls.hpp"
#include "ir/lowering/lowering.hpp"
#include "ir/math/math.hpp"
#include "ir/passes/passes.hpp"
#include "ir/passes/versioning/versioning.hpp"
#include "ir/text/text.hpp"
#include "support/catch.hpp"

using namespace kiln;
using namespace kiln::ir;

namespace {

using Pass = std::function<void(Function&, const Target&)>;

NativeSupport support_of(const Target& target) {
  const std::array by_backend = {cpu_support, ptx_support, amdgpu_support, spirv_support};
  return by_backend.at(size_t(target.backend))(target);
}

/// Gives a pass the target and its NativeSupport, whichever it takes, and then `rest`.
template <class Run, class... Rest>
Pass step(Run run, const Rest&... rest) {
  return [=](Function& kernel, const Target& target) {
    const NativeSupport native = support_of(target);
    if constexpr (std::invocable<Run, Function&, Target, NativeSupport>) {
      run(kernel, target, native);
    } else if constexpr (std::invocable<Run, Function&, NativeSupport>) {
      run(kernel, native);
    } else if constexpr (std::invocable<Run, Function&, Target, Rest...>) {
      run(kernel, target, rest...);
    } else {
      run(kernel, rest...);
    }
  };
}

/// Gives a pass the schedule that the cost model chooses, at its width.
Pass as_scheduled(void (*run)(Function&, const Target&, const cpu::Schedule&)) {
  return [=](Function& kernel, Target target) {
    const cpu::Schedule schedule = cpu::choose_schedule(kernel, target);
    target.plane_dim = schedule.width;
    run(kernel, target, schedule);
  };
}

Pass with_walks(void (*run)(Function&, const Target&, const cpu::Walks&)) {
  return [=](Function& kernel, const Target& target) {
    run(kernel, target, cpu::choose_schedule(kernel, target).walks);
  };
}

void narrow_for_target(Function& kernel, const Target& target, const NativeSupport& native) {
  narrow_integers(kernel, target, native.lockstep);
}

/// How to run each pass that a `// run:` line may name.
const std::map<std::string, Pass> passes = {
    {"promote_locals", step(promote_locals)},
    {"promote_arrays", step(promote_arrays)},
    {"simplify", step(simplify)},
    {"flatten_branches", step(flatten_branches)},
    {"reuse_common_subexpressions", step(reuse_common_subexpressions)},
    {"hoist_invariants", step(hoist_invariants)},
    {"unroll_loops", step(unroll_loops, size_t{64})},
    {"apply_ranges", step(apply_ranges)},
    {"remove_proven_checks", step(remove_proven_checks)},
    {"narrow_integers", step(narrow_for_target)},
    {"pack_shared_memory", step(pack_shared_memory)},
    {"remove_idle_barriers", step(remove_idle_barriers)},
    {"remove_dead_code", step(remove_dead_code)},
    {"run_scalar_code_once", step(run_scalar_code_once, 32U)},
    {"lower_blocks",
     [](Function& kernel, const Target& target) {
       PassLog log;
       lower_blocks(kernel, target, log);
     }},
    {"contract_products", step(contract_products)},
    {"expand_math", step(expand_math, MathMode::exact, false)},
    {"expand_counted_loops", step(expand_counted_loops)},
    {"drop_hints", step(drop_hints)},
    {"lower_async", step(lower_async)},
    {"lower_fragments", step(lower_fragments)},
    {"lower_plane_ops", step(lower_plane_ops)},
    {"lower_prints", step(lower_prints)},
    {"lower_checks", step(lower_checks)},
    {"loop_over_buffer_grid", step(loop_over_buffer_grid)},
    {"lower_references", step(lower_references)},
    {"lower_atomics", step(lower_atomics)},
    {"inline_short_functions", step(inline_short_functions)},
    {"inline_all_functions", step(inline_all_functions)},
    {"lower_narrow_floats", step(lower_narrow_floats)},
    {"peel_full_trips", step(cpu::peel_full_trips)},
    {"mask_divergence", with_walks(cpu::mask_divergence)},
    {"number_planes", step(cpu::number_planes)},
    {"cut_at_barriers", step(cpu::cut_at_barriers)},
    {"skip_idle_planes", step(cpu::skip_idle_planes)},
    {"place_local_arrays", step(cpu::place_local_arrays)},
    {"run_in_strips", as_scheduled(cpu::run_in_strips)},
    {"expand_divergent_loops", with_walks(cpu::expand_divergent_loops)},
    {"prefetch_next_cubes", step(cpu::prefetch_next_cubes)},
    {"split_loop_tests", step(split_loop_tests)},
    {"interchange_grid_stride",
     [](Function& kernel, Target target) {
       // The file's first loop is the strip's, and its step is the width.
       const Inst& strip = *std::ranges::find(kernel.body.insts, Op::for_, &Inst::op);
       target.plane_dim = u32(*kernel.integer(strip.step()));
       cpu::interchange_grid_stride(kernel, target, {strip.label()});
     }},
    {"prepare_loops", step(cpu::prepare_loops)},
    {"unroll_row_loops", step(cpu::unroll_row_loops)},
    {"narrow_to_16_bits",
     [](Function& kernel, Target target) {
       target.plane_dim *= 2;  // it needs enough lanes to fill a register with shorts
       cpu::narrow_to_16_bits(kernel, target);
     }},
    {"version_planes", step(version_planes, std::set<Label>())},
    {"version_checks", step(version_checks)},
    {"defer_reports", step(defer_reports)},
    {"sink_into_fallbacks", step(sink_into_fallbacks)},
    {"spell_register_moves", step(ptx::spell_register_moves)},
    {"place_proxy_fences", step(ptx::place_proxy_fences)},
    {"spell_async_in_ptx", step(ptx::spell_async_in_ptx, false)},
    {"count_down_trips", step(ptx::count_down_trips)},
    {"use_opaque_matrices", step(spirv::use_opaque_matrices)},
    {"lower_bit_ops", step(spirv::lower_bit_ops)},
    {"lower_outer_jumps", step(spirv::lower_outer_jumps)},
    {"round_by_adding", step(spirv::round_by_adding)},
    {"clamp_loads", step(spirv::clamp_loads)},
    {"store_by_selects", step(spirv::store_by_selects)},
    {"cut_into_cells", step(spirv::cut_into_cells)},
};

/// Every name under which the sources run a pass.
std::set<std::string> passes_in_sources() {
  constexpr std::string_view call = "log.run(\"";
  std::set<std::string> names;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(KILN_SOURCES)) {
    std::ifstream stream(entry.path());
    for (std::string line; entry.is_regular_file() && std::getline(stream, line);) {
      if (const size_t found = line.find(call); found != line.npos) {
        const size_t first = found + call.size();
        names.insert(line.substr(first, line.find('"', first) - first));
      }
    }
  }
  return names;
}

/// A line for each value that `describe` has words for, numbered as the printer numbers them.
std::string list_values(const Function& kernel, const std::function<std::string(Value)>& describe) {
  std::string text;
  size_t number = kernel.params.size();
  const auto list = [&](const Values& values, std::string_view origin) {
    for (const Value value : values) {
      const std::string words = describe(value);
      text += words.empty() ? "" : format("%{} {}: {}\n", number, origin, words);
      ++number;
    }
  };
  const std::function<void(const Region&)> visit = [&](const Region& region) {
    list(region.args, "argument");
    for (const Inst& inst : region.insts) {
      list(inst.results, info(inst.op).name);
      std::ranges::for_each(inst.regions, visit);
    }
  };
  visit(kernel.body);
  return text;
}

std::string show_ranges(Function& kernel, const Target& target) {
  const Ranges ranges(kernel, target.plane_dim);
  return list_values(kernel, [&](Value value) {
    const Type type = kernel.type(value);
    if (type.is_reference() || is_float(type.scalar)) {
      return std::string();
    }
    const Interval range = ranges.of(value);
    return range == Interval::of_type(type.scalar) ? "any"
                                                   : format("{} to {}", range.low, range.high);
  });
}

std::string show_uniformity(Function& kernel, const Target& target) {
  const Uniformity lanes(kernel, target.plane_dim);
  return list_values(kernel, [&](Value value) {
    const Variation how = lanes.of(value);
    if (how.is_uniform()) {
      return format("same in a {}", scope_names[size_t(how.scope)]);
    }
    return how.stride ? format("stride {}{}", *how.stride, how.guarded ? ", guarded" : "")
                      : "varies";
  });
}

/// A step is a pass, an analysis to show, or the target for those after it. `with_matrices` gives
/// that target a matrix instruction, as a Vulkan device may.
std::string run_steps(Function kernel, const std::string& steps) {
  Target target = Target::named("sm_80");
  std::istringstream words(steps);
  for (std::string name; words >> name;) {
    if (name == "show_ranges" || name == "show_uniformity") {
      return (name == "show_ranges" ? show_ranges : show_uniformity)(kernel, target);
    }
    if (passes.contains(name)) {
      passes.at(name)(kernel, target);
      PassLog().finished(name, kernel, true);
    } else if (name == "with_matrices") {
      target.matrix_shapes = {{16, 16, 16}};
    } else {
      target = Target::named(name);
    }
  }
  return print(kernel, SourceLines::omit);
}

struct TestFile {
  std::string input;
  std::string steps;
  std::string expected;
};

TestFile read_test_file(const std::filesystem::path& path) {
  TestFile file;
  std::ifstream stream(path);
  for (std::string line; std::getline(stream, line);) {
    if (line.starts_with("//> ")) {
      file.expected += line.substr(4) + "\n";
      continue;
    }
    file.input += line + "\n";
    file.steps = line.starts_with("// run:") ? line.substr(7) : file.steps;
  }
  return file;
}

void update(const std::filesystem::path& path, const TestFile& file, const std::string& result) {
  std::ofstream stream(path);
  stream << file.input;
  std::istringstream lines(result);
  for (std::string line; std::getline(lines, line);) {
    stream << "//> " << line << "\n";
  }
}

}  // namespace

TEST_CASE("each .kir file gives what it expects") {
  std::string all_steps;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(KIR_FILES)) {
    if (entry.path().extension() != ".kir") {
      continue;
    }
    INFO(entry.path());
    const TestFile file = read_test_file(entry.path());
    REQUIRE_FALSE(file.steps.empty());
    all_steps += file.steps + " ";
    const Function kernel = parse(file.input, entry.path().string());
    const std::string before = print(kernel, SourceLines::omit);
    const std::string result = run_steps(kernel.clone(), file.steps);
    if (switch_setting("KILN_UPDATE_EXPECTED", false)) {
      update(entry.path(), file, result == before ? "" : result);
    } else {
      CHECK(result == (file.expected.empty() ? before : file.expected));
    }
    CHECK(print(parse(print(kernel), "again.kir")) == print(kernel));
  }
  const std::set<std::string> wanted = passes_in_sources();
  CHECK(wanted.size() == passes.size());
  for (const std::string& name : wanted) {
    INFO("The pass " << name << " needs a row in `passes`, and a .kir file that runs it.");
    CHECK(passes.contains(name));
    CHECK_THAT(all_steps, test::says(" " + name + " "));
  }
}
