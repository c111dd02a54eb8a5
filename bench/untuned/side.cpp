#include "side.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <stdexcept>

namespace bench::untuned {
namespace {

std::size_t size_of_results(const Work& work) {
  std::size_t size = 0;
  for (const Argument& argument : work.arguments) {
    size += argument.is_result() ? argument.bytes().size() : 0;
  }
  return size;
}

template <class T>
double element(const std::byte* buffer, std::size_t i) {
  T value{};
  std::memcpy(&value, buffer + i * sizeof value, sizeof value);
  return value;
}

/// What is wrong with a buffer of the type and size of `like`, or nothing.
template <class T>
std::string objection(const std::vector<T>& like, const std::byte* found,
                      const std::byte* reference, const Tolerance& tolerance) {
  std::size_t wrong = 0;
  std::string first;
  for (std::size_t i = 0; i < like.size(); ++i) {
    const double value = element<T>(found, i);
    const double wanted = element<T>(reference, i);
    const bool right =
        std::abs(value - wanted) <= tolerance.error * std::max(1.0, std::abs(wanted));
    if (!right && wrong++ == 0) {
      first = fmt::format("Element {} is {}, not {}.", i, T(value), T(wanted));
    }
  }
  if (double(wrong) <= tolerance.outliers * double(like.size())) {
    return {};
  }
  return fmt::format("{} of {} elements are wrong. {}", wrong, like.size(), first);
}

}  // namespace

Results run_once(Side& side, const Work& work) {
  side.run();
  Results results(size_of_results(work));
  std::size_t offset = 0;
  for (std::size_t position = 0; position < work.arguments.size(); ++position) {
    if (const Argument& argument = work.arguments[position]; argument.is_result()) {
      side.read(position, std::span(results).subspan(offset, argument.bytes().size()));
      offset += argument.bytes().size();
    }
  }
  return results;
}

void check_results(const Work& work, const Results& found, const Results& reference) {
  const std::size_t size = size_of_results(work);
  if (found.size() != size || reference.size() != size) {
    throw std::runtime_error(fmt::format("the results have {} bytes and the reference {}, not {}.",
                                         found.size(), reference.size(), size));
  }
  std::size_t offset = 0;
  for (std::size_t position = 0; position < work.arguments.size(); ++position) {
    const Argument& argument = work.arguments[position];
    if (!argument.is_result()) {
      continue;
    }
    const auto compare = [&](const auto& like) {
      return objection(like, &found[offset], &reference[offset], work.tolerance);
    };
    if (const std::string fault = std::visit(compare, argument.data); !fault.empty()) {
      throw std::runtime_error(fmt::format("argument {}: {}", position, fault));
    }
    offset += argument.bytes().size();
  }
}

}  // namespace bench::untuned
