#pragma once

#include <string>
#include <vector>

#include "kiln/core/target.hpp"

namespace kiln {

/// Every name that `Target::named` takes.
std::vector<std::string> target_names();

/// Whether this machine's processor runs the code of a CPU target.
bool host_runs(const Target& target);

}  // namespace kiln
