#pragma once

// The choices that `dump` and `run` share: the cube, what the markers stand for, and numbers.

#include "sources/source.hpp"

namespace kiln::cli {

/// From --cube, else from a `.kir` file, else the default. Throws if the target does not allow it.
std::array<u32, 3> choose_cube(const KernelChoice& choice, const Source& source,
                               const detail::KernelState& kernel, const Target& target);

/// The markers that --type and --width give. The rest stay open.
detail::Markers given_markers(const KernelChoice& choice, const detail::KernelState& kernel);

/// Sets the markers that are still open to f32 and `width`, and prints a note for each.
void assume_markers(detail::Markers& markers, const detail::KernelState& kernel, u8 width);

/// Such as `argument 2 of kernel 'saxpy' (In<f32>)`. `index` counts from 0.
std::string describe_argument(const detail::KernelState& kernel, size_t index);

/// The bits of a number for that argument. Throws unless the type holds it.
u64 argument_number(const detail::KernelState& kernel, size_t index, Scalar type,
                    std::string_view text);

/// The value-initialised object for a `Const` of a struct. Throws if it has none.
std::shared_ptr<const void> default_object(const detail::KernelState& kernel, size_t index);

}  // namespace kiln::cli
