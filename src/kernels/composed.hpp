#pragma once

// Kernels whose parameters come from several parties: a routine, its destination, and functions of
// the caller's.

#include <string>

#include "kiln/kernels/arguments.hpp"
#include "kiln/runtime/tensor.hpp"

namespace kiln::kernels {

/// The kernel of that key, which is made of `body` if there is none yet. The key must tell apart
/// all options, and all bodies that do not read host state.
std::shared_ptr<detail::KernelState> composed_kernel(const std::string& name, std::string key,
                                                     const KernelOptions& options,
                                                     const detail::BoundArguments& arguments,
                                                     const std::function<void()>& body);

/// Where the kernel runs its body again, that is `body`, which may have captured other values than
/// the one that it was made of.
void launch_composed(const detail::Queue& queue, detail::KernelState& kernel, const Grid& grid,
                     const detail::BoundArguments& arguments, const std::function<void()>& body);

/// The buffers and tensors among some arguments: all of them, or those that may be written.
std::vector<AnyTensor> tensors_among(const detail::BoundArguments& arguments, bool only_written);

/// Throws UsageError unless a caller's function only reads its parameters, and names their types.
/// The markers of `Any` belong to the routine that it is compiled into.
void require_plain_inputs(std::string_view function, const detail::BoundArguments& arguments,
                          detail::Where where);

}  // namespace kiln::kernels
