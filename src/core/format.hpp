#pragma once

#include <fmt/core.h>

namespace kiln {

using fmt::format;

}  // namespace kiln
