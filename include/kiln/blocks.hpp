#pragma once

// <kiln/kiln.hpp>, and blocks: small arrays that a whole cube holds as one value. See
// docs/blocks.md.

#include <cmath>

#include "kiln/kiln.hpp"
// kiln.hpp comes first, for the reason that it gives.
#include "kiln/frontend/blocks/block.hpp"
#include "kiln/frontend/blocks/functions.hpp"
#include "kiln/frontend/blocks/memory.hpp"
#include "kiln/frontend/blocks/tuned.hpp"
