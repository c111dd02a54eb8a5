#include <stdexcept>

#include "inputs.hpp"

namespace bench::untuned {

std::span<const std::byte> Argument::bytes() const {
  return std::visit([](const auto& values) { return std::as_bytes(std::span(values)); }, data);
}

std::vector<Case> all_cases() {
  std::vector<Case> cases;
  for (const std::vector<Case>& batch : {given_cases(), first_cases(), second_cases()}) {
    cases.insert(cases.end(), batch.begin(), batch.end());
  }
  return cases;
}

Case find_case(const std::string& name) {
  for (const Case& each : all_cases()) {
    if (each.name == name) {
      return each;
    }
  }
  throw std::invalid_argument("there is no case '" + name + "'.");
}

}  // namespace bench::untuned
