#pragma once

// Whether a stored variant may run. A launch may offer more than the code assumes, never less.

#include "runtime/module/contents.hpp"

namespace kiln::detail {

/// Each feature that Vulkan code can depend on, with its name in a module and in messages.
std::span<const std::pair<Feature, std::string_view>> vulkan_features();

/// Why a device cannot run the variant, if it cannot.
std::optional<std::string> objection(const Target& device, const StoredVariant& variant);

/// Whether the variant's assumptions hold for a launch. If they do not, `why` gets the reason,
/// unless it is null: then nothing is allocated.
bool suits(const StoredVariant& variant, const Specialization& launch, std::string* why = nullptr);

/// Of two variants that suit a launch, the one for the newer target runs, and then the one that
/// assumes more.
bool is_better(const StoredVariant& a, const StoredVariant& b);

/// Whether two kernels have the same parameters.
bool are_alike(std::span<const ParamInfo> a, std::span<const ParamInfo> b);

/// Its target and all that it assumes, in one line.
std::string describe(const StoredVariant& variant, std::span<const ParamInfo> params);

}  // namespace kiln::detail
