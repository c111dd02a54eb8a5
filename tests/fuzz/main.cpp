// Compares random kernels, bit for bit, with the interpreter on their recorded IR: optimised on the
// interpreter, and on each device that is named. A failure is shrunk and printed as a `.kir`.

#include <fmt/format.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <csignal>
#include <cstring>
#include <set>

#include "fuzz/blocks/programs.hpp"
#include "fuzz/compare.hpp"
#include "fuzz/compile_only.hpp"
#include "fuzz/crashes.hpp"
#include "fuzz/patterns.hpp"
#include "fuzz/small_kernels.hpp"
#include "ir/text/text.hpp"
#include "runtime/jit/compile.hpp"

namespace fuzz {
namespace {

struct Options {
  u64 first = 0;
  u64 count = 1000;
  bool wants_all_ops = false;
  bool plants_fault = false;
  bool goes_on = false;
  bool wants_patterns = false;
  bool wants_blocks = false;
  bool wants_small = false;
  bool shrinks_crash = false;
  std::vector<std::string> devices;
  std::vector<std::string> compiled;
};

/// What is being run, for a crash to show.
std::array<char, 100> last_words;

void crash(int signal) {
  [[maybe_unused]] const auto written =
      write(STDOUT_FILENO, last_words.data(), std::strlen(last_words.data()));
  _exit(128 + signal);
}

void announce(u64 seed, std::string_view side) {
  *fmt::format_to_n(last_words.data(), last_words.size() - 1, "Seed {} crashes on {}.\n", seed,
                    side)
       .out = 0;
}

bool keeps_every_rule(const Target& target) {
  return std::ranges::all_of(std::array{Feature::f32_subnormals, Feature::f64_subnormals,
                                        Feature::fused_fma, Feature::exact_division},
                             [&](Feature rule) { return target.has(rule); });
}

void show_failure(const Sample& sample, u64 seed, const Side& side) {
  std::string details;
  const auto fails = [&](const ir::Function& kernel) {
    return compare(kernel, sample.cubes, seed, side, details) == Verdict::differs;
  };
  const ir::Function small = shrink(sample.kernel.clone(), fails);
  fails(small);
  fmt::print(
      "// Seed {}, in {} cubes, differs on {}. Shrunk from {} to {} instructions.\n// {}\n{}", seed,
      sample.cubes, side.name, ir::instruction_count(sample.kernel.body),
      ir::instruction_count(small.body), details, ir::print(small, ir::SourceLines::omit));
}

/// Those that a recording can have.
std::set<std::string_view> all_ops() {
  std::set<std::string_view> names;
  for (const ir::OpInfo& row : ir::op_table) {
    // These have rules that a random kernel would break, and tests of their own.
    if (!ir::is_lowered(row.op) && !ir::is_async(row.op) && !ir::is_fragment_op(row.op) &&
        !ir::is_block_op(row.op)) {
      names.insert(row.name);
    }
  }
  names.erase("keep_registers");
  // What it does is not in the memory that is compared.
  names.erase("print");
  return names;
}

bool compile_for_other_targets(const Options& options) {
  std::vector<std::string> targets = options.compiled;
  for (const std::string& name : options.devices) {
    std::erase(targets, Device::open(name).target().name);
  }
  const auto compile = [&](u64 seed, const Target& target) {
    announce(seed, target.name);
    if (options.wants_blocks) {
      compile_block_program(seed, target);
    } else if (options.wants_patterns) {
      jit::compile(generate_patterns(seed).kernel, target);
    } else {
      jit::compile(generate(seed).kernel, target);
    }
  };
  return compile_only(options.first, options.count, targets, options.goes_on, compile);
}

int run_patterns(const Options& options) {
  std::vector<Side> sides;
  for (const std::string& name : options.devices) {
    const Device device = Device::open(name);
    sides.push_back({name, device.target(), device});
  }
  u64 faulting = 0;
  u64 failures = 0;
  for (u64 seed = options.first; seed < options.first + options.count; ++seed) {
    const PatternSample sample = generate_patterns(seed);
    bool has_faulted = false;
    for (const Side& side : sides) {
      announce(seed, side.name);
      if (std::string details;
          compare(sample, seed, side, details, has_faulted) != Verdict::agrees) {
        fmt::print("// Seed {}, with the scalars {}, {} and {}, differs on {}.\n// {}\n{}", seed,
                   sample.width, sample.height, sample.far, side.name, details,
                   ir::print(sample.kernel, ir::SourceLines::omit));
        ++failures;
        if (!options.goes_on || std::fflush(stdout) != 0) {
          return 1;
        }
      }
    }
    faulting += has_faulted ? 1 : 0;
  }
  fmt::print("{} kernels, of which {} go out of range. {} runs differ.\n", options.count, faulting,
             failures);
  return failures > 0 ? 1 : 0;
}

int run(const Options& options) {
  std::vector<Side> sides = {
      {"the optimised IR", Target::named("sm_80"), {}, options.plants_fault}};
  for (const std::string& name : options.devices) {
    const Device device = Device::open(name);
    sides.push_back({name, device.target(), device});
  }
  std::map<std::string, u64> skips;
  std::map<std::string, u64> failures;
  std::vector<size_t> sizes;
  std::set<std::string_view> unused = all_ops();
  for (u64 seed = options.first; seed < options.first + options.count; ++seed) {
    const Sample sample = generate(seed);
    sizes.push_back(ir::instruction_count(sample.kernel.body));
    const auto note_op = [&](const ir::Inst& inst) { unused.erase(ir::info(inst.op).name); };
    ir::walk(sample.kernel.body, note_op);
    for (const ir::Function& function : sample.kernel.functions) {
      ir::walk(function.body, note_op);
    }
    for (const Side& side : sides) {
      if (!sample.is_portable && !keeps_every_rule(side.target)) {
        ++skips[side.name];
        continue;
      }
      announce(seed, side.name);
      std::string details;
      const Verdict verdict = compare(sample.kernel, sample.cubes, seed, side, details);
      if (verdict == Verdict::is_ill_defined) {
        fmt::print("The kernel of seed {} is itself at fault: {}\n", seed, details);
        return 1;
      }
      if (verdict == Verdict::differs) {
        show_failure(sample, seed, side);
        ++failures[side.name];
        if (!options.goes_on || std::fflush(stdout) != 0) {
          return 1;
        }
      }
    }
  }
  std::ranges::sort(sizes);
  fmt::print("{} kernels, with a median of {} instructions. Ops that none used: {}.\n",
             sizes.size(), sizes[sizes.size() / 2],
             unused.empty() ? "none" : fmt::to_string(fmt::join(unused, " ")));
  const bool has_failed = !failures.empty() || (options.wants_all_ops && !unused.empty());
  for (const Side& side : sides) {
    fmt::print("{}: {} agree, {} differ, and {} were left out as beyond its promises.\n", side.name,
               sizes.size() - skips[side.name] - failures[side.name], failures[side.name],
               skips[side.name]);
  }
  return has_failed ? 1 : 0;
}

}  // namespace
}  // namespace fuzz

