#pragma once

// Complex Fourier transforms whose lengths have only small prime factors.

#include "kiln/frontend/kernel.hpp"
#include "kiln/runtime/tensor.hpp"

namespace kiln::kernels {

struct Transform {
  /// The working type.
  Scalar type;
  bool is_inverse = false;
  /// What the results are multiplied by.
  f64 scale = 1;
};

bool has_small_factors(Index length);

/// Both tensors have the axes (rows, points, 2), the last with a stride of 1, and are not empty.
/// The output may be `x` itself.
void transform_rows(const detail::Queue& queue, const AnyTensor& x, const AnyTensor& output,
                    const Transform& transform);

}  // namespace kiln::kernels
