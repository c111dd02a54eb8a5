// `kiln list`, `kiln devices` and `kiln flags`.

#include <algorithm>

#include "compiler.hpp"
#include "files.hpp"
#include "source.hpp"
#include "words.hpp"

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

}  // namespace

void list(const KernelChoice& choice, bool with_details) {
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

void devices() {
  for (const detail::DeviceStatus& device : detail::list_devices()) {
    print(format("{:<8} {}{}\n", device.name,
                 device.available ? "" : "missing: ", device.description));
  }
}

void flags(bool to_compile, bool to_link) {
  Words words = to_compile ? compile_flags() : Words{};
  if (to_link) {
    std::ranges::copy(link_flags(), std::back_inserter(words));
  }
  std::ranges::transform(words, words.begin(), as_pattern);
  print(join(words, " ") + "\n");
}

}  // namespace kiln::cli
