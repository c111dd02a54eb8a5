#pragma once

#include <kiln/runtime.hpp>

namespace bench::blocks {

/// Queues an operation of the library suite as a kernel in blocks. The output is the last tensor.
void launch(const kiln::Device& device, std::string_view operation,
            const std::vector<kiln::AnyTensor>& tensors, bool is_tuned);

}  // namespace bench::blocks
