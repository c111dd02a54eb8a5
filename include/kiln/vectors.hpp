#pragma once

// <kiln/kiln.hpp>, and small vectors, matrices and complex numbers. See docs/dsl.md.

#include "kiln/kiln.hpp"
// kiln.hpp comes first, for the reason that it gives.
#include "kiln/frontend/complex.hpp"
#include "kiln/frontend/vectors.hpp"
