#include "core/target/targets.hpp"
#include "core/text.hpp"
#include "kiln/ahead_of_time.hpp"

namespace kiln {

std::vector<Target> targets_named(std::string_view list) {
  std::vector<Target> targets;
  for (const auto& name : split(list, ",")) {
    if (name != "cpu" && name != "vulkan") {
      targets.push_back(Target::named(name));
      continue;
    }
    const auto architecture = Target::named(name == "cpu" ? name : "vulkan1.3").architecture;
    for (const std::string& known : target_names()) {
      if (known != name && known.starts_with(name) &&
          Target::named(known).architecture == architecture) {
        targets.push_back(Target::named(known));
      }
    }
  }
  return targets;
}

}  // namespace kiln
