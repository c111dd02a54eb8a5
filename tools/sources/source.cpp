#include "sources/source.hpp"

#include <dlfcn.h>

#include <algorithm>

#include "arguments/words.hpp"
#include "ir/text/text.hpp"
#include "sources/builtins.hpp"
#include "sources/compiler.hpp"
#include "system/files.hpp"

namespace kiln::cli {
namespace {

using detail::KernelState;
using Kernels = std::vector<KernelState*>;

enum class Kind { cpp, header, shared_object, kir, module, other };

Kind kind_of(const std::filesystem::path& path) {
  std::string extension = path.extension();
  // To a compiler, .C is C++ and .c is not.
  if (extension != ".C") {
    std::ranges::transform(extension, extension.begin(), [](u8 c) { return std::tolower(c); });
  }
  const auto among = [&](const Words& list) { return std::ranges::count(list, extension) != 0; };
  if (among({".cpp", ".cc", ".cxx", ".c++", ".C"})) {
    return Kind::cpp;
  }
  if (among({".hpp", ".hh", ".hxx", ".h"})) {
    return Kind::header;
  }
  if (extension == ".kir") {
    return Kind::kir;
  }
  if (extension == ".kbin") {
    return Kind::module;
  }
  const bool is_versioned = path.filename().string().find(".so.") != std::string::npos;
  return extension == ".so" || is_versioned ? Kind::shared_object : Kind::other;
}

std::string being_loaded;

/// An exception cannot pass through the loader, so one from a global's initialiser ends up here.
[[noreturn]] void report_failed_initialiser() {
  std::string cause = "it called std::terminate.";
  try {
    if (std::current_exception()) {
      std::rethrow_exception(std::current_exception());
    }
  } catch (const std::exception& error) {
    cause = error.what();
  } catch (...) {
    cause = "it threw something that is not a std::exception.";
  }
  fmt::print(stderr, "kiln: {}: the initialiser of a global failed: {}\n", being_loaded, cause);
  std::_Exit(EXIT_FAILURE);
}

/// The kernels that loading the object makes.
Kernels open_shared_object(const std::string& object, const std::string& source) {
  const Kernels before = detail::live_kernels();
  being_loaded = source;
  const auto usual_handler = std::set_terminate(report_failed_initialiser);
  // Lazily, so that a file loads although its `main` calls functions of other files.
  const void* handle = dlopen(object.c_str(), RTLD_LAZY | RTLD_LOCAL);
  std::set_terminate(usual_handler);
  if (handle == nullptr) {
    std::string_view reason = dlerror();
    reason.remove_prefix(reason.starts_with(object + ": ") ? object.size() + 2 : 0);
    const bool can_add =
        object != std::filesystem::absolute(source) && reason.starts_with("undefined symbol");
    fail("cannot load {}: {}.{}", source, reason,
         can_add ? " Add the file or library that defines it after --." : "");
  }
  Kernels made = detail::live_kernels();
  std::erase_if(made, [&](KernelState* kernel) { return std::ranges::count(before, kernel) != 0; });
  if (made.empty()) {
    fail(
        "{} makes no kernel at namespace scope. Move one out of its function, or instantiate its "
        "template.",
        source);
  }
  return made;
}

Kernels find_builtin(const std::string& name) {
  KernelState& kernel = builtin_kernel();
  if (!name.empty() && name != kernel.name()) {
    Words names = {kernel.name()};
    for (const Builtin& routine : builtin_routines()) {
      names.push_back(routine.name);
    }
    fail("'{}' is not a .cpp, .so or .kir file, nor a built-in kernel. The built-ins are: {}.",
         name, join(names, ", "));
  }
  return {&kernel};
}

std::vector<NamedKernel> with_labels(const Kernels& kernels) {
  std::map<std::string, int> uses;
  for (const KernelState* kernel : kernels) {
    ++uses[kernel->name()];
    ++uses[signature(*kernel)];
  }
  std::map<std::string, int> seen;
  std::vector<NamedKernel> named;
  for (KernelState* kernel : kernels) {
    std::string label = uses[kernel->name()] == 1 ? kernel->name() : signature(*kernel);
    if (uses[label] > 1) {
      label += format("#{}", ++seen[label]);
    }
    named.push_back({label, kernel});
  }
  return named;
}

std::string without_spaces(std::string text) {
  std::erase(text, ' ');
  return text;
}

/// Whether `wanted` is the kernel's name, its signature, or `name<types>` with types that its
/// parameters have.
bool answers_to(const KernelState& kernel, const std::string& wanted) {
  const std::string name = without_spaces(kernel.name());
  if (wanted == name || wanted == without_spaces(signature(kernel))) {
    return true;
  }
  if (!wanted.starts_with(name + "<") || !wanted.ends_with('>')) {
    return false;
  }
  const Words present = split(signature(kernel).substr(kernel.name().size()), "(<, >)");
  return std::ranges::all_of(split(wanted.substr(name.size()), "<,>"),
                             [&](const std::string& word) {
                               return word.empty() || std::ranges::count(present, word) != 0;
                             });
}

std::string one_a_line(const std::vector<NamedKernel>& kernels) {
  std::string text;
  for (const NamedKernel& kernel : kernels) {
    text += "\n  " + kernel.label;
  }
  return text;
}

}  // namespace

bool is_module(const std::string& path) {
  return kind_of(path) == Kind::module;
}

std::string signature(const KernelState& kernel) {
  Words params;
  for (const detail::ParamInfo& param : kernel.params()) {
    params.push_back(to_string(param));
  }
  return format("{}({})", kernel.name(), join(params, ", "));
}

Source::Source(const KernelChoice& choice) : path_(choice.source) {
  if (!choice.builtin_flags.empty()) {
    fail("--{} is for the library's built-ins, and '{}' is not one. See kiln list --long.",
         choice.builtin_flags.begin()->first, path_);
  }
  kernels_ = with_labels(load(choice.compiler_flags));
}

Source::Source(std::string path, const std::string& object)
    : path_(std::move(path)), kernels_(with_labels(open_shared_object(object, path_))) {}

Kernels Source::load(const Words& compiler_flags) {
  const Kind kind = kind_of(path_);
  if (kind != Kind::cpp && kind != Kind::header && !compiler_flags.empty()) {
    fail("what follows -- is for the C++ compiler, and '{}' is not a C++ file.", path_);
  }
  if (kind == Kind::other) {
    return find_builtin(path_);
  }
  if (kind == Kind::module) {
    fail("{} is compiled already. Only kiln list reads it, and a program launches it.", path_);
  }
  require_readable(path_);
  if (kind == Kind::kir) {
    ir::Function function = ir::parse(read_text_file(path_), path_);
    recorded_ = static_cast<const ir::Header&>(function);
    from_ir_ = detail::kernel_from_ir(std::move(function));
    return {from_ir_.get()};
  }
  if (kind == Kind::shared_object) {
    return open_shared_object(std::filesystem::absolute(path_), path_);
  }
  return open_shared_object(compile_shared_object(path_, kind == Kind::header, compiler_flags),
                            path_);
}

KernelState& Source::choose(const std::optional<std::string>& name) const {
  if (path_.empty()) {
    fail("SOURCE is empty. Name a file or a built-in kernel.");
  }
  const std::string wanted = without_spaces(name.value_or(""));
  std::vector<NamedKernel> found;
  for (const NamedKernel& kernel : kernels_) {
    if (name && without_spaces(kernel.label) == wanted) {
      return *kernel.state;
    }
    if (!name || answers_to(*kernel.state, wanted)) {
      found.push_back(kernel);
    }
  }
  if (found.empty()) {
    fail("{} has no kernel '{}'. It has:{}", path_, *name, one_a_line(kernels_));
  }
  if (found.size() > 1) {
    fail("{} has {} kernels{}. Give --kernel one of:{}", path_, found.size(),
         name ? format(" that match '{}'", *name) : "", one_a_line(found));
  }
  return *found.front().state;
}

}  // namespace kiln::cli
