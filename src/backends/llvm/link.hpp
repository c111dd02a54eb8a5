#pragma once

#include <string>
#include <vector>

namespace kiln {

/// Links an ELF object into a shared object, with lld in this process.
/// `libraries` are the paths of shared libraries that it may need.
std::string link_shared_object(const std::string& object,
                               const std::vector<std::string>& libraries);

}  // namespace kiln
