#pragma once

#include <string>
#include <vector>

namespace kiln {

/// Links an ELF object into a shared object, with lld in this process.
/// `extras` are more of lld's arguments, such as the paths of libraries that it may need.
std::string link_shared_object(const std::string& object, const std::vector<std::string>& extras);

}  // namespace kiln