int main(int argc, char** argv) try {
  fuzz::Options options;
  CLI::App app("Compares random kernels with the interpreter.");
  CLI::Option* devices = app.add_option("devices", options.devices, "The devices to run on");
  app.add_option("--first", options.first, "The first seed");
  app.add_option("--count", options.count, "How many kernels")->check(CLI::PositiveNumber);
  CLI::Option* patterns = app.add_flag("--patterns", options.wants_patterns,
                                       "Make kernels of strides, borders and loops");
  CLI::Option* blocks =
      app.add_flag("--blocks", options.wants_blocks, "Make programs in blocks")->excludes(patterns);
  CLI::Option* compile =
      app.add_option("--compile", options.compiled, "Targets to compile for, if no device has them")
          ->allow_extra_args(false)
          ->delimiter(',');
  CLI::Option* small = app.add_flag("--small", options.wants_small, "Make kernels of one statement")
                           ->excludes(patterns, blocks, compile);
  app.add_flag("--shrink-crash", options.shrinks_crash,
               "Shrink the kernel of the first seed, which crashes on the device")
      ->needs(devices)
      ->excludes(patterns, blocks, compile, small);
  app.add_flag("--all-ops", options.wants_all_ops, "Fail unless every op was used");
  app.add_flag("--keep-going", options.goes_on, "Go on after a kernel that differs");
  app.add_flag("--plant-fault", options.plants_fault, "Spoil the optimised IR on purpose");
  CLI11_PARSE(app, argc, argv);
  setenv("KILN_CACHE_SIZE", "0", 1);
  // Kernels have empty branches, each of which would be warned of.
  setenv("KILN_LOG", "error", 0);
  if (options.shrinks_crash) {
    return fuzz::shrink_crash(options.first, options.devices.front(), options.plants_fault);
  }
  for (const int signal : {SIGSEGV, SIGABRT, SIGILL, SIGFPE}) {
    std::signal(signal, fuzz::crash);
  }
  if (!fuzz::compile_for_other_targets(options)) {
    return 1;
  }
  if (!options.compiled.empty() && options.devices.empty()) {
    return 0;
  }
  if (options.wants_small) {
    return fuzz::run_small_kernels(options.first, options.count, options.devices, options.goes_on,
                                   fuzz::announce);
  }
  if (options.wants_blocks) {
    return fuzz::run_block_programs(options.first, options.count, options.devices, options.goes_on,
                                    fuzz::announce);
  }
  return options.wants_patterns ? fuzz::run_patterns(options) : fuzz::run(options);
} catch (const std::exception& error) {
  std::puts(error.what());
  return 1;
}
