#pragma once

#include "side.hpp"
#include "simt/kiln_side.hpp"

namespace bench::untuned {

/// Uploads the work's arguments, for the kernel of this name. With checks on, it has
/// Kiln's default settings.
std::unique_ptr<Side> make_kiln_side(const kiln::Device& device, const std::string& name,
                                     const Work& work, Checks checks);

}  // namespace bench::untuned
