#pragma once

// The subcommands of `kiln`. Each takes its options as the user typed them, and throws on bad
// input.

#include <array>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace kiln::cli {

using Words = std::vector<std::string>;

/// An option that only built-in routines take.
struct BuiltinFlag {
  const char* name;
  /// Empty for a switch.
  const char* value;
  const char* help;
};

inline constexpr auto builtin_flags = std::to_array<BuiltinFlag>({
    {"axis", "A", "The axis; for a reduction or a transpose, a list. -1 is the last"},
    {"keep", "", "Keep reduced axes, with an extent of 1"},
    {"op", "OP", "What a scan combines with: sum, product, min or max (sum); a pool: max or mean"},
    {"exclusive", "", "Leave each element out of its own result"},
    {"reverse", "", "Scan from the end"},
    {"weight", "W", "What a normalised row is multiplied by"},
    {"bias", "B", "What is added to a normalised row, a product or a convolution"},
    {"activation", "F", "What a product then goes through: none, relu, gelu, gelu_tanh or silu"},
    {"epsilon", "E", "What is added to the variance (1e-5)"},
    {"scale", "S", "What attention's products are multiplied by (1 / sqrt(head size))"},
    {"causal", "FROM", "A causal mask, aligned with the keys' start or end (none)"},
    {"mask", "M", "Which keys are seen, as bools; or floats to add to the products"},
    {"lengths", "L", "How many keys each sequence has"},
    {"window", "N", "A query sees the keys that are less than so far from it; or a pool's RxC"},
    {"soft-cap", "C", "Each scaled product x of attention becomes C * tanh(x / C)"},
    {"scales", "S", "The scales of B, which then holds quantised words"},
    {"bits", "N", "The bits of a quantised value: 2, 4 or 8 (8)"},
    {"block", "RxC", "The values that share a scale; 0 is a whole side (1x32)"},
    {"descending", "", "Sort from the greatest key down"},
    {"positions", "", "Also give the position that each key came from"},
    {"values", "V", "Also give these values, in the order of their keys"},
    {"count", "K", "How many keys top_k takes (1)"},
    {"smallest", "", "Take the least keys, and not the greatest"},
    {"stride", "RxC", "How far apart the windows lie (1; for a pool, its window)"},
    {"padding", "P", "What is added around an image: N, RxC, or TOPxLEFTxBOTTOMxRIGHT (0)"},
    {"dilation", "RxC", "How far apart a window's pixels lie (1)"},
    {"groups", "N", "How many groups the channels make (1)"},
    {"channels-last", "", "Images are N x H x W x C, and not N x C x H x W"},
    {"round-up", "", "Add a last window that reaches beyond the padding"},
    {"count-padding", "", "A mean counts the padding, as zeros"},
    {"inverse", "", "The inverse transform"},
    {"real", "", "The input is real, or with --inverse the output is"},
    {"length", "N", "The length of a real output (twice the input's, less 2)"},
    {"seed", "N", "The key of the random numbers (0)"},
    {"first", "N", "How many of them to skip (0)"},
    {"to", "TYPE", "The output's type. Nothing is computed in a narrower one"},
});

/// Which kernel, and which variant of it.
struct KernelChoice {
  std::string source;
  Words compiler_flags;
  std::optional<std::string> name;
  std::optional<std::string> cube;
  /// Each is `VALUE` or `N=VALUE`.
  Words types;
  Words widths;
  /// The values of the built-in routines' flags, by name.
  std::map<std::string, std::string> builtin_flags;
};

/// What a launch would tell the recording.
struct FactOptions {
  Words constants;
  std::optional<unsigned> alignment;
  /// Each is `AXES` for every other tensor, or `N=AXES`.
  Words ranks;
  bool large = false;
  bool overlap = false;
  bool buffer_grid = false;
};

struct DumpOptions {
  std::string stage;
  std::optional<std::string> target;
  std::string output = "-";
  /// The inputs of a built-in routine.
  Words arguments;
  FactOptions facts;
};

struct BuildOptions {
  /// Each may be a list with commas.
  Words targets;
  Words devices;
  Words cubes;
  std::string output;
  /// The inputs of a built-in routine.
  Words arguments;
  FactOptions facts;
  bool no_fallback = false;
  bool adds = false;
};

struct RunOptions {
  std::optional<std::string> device;
  std::optional<std::string> grid;
  std::optional<std::string> cover;
  Words arguments;
  Words outputs;
};

struct BenchOptions {
  /// For how long the kernel is sampled.
  std::string seconds = "1";
  /// The bytes of the copy that measures the memory's limit.
  std::string copy_size = "268435456";
};

void dump(const KernelChoice& choice, const DumpOptions& options);
void build(const KernelChoice& choice, const BuildOptions& options);
void run(const KernelChoice& choice, const RunOptions& options);
void bench(const KernelChoice& choice, const RunOptions& launch, const BenchOptions& options);
/// Prints each finding, and then throws if there is one.
void lint(const Words& sources, const Words& compiler_flags);

/// Lists the built-in kernels if the source is empty.
void list(const KernelChoice& choice, bool with_details);
void devices();
void export_choices(const std::string& file);
void import_choices(const std::string& file);
void flags(bool to_compile, bool to_link, bool for_small_runtime);

}  // namespace kiln::cli
