#include "kiln/frontend/general_plan.hpp"

#include <utility>

#include "frontend/modules/routines.hpp"

namespace kiln::detail {
namespace {

class PlanningScope {
 public:
  explicit PlanningScope(Planning planning) : outer_(std::exchange(current_planning(), planning)) {}
  PlanningScope(const PlanningScope&) = delete;
  PlanningScope& operator=(const PlanningScope&) = delete;
  ~PlanningScope() { current_planning() = outer_; }

 private:
  Planning outer_;
};

const RoutineBuild* build_on(const Device& device) {
  return RoutineBuild::on(DeviceAccess::state(device));
}

}  // namespace

bool plans_for_any_size() {
  return current_planning() == Planning::general;
}

bool plans_for_modules(const Device& device) {
  return loaded_modules() > 0 || build_on(device) != nullptr;
}

bool builds_for_any_size(const Device& device) {
  return plans_for_any_size() && build_on(device) != nullptr;
}

void also_build(const Queue& queue, const std::function<void()>& launch) {
  if (const RoutineBuild* build = build_on(queue.device);
      build != nullptr && build->has_fallbacks()) {
    const PlanningScope general(Planning::general);
    launch();
  }
}

void launch_either_plan(const Queue& queue, const std::function<void()>& launch) {
  if (!plans_for_modules(queue.device) || plans_for_any_size()) {
    launch();
    return;
  }
  try {
    const PlanningScope exact(Planning::exact);
    launch();
    const RoutineBuild* build = build_on(queue.device);
    if (build == nullptr || !build->has_fallbacks()) {
      return;
    }
  } catch (const MissingKernel&) {  // NOLINT(bugprone-empty-catch): the other plan follows.
  }
  const PlanningScope general(Planning::general);
  launch();
}

}  // namespace kiln::detail
