#pragma once

// Asks a C++ compiler what it makes of a few lines of the DSL.

#include <string>
#include <vector>

namespace compile_errors {

struct Mistake {
  std::string wrong;
  /// The same with the mistake put right, which must compile without a word.
  std::string right;
  /// What the first error must say. A text that starts with `kiln:` is Kiln's own. Any other is a
  /// regular expression, since compilers word their errors differently.
  std::string message;
};

/// Checks each mistake in a kernel's body, with the compiler that KILN_TEST_CXX names.
/// The body has the names that `kernel_head` in compiler.cpp declares.
void check_in_kernel(const std::vector<Mistake>& mistakes);

/// Checks each mistake in a host function, which has the names that `host_head` declares.
void check_on_host(const std::vector<Mistake>& mistakes);

}  // namespace compile_errors
