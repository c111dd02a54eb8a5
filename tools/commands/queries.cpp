// `kiln list`, `kiln devices`, `kiln flags` and `kiln tuning`.

#include <algorithm>
#include <set>

#include "arguments/words.hpp"
#include "kiln/runtime/tuning.hpp"
#include "runtime/module/matching.hpp"
#include "sources/builtins.hpp"
#include "sources/compiler.hpp"
#include "sources/source.hpp"
#include "system/files.hpp"

namespace kiln::cli {
namespace {

/// A shell splits what `$(...)` gives at spaces and removes no quotes, but it does expand patterns.
/// So a path survives with a `?` for each character that a shell would act on.
std::string as_pattern(std::string word) {
  const auto is_special = [](char c) {
    return std::string_view(" \t\n\"'`$&|;<>()[]{}*\\#").find(c) != std::string_view::npos;
  };
  std::ranges::replace_if(word, is_special, '?');
  return word;
}

void list_kernels(const KernelChoice& choice, bool with_details) {
  const Source source(choice);
  for (const auto& [label, kernel] : source.kernels()) {
    if (with_details) {
      const std::string full = label == kernel->name() ? signature(*kernel) : label;
      print(message_at(kernel->location(), full) + "\n");
    } else {
      print(label + "\n");
    }
  }
}

void list_module(const std::string& path, bool with_details) {
  std::set<std::string> named;
  for (const detail::KernelContents& kernel : detail::read_module(path)) {
    const std::string line = kernel.name + (kernel.is_routine ? " (for load_routines)\n" : "\n");
    if (with_details || named.insert(line).second) {
      print(line);
    }
    for (size_t i = 0; with_details && i < kernel.variants.size(); ++i) {
      print(format("  {}\n", describe(kernel.variants[i], kernel.params)));
    }
  }
}

}  // namespace

void list(const KernelChoice& choice, bool with_details) {
  if (is_module(choice.source)) {
    list_module(choice.source, with_details);
    return;
  }
  if (find_routine(choice.source) == nullptr) {
    list_kernels(choice, with_details);
  }
  for (const Builtin& routine : builtin_routines()) {
    if (choice.source.empty() || choice.source == routine.name) {
      print(with_details ? format("{}: {}\n", routine.usage(), routine.summary)
                         : routine.name + "\n");
    }
  }
}

void export_choices(const std::string& file) {
  PendingFile(file, export_tuning()).commit();
}

void import_choices(const std::string& file) {
  const std::string text = read_text_file(file);
  try {
    const size_t count = import_tuning(text);
    print(format("imported {} choice{}\n", count, count == 1 ? "" : "s"));
  } catch (const UsageError& error) {
    fail("{}: {}", file, error.what());
  }
}

void devices() {
  for (const detail::DeviceStatus& device : detail::list_devices()) {
    print(format("{:<8} {}{}\n", device.name,
                 device.available ? "" : "missing: ", device.description));
  }
}

void flags(bool to_compile, bool to_link, bool for_small_runtime) {
  const Library library = for_small_runtime ? Library::runtime : Library::full;
  Words words = to_compile ? compile_flags(library) : Words{};
  if (to_link) {
    std::ranges::copy(link_flags(library), std::back_inserter(words));
  }
  std::ranges::transform(words, words.begin(), as_pattern);
  print(join(words, " ") + "\n");
}

}  // namespace kiln::cli
