#pragma once

// The DSL and the runtime.
//
// Programs that use these headers keep working in later releases, unless they name something in
// `kiln::detail` or marked as for Kiln's own use.

#include "kiln/frontend/values.hpp"
// values.hpp comes first, so that the compiler's reports about operators are short.
#include "kiln/core/error.hpp"
#include "kiln/frontend/async.hpp"
#include "kiln/frontend/atomics.hpp"
#include "kiln/frontend/control.hpp"
#include "kiln/frontend/debugging.hpp"
#include "kiln/frontend/device_functions.hpp"
#include "kiln/frontend/fragments.hpp"
#include "kiln/frontend/functions.hpp"
#include "kiln/frontend/kernel.hpp"
#include "kiln/frontend/math.hpp"
#include "kiln/frontend/memory.hpp"
#include "kiln/frontend/planes.hpp"
#include "kiln/frontend/tensor.hpp"
#include "kiln/frontend/topology.hpp"
#include "kiln/runtime.hpp"
#include "kiln/runtime/reproducible.hpp"
#include "kiln/runtime/tuning.hpp"
