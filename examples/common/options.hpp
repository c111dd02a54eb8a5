#pragma once

// The command line of a program that continues texts.

#include <filesystem>
#include <functional>
#include <limits>
#include <string>
#include <vector>

namespace common {

struct Options {
  int tokens = 50;
  int batch = std::numeric_limits<int>::max();
  int chunk = 512;
  bool prints_numbers = false;
  std::filesystem::path logits;
  std::filesystem::path times;
  /// Where the kernels come from, or go to if there are `targets`.
  std::string module;
  std::string targets;
  /// The model's file or folder.
  std::filesystem::path model;
  std::vector<std::string> prompts;
};

struct Program {
  /// What its errors start with.
  std::string_view name;
  /// What stands before the list of options.
  std::string_view usage;
  std::function<void(const Options&)> run;
};

/// The whole of `main`. Gives 0, or 1 after an error, or 2 after the usage.
int run_program(const Program& program, int count, char** words);

}  // namespace common
