// `kiln._core`: the sources of kernels and the library's routines, as the `kiln` command has them.

#include <dlfcn.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <filesystem>
#include <shared_mutex>
#include <sstream>

#include "arguments/words.hpp"
#include "binding/kernels.hpp"
#include "core/scalar.hpp"
#include "kiln/runtime.h"
#include "runtime/module/module.hpp"
#include "sources/builtins.hpp"
#include "sources/compiled/compiled_source.hpp"
#include "sources/source.hpp"

namespace kiln::python {
namespace {

using namespace nb::literals;

/// By label.
using Kernels = std::map<std::string, LoadedKernel>;

/// A source's kernels are those that appear while it loads, and a routine makes kernels too.
std::shared_mutex making_kernels;

/// The libkiln that is loaded. `include/` and `bin/` lie beside its folder.
std::string library_path() {
  Dl_info library{};
  dladdr(reinterpret_cast<const void*>(&kiln_last_error), &library);
  return std::filesystem::canonical(library.dli_fname);
}

/// Gives the shared object's path, and the compiler's warnings.
nb::tuple compile(const std::string& path, const cli::Words& flags, bool is_header) {
  const std::filesystem::path library = library_path();
  const std::filesystem::path headers = library.parent_path().parent_path() / "include";
  std::ostringstream messages;
  std::string object;
  try {
    const nb::gil_scoped_release released;
    object = cli::compile_source({path, headers, library, flags, is_header}, messages);
  } catch (const UsageError& error) {
    throw UsageError(messages.str() + error.what());
  }
  return nb::make_tuple(object, nb::bytes(messages.view().data(), messages.view().size()));
}

/// A shared object or a `.kir` file; or a C++ file, with the object that was compiled from it.
Kernels open_source(const std::string& path, const std::optional<std::string>& object) {
  const std::scoped_lock lock(making_kernels);
  const auto source = object ? std::make_shared<cli::Source>(path, *object)
                             : std::make_shared<cli::Source>(cli::KernelChoice{path});
  Kernels kernels;
  for (const cli::NamedKernel& named : source->kernels()) {
    const auto launch = [source, state = named.state](const auto&... call) {
      detail::launch(*state, call...);
    };
    kernels[named.label] = {named.state->name(), named.state->params(), launch};
  }
  return kernels;
}

Kernels open_module(const std::string& path) {
  const detail::ModuleContents contents = detail::read_module(path);
  const detail::ModuleState module(contents, path);
  Kernels kernels;
  for (const detail::KernelContents& each : contents) {
    if (each.is_routine) {
      continue;
    }
    const auto launch = [stored = module.find(each.name)](const auto&... call) {
      detail::launch(*stored, call...);
    };
    kernels[each.name] = {each.name, each.params, launch};
  }
  return kernels;
}

/// For each routine, whether each of its flags is a switch.
nb::dict routine_flags() {
  nb::dict all;
  for (const cli::Builtin& routine : cli::builtin_routines()) {
    const cli::Words taken = split(routine.flags, " ");
    nb::dict flags;
    for (const cli::BuiltinFlag& flag : cli::builtin_flags) {
      if (std::ranges::count(taken, flag.name) != 0) {
        flags[nb::str(flag.name)] = *flag.value == '\0';
      }
    }
    all[nb::str(routine.name.c_str())] = flags;
  }
  return all;
}

/// The first output's type is the routine's `to`, unless that would change nothing.
void follow_output_type(const cli::Builtin& routine, cli::GivenArguments& given) {
  if (given.outputs.empty() || std::ranges::count(split(routine.flags, " "), "to") == 0) {
    return;
  }
  const Scalar type = given.outputs[0].storage().element_type().scalar;
  const std::string name(name_of(type));
  if (given.flags.contains("to") && given.flags["to"] != name) {
    cli::fail("'to' is {}, and 'out' holds {}.", given.flags["to"], name);
  }
  if (given.inputs.empty() || given.inputs[0].storage().element_type().scalar != type) {
    given.flags["to"] = name;
  }
}

/// A flag's value is its text on a command line, or an array. Gives the outputs beyond `outputs`.
nb::list run_routine(const std::string& name, const nb::tuple& inputs, const nb::dict& flags,
                     const nb::tuple& outputs, std::optional<NativeStream> stream) {
  const cli::Builtin* routine = cli::find_routine(name);
  if (routine == nullptr || inputs.size() != routine->inputs.size() ||
      inputs.size() + outputs.size() == 0) {
    cli::fail("no routine '{}' takes {} inputs and {} outputs.", name, inputs.size(),
              outputs.size());
  }
  const nb::tuple& leading = inputs.empty() ? outputs : inputs;
  const CallSite site({PySequence_Fast_ITEMS(leading.ptr()), leading.size()}, stream);
  const auto borrow = [&](nb::handle array, bool is_written, std::string_view parameter) {
    return site.borrow(array, is_written, [&] { return format("{} of {}", parameter, name); });
  };
  cli::GivenArguments given{site.stream()};
  for (size_t i = 0; i < inputs.size(); ++i) {
    given.inputs.push_back(borrow(inputs[i], false, routine->inputs[i].name));
  }
  for (const auto& [key, value] : flags) {
    const auto flag = nb::cast<std::string>(key);
    if (!nb::try_cast(value, given.flags[flag])) {
      given.tensors.emplace(flag, borrow(value, false, format("'{}'", flag)));
    }
  }
  for (const nb::handle output : outputs) {
    given.outputs.push_back(borrow(output, true, "'out'"));
  }
  follow_output_type(*routine, given);

  cli::Call call(*routine, given);
  site.run([&] {
    const std::shared_lock lock(making_kernels);
    routine->launch(call);
  });
  if (call.outputs().size() < outputs.size()) {
    cli::fail("'out' has {} arrays, and {} gives {}.", outputs.size(), name, call.outputs().size());
  }
  nb::list allocated;
  for (const AnyTensor& output : std::span(call.outputs()).subspan(outputs.size())) {
    allocated.append(site.lend(output));
  }
  return allocated;
}

void bind(nb::module_& module) {
  // The cache of array types keeps them until the process ends.
  nb::set_leak_warnings(false);
  const nb::exception<Error> error(module, "Error");
  const nb::exception<UsageError> usage_error(module, "UsageError", error);
  const nb::exception<DeviceError> device_error(module, "DeviceError", error);
  const nb::exception<CompilerBug> compiler_bug(module, "CompilerBug", error);
  bind_arrays(module);
  bind_kernels(module);

  const nb::call_guard<nb::gil_scoped_release> without_gil;
  module.def("library_path", library_path);
  module.def("compile", compile);
  module.def("open_source", open_source, "path"_a, "object"_a = nb::none(), without_gil);
  module.def("open_module", open_module, without_gil);
  module.def("routine_flags", routine_flags);
  module.def("run_routine", run_routine, "name"_a, "inputs"_a, "flags"_a, "outputs"_a,
             "stream"_a.none());
}

}  // namespace
}  // namespace kiln::python

// NOLINTNEXTLINE(readability-identifier-naming,performance-unnecessary-value-param): the macro's.
NB_MODULE(_core, module) {
  kiln::python::bind(module);
}
