#pragma once

#include "arguments/call.hpp"
#include "kiln/kernels/destination.hpp"

namespace kiln::cli {

/// What --activation names.
kernels::Activation activation_of(const Call& call);

/// The built-ins that sort, scatter, convolve, pool and make Fourier transforms.
std::vector<Builtin> array_routines();

}  // namespace kiln::cli
