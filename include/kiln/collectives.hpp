#pragma once

// <kiln/kiln.hpp>, and reductions, scans and sorts over a cube. See docs/dsl.md.

#include "kiln/kiln.hpp"
// kiln.hpp comes first, for the reason that it gives.
#include "kiln/frontend/collectives.hpp"
