#pragma once

// The subcommands of `kiln`. Each takes its options as the user typed them, and throws on bad
// input.

#include <optional>
#include <string>
#include <vector>

namespace kiln::cli {

using Words = std::vector<std::string>;

/// Which kernel, and which variant of it.
struct KernelChoice {
  std::string source;
  Words compiler_flags;
  std::optional<std::string> name;
  std::optional<std::string> cube;
  /// Each is `VALUE` or `N=VALUE`.
  Words types;
  Words widths;
};

struct DumpOptions {
  std::string stage;
  std::optional<std::string> target;
  std::string output = "-";
  Words constants;
  std::optional<unsigned> alignment;
  unsigned rank = 2;
  bool large = false;
  bool overlap = false;
};

struct RunOptions {
  std::optional<std::string> device;
  std::optional<std::string> grid;
  std::optional<std::string> cover;
  Words arguments;
  Words outputs;
};

void dump(const KernelChoice& choice, const DumpOptions& options);
void run(const KernelChoice& choice, const RunOptions& options);

/// Lists the built-in kernels if the source is empty.
void list(const KernelChoice& choice, bool with_details);
void devices();
void flags(bool to_compile, bool to_link);

}  // namespace kiln::cli
