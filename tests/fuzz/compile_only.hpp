#pragma once

#include <functional>

#include "kiln/core/target.hpp"

namespace fuzz {

/// Compiles one seed's kernel for a target, and throws if it cannot.
using Compile = std::function<void(kiln::u64 seed, const kiln::Target& target)>;

/// Compiles the kernels of these seeds for targets that nothing here can run. That finds crashes
/// and internal errors, but no wrong code. A kernel may be too large for a target, and nothing else
/// may refuse it. Gives whether all went well.
bool compile_only(kiln::u64 first, kiln::u64 count, const std::vector<std::string>& targets,
                  bool goes_on, const Compile& compile);

}  // namespace fuzz
