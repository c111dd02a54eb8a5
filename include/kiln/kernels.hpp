#pragma once

// The kernel library, and the tile layer that it is made of. docs/tiles.md describes the layer.
//
// The library reserves the markers 4 to 7 of `Any` and `Lines`.

#include "kiln/kernels/accumulators.hpp"
#include "kiln/kernels/attention.hpp"
#include "kiln/kernels/convolution.hpp"
#include "kiln/kernels/elementwise.hpp"
#include "kiln/kernels/fft.hpp"
#include "kiln/kernels/matmul.hpp"
#include "kiln/kernels/normalizations.hpp"
#include "kiln/kernels/persistent.hpp"
#include "kiln/kernels/quantize.hpp"
#include "kiln/kernels/random.hpp"
#include "kiln/kernels/reductions.hpp"
#include "kiln/kernels/scatter.hpp"
#include "kiln/kernels/sorting.hpp"
#include "kiln/kiln.hpp"
