#pragma once

// Kernels that write to places that the data chooses. docs/library.md has the common rules.

#include "kiln/frontend/kernel.hpp"
#include "kiln/runtime/tensor.hpp"

namespace kiln::kernels {

/// Moves the positions of `axis` at which `keep` is true to the front of the output, in their
/// order. The output has the type and the shape of `x`, and the rest of it is not written.
///
/// `keep` has a bool for each position of the axis. `count` is one integer, which gets how many are
/// true.
void compact(const detail::Queue& queue, const AnyTensor& x, int axis, const AnyTensor& keep,
             const AnyTensor& output, const AnyTensor& count);

/// Adds each element of `x` to the output, at its own position but for `axis`, where its index
/// stands. The bits are the same on every run and device, and for any order of the elements.
///
/// `indices` is broadcast to the shape of `x`, which on the other axes is no larger than the
/// output. A negative index counts from the end. One that is out of range adds nothing, and is a
/// fault. Both sides are floats, or both integers, which wrap.
void scatter_add(const detail::Queue& queue, const AnyTensor& x, int axis, const AnyTensor& indices,
                 const AnyTensor& output);

}  // namespace kiln::kernels
