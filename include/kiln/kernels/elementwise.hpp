#pragma once

// Elementwise kernels. docs/library.md has the common rules.

#include <variant>

#include "kiln/kernels/device_function.hpp"
#include "kiln/runtime/tensor.hpp"

namespace kiln::kernels {

/// A tensor, which is broadcast to the output's shape, or a host number.
struct MapInput {
  /// Either converts to an input.
  MapInput(const AnyTensor& tensor) : value(tensor) {}
  template <detail::Number T>
  MapInput(T number) : value(detail::host_number(number)) {}

  /// For Kiln's own use.
  std::variant<AnyTensor, detail::HostNumber> value;
};

/// `output[i] = function(inputs[0][i], ...)`, cast to the output's type.
///
/// The lambda may capture, and takes a `Val<T>` for each of up to six inputs. A tensor holds
/// T, or a narrower integer, or for f32 and f64 a narrower float. Parameters that are `auto` all
/// get the first input's type, or f32 for a narrower float. An input may be the output itself.
void map(const detail::Queue& queue, const std::vector<MapInput>& inputs, const AnyTensor& output,
         const detail::DeviceFunction& function);

/// Copies between any two layouts of one type. `x` is broadcast. The output is last, as in all
/// these routines.
void copy(const detail::Queue& queue, const AnyTensor& x, const AnyTensor& output);
/// The same with a `cast` to the output's type.
void convert(const detail::Queue& queue, const AnyTensor& x, const AnyTensor& output);
/// Copies with the last two axes swapped. For other orders, `copy` a `permute`.
void transpose(const detail::Queue& queue, const AnyTensor& x, const AnyTensor& output);

/// Takes the positions of `axis` that `indices` names. The output's shape is that of `x`, with the
/// shape of `indices` in place of that axis.
///
/// A negative index counts from the end. One that is out of range gives zeros, and is a fault.
void gather(const detail::Queue& queue, const AnyTensor& x, int axis, const AnyTensor& indices,
            const AnyTensor& output);

}  // namespace kiln::kernels
