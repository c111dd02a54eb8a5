// `kiln build`: compiles variants of kernels into a module.

#include <algorithm>

#include "arguments/words.hpp"
#include "frontend/building/stored_variant.hpp"
#include "kiln/ahead_of_time.hpp"
#include "runtime/module/matching.hpp"
#include "sources/assumed_launch.hpp"
#include "sources/builtins.hpp"
#include "sources/variant.hpp"
#include "system/files.hpp"

namespace kiln::cli {
namespace {

using detail::KernelContents;
using detail::KernelState;

Words all_items(const Words& lists) {
  Words items;
  for (const std::string& list : lists) {
    std::ranges::copy(list_items(list), std::back_inserter(items));
  }
  return items;
}

std::vector<Target> read_targets(const BuildOptions& options) {
  std::vector<Target> targets;
  for (const std::string& name : all_items(options.targets)) {
    std::ranges::copy(targets_named(name), std::back_inserter(targets));
  }
  for (const std::string& name : all_items(options.devices)) {
    const Device device = Device::open(name);
    if (detail::DeviceAccess::state(device).driver().interprets()) {
      fail("the device '{}' interprets kernels, so nothing is built for it.", name);
    }
    targets.push_back(device.target());
  }
  if (targets.empty()) {
    fail("name what to build for, such as --target cpu,sm_80 or --device vulkan.");
  }
  return targets;
}

/// One value for each flag.
struct Combination {
  KernelChoice choice;
  FactOptions facts;
};

/// `N=A,B` gives `N=A` and `N=B`.
Words alternatives(const std::string& value) {
  const size_t start = value.find('=') + 1;
  Words each = list_items(value.substr(start));
  for (std::string& item : each) {
    item.insert(0, value, 0, start);
  }
  return each;
}

std::vector<Combination> combinations(const KernelChoice& choice, const BuildOptions& options) {
  std::vector<Combination> all = {{choice, options.facts}};
  const auto vary = [&](const Words& values, const auto& place_in) {
    std::vector<Combination> more;
    for (Combination each : all) {
      for (const std::string& value : values) {
        place_in(each) = value;
        more.push_back(each);
      }
    }
    all = std::move(more);
  };
  if (!options.cubes.empty()) {
    vary(all_items(options.cubes), [](Combination& c) -> auto& { return c.choice.cube; });
  }
  for (size_t i = 0; i < choice.types.size(); ++i) {
    vary(alternatives(choice.types[i]), [i](Combination& c) -> auto& { return c.choice.types[i]; });
  }
  for (size_t i = 0; i < choice.widths.size(); ++i) {
    vary(alternatives(choice.widths[i]),
         [i](Combination& c) -> auto& { return c.choice.widths[i]; });
  }
  for (size_t i = 0; i < options.facts.constants.size(); ++i) {
    vary(alternatives(options.facts.constants[i]),
         [i](Combination& c) -> auto& { return c.facts.constants[i]; });
  }
  return all;
}

/// The module's kernel of that label, which is added if it is new.
KernelContents& entry_for(const NamedKernel& kernel, detail::ModuleContents& module,
                          const std::string& path) {
  const std::vector<detail::ParamInfo>& params = kernel.state->params();
  for (size_t i = 0; i < params.size(); ++i) {
    if (params[i].kind == detail::ParamKind::constant_object) {
      fail_at(kernel.state->location(),
              describe_argument(*kernel.state, i) +
                  " cannot be built ahead of time, since a file cannot compare structs. Use a "
                  "Const of each number, choose other kernels with --kernel, or launch it in "
                  "build_routines.");
    }
  }
  const auto known = std::ranges::find_if(module, [&](const KernelContents& each) {
    return !each.is_routine && each.name == kernel.label;
  });
  if (known == module.end()) {
    return module.emplace_back(KernelContents{kernel.label, params});
  }
  if (!are_alike(known->params, params)) {
    fail("{} has a kernel '{}' with other parameters. Build it again without --add.", path,
         kernel.label);
  }
  return *known;
}

void add_fallback(const KernelState& kernel, AssumedLaunch& launch, KernelContents& entry) {
  launch.assume_least();
  try {
    keep_variant(compile_to_store(kernel, launch.variant()), entry);
  } catch (const UsageError& error) {
    note(format("kernel '{}' gets no fallback, which would assume too little: {}", entry.name,
                error.what()));
  }
}

/// A call in place has a variant of its own. `call` has been launched.
void launch_in_place(const Builtin& routine, Call& call) {
  if (routine.inputs.empty() || call.outputs().empty()) {
    return;
  }
  const AnyTensor output = call.outputs()[0];
  if (output.storage().element_type().scalar != call.type(0) ||
      !std::ranges::equal(output.shape(), call.shape(0))) {
    return;
  }
  call.write_over_input();
  try {
    routine.launch(call);
  } catch (const UsageError&) {  // NOLINT(bugprone-empty-catch): this routine allows none.
  }
}

void build_routine(const Builtin& routine, const KernelChoice& choice, const BuildOptions& options,
                   const std::vector<Target>& targets) {
  const FactOptions& facts = options.facts;
  if (choice.name || !options.cubes.empty() || !facts.constants.empty() || facts.alignment ||
      !facts.ranks.empty() || facts.large || facts.overlap || facts.buffer_grid) {
    fail("{} is a routine, which takes only its inputs' shapes, --type and its own flags: {}",
         routine.name, routine.usage());
  }
  for (const std::string& word : options.arguments) {
    if (!names_file(word) && word.find(',') != std::string::npos) {
      fail("a routine is built for shapes, such as 64x512, and '{}' is a list of numbers.", word);
    }
  }
  // Without a type, a routine would take one that depends on the target.
  KernelChoice typed = choice;
  if (typed.types.empty() && std::ranges::none_of(options.arguments, names_file)) {
    typed.types = {"f32"};
  }
  const auto calls = [&](const Device& device) {
    for (const Combination& each : combinations(typed, options)) {
      Call call(routine, each.choice, options.arguments, device, true);
      routine.launch(call);
      if (!options.no_fallback) {
        launch_in_place(routine, call);
      }
    }
  };
  build_routines(options.output, targets, calls,
                 {.adds = options.adds, .has_fallbacks = !options.no_fallback});
}

}  // namespace

void build(const KernelChoice& choice, const BuildOptions& options) {
  // The options are checked first, since compiling the source takes seconds.
  const std::vector<Target> targets = read_targets(options);
  check_alignment(options.facts);
  if (!is_module(options.output)) {
    fail("-o {}: a module's name ends in .kbin.", options.output);
  }
  if (const Builtin* routine = find_routine(choice.source)) {
    build_routine(*routine, choice, options, targets);
    return;
  }
  detail::ModuleContents module;
  if (options.adds && std::filesystem::exists(options.output)) {
    module = detail::read_module(options.output);
  }

  const Source source(choice);
  if (!options.arguments.empty()) {
    fail("{} is not a routine of the library, so it takes no inputs.", choice.source);
  }
  const KernelState* only =
      choice.name || choice.source.empty() ? &source.choose(choice.name) : nullptr;
  for (const NamedKernel& kernel : source.kernels()) {
    if (only != nullptr && kernel.state != only) {
      continue;
    }
    KernelContents& entry = entry_for(kernel, module, options.output);
    for (const Combination& each : combinations(choice, options)) {
      for (const Target& target : targets) {
        AssumedLaunch launch(source, *kernel.state, each.choice, each.facts, target);
        keep_variant(compile_to_store(*kernel.state, launch.variant()), entry);
        if (launch.assume_aligned_rows()) {
          keep_variant(compile_to_store(*kernel.state, launch.variant()), entry);
        }
        if (!options.no_fallback && !source.recorded()) {
          add_fallback(*kernel.state, launch, entry);
        }
      }
    }
  }
  PendingFile(options.output, detail::encode_module(module)).commit();
}

}  // namespace kiln::cli
