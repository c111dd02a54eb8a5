#pragma once

#include <functional>
#include <string>
#include <vector>

#include "kiln/core/types.hpp"

namespace fuzz {

/// Compares kernels of one statement with `check`, on each device. Gives the exit status.
///
/// A code generator joins a load, an operation, a cast and a store into one instruction only if
/// nothing else uses the values between them. In a long random kernel something nearly always does.
int run_small_kernels(kiln::u64 first, kiln::u64 count, const std::vector<std::string>& devices,
                      bool goes_on,
                      const std::function<void(kiln::u64, std::string_view)>& announce);

}  // namespace fuzz
