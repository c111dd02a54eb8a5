#include "runtime/fault_log.hpp"

#include <algorithm>

#include "kiln/core/error.hpp"

namespace kiln::detail {

bool FaultLog::Fault::reaches(Point point) const {
  const auto first = std::ranges::find(reach, point.stream, &Point::stream);
  return first != reach.end() && first->tick <= point.tick;
}

bool FaultLog::Fault::follow(const Dependency& dependency) {
  if (!reaches(dependency.awaited) || reaches(dependency.waiter)) {
    return false;
  }
  const auto first = std::ranges::find(reach, dependency.waiter.stream, &Point::stream);
  (first != reach.end() ? *first : reach.emplace_back()) = dependency.waiter;
  return true;
}

bool FaultLog::has_room_for(const StreamState& stream) const {
  constexpr int most_of_a_stream = 64;
  return std::ranges::count(faults_, &stream, &Fault::origin) < most_of_a_stream;
}

void FaultLog::add(Point launch, std::string message, std::span<const Dependency> unfinished) {
  Fault fault{std::move(message), {launch}};
  for (bool grew = true; grew;) {
    grew = false;
    for (const Dependency& dependency : unfinished) {
      grew = fault.follow(dependency) || grew;
    }
  }
  faults_.push_back(std::move(fault));
}

void FaultLog::follow(const Dependency& dependency) {
  for (Fault& fault : faults_) {
    fault.follow(dependency);
  }
}

bool FaultLog::reaches(Point point) const {
  return std::ranges::any_of(faults_, [&](const Fault& fault) { return fault.reaches(point); });
}

void FaultLog::throw_if_reached(Point point) {
  const auto found =
      std::ranges::find_if(faults_, [&](const Fault& fault) { return fault.reaches(point); });
  if (found == faults_.end()) {
    return;
  }
  const StreamState* origin = found->origin();
  const std::string message = std::move(found->message);
  for (Receipt* receipt : receipts_) {
    if (receipt->fault.empty() && found->reaches(receipt->point)) {
      receipt->fault = message;
    }
  }
  std::erase_if(faults_, [&](const Fault& fault) {
    return fault.origin() == origin && fault.reaches(point);
  });
  throw UsageError(message);
}

}  // namespace kiln::detail
